//! Chooses where a formula runs.

use crate::backend::{Cuda, Device};
use crate::operand::Argument;
use crate::streaming::{DEFAULT_BUDGET, Executor};
use crate::{Error, ErrorKind, Result, scope};
use tensor_fn_kernels::plan::Limits;
use tensor_fn_kernels::program::{Program, TensorId};

/// Where a formula runs, and later its gradient.
#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) device: Device,
    /// What streams it, if it runs in chunks.
    pub(crate) executor: Option<Executor>,
    /// The operands of a streamed formula that are on the executor's GPU.
    residents: Vec<(TensorId, Device)>,
    has_file: bool,
}

impl Route {
    /// A formula runs where its tensors are, unless its host data or files go through an executor.
    pub(super) fn choose(program: &Program, arguments: &[Argument<'_>]) -> Result<Self> {
        let placed = (arguments.iter().enumerate())
            .filter(|(_, argument)| !argument.anywhere)
            .filter_map(|(operand, argument)| Some((operand, argument.device()?)));
        let name = |operand: TensorId| &program.tensors[operand].name;
        let has_file = arguments.iter().any(|argument| argument.file().is_some());
        let is_all_on_gpus = || placed.clone().map(|at| at.1.is_cuda()).min() == Some(true);

        let mut executor = scope::current().executor.filter(|_| has_file || !is_all_on_gpus());
        let device = if let Some(executor) = &executor {
            let device = executor.device();
            if let Some((at, other)) = placed.clone().find(|at| at.1.is_cuda() && at.1 != *device) {
                let message = format!(
                    "`{}` is on {other} but the executor runs on {device}: move it with `to`, or \
                     make the executor for {other}",
                    name(at)
                );
                return Err(Error::new(ErrorKind::Device, message));
            }
            device.clone()
        } else {
            // An application expects the result on its own stream.
            let is_ours = |at: &(_, Device)| !at.1.as_cuda().is_some_and(Cuda::is_joined);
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
        let residents = placed.filter(|at| executor.is_some() && at.1.is_cuda()).collect();
        Ok(Self { device, executor, residents, has_file })
    }

    /// The route of the backward pass: this one, or for host data that was not streamed, through
    /// the executor that is installed now. If it `stays`, that executor must be on the same device.
    pub(crate) fn backward(&self, stays: bool) -> Self {
        match scope::current().executor.filter(|at| !stays || *at.device() == self.device) {
            Some(executor) if self.executor.is_none() && !self.device.is_cuda() => Self {
                device: executor.device().clone(),
                executor: Some(executor),
                residents: vec![],
                has_file: false,
            },
            _ => self.clone(),
        }
    }

    /// Where an operand of a streamed formula lives.
    pub(super) fn device_of(&self, operand: TensorId) -> Device {
        self.residents.iter().find(|at| at.0 == operand).map_or(Device::cpu(), |at| at.1.clone())
    }

    pub(super) fn limits(&self) -> Limits {
        let limits = if self.device.is_cuda() { Limits::CUDA } else { Limits::CPU };
        match &self.executor {
            // A temporary of a file's size may not fit in the host's memory.
            Some(executor) if self.has_file => {
                let bytes = executor.budget().unwrap_or(DEFAULT_BUDGET);
                Limits { largest_spill: bytes / size_of::<f32>(), ..limits }
            }
            _ => limits,
        }
    }
}
