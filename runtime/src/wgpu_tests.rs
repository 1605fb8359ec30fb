//! Tests of the whole library that need the inside of the wgpu back end.

use crate::prelude::*;

#[test]
#[ignore = "needs an adapter"]
fn a_lost_device_is_an_error_from_then_on() -> crate::Result<()> {
    let gpu = crate::Wgpu::of_its_own()?;
    let x = Tensor::<f32>::ones([1000]).to(&gpu)?;
    let queued = try_tensor_fn!(x + 1.0)?;
    gpu.lose();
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
