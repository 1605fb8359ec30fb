//! Runs every contender on each workload, and prints the results side by side as Markdown.
//!
//! Each run is a process of its own, so that one that fails, even by a fault that leaves the GPU
//! unusable, costs one cell. `BENCH_PYTHON` names the interpreter for PyTorch, which must be able
//! to import `python_peers`; it is `python3` by default.

use bench_harness::{Case, Dtype, Options, Result, Workload};
use serde_json::Value;
use std::collections::HashMap;
use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use tensor_fn::Cuda;

const MISSING: &str = "–";

/// A contender's fastest time for each case, or in a smoke test its error. None if it failed.
type Figures = Option<HashMap<String, f64>>;

pub fn print(options: &Options) -> Result {
    println!("On the {}:\n", Cuda::new(0)?.name());
    let is_timed = options.scale.is_timed();
    let python = python_with_torch().inspect_err(|why| println!("PyTorch is left out: {why}.\n"));
    match is_timed {
        true => println!(
            "| Workload | tensor-fn | PyTorch | torch.compile | Speed over torch.compile | GB/s \
             | Of a copy's | TFLOP/s |\n| --- |{}",
            " --: |".repeat(7)
        ),
        false => println!(
            "| Error of | tensor-fn | PyTorch | torch.compile |\n| --- | --: | --: | --: |"
        ),
    }

    // The copies are measured along with `muldiv`, so it always comes first.
    let others = options.workloads.iter().copied().filter(|&it| it != Workload::Muldiv);
    let (mut copies, mut failures) = (None, 0);
    for workload in [Workload::Muldiv].into_iter().chain(others) {
        let (case, folder) = (options.case(workload)?, tempfile::tempdir()?);
        case.save(folder.path())?;
        let measure = |command| measure(command, &case.name, folder.path(), options);

        let mut ours = Command::new(env::current_exe()?);
        ours.args(["--json", "--scale", if is_timed { "gpu" } else { "smoke" }]);
        let ours = measure(ours);
        if workload == Workload::Muldiv {
            copies = ours.as_ref().and_then(|times| Copies::new(&case, times));
        }
        let [eager, compiled] = ["torch_eager", "torch_compile"].map(|name| {
            let Ok(python) = &python else { return Some(HashMap::new()) };
            let mut peer = Command::new(python);
            peer.args(["-B", "-m", "python_peers", name]).args((!is_timed).then_some("--smoke"));
            peer.env("BENCH_DEVICE", peer_device());
            measure(peer)
        });

        let all =
            [ours, eager, compiled].map(|figures| figures.map(|it| it.get(&case.name).copied()));
        failures += all.iter().filter(|figure| figure.is_none()).count();
        let mut cells = Vec::from(all.map(|figure| match figure {
            None => "FAILED".into(),
            Some(None) => MISSING.into(),
            Some(Some(seconds)) if is_timed => duration(seconds),
            Some(Some(error)) => format!("{error:.1e}"),
        }));
        if is_timed {
            cells.extend(rates(workload, &case, all.map(Option::flatten), copies));
        }
        println!("| `{workload}` | {} |", cells.join(" | "));
    }

    if let Some(Copies { device, pinned, streamed }) = copies.filter(|_| is_timed) {
        println!(
            "\nA copy within the device moves {device:.0} GB/s, reads and writes together.\n\
             Streamed from host memory, `a * b / c` uploads {streamed:.1} GB/s, which is {:.0}% of \
             a pinned copy's {pinned:.1} GB/s.",
            100.0 * streamed / pinned
        );
    }
    if failures > 0 { Err(format!("{failures} of the runs failed").into()) } else { Ok(()) }
}

/// Where PyTorch runs. `BENCH_DEVICE=cpu` tries its side without a GPU.
fn peer_device() -> String {
    env::var("BENCH_DEVICE").unwrap_or("cuda".into())
}

fn python_with_torch() -> Result<String> {
    if tensor_fn_tests::sim::is_simulated() && peer_device() == "cuda" {
        return Err("it needs more of CUDA than the simulated driver has".into());
    }
    let python = env::var("BENCH_PYTHON").unwrap_or("python3".into());
    let script = format!("import numpy, torch; torch.zeros(1, device={:?})", peer_device());
    let tried = Command::new(&python).args(["-c", &script]).output();
    let tried = tried.map_err(|error| format!("cannot run `{python}`: {error}"))?;
    let messages = String::from_utf8_lossy(&tried.stderr);
    if tried.status.success() {
        Ok(python)
    } else {
        Err(messages.lines().last().unwrap_or_default().into())
    }
}

