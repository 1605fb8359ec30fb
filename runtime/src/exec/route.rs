//! Chooses where a formula runs.

use super::{Executor, Peers};
use crate::backend::{Device, HOST_BUDGET};
use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::plan::Thresholds;
use tensor_fn_kernels::program::{Program, TensorId};

/// Where a formula runs, and later its gradient.
#[derive(Clone)]
pub(crate) struct Route {
    pub(super) device: Device,
    /// What streams it, if it runs in chunks.
    pub(crate) executor: Option<Executor>,
    /// The operands of a streamed formula that are on the executor's device already.
    residents: Vec<(TensorId, Device)>,
    has_file: bool,
}

impl Route {
    /// A formula runs where its tensors are, unless its host data or files go through an executor.
    /// `placed` are the operands that are bound to a device.
    pub(crate) fn choose(
        program: &Program,
        placed: impl Iterator<Item = (TensorId, Device)> + Clone,
        has_file: bool,
    ) -> Result<Self> {
        let name = |operand: TensorId| &program.tensors[operand].name;
        let mut executor = Self::installed_for(placed.clone(), has_file);
        let device = if let Some(executor) = &executor {
            let device = executor.device();
            let is_foreign = |at: &Device| !at.is_host() && executor.devices().all(|it| it != at);
            if let Some((at, other)) = placed.clone().find(|at| is_foreign(&at.1)) {
                let message = format!(
                    "`{}` is on {other} but the executor runs on {device}: move it with `to`, or \
                     make the executor for {other}",
                    name(at)
                );
                return Err(Error::new(ErrorKind::Device, message));
            }
            device.clone()
        } else {
            let is_ours = |at: &(_, Device)| !at.1.backend().capabilities().uses_application_queue;
            let (first, device) = placed.clone().min_by_key(is_ours).unwrap_or((0, Device::cpu()));
            if let Some((second, elsewhere)) = placed.clone().find(|other| other.1 != device) {
                let message = format!(
                    "`{}` is on {device} but `{}` is on {elsewhere}: a formula runs on one device, \
                     so move one of them with `to`",
                    name(first),
                    name(second)
                );
                return Err(Error::new(ErrorKind::Device, message));
            }
            executor = has_file.then(|| Executor::new(&device));
            device
        };
        let residents = placed.filter(|at| executor.is_some() && !at.1.is_host()).collect();
        Ok(Self { device, executor, residents, has_file })
    }

    /// The installed executor, unless a formula on these operands passes it by.
    pub(crate) fn installed_for(
        placed: impl Iterator<Item = (TensorId, Device)>,
        has_file: bool,
    ) -> Option<Executor> {
        Executor::installed()
            .filter(|_| has_file || placed.map(|at| at.1.is_host()).max() != Some(false))
    }

    /// The route of the backward pass: this one, or for host data that was not streamed, through
    /// the executor that is installed now, if it `may_move` to that one's device.
    pub(crate) fn backward(&self, may_move: bool) -> Self {
        match Executor::installed().filter(|at| may_move || *at.device() == self.device) {
            Some(executor) if self.executor.is_none() && self.device.is_host() => {
                // Ranks that each ran the forward pass by themselves may have different data.
                let executor = executor.with_peers(None);
                Self { device: executor.device().clone(), executor: Some(executor), ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    /// Whether each kernel runs whole, on the host's memory.
    pub(crate) fn is_plain(&self) -> bool {
        self.executor.is_none() && self.device.is_host()
    }

    /// The ranks that share the formula.
    pub(crate) fn peers(&self) -> Option<&Peers> {
        self.executor.as_ref()?.peers()
    }

    /// Whether several devices or ranks share it. All its data is then on the host or in files.
    pub(super) fn is_divided(&self) -> bool {
        self.executor.as_ref().is_some_and(Executor::divides)
    }

    /// Where an operand of a streamed formula lives.
    pub(super) fn device_of(&self, operand: TensorId) -> Device {
        self.residents.iter().find(|at| at.0 == operand).map_or(Device::cpu(), |at| at.1.clone())
    }

    /// The most bytes that a temporary may take of the host's memory. With a file among the
    /// operands, one of their size may not fit there.
    pub(super) fn room_on_host(&self) -> usize {
        let executor = self.executor.as_ref().filter(|_| self.has_file);
        executor.map_or(usize::MAX, |executor| executor.budget().unwrap_or(HOST_BUDGET))
    }

    pub(super) fn limits(&self) -> Thresholds {
        let largest_spill = self.room_on_host() / size_of::<f32>();
        // One plan serves all of an executor's devices, and a GPU has more to lose.
        let gpu = self.executor.iter().flat_map(Executor::devices).find(|it| !it.is_host());
        let limits = gpu.unwrap_or(&self.device).backend().capabilities().limits;
        // A chunk's windows come from its positions.
        let has_loose_integers = limits.has_loose_integers && self.executor.is_none();
        let stores_costly_maps = limits.stores_costly_maps && self.executor.is_none();
        Thresholds { largest_spill, has_loose_integers, stores_costly_maps, ..limits }
    }
}
