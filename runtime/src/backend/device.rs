//! The device as a value: the one place that lists the kinds.

use super::{Backend, Cpu, Cuda};
use crate::error::or_panic;
use crate::{Error, ErrorKind, Result};
use std::fmt;
use std::sync::OnceLock;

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
pub struct Device(AnyBackend);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
enum AnyBackend {
    #[default]
    Cpu,
    Cuda(Cuda),
}

impl Device {
    /// The CPU.
    #[doc = example!(r#"assert_eq!(Device::cpu().to_string(), "cpu");"#)]
    pub const fn cpu() -> Self {
        Self(AnyBackend::Cpu)
    }

    /// The GPU with this number, counted from 0.
    #[doc = example!("assert_eq!(Device::cuda(1000).unwrap_err().kind(), ErrorKind::Device);")]
    /// # Errors
    /// As [`Cuda::new`].
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Cuda::new(ordinal).map(Self::from)
    }

    /// The device that `TENSOR_FN_DEVICE` names: `cpu`, `cuda`, or `cuda:1` for the second GPU.
    ///
    /// If that variable is unset or empty, the first GPU if it is usable, else the CPU. It then
    /// logs why, once, at the `info` level.
    #[doc = example!("let device = Device::best();",
        "assert_eq!(tensor![1].to(&device)?.device(), device);")]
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
    #[doc = example!("assert!(!Device::cpu().is_cuda());")]
    pub fn is_cuda(&self) -> bool {
        self.as_cuda().is_some()
    }

    /// The GPU, if this is one.
    #[doc = example!("assert!(Device::cpu().as_cuda().is_none());")]
    pub fn as_cuda(&self) -> Option<&Cuda> {
        if let AnyBackend::Cuda(cuda) = &self.0 { Some(cuda) } else { None }
    }

    /// Waits for all work that was queued on this device.
    #[doc = example!("assert!(Device::best().synchronize().is_ok());")]
    /// # Errors
    /// If any of that work failed.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize()
    }

    #[inline]
    pub(crate) fn backend(&self) -> &dyn Backend {
        match &self.0 {
            AnyBackend::Cpu => &Cpu,
            AnyBackend::Cuda(cuda) => cuda,
        }
    }

    #[inline]
    pub(crate) fn is_host(&self) -> bool {
        self.backend().capabilities().is_host
    }

    /// The same for devices that run the same code.
    pub(crate) fn kind(&self) -> impl Eq + std::hash::Hash + use<> {
        std::mem::discriminant(&self.0)
    }

    /// As [`best`](Self::best), but the processes of one machine take its GPUs in turn.
    #[cfg(feature = "mpi")]
    #[track_caller]
    pub(crate) fn best_for(process: usize) -> Self {
        let is_open =
            std::env::var_os("TENSOR_FN_DEVICE").is_none_or(|it| it.is_empty() || it == "cuda");
        let ordinal =
            is_open.then(|| process.checked_rem(super::cuda::gpu_count().ok()?)).flatten();
        ordinal.and_then(|it| Self::cuda(it).ok()).unwrap_or_else(Self::best)
    }

    /// Whether the two are one device, and queue their work in one order.
    pub(crate) fn shares_queue(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (AnyBackend::Cuda(own), AnyBackend::Cuda(other)) => own.shares_stream(other),
            _ => self == other,
        }
    }
}

impl From<Cpu> for Device {
    fn from(_: Cpu) -> Self {
        Self::cpu()
    }
}

impl From<Cuda> for Device {
    fn from(cuda: Cuda) -> Self {
        Self(AnyBackend::Cuda(cuda))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backend().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
