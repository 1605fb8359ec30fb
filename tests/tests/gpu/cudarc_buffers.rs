//! cudarc's streams and buffers in formulas. These tests also run on a real GPU; the simulated one
//! finds a missing wait even when the values come out right.

use cudarc::driver::CudaContext;
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
#[ignore = "needs a CUDA driver"]
fn slices_and_their_views_are_operands_and_targets() -> Outcome {
    let context = CudaContext::new(0)?;
    for stream in [context.default_stream(), context.per_thread_stream(), context.new_stream()?] {
        let a = stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0])?;
        let mut b = stream.alloc_zeros::<f32>(4)?;
        tensor_fn!(b += a);
        let (mut low, high) = b.split_at_mut(2);
        tensor_fn!(low *= high + { a.slice(2..) });
        assert_eq!(stream.clone_dtoh(&b)?, [6.0, 16.0, 3.0, 4.0]);

        let w = tensor![1.0f32, 1.0].to_async(&Cuda::new(0)?)?.with_grad();
        let matrix = View::from_cudarc(shape![2, 2], &a)?;
        let loss = tensor_fn!(sum(matrix * w));
        drop(a);
        loss.backward();
        assert_eq!(w.grad().unwrap().to_vec(), [4.0, 6.0]);
        assert_eq!(ViewMut::from_cudarc([3], &mut b).err().unwrap().kind(), ErrorKind::Shape);
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn the_applications_other_streams_keep_their_order_with_formulas() -> Outcome {
    let context = CudaContext::new(0)?;
    let (own, other) = (context.new_stream()?, context.new_stream()?);
    let (mut x, mut y) = (own.alloc_zeros::<f32>(5000)?, other.alloc_zeros::<f32>(5000)?);
    for round in 1..=3 {
        other.memcpy_htod(&vec![round as f32; 5000], &mut x)?;
        // The view is still alive when the application goes on.
        let mut target = ViewMut::from_cudarc([5000], &mut y)?;
        tensor_fn!(target += x);
        assert_eq!(own.clone_dtoh(&y)?, [(round * (round + 1) / 2) as f32; 5000]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn tensors_keep_the_stream_and_its_context_alive() -> Outcome {
    let ours = tensor![1.0f32, 2.0].to_async(&Cuda::new(0)?)?;
    for context in [CudaContext::new(0)?, CudaContext::new_non_primary(0, 0)?] {
        let gpu = Cuda::from_cudarc(&context.new_stream()?)?;
        let mut x = ours.to_async(&gpu)?;
        drop((gpu, context));
        tensor_fn!(x += x);
        let back = x.to_async(&ours.device())?;
        drop(x);
        assert_eq!(back.to_vec(), [2.0, 4.0]);
    }
    Ok(Cuda::new(0)?.synchronize()?)
}
