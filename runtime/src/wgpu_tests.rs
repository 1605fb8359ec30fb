//! Tests of the whole library that need the inside of the wgpu back end.

use crate::prelude::*;

#[test]
#[ignore = "needs an adapter"]
fn a_lost_device_is_an_error_from_then_on() -> crate::Result<()> {
    let gpu = crate::Wgpu::of_its_own(f64::INFINITY)?;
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

/// It loses the process's shared device, so the other tests here each have their own.
#[test]
#[ignore = "needs an adapter"]
fn a_lost_device_opens_anew() -> crate::Result<()> {
    let lost = crate::Wgpu::new(0)?;
    let old = tensor![1.0f32, 2.0].to(&lost)?;
    lost.lose();
    assert!(lost.synchronize().is_err());
    let gpu = crate::Wgpu::new(0)?;
    let new = tensor![3.0f32, 4.0].to(&gpu)?;
    assert_eq!(try_tensor_fn!(new * new)?.to_vec(), [9.0, 16.0]);
    assert_eq!(try_tensor_fn!(old * new).unwrap_err().kind(), ErrorKind::Device);
    assert_eq!(old.to(&gpu).unwrap_err().kind(), ErrorKind::Driver);
    Ok(())
}

#[test]
#[ignore = "needs an adapter"]
fn work_that_the_driver_has_dropped_is_an_error() -> crate::Result<()> {
    let gpu = crate::Wgpu::of_its_own(f64::INFINITY)?;
    let x = tensor![1u8, 2, 3].to(&gpu)?;
    assert_eq!(try_tensor_fn!(x + x)?.to_vec(), [2, 4, 6]);
    let dropped = try_tensor_fn!(x + x)?;
    gpu.forget_passes()?;
    let error = gpu.synchronize().unwrap_err();
    assert!(dropped.to(&Cpu).is_err());
    assert_eq!(error.kind(), ErrorKind::Driver, "{error}");
    assert!(error.to_string().contains("aborted"), "{error}");
    Ok(())
}

#[test]
#[ignore = "needs an adapter"]
fn long_work_is_cut_into_brief_launches() -> crate::Result<()> {
    const SIDE: usize = 200;
    let gpu = crate::Wgpu::of_its_own((SIDE.pow(3) / 4) as f64)?;
    let value = |at: usize| (at % 7) as f32;
    let a = Tensor::from_fn([SIDE, SIDE], value).to(&gpu)?;
    let square = try_tensor_fn!(square[i, j] = a[i, k] * a[k, j])?;
    assert!(gpu.queued_launches() >= 4, "{} launches", gpu.queued_launches());
    let term = |at: usize, k| value(at / SIDE * SIDE + k) * value(k * SIDE + at % SIDE);
    let want = (0..SIDE * SIDE).map(|at| (0..SIDE).map(|k| term(at, k)).sum::<f32>());
    assert!(square.to_vec().into_iter().eq(want));
    Ok(())
}
