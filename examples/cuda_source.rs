//! Prints the CUDA source of a formula. It needs no GPU: a kernel that ran on the CPU has one too.

use tensor_fn::prelude::*;

tensor_fn! {
    fn rms_norm(x: f32[B, D], gain: f32[D], eps: f32) -> f32[B, D] {
        let power[b] = mean(|d| x[b, d].powi(2));
        let y[b, d] = x[b, d] * rsqrt(power[b] + eps) * gain[d];
        y
    }
}

fn main() {
    let x = Tensor::<f32>::ones(shape![64, 768]);
    let gain = Tensor::<f32>::ones(shape![768]);
    let (_, report) = explain(|| rms_norm(&x, &gain, 1e-6));
    for kernel in report.kernels() {
        for line in kernel.formula().lines() {
            println!("// {line}");
        }
        println!("\n{}", kernel.cuda_source());
    }
}
