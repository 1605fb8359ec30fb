//! The GPU benchmark: tensor-fn beside PyTorch, torch.compile and a plain copy.
//!
//! It takes the arguments of every benchmark, and prints a row of a table as each workload ends.
//! With `--json` it runs tensor-fn alone, which is how the table calls it. `--describe` names the
//! GPU and NVIDIA's libraries, and `--list` gives each workload after its group. `--runtime` prints
//! a table of its own, with `--smoke` for no timing. With `TENSOR_FN_DEVICE=wgpu` it times tensor-fn
//! alone, on that back end.

mod contender;
mod on_wgpu;
mod runtime;
mod table;

use bench_harness::{Result, VariantArray, Workload};
use std::collections::BTreeSet;
use std::process::ExitCode;
use tensor_fn::prelude::*;
use tensor_fn_tests::sim::is_simulated;

fn main() -> ExitCode {
    let is_wgpu = std::env::var("TENSOR_FN_DEVICE").is_ok_and(|name| name == "wgpu");
    match std::env::args().nth(1).as_deref() {
        Some("--list") => Workload::VARIANTS.iter().for_each(|&it| println!("{} {it}", group(it))),
        Some(mode @ ("--describe" | "--runtime")) => {
            let is_timed = std::env::args().all(|argument| argument != "--smoke");
            let runtime = || refuse_simulated(is_timed).and_then(|()| runtime::print(is_timed));
            let describe = if is_wgpu { on_wgpu::describe } else { describe };
            if let Err(error) = if mode == "--describe" { describe() } else { runtime() } {
                eprintln!("error: {error}");
                return ExitCode::FAILURE;
            }
        }
        _ if is_wgpu => return bench_harness::main(on_wgpu::run),
        _ => {
            return bench_harness::main(|options| {
                refuse_simulated(options.scale.is_timed())?;
                if options.json { contender::run(options) } else { table::print(options) }
            });
        }
    }
    ExitCode::SUCCESS
}

fn refuse_simulated(is_timed: bool) -> Result {
    if is_timed && is_simulated() {
        return Err("the simulated driver's times mean nothing; run the smoke test".into());
    }
    Ok(())
}

/// The workloads of a group run together within the kit's time for one part.
fn group(workload: Workload) -> &'static str {
    use Workload::*;
    match workload {
        Muldiv | MuldivCache | MuldivTiny | Broadcast | ImageNorm => "muldiv",
        TransposeAdd | BiasGelu | SwigluBf16 | BlackScholes | Adam | Stencil | Embedding => "maps",
        Softmax | LayerNorm | ColumnSum | GaussSum | BiasGeluGrad | ScatterAdd => "reductions",
        Matmul | MatmulBf16 | MlpBf16 | ConvBf16 => "products",
        AttentionBf16 | AttentionGradBf16 => "attention",
    }
}

fn describe() -> Result {
    let gpu = Cuda::new(0)?;
    println!("GPU: {}, with {} MiB free", gpu.name(), gpu.free_memory()? >> 20);
    // cuBLAS is loaded at the first product. If that fails, the tests will say more.
    let product = Tensor::<f32>::zeros_on([64, 64], &gpu)
        .and_then(|a| try_tensor_fn!(let c[i, j] = a[i, k] * a[k, j]; c).map(drop));
    if let Err(error) = product {
        println!("A first product failed: {error}");
    }
    let mapped = std::fs::read_to_string("/proc/self/maps")?;
    let files: BTreeSet<_> =
        mapped.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
    for library in ["libcuda.so", "libnvrtc.so", "libcublas.so"] {
        let file = files.iter().find(|file| file.contains(library));
        println!("{library}: {}", file.unwrap_or(&"not found"));
    }
    Ok(())
}
