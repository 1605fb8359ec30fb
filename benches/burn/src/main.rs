//! burn on wgpu, with fusion and autotuning. It has the workloads up to `matmul`.

use std::cell::RefCell;
use std::f32::consts::FRAC_1_SQRT_2;
use std::process::ExitCode;

use bench_harness::constants::*;
use bench_harness::{Bench, Case, EachCall, Result, Workload};
use burn::tensor::{DType, Device, DeviceKind, Int, Tensor, TensorData, activation, module};

fn main() -> ExitCode {
    bench_harness::main(|options| {
        let device = Device::wgpu(DeviceKind::DefaultDevice);
        let clock = EachCall(|| device.sync().expect("burn finishes the work"));
        options.workloads.iter().try_for_each(|&workload| {
            let case = options.case(workload)?;
            run(workload, &case, &Bench::new(&case, options, &clock), &device)
        })
    })
}

fn flat<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_into_vec_as().expect("burn reads the result")
}

fn time<const D: usize>(bench: &Bench, variant: &str, call: impl FnMut() -> Tensor<D>) -> Result {
    bench.time(variant, call, |result| vec![flat(result)])
}

fn run(workload: Workload, case: &Case, bench: &Bench, device: &Device) -> Result {
    let tracks = workload == Workload::BiasGeluGrad;
    let device = &if tracks { device.clone().autodiff() } else { device.clone() };
    let data =
        |k: usize| TensorData::new(case.inputs[k].data.clone(), case.inputs[k].shape.clone());
    let vector = |k| Tensor::<1>::from_data(data(k), device);
    let matrix = |k| Tensor::<2>::from_data(data(k), device);
    match workload {
        Workload::Muldiv | Workload::MuldivCache | Workload::MuldivTiny => {
            let (a, b, c) = (matrix(0), matrix(1), matrix(2));
            time(bench, "plain", || a.clone() * b.clone() / c.clone())
        }
        Workload::Broadcast => {
            let (a, b, c) = (
                Tensor::<3>::from_data(data(0), device),
                vector(1).unsqueeze(),
                matrix(2).unsqueeze(),
            );
            time(bench, "plain", || a.clone() * b.clone() / c.clone())
        }
        // WGSL has no bytes, so burn keeps the image in 32 bits.
        Workload::ImageNorm => {
            let image = Tensor::<3, Int>::from_data(data(0).convert::<i32>(), (device, DType::I32));
            let (mean, std) = (vector(1).unsqueeze(), vector(2).unsqueeze());
            time(bench, "plain", || (image.clone().float() / 255.0 - mean.clone()) / std.clone())
        }
        // Flattening forces row-major order, and is free if the sum has it already.
        Workload::TransposeAdd => {
            let (a, b) = (matrix(0), matrix(1));
            time(bench, "plain", || (a.clone() + b.clone().transpose()).reshape([-1]))
        }
        Workload::BiasGelu => {
            let (x, bias) = (matrix(0), vector(1).unsqueeze());
            time(bench, "plain", || activation::gelu_approximate(x.clone() + bias.clone()))
        }
        // Nor has it `bf16`, so this is in `f32`.
        Workload::SwigluBf16 => {
            let (a, b) = (matrix(0), matrix(1));
            time(bench, "f32", || activation::silu(a.clone()) * b.clone())
        }
        Workload::BlackScholes => {
            let (spot, strike, years) = (vector(0), vector(1), vector(2));
            time(bench, "plain", || black_scholes(spot.clone(), strike.clone(), years.clone()))
        }
        Workload::Softmax => {
            let x = matrix(0);
            time(bench, "plain", || activation::softmax(x.clone(), 1))
        }
        Workload::LayerNorm => {
            let (x, gain, bias) = (matrix(0), vector(1), vector(2));
            time(bench, "plain", || {
                module::layer_norm(x.clone(), gain.clone(), Some(bias.clone()), NORM_EPS.into())
            })
        }
        Workload::ColumnSum => {
            let (a, b) = (matrix(0), matrix(1));
            time(bench, "plain", || (a.clone() * b.clone()).sum_dim(0))
        }
        Workload::GaussSum => {
            let (x, y, w) = (matrix(0), matrix(1), vector(2).unsqueeze_dim(1));
            time(bench, "blocked_gemm", || gauss_sum(&x, &y, &w))
        }
        // burn works in place on a tensor with one owner, so the state is moved through the step.
        Workload::Adam => {
            let (state, g) = (RefCell::new(Some([vector(0), vector(1), vector(2)])), vector(3));
            let step = || _ = state.replace(state.take().map(|state| adam(state, &g)));
            bench.time("plain", step, |()| {
                state.borrow().iter().flatten().cloned().map(flat).collect()
            })
        }
        Workload::BiasGeluGrad => {
            let (x, bias, w) = (matrix(0).require_grad(), vector(1).require_grad(), matrix(2));
            let call = || {
                let loss = (activation::gelu_approximate(x.clone() + bias.clone().unsqueeze())
                    * w.clone())
                .sum();
                let mut gradients = loss.backward();
                (loss, x.grad_remove(&mut gradients), bias.grad_remove(&mut gradients))
            };
            bench.time("plain", call, |(loss, dx, db)| {
                [Some(flat(loss)), dx.map(flat), db.map(flat)].into_iter().flatten().collect()
            })
        }
        Workload::Matmul => {
            let (a, b) = (matrix(0), matrix(1));
            time(bench, "plain", || a.clone().matmul(b.clone()))
        }
        _ => Ok(()),
    }
}

fn black_scholes(spot: Tensor<1>, strike: Tensor<1>, years: Tensor<1>) -> Tensor<1> {
    let twice_cdf = |d: Tensor<1>| (d * FRAC_1_SQRT_2).erf() + 1.0;
    let spread = years.clone().sqrt() * SIGMA;
    let d1 = ((spot.clone() / strike.clone()).log() + years.clone() * DRIFT) / spread.clone();
    let paid = twice_cdf(d1.clone() - spread) * strike * (years * -RATE).exp();
    (twice_cdf(d1) * spot - paid) * 0.5
}

/// Gets `-|x - y|^2` as one product of padded points.
fn gauss_sum(x: &Tensor<2>, y: &Tensor<2>, w: &Tensor<2>) -> Tensor<2> {
    let minus_square = |p: &Tensor<2>| -p.clone().square().sum_dim(1);
    let left = Tensor::cat(vec![x.clone() * 2.0, minus_square(x), w.ones_like()], 1);
    let right = Tensor::cat(vec![y.clone(), w.ones_like(), minus_square(y)], 1).transpose();
    let sums = |block: Tensor<2>| block.matmul(right.clone()).exp().matmul(w.clone());
    Tensor::cat(left.chunk(64, 0).into_iter().map(sums).collect(), 0)
}

fn adam([p, m, v]: [Tensor<1>; 3], g: &Tensor<1>) -> [Tensor<1>; 3] {
    let m = m * BETA1 + g.clone() * (1.0 - BETA1);
    let v = v * BETA2 + g.clone().square() * (1.0 - BETA2);
    let root = CORRECTION2.sqrt();
    let p = p - m.clone() * (LR / CORRECTION1 * root) / (v.clone().sqrt() + ADAM_EPS * root);
    [p, m, v]
}
