//! The device as a value: the one place that lists the kinds.

#[cfg(feature = "wgpu")]
use super::Wgpu;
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
/// assert_eq!(device.is_cuda() || device.is_wgpu(), device != Device::cpu());
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Device(AnyBackend);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
enum AnyBackend {
    #[default]
    Cpu,
    Cuda(Cuda),
    #[cfg(feature = "wgpu")]
    Wgpu(Wgpu),
}

impl Device {
    /// The CPU.
    #[doc = example!(r#"assert_eq!(Device::cpu().to_string(), "cpu");"#)]
    pub const fn cpu() -> Self {
        Self(AnyBackend::Cpu)
    }

    /// The NVIDIA GPU with this number, counted from 0.
    #[doc = example!("assert_eq!(Device::cuda(1000).unwrap_err().kind(), ErrorKind::Device);")]
    /// # Errors
    /// As [`Cuda::new`].
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Cuda::new(ordinal).map(Self::from)
    }

    /// wgpu's adapter with this number, counted from 0: a GPU that Vulkan, Metal or DirectX 12 drives.
    #[doc = example!("assert_eq!(Device::wgpu(1000).unwrap_err().kind(), ErrorKind::Device);")]
    /// # Errors
    /// If there is no such adapter, or the feature `wgpu` is off.
    pub fn wgpu(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "wgpu")]
        return Wgpu::new(ordinal).map(Self::from);
        #[cfg(not(feature = "wgpu"))]
        Err(Error::new(
            ErrorKind::Device,
            format!("wgpu:{ordinal} needs tensor-fn's feature `wgpu`, which is off"),
        ))
    }

    /// The device that `TENSOR_FN_DEVICE` names: `cpu`, `cuda` or `wgpu`, or `cuda:1` or `wgpu:1` for
    /// the second GPU.
    ///
    /// If that variable is unset or empty, the first CUDA GPU if it is usable, else the CPU. It then
    /// logs why, once, at the `info` level. It never picks wgpu unasked, whose numbers are weaker.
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
        // wgpu opens an adapter anew once it is lost.
        let best = BEST.get_or_init(choose).clone();
        or_panic(if best.as_ref().is_ok_and(Self::is_wgpu) { choose() } else { best })
    }

    fn named(name: &str) -> Result<Self> {
        let (kind, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        match (kind, ordinal.parse()) {
            _ if name == "cpu" => Ok(Self::cpu()),
            ("cuda", Ok(ordinal)) => Self::cuda(ordinal),
            ("wgpu", Ok(ordinal)) => Self::wgpu(ordinal),
            _ => {
                let why =
                    "that names no device: set it to `cpu`, `cuda`, `cuda:N`, `wgpu` or `wgpu:N`";
                Err(Error::new(ErrorKind::Device, why))
            }
        }
    }

    /// Whether this is a GPU that CUDA drives.
    #[doc = example!("assert!(!Device::cpu().is_cuda());")]
    pub fn is_cuda(&self) -> bool {
        self.as_cuda().is_some()
    }

    /// Whether this is a GPU that wgpu drives.
    #[doc = example!("assert!(!Device::cpu().is_wgpu());")]
    pub fn is_wgpu(&self) -> bool {
        !matches!(self.0, AnyBackend::Cpu | AnyBackend::Cuda(_))
    }

    /// The adapter, if this is one of wgpu's.
    #[doc = example!("assert!(Device::cpu().as_wgpu().is_none());")]
    #[cfg(feature = "wgpu")]
    pub fn as_wgpu(&self) -> Option<&Wgpu> {
        if let AnyBackend::Wgpu(wgpu) = &self.0 { Some(wgpu) } else { None }
    }

    /// The CUDA GPU, if this is one.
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
            #[cfg(feature = "wgpu")]
            AnyBackend::Wgpu(wgpu) => wgpu,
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

    /// As [`best`](Self::best), but the processes of one machine take its CUDA GPUs in turn.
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

#[cfg(feature = "wgpu")]
impl From<Wgpu> for Device {
    fn from(wgpu: Wgpu) -> Self {
        Self(AnyBackend::Wgpu(wgpu))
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
