//! A formula inside an application that has its own cudarc context, stream and buffers. The formula
//! is queued on that stream, with no copy and no wait on the host.

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use tensor_fn::prelude::*;

const ROWS: usize = 4;
const COLUMNS: usize = 256;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // cudarc panics without a driver; tensor-fn says what to install.
    if let Err(error) = Cuda::new(0) {
        println!("this example needs a GPU: {error}");
        return Ok(());
    }

    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let samples: Vec<f32> = (0..ROWS * COLUMNS).map(|i| i as f32).collect();
    let input = stream.clone_htod(&samples)?;
    let mut output = stream.alloc_zeros::<f32>(ROWS * COLUMNS)?;

    // SAFETY: the context and the stream outlive the handle and its views.
    let gpu = unsafe { Cuda::from_raw(context.cu_ctx().cast(), stream.cu_stream().cast())? };
    {
        // cudarc's guards note these uses of the buffers when the block ends.
        let (from, _reading) = input.device_ptr(&stream);
        let (to, _writing) = output.device_ptr_mut(&stream);
        // SAFETY: the buffers are separate, hold that many elements, and are used on this stream.
        let (x, mut y) = unsafe {
            let x = View::<f32>::from_device_ptr(shape![ROWS, COLUMNS], from, &gpu);
            (x, ViewMut::<f32>::from_device_ptr(shape![ROWS, COLUMNS], to, &gpu))
        };
        try_tensor_fn!(*y[r, c] = x[r, c] - mean(|k| x[r, k]))?;
    }

    let centred = stream.clone_dtoh(&output)?;
    println!(
        "on the {}, each row now runs from {} to {}",
        gpu.name(),
        centred[0],
        centred[COLUMNS - 1]
    );
    assert!(centred.iter().enumerate().all(|(i, &value)| value == (i % COLUMNS) as f32 - 127.5));
    Ok(())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn rows_are_centred() -> Result<(), Box<dyn std::error::Error>> {
    Cuda::new(0)?;
    main()
}
