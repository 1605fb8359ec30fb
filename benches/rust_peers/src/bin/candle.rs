//! candle on the CPU, with candle-nn's fused ops where it has them.

use std::f64::consts::FRAC_1_SQRT_2;
use std::process::ExitCode;

use bench_harness::constants::*;
use bench_harness::{Array, Bench, Case, Dtype, Workload};
use candle_core::{DType, Device, Result, Tensor, Var};
use candle_nn::ops;

fn main() -> ExitCode {
    bench_harness::main(|options| options.run_each(run))
}

fn run(workload: Workload, case: &Case, bench: &Bench) -> bench_harness::Result {
    let t = case.inputs.iter().map(tensor).collect::<Result<Vec<_>>>()?;
    let time = |variant, call: &dyn Fn() -> Result<Tensor>| {
        bench.time(variant, call, |result| read(result.map(|output| vec![output])))
    };
    match workload {
        Workload::Muldiv | Workload::MuldivCache | Workload::MuldivTiny => {
            time("plain", &|| (&t[0] * &t[1])? / &t[2])
        }
        Workload::Broadcast => time("plain", &|| t[0].broadcast_mul(&t[1])?.broadcast_div(&t[2])),
        Workload::ImageNorm => {
            time("plain", &|| image_norm(&t[0], &t[1], &t[2]))?;
            let (rows, width) = (t[0].flatten_from(1)?, t[0].dim(1)?);
            time("tiled", &|| image_norm(&rows, &t[1].repeat(width)?, &t[2].repeat(width)?))
        }
        Workload::TransposeAdd => {
            time("plain", &|| &t[0] + t[1].t()?)?;
            time("copy_first", &|| &t[0] + t[1].t()?.contiguous()?)
        }
        // candle's `gelu` is the tanh form.
        Workload::BiasGelu => time("plain", &|| t[0].broadcast_add(&t[1])?.gelu()),
        Workload::SwigluBf16 => {
            time("plain", &|| t[0].silu()? * &t[1])?;
            time("f32_silu", &|| t[0].to_dtype(DType::F32)?.silu()?.to_dtype(DType::BF16)? * &t[1])
        }
        Workload::BlackScholes => time("plain", &|| black_scholes(&t[0], &t[1], &t[2])),
        Workload::Softmax => time("plain", &|| ops::softmax_last_dim(&t[0])),
        Workload::LayerNorm => time("plain", &|| ops::layer_norm(&t[0], &t[1], &t[2], NORM_EPS)),
        Workload::ColumnSum => {
            time("plain", &|| (&t[0] * &t[1])?.sum(0))?;
            let ones = Tensor::ones((1, t[0].dim(0)?), DType::F32, &Device::Cpu)?;
            time("gemv", &|| ones.matmul(&(&t[0] * &t[1])?))
        }
        Workload::GaussSum => time("blocked_gemm", &|| gauss_sum(&t[0], &t[1], &t[2])),
        Workload::Adam => {
            // candle has no in-place arithmetic. Replacing the tensors is cheaper than `Var::set`.
            let mut state = t[..3].to_vec();
            let step = || {
                state = adam(&state[0], &state[1], &state[2], &t[3])?;
                Ok(state.clone())
            };
            bench.time("plain", step, read)
        }
        Workload::BiasGeluGrad => {
            let (x, bias) = (Var::from_tensor(&t[0])?, Var::from_tensor(&t[1])?);
            bench.time("plain", || bias_gelu_grad(&x, &bias, &t[2]), read)
        }
        Workload::Matmul => time("plain", &|| t[0].matmul(&t[1])),
        Workload::Stencil => time("plain", &|| stencil(&t[0])),
        Workload::Embedding => time("plain", &|| t[0].index_select(&t[1], 0)),
        // Only the GPU benchmark runs these.
        Workload::MatmulBf16
        | Workload::MlpBf16
        | Workload::ConvBf16
        | Workload::AttentionBf16
        | Workload::AttentionGradBf16 => Ok(()),
        Workload::ScatterAdd => time("plain", &|| {
            Tensor::zeros(BINS, DType::F32, &Device::Cpu)?.index_add(&t[1], &t[0], 0)
        }),
    }
}

