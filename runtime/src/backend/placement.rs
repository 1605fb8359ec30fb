//! Devices as types, and which of them may meet in a formula.

#[cfg(feature = "wgpu")]
use super::Wgpu;
use super::{Cpu, Cuda, Device};
use crate::Result;
use std::fmt::Debug;

/// A tensor's device type: [`Cpu`], [`Cuda`], `Wgpu`, or [`Device`], which is any at run time.
///
/// Generic code needs no other bound to mix a `D: Placement` with itself, with `Device` or with
/// plain numbers.
#[doc = example!("fn twice<D: Placement>(x: &Tensor<f32, (), D>) -> Tensor<f32, (), D> { x + x }",
    "assert_eq!(twice(&Tensor::scalar(2.0).to(&Cpu)?).item(), 4.0);")]
pub trait Placement:
    Join<Self, Out = Self>
    + Join<Device, Out = Self>
    + Join<Anywhere, Out = Self>
    + Site<Known = Self>
    + Clone
    + Debug
    + PartialEq
    + Send
    + Sync
    + 'static
{
    /// This device as a run-time value.
    fn device(&self) -> Device;

    /// Whether this is a GPU that CUDA drives.
    fn is_cuda(&self) -> bool {
        self.device().is_cuda()
    }

    /// Waits for all work that was queued on this device.
    ///
    /// # Errors
    /// If any of that work failed.
    fn synchronize(&self) -> Result<()> {
        self.device().synchronize()
    }

    /// `device` in this type, if it is of this kind.
    #[doc(hidden)]
    fn from_device(device: &Device) -> Option<Self>;
}

impl Placement for Cpu {
    fn device(&self) -> Device {
        Device::cpu()
    }

    fn from_device(device: &Device) -> Option<Self> {
        device.is_host().then_some(Self)
    }
}

impl Placement for Cuda {
    fn device(&self) -> Device {
        self.clone().into()
    }

    fn from_device(device: &Device) -> Option<Self> {
        device.as_cuda().cloned()
    }
}

#[cfg(feature = "wgpu")]
impl Placement for Wgpu {
    fn device(&self) -> Device {
        self.clone().into()
    }

    fn from_device(device: &Device) -> Option<Self> {
        device.as_wgpu().cloned()
    }
}

impl Placement for Device {
    fn device(&self) -> Device {
        self.clone()
    }

    fn from_device(device: &Device) -> Option<Self> {
        Some(device.clone())
    }
}

/// The device type of plain numbers and arrays, which go with any device.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Anywhere;

/// A [`Placement`] or [`Anywhere`]. Users cannot name this trait, which seals `Placement`.
pub trait Site {
    /// The device type of a result that has met only this: `Device` in place of `Anywhere`.
    type Known: Placement;
}

impl Site for Anywhere {
    type Known = Device;
}

impl Site for Device {
    type Known = Self;
}

impl Site for Cpu {
    type Known = Self;
}

impl Site for Cuda {
    type Known = Self;
}

#[cfg(feature = "wgpu")]
impl Site for Wgpu {
    type Known = Self;
}

/// Two device types that may meet in a formula.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "a formula cannot mix tensors on `{Self}` and on `{Other}`",
    label = "this is on another device",
    note = "copy one of them to the other's device with `.to(&device)?`"
)]
pub trait Join<Other> {
    /// The more exact of the two.
    type Out: Site;
}

macro_rules! joins {
    ($($({$generic:ident: $bound:ident})? $left:ident + $right:ident = $out:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$generic: $bound>)? Join<$right> for $left {
            type Out = $out;
        }
    )*};
}

joins! {
    {S: Site} Anywhere + S = S;
    {S: Site} Device + S = S::Known;
    Cpu + Cpu = Cpu;
    Cpu + Device = Cpu;
    Cpu + Anywhere = Cpu;
    Cuda + Cuda = Cuda;
    Cuda + Device = Cuda;
    Cuda + Anywhere = Cuda;
}

#[cfg(feature = "wgpu")]
joins! {
    Wgpu + Wgpu = Wgpu;
    Wgpu + Device = Wgpu;
    Wgpu + Anywhere = Wgpu;
}