/// Runs a contender on a saved case. It says on stderr why it fails.
fn measure(mut command: Command, name: &str, folder: &Path, options: &Options) -> Figures {
    command.args([name, "--seconds", &options.seconds.to_string(), "--data"]).arg(folder);
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.inspect_err(|error| eprintln!("cannot run {command:?}: {error}")).ok()?;
    if !output.status.success() {
        eprintln!("{command:?} ended with {}", output.status);
        return None;
    }
    let field = if options.scale.is_timed() { "seconds" } else { "error" };
    let mut figures = HashMap::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let Ok(row) = serde_json::from_str::<Value>(line) else { continue };
        let least = figures.entry(row["workload"].as_str()?.into()).or_insert(f64::INFINITY);
        *least = row[field].as_f64()?.min(*least);
    }
    Some(figures)
}

/// The yardsticks, in GB/s.
#[derive(Clone, Copy)]
struct Copies {
    device: f64,
    pinned: f64,
    streamed: f64,
}

impl Copies {
    fn new(muldiv: &Case, seconds: &HashMap<String, f64>) -> Option<Self> {
        let gigabytes = size_of_val(&muldiv.inputs[0].data[..]) as f64 / 1e9;
        let rate = |name, arrays: f64| Some(arrays * gigabytes / seconds.get(name)?);
        Some(Self {
            device: rate("device_copy", 2.0)?,
            pinned: rate("pinned_copy", 1.0)?,
            streamed: rate("streamed", 3.0)?,
        })
    }
}

/// The cells that follow the contenders' times.
fn rates(
    workload: Workload,
    case: &Case,
    seconds: [Option<f64>; 3],
    copies: Option<Copies>,
) -> [String; 4] {
    let [ours, _, compiled] = seconds;
    let bandwidth = ours.map(|ours| least_bytes(case) as f64 / ours / 1e9);
    [
        ours.zip(compiled).map(|(ours, compiled)| format!("{:.2}×", compiled / ours)),
        bandwidth.map(|bandwidth| format!("{bandwidth:.0}")),
        bandwidth.zip(copies).map(|(ours, copies)| format!("{:.0}%", 100.0 * ours / copies.device)),
        ours.zip(multiplications(workload, case))
            .map(|(ours, count)| format!("{:.1}", 2.0 * count as f64 / ours / 1e12)),
    ]
    .map(|cell| cell.unwrap_or(MISSING.into()))
}

/// The bytes of the inputs and the outputs, each once.
fn least_bytes(case: &Case) -> usize {
    let size = |dtype| match dtype {
        Dtype::Uint8 | Dtype::Int8 => 1,
        Dtype::Bfloat16 => 2,
        Dtype::Float32 | Dtype::Int32 | Dtype::Uint32 => 4,
        Dtype::Float64 | Dtype::Int64 | Dtype::Complex128 => 8,
    };
    let read: usize = case.inputs.iter().map(|input| input.data.len() * size(input.dtype)).sum();
    let output_size = if case.inputs[0].dtype == Dtype::Bfloat16 { 2 } else { 4 };
    read + output_size * case.expected.iter().map(Vec::len).sum::<usize>()
}

/// How many multiplications its matrix products have, if it has any.
fn multiplications(workload: Workload, case: &Case) -> Option<usize> {
    let products = match workload {
        Workload::Matmul | Workload::MatmulBf16 => 1,
        Workload::MlpBf16 | Workload::AttentionBf16 => 2,
        // As FlashAttention counts them.
        Workload::AttentionGradBf16 => 7,
        Workload::ConvBf16 => return Some(case.expected[0].len() * 9 * case.inputs[0].shape[3]),
        _ => return None,
    };
    // Each element of the first input meets every column of a matrix, or every key.
    Some(products * case.inputs[0].data.len() * case.inputs[1].shape[1])
}

pub fn duration(seconds: f64) -> String {
    if seconds < 1e-3 {
        format!("{:.1} µs", seconds * 1e6)
    } else {
        format!("{:.2} ms", seconds * 1e3)
    }
}

#[test]
fn rates_follow_from_the_sizes_and_times() {
    // Two matrices of 48 × 48 `bf16` in, and one out.
    let case = Case::generate(Workload::MatmulBf16, bench_harness::Scale::Smoke);
    let copies = Copies { device: 27_648.0, pinned: 1.0, streamed: 1.0 };
    let cells = rates(Workload::MatmulBf16, &case, [Some(1e-9), None, Some(3e-9)], Some(copies));
    assert_eq!(cells, ["3.00×", "13824", "50%", "221.2"]);
    assert_eq!(rates(Workload::MatmulBf16, &case, [None; 3], None), [MISSING; 4]);
}
