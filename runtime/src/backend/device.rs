//! Where tensors live and formulas run.

mod cuda;
mod placement;

pub use cuda::Cuda;
pub(crate) use cuda::{DeviceMemory, PinnedMemory};
pub use placement::{Anywhere, Join, Placement, Site};

use crate::error::or_panic;
use crate::{Error, ErrorKind, Result};
use std::fmt;
use std::sync::OnceLock;

/// The CPU, as a type. Formulas on it run on rayon's current pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpu;

/// The CPU or a GPU, chosen at run time.
///
/// ```
/// use tensor_fn::Device;
///
/// let device = Device::best();
/// println!("running on {device}");
/// assert_eq!(device.is_cuda(), device != Device::cpu());
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Device(Option<Cuda>);

impl Device {
    /// The CPU.
    pub const fn cpu() -> Self {
        Self(None)
    }

    /// The GPU with this number, counted from 0.
    ///
    /// # Errors
    /// As [`Cuda::new`].
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Cuda::new(ordinal).map(Self::from)
    }

    /// The device that `TENSOR_FN_DEVICE` names: `cpu`, `cuda`, or `cuda:1` for the second GPU.
    ///
    /// If that variable is unset or empty, the first GPU if it is usable, else the CPU. It then
    /// logs why, once, at the `info` level.
    ///
    /// # Panics
    /// With the reason, if the variable names no device or one that is not usable.
    #[track_caller]
    pub fn best() -> Self {
        static BEST: OnceLock<Result<Device>> = OnceLock::new();
        let choose = || match std::env::var_os("TENSOR_FN_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => Self::named(&name.to_string_lossy()).map_err(|why| {
                let message = format!("TENSOR_FN_DEVICE is `{}`, but {why}", name.display());
                Error::new(why.kind(), message)
            }),
            None => Ok(Self::cuda(0).unwrap_or_else(|error| {
                log::info!("running on the CPU: {error}");
                Self::cpu()
            })),
        };
        or_panic(BEST.get_or_init(choose).clone())
    }

    fn named(name: &str) -> Result<Self> {
        let (kind, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        let why = match (kind, ordinal.parse()) {
            _ if name == "cpu" => return Ok(Self::cpu()),
            ("cuda", Ok(ordinal)) => return Self::cuda(ordinal),
            ("wgpu", Ok(_)) => "tensor-fn has no wgpu back end",
            _ => "that names no device",
        };
        Err(Error::new(ErrorKind::Device, format!("{why}: set it to `cpu`, `cuda` or `cuda:N`")))
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.0.is_some()
    }

    /// The GPU, if this is one.
    pub fn as_cuda(&self) -> Option<&Cuda> {
        self.0.as_ref()
    }

    /// Waits for all work that was queued on this device.
    ///
    /// # Errors
    /// If any of that work failed.
    pub fn synchronize(&self) -> Result<()> {
        self.as_cuda().map_or(Ok(()), Cuda::synchronize)
    }
}

impl From<Cpu> for Device {
    fn from(_: Cpu) -> Self {
        Self::cpu()
    }
}

impl From<Cuda> for Device {
    fn from(cuda: Cuda) -> Self {
        Self(Some(cuda))
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("cpu")
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(cuda) => cuda.fmt(f),
            None => Cpu.fmt(f),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
