//! A formula inside an application that has its own cudarc context, stream and buffers. The formula
//! is queued on that stream, with no copy and no wait on the host. It needs the feature `cudarc`.

#![forbid(unsafe_code)]

use cudarc::driver::CudaContext;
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

    let gpu = Cuda::from_cudarc(&stream)?;
    let gain = Tensor::full(shape![COLUMNS], 2.0f32).to_async(&gpu)?;
    // A buffer is a vector as it is, and a view gives it a shape.
    let x = View::from_cudarc(shape![ROWS, COLUMNS], &input)?;
    let mut y = ViewMut::from_cudarc(shape![ROWS, COLUMNS], &mut output)?;
    try_tensor_fn!(*y[r, c] = gain[c] * (x[r, c] - mean(|k| x[r, k])))?;
    try_tensor_fn!(output /= 2.0)?;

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
