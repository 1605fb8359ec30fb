//! What only the inside can bring about.

use super::{Context, Wgpu};
use crate::prelude::*;
use std::sync::Arc;

#[test]
#[ignore = "needs an adapter"]
fn a_lost_device_is_an_error_from_then_on() -> crate::Result<()> {
    // A device of its own, which no other test has.
    let gpu = Wgpu { context: Arc::new(Context::open(0)?) };
    let x = Tensor::<f32>::ones([1000]).to(&gpu)?;
    let queued = try_tensor_fn!(x + 1.0)?;
    gpu.context.device.destroy();
    let errors = [
        queued.to(&Cpu).map(drop),
        gpu.synchronize(),
        try_tensor_fn!(x * x).map(drop),
        Tensor::<f32>::ones([3]).to(&gpu).map(drop),
    ];
    for error in errors.map(Result::unwrap_err) {
        assert_eq!(error.kind(), ErrorKind::Driver, "{error}");
        assert!(error.to_string().starts_with("wgpu:0 "), "{error}");
    }
    Ok(())
}
