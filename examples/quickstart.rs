//! Runs `a * b / c` with broadcasting, and prints the result, the time and the bandwidth.
//!
//! ```text
//! cargo run --release --example quickstart
//! cargo run --release --example quickstart -- a.npy b.npy c.npy out.npy
//! ```
//!
//! Files go to the GPU if there is one, unless `TENSOR_FN_DEVICE=cpu`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use tensor_fn::prelude::*;

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let outcome = match &paths[..] {
        [] => {
            demonstrate();
            Ok(())
        }
        [a, b, c, out] => on_files([a, b, c], out),
        _ => Err("usage: quickstart [A.npy B.npy C.npy OUT.npy]".into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn demonstrate() {
    let a = Tensor::from_fn(shape![4096, 4096], |i| (i % 1000) as f32);
    let b = Tensor::from_fn(shape![4096], |i| (i % 7 + 1) as f32);
    let c = Tensor::from_fn(shape![4096, 1], |i| (i % 4 + 1) as f32);

    // The first run also pays for fresh pages; later results reuse a freed buffer.
    let mut times = Vec::new();
    for run in 0..5 {
        let start = Instant::now();
        tensor_fn!(out = a * b / c);
        times.push(start.elapsed());
        if run == 0 {
            println!("{out:?}");
        }
    }
    let bytes = size_of::<f32>() * (2 * a.len() + b.len() + c.len());
    report("first run", times[0], bytes);
    report("best of 5", times.into_iter().min().unwrap_or_default(), bytes);
}

fn on_files(inputs: [&Path; 3], output: &Path) -> Result<(), Box<dyn Error>> {
    let listed = tensor_fn::io::inspect(inputs[0])?;
    match listed.first().and_then(|info| info.dtype()) {
        Some(DType::F32) => compute::<f32>(inputs, output),
        Some(DType::F64) => compute::<f64>(inputs, output),
        Some(DType::F16) => compute::<f16>(inputs, output),
        other => {
            let held = other.map_or("no floats", DType::name);
            let path = inputs[0].display();
            Err(format!("`{path}` holds {held}: convert it to float16, float32 or float64").into())
        }
    }
}

fn compute<T: Float>(inputs: [&Path; 3], output: &Path) -> Result<(), Box<dyn Error>> {
    let device = Device::best();
    let [a, b, c] = inputs.map(|path| Tensor::<T>::load_npy(path)?.to(&device));
    let (a, b, c) = (a?, b?, c?);

    let start = Instant::now();
    // Halves compute in `f32`. The cast rounds the product, as NumPy does; other types are exact.
    let out = try_tensor_fn!((a * b) as T / c)?;
    device.synchronize()?;
    let time = start.elapsed();

    out.save_npy(output)?;
    println!("{out:?}");
    let label = if device.is_cuda() { "compiled and computed" } else { "computed" };
    report(label, time, size_of::<T>() * (a.len() + b.len() + c.len() + out.len()));
    Ok(())
}

fn report(label: &str, time: Duration, bytes: usize) {
    let seconds = time.as_secs_f64();
    println!("{label}: {:.3} ms, {:.1} GB/s", seconds * 1e3, bytes as f64 / seconds / 1e9);
}

#[cfg(test)]
#[path = "checks/quickstart.rs"]
mod checks;
