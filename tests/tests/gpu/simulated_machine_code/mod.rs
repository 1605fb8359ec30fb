//! What real NVRTC makes of the generated source, and what the kernels ask of memory.

mod nvrtc;
mod tensor_cores;
mod workloads;

use half::{bf16, f16};
use nvrtc::Nvrtc;
use tensor_fn::prelude::*;
use tensor_fn_tests::sim;

const ARCHITECTURES: [u32; 3] = [75, 80, 90];

/// The source of each kernel that `work` runs.
fn sources<R>(work: impl FnOnce() -> R) -> Vec<String> {
    let sources: Vec<_> =
        explain(work).1.kernels().iter().map(|kernel| kernel.cuda_source()).collect();
    assert!(!sources.is_empty());
    sources
}

fn workload_sources() -> Vec<(&'static str, Vec<String>)> {
    workloads::all(&Device::cpu()).into_iter().map(|at| (at.name, sources(at.run))).collect()
}

#[test]
#[ignore = "needs the tools of tests/with-sim-gpu"]
fn the_workloads_compile_for_each_architecture_without_spills() {
    let nvrtc = Nvrtc::load(13);
    for (name, sources) in workload_sources() {
        for (source, architecture) in sources.iter().flat_map(|at| ARCHITECTURES.map(|sm| (at, sm)))
        {
            assert_eq!(
                nvrtc.compile(source, architecture).local_bytes(),
                0,
                "{name}, sm_{architecture}"
            );
        }
    }
}

#[test]
#[ignore = "needs the tools of tests/with-sim-gpu"]
fn the_classes_with_the_most_registers_do_not_spill() {
    let (long, square) = (Tensor::<f64>::ones([2, 4096]), Tensor::<f64>::ones([16, 16]));
    let (halves, bytes) = (Tensor::<bf16>::ones([2, 8192]), Tensor::<u8>::ones([64, 64]));
    let nvrtc = Nvrtc::load(13);
    let sources = sources(|| {
        tensor_fn!(_product[i, j] = square[i, k] * square[k, j]);
        (long.softmax(1), halves.log_softmax(1), bytes.sum_axis(0), bytes.argmax(0))
    });
    for (source, architecture) in sources.iter().zip(ARCHITECTURES.into_iter().cycle()) {
        assert_eq!(nvrtc.compile(source, architecture).local_bytes(), 0, "{source}");
    }
}

#[test]
#[ignore = "needs the tools of tests/with-sim-gpu"]
fn nvrtc_12_compiles_each_kind_too() {
    let nvrtc = Nvrtc::load(12);
    let sample = [
        "swiglu_bf16",
        "transpose_add",
        "softmax",
        "column_sum",
        "gauss_sum",
        "matmul",
        "scatter_add",
    ];
    let mut sampled = workload_sources();
    sampled.retain(|workload| sample.contains(&workload.0));
    assert_eq!(sampled.len(), sample.len());
    for ((name, sources), architecture) in
        sampled.into_iter().zip(ARCHITECTURES.into_iter().cycle())
    {
        assert_eq!(
            nvrtc.compile(&sources[0], architecture).local_bytes(),
            0,
            "{name}, sm_{architecture}"
        );
    }
}

#[test]
#[ignore = "needs the tools of tests/with-sim-gpu"]
fn contiguous_and_row_broadcast_maps_move_128_bits_at_a_time() {
    let mut all = Vec::new();
    macro_rules! collect {
        ($($dtype:ty),*) => {$(
            let (x, row) = (Tensor::<$dtype>::ones([8, 64]), Tensor::<$dtype>::ones([64]));
            let y = x.ones_like();
            all.extend(sources(|| [tensor_fn!(x * y), tensor_fn!(x * row)]));
        )*};
    }
    collect!(f32, f64, f16, bf16, u8);
    let compilers = [Nvrtc::load(13), Nvrtc::load(12)];
    for (at, source) in all.iter().enumerate() {
        // `f32` meets every compiler and architecture, and the other dtypes take them in turn.
        let targets = (0..6).filter(|target| at < 2 || *target == at % 6);
        for (nvrtc, architecture) in
            targets.map(|target| (&compilers[target / 3], ARCHITECTURES[target % 3]))
        {
            let compiled = nvrtc.compile(source, architecture);
            let sass = compiled.sass();
            assert_eq!(compiled.local_bytes(), 0, "{source}");
            assert!(sass.matches("LDG.E.128").count() >= 2 && sass.contains("STG.E.128"), "{sass}");
        }
    }
}

#[test]
#[ignore = "needs the tools of tests/with-sim-gpu"]
fn a_map_of_halves_issues_its_loads_together_and_rounds_by_an_instruction() {
    let (x, y) = (Tensor::<bf16>::ones([4096]), Tensor::<bf16>::ones([4096]));
    let sass = Nvrtc::load(13).compile(&sources(|| tensor_fn!(x * y))[0], 80).sass();
    // Whatever follows a load in its branch would wait for it.
    let after_loads =
        sass.split("LDG.E.128").skip(1).map(|rest| rest.split("BSYNC").next().unwrap());
    assert!(
        after_loads.clone().all(|rest| !rest.contains("PRMT")) && after_loads.count() == 4,
        "{sass}"
    );
    assert!(sass.rfind("LDG.E.128") < sass.find("FMUL") && sass.contains("F2FP.BF16"), "{sass}");
}

/// Run with `--nocapture`, this prints the table in docs/cuda-kernels.md.
#[test]
#[ignore = "needs the simulated driver"]
fn the_workloads_touch_little_more_memory_than_they_must() {
    sim::alone(&[], || {
        let nvrtc = Nvrtc::load(13);
        for mut workload in workloads::all(&Device::cuda(0).unwrap()) {
            let (sources, counts) = sim::measure(|| sources(&mut workload.run));
            let registers =
                sources.iter().map(|source| nvrtc.compile(source, 80).registers()).max();
            let total = |field: fn(&sim::Traffic) -> u64| {
                [counts.loads, counts.stores, counts.atomics].iter().map(field).sum::<u64>() as f64
            };
            let wide =
                |traffic: sim::Traffic| traffic.bytes_by_width[4] as f64 / traffic.bytes as f64;
            let touched = total(|traffic| traffic.footprint) / workload.least_bytes as f64;
            let requested = total(|traffic| 32 * traffic.sectors) / workload.least_bytes as f64;
            let (name, launches) = (workload.name, counts.launches);
            println!(
                "| `{name}` | {launches} | {} | {touched:.2} | {requested:.2} | {:.0}% | {:.0}% |",
                registers.unwrap(),
                100.0 * wide(counts.loads),
                100.0 * wide(counts.stores),
            );
            if workload.streams {
                assert!((1.0..=1.1).contains(&touched), "{name} touches {touched} times the least");
                let coalesced = counts.stores.bytes as f64 / (32 * counts.stores.sectors) as f64;
                assert!(wide(counts.stores) > 0.99 && coalesced > 0.99, "{name}: {counts:?}");
                // Bytes that become floats are loaded four at a time, to fill one wide store.
                assert!(name == "image_norm" || wide(counts.loads) >= 0.5, "{name}: {counts:?}");
            }
            if ["muldiv", "transpose_add", "softmax", "column_sum", "adam"].contains(&name) {
                assert!(requested <= 1.1, "{name} has no operand to read twice: {counts:?}");
            }
        }
    });
}
