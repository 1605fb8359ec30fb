//! Chooses where a formula runs.

use crate::device::Device;
use crate::operand::Argument;
use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::plan::RowLimits;
use tensor_fn_kernels::program::Program;

/// Where a formula runs, and later its gradient.
#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) device: Device,
}

impl Route {
    /// A formula runs where its tensors are.
    pub(super) fn choose(program: &Program, arguments: &[Argument<'_>]) -> Result<Self> {
        let mut placed = (arguments.iter().zip(program.tensors))
            .filter(|(argument, _)| !argument.anywhere)
            .filter_map(|(argument, tensor)| Some((argument.device()?, tensor.name)));
        let (device, first) = placed.next().unwrap_or((Device::cpu(), ""));
        match placed.find(|other| other.0 != device) {
            None => Ok(Self { device }),
            Some((elsewhere, second)) => Err(Error::new(
                ErrorKind::Device,
                format!(
                    "`{first}` is on {device} but `{second}` is on {elsewhere}: a formula runs on \
                     one device, so move one of them with `to`"
                ),
            )),
        }
    }

    pub(super) fn limits(&self) -> RowLimits {
        if self.device.is_cuda() { RowLimits::CUDA } else { RowLimits::CPU }
    }
}