fn tensor(input: &Array) -> Result<Tensor> {
    Tensor::from_slice(&input.data, &input.shape[..], &Device::Cpu)?.to_dtype(match input.dtype {
        Dtype::Float64 => DType::F64,
        Dtype::Float32 => DType::F32,
        Dtype::Bfloat16 => DType::BF16,
        Dtype::Uint8 => DType::U8,
        Dtype::Int32 | Dtype::Uint32 => DType::U32,
        Dtype::Int64 => DType::I64,
        Dtype::Int8 | Dtype::Complex128 => unreachable!("no workload has this dtype"),
    })
}

fn read(outputs: Result<Vec<Tensor>>) -> Vec<Vec<f32>> {
    let elements = |output: &Tensor| {
        assert!(output.is_contiguous(), "results are row-major");
        output.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
    };
    outputs.and_then(|all| all.iter().map(elements).collect()).expect("candle runs the workload")
}

fn image_norm(image: &Tensor, mean: &Tensor, std: &Tensor) -> Result<Tensor> {
    (image.to_dtype(DType::F32)? / 255.0)?.broadcast_sub(mean)?.broadcast_div(std)
}

fn black_scholes(spot: &Tensor, strike: &Tensor, years: &Tensor) -> Result<Tensor> {
    let cdf = |d: &Tensor| (d * FRAC_1_SQRT_2)?.erf()?.affine(0.5, 0.5);
    let spread = (years.sqrt()? * f64::from(SIGMA))?;
    let d1 = (((spot / strike)?.log()? + (years * f64::from(DRIFT))?)? / &spread)?;
    let discounted = (strike * (years * f64::from(-RATE))?.exp()?)?;
    (spot * cdf(&d1)?)? - (discounted * cdf(&(d1 - spread)?)?)?
}

/// Gets `-|x - y|^2` as one product of padded points.
fn gauss_sum(x: &Tensor, y: &Tensor, w: &Tensor) -> Result<Tensor> {
    let w = w.unsqueeze(1)?;
    let minus_square = |p: &Tensor| p.sqr()?.sum_keepdim(1)?.neg();
    let left = Tensor::cat(&[(x * 2.0)?, minus_square(x)?, w.ones_like()?], 1)?.contiguous()?;
    let right =
        Tensor::cat(&[y.clone(), w.ones_like()?, minus_square(y)?], 1)?.t()?.contiguous()?;
    let sums = |block: &Tensor| block.matmul(&right)?.exp()?.matmul(&w);
    Tensor::cat(&left.chunk(64, 0)?.iter().map(sums).collect::<Result<Vec<_>>>()?, 0)
}

fn adam(p: &Tensor, m: &Tensor, v: &Tensor, g: &Tensor) -> Result<Vec<Tensor>> {
    let [beta1, beta2, rate] = [BETA1, BETA2, LR / CORRECTION1].map(f64::from);
    let m = ((m * beta1)? + (g * (1.0 - beta1))?)?;
    let v = ((v * beta2)? + (g.sqr()? * (1.0 - beta2))?)?;
    let scale = 1.0 / f64::from(CORRECTION2).sqrt();
    let divisor = v.sqrt()?.affine(scale / rate, f64::from(ADAM_EPS) / rate)?;
    Ok(vec![(p - (&m / divisor)?)?, m, v])
}

fn bias_gelu_grad(x: &Var, bias: &Var, w: &Tensor) -> Result<Vec<Tensor>> {
    // One sum over everything would miss the tolerance.
    let loss = (x.broadcast_add(bias)?.gelu()? * w)?.sum(1)?.sum(0)?;
    let mut gradients = loss.backward()?;
    Ok([Some(loss), gradients.remove(x), gradients.remove(bias)].into_iter().flatten().collect())
}

fn stencil(u: &Tensor) -> Result<Tensor> {
    let neighbours = |axis: usize| {
        let (padded, len) = (u.pad_with_zeros(axis, 1, 1)?, u.dim(axis)?);
        padded.narrow(axis, 0, len)? + padded.narrow(axis, 2, len)?
    };
    (neighbours(0)? + neighbours(1)?)? - (u * 4.0)?
}
