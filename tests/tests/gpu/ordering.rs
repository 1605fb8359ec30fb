//! Copies, kernels and frees keep their order across streams and threads. These tests also run on a
//! real GPU; the simulated one finds a missing wait even when the values come out right.

use cudarc::driver::{CudaContext, DevicePtr};
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;

#[test]
#[ignore = "needs a CUDA driver"]
fn an_upload_a_cast_and_a_download_keep_their_order_on_a_busy_stream() -> tensor_fn::Result<()> {
    let gpu = Device::cuda(0)?;
    let mut busy = Tensor::<f32>::zeros_on([20_000], &gpu)?;
    for round in 0..20 {
        tensor_fn!(busy += 1.0);
        let uploaded = Tensor::full([1000], round).to_async(&gpu)?;
        let cast = tensor_fn!(uploaded as f32);
        drop(uploaded);
        assert_eq!(cast.to_async(&Cpu)?.to_vec(), [round as f32; 1000]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn each_read_on_the_host_sees_the_update_before_it() -> tensor_fn::Result<()> {
    let mut x = Tensor::<f32>::zeros_on([20_000], &Device::cuda(0)?)?;
    // More rounds than a stream has events.
    for round in 1..=70 {
        tensor_fn!(x += 1.0);
        assert_eq!(x.at([19_999]), round as f32);
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_copy_larger_than_all_staging_blocks_arrives_whole() -> tensor_fn::Result<()> {
    let mut values = vec![0u64; (70 << 20) / 8 + 3];
    values.iter_mut().step_by(1001).enumerate().for_each(|(at, value)| *value = at as u64);
    let x = Tensor::from_vec([values.len()], values)?;
    let back = x.to_async(&Cuda::new(0)?)?.to(&Cpu)?;
    assert!(back.as_slice() == x.as_slice());
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn eight_threads_share_tensors() -> tensor_fn::Result<()> {
    let gpu = Device::cuda(0)?;
    let shared = Tensor::from_fn([1000], |i| i as f32).to_async(&gpu)?;
    let work = |thread: usize| {
        let mut own = shared.clone();
        for round in 1..=10 {
            let step = Tensor::full([1000], thread as f32).to_async(&gpu).unwrap();
            tensor_fn!(own += shared + step);
            assert_eq!(own.at([7]), (7 + round * (7 + thread)) as f32);
        }
        own
    };
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    for (thread, result) in results.into_iter().enumerate() {
        assert!(result.to_vec().into_iter().eq((0..1000).map(|i| (11 * i + 10 * thread) as f32)));
    }
    assert_eq!(shared.at([999]), 999.0);
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn an_applications_stream_and_ours_wait_for_each_other() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let (mut input, output) = (stream.alloc_zeros::<f32>(500)?, stream.alloc_zeros::<f32>(500)?);
    let own = Cuda::new(0)?;
    // SAFETY: the context and the stream outlive the handle and its views.
    let joined = unsafe { Cuda::from_raw(context.cu_ctx().cast(), stream.cu_stream().cast())? };
    assert_eq!(joined, own);
    assert_eq!(joined.raw_stream(), stream.cu_stream().cast());

    let gain = wave(&[500], 1);
    let on_gpu = gain.to_async(&own)?;
    for round in 0..3 {
        stream.memcpy_htod(&vec![round as f32; 500], &mut input)?;
        // SAFETY: both hold 500 elements, and are used only on this stream.
        let (x, mut y) = unsafe {
            let (x, y) = (input.device_ptr(&stream).0, output.device_ptr(&stream).0);
            (
                View::<f32>::from_device_ptr([500], x, &joined),
                ViewMut::<f32>::from_device_ptr([500], y, &joined),
            )
        };
        // The first formula runs on our stream, and the second on theirs.
        tensor_fn!(doubled = 2.0 * on_gpu);
        tensor_fn!(*y = 0.5 * doubled * x);
        let want: Vec<f32> = gain.to_vec().iter().map(|gain| gain * round as f32).collect();
        assert_eq!(stream.clone_dtoh(&output)?, want);
    }

    let moved = Tensor::full([300], 4u32).to_async(&own)?.to_async(&joined)?;
    let mut seen = [0u32; 300];
    // SAFETY: `moved` and `seen` outlive the copy.
    unsafe {
        cudarc::driver::result::memcpy_dtoh_async(
            &mut seen,
            moved.device_ptr(),
            stream.cu_stream(),
        )?
    };
    stream.synchronize()?;
    assert_eq!(seen, [4; 300]);
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn the_per_thread_stream_keeps_its_order_from_other_threads()
-> Result<(), Box<dyn std::error::Error>> {
    use cudarc::driver::{result, sys};
    let per_thread = std::ptr::without_provenance_mut::<sys::CUstream_st>(2);
    let context = CudaContext::new(0)?;
    // SAFETY: the context outlives the handle, and every context has a per-thread stream.
    let gpu = unsafe { Cuda::from_raw(context.cu_ctx().cast(), per_thread.cast())? };
    let mut x = Tensor::<u8>::zeros_on([20_000], &gpu)?;
    for round in 1..=4 {
        // SAFETY: `x` has this many bytes, and outlives the work.
        unsafe { result::memset_d8_async(x.device_ptr(), round, x.len(), per_thread)? };
        for _ in 0..2 {
            std::thread::scope(|scope| _ = scope.spawn(|| tensor_fn!(x += 10)));
        }
        assert_eq!(x.to_vec(), [round + 20; 20_000]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn an_application_reads_a_tensor_on_the_raw_stream() -> Result<(), Box<dyn std::error::Error>> {
    use cudarc::driver::result::{ctx, memcpy_dtoh_async, stream};
    let gpu = Cuda::new(0)?;
    let x = Tensor::full([300], 4u32).to_async(&gpu)?;
    let mut seen = [0u32; 300];
    // SAFETY: the handles are live, and `x` and `seen` outlive the copy.
    unsafe {
        ctx::set_current(gpu.raw_context().cast())?;
        memcpy_dtoh_async(&mut seen, x.device_ptr(), gpu.raw_stream().cast())?;
        stream::synchronize(gpu.raw_stream().cast())?;
    }
    assert_eq!(seen, [4; 300]);
    Ok(())
}
