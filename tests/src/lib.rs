//! What the tests share.

pub mod cases;
mod log;
pub mod sim;

pub use log::keep_log;
use tensor_fn::Device;

/// The device that the behaviour tests run on. The scripts name it in `TENSOR_FN_DEVICE`.
pub fn device() -> Device {
    Device::best()
}

/// Whether the device may take `x` for 0, in a type with this least normal number. Only wgpu may.
pub fn may_flush(x: f64, least_normal: f64) -> bool {
    x != 0.0 && x.abs() < least_normal && device().is_wgpu()
}

/// The README and the pages under `docs/`, whose code blocks run as doctests.
#[cfg(doctest)]
mod docs {
    #[doc = include_str!("../../README.md")]
    mod readme {}
    #[doc = include_str!("../../docs/algorithms.md")]
    mod algorithms {}
    #[doc = include_str!("../../docs/architecture.md")]
    mod architecture {}
    #[doc = include_str!("../../docs/clusters.md")]
    mod clusters {}
    #[doc = include_str!("../../docs/coming-from.md")]
    mod coming_from {}
    #[doc = include_str!("../../docs/cuda.md")]
    mod cuda {}
    #[doc = include_str!("../../docs/gradients.md")]
    mod gradients {}
    #[doc = include_str!("../../docs/language.md")]
    mod language {}
    #[doc = include_str!("../../docs/products.md")]
    mod products {}
    #[doc = include_str!("../../docs/streaming.md")]
    mod streaming {}
    #[doc = include_str!("../../docs/tensors.md")]
    mod tensors {}
    #[doc = include_str!("../../docs/wgpu.md")]
    mod wgpu {}
}
