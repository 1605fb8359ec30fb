//! Which instructions a transformer's products compile to.

use super::Nvrtc;
use std::collections::HashSet;
use tensor_fn::prelude::*;

tensor_fn! {
    fn normal(x: bf16[N, D]) -> bf16[N, D] {
        let y[i, d] = (x[i, d] - mean(|k| x[i, k])) * rsqrt(var(|k| x[i, k]) + 1e-5);
        y
    }

    fn block(
        x: bf16[N, D], qkv: bf16[3, H, E, D], mix: bf16[D, H, E], up: bf16[F, D], down: bf16[D, F],
    ) -> bf16[N, D] {
        let first = normal(x);
        let t[part, h, i, e] = first[i, d] * qkv[part, h, e, d];
        let s[h, i, j] = if j <= i { sum(|e| t[0, h, i, e] * t[1, h, j, e]) * 0.125 } else { f32::NEG_INFINITY };
        let mixed[i, h, e] = sum(|j| softmax(|j| s[h, i, j]) * t[2, h, j, e]);
        let middle[i, d] = x[i, d] + sum(|h, e| mixed[i, h, e] * mix[d, h, e]);
        let second = normal(middle);
        let hidden[i, f] = gelu(sum(|d| second[i, d] * up[f, d]));
        let y[i, d] = middle[i, d] + sum(|f| hidden[i, f] * down[d, f]);
        y
    }
}

/// Run with `--nocapture`, this prints the counts in docs/cuda-products.md.
#[test]
#[ignore = "needs the simulated driver"]
fn a_transformer_block_trains_on_tensor_cores_without_spills() {
    let (tokens, heads, width) = (384, 5, 320);
    let shapes: [&[usize]; 5] = [
        &[tokens, width],
        &[3, heads, 64, width],
        &[width, heads, 64],
        &[640, width],
        &[width, 640],
    ];
    let gpu = Device::cuda(0).unwrap();
    let [x, qkv, mix, up, down] =
        shapes.map(|shape| Tensor::<bf16>::randn(shape).to(&gpu).unwrap().with_grad());
    let ((), report) = explain(|| {
        let y = block(&x, &qkv, &mix, &up, &down);
        y.backward_with(&y.ones_like());
    });
    let nvrtc = Nvrtc::load(13);
    let mut products = 0;
    // Kernels of one shape differ only in their names, so the first of each is compiled.
    let mut shapes = HashSet::new();
    for kernel in report.kernels() {
        let (formula, source) = (kernel.formula(), kernel.cuda_source());
        let is_slow =
            [" product_", " pairs_", "tf::multiply_in_order("].map(|it| source.contains(it));
        assert_eq!(is_slow, [false; 3], "{formula}");
        products += source.matches("tf::multiply(").count();
        if !source.contains(" matrices_") || !shapes.insert(source.lines().count()) {
            continue;
        }
        let compiled = nvrtc.compile(&source, [80, 90][shapes.len() % 2]);
        let sass = compiled.sass();
        let [mma, reads, copies] =
            ["HMMA.16816.F32.BF16", "LDSM", "LDGSTS"].map(|it| sass.matches(it).count());
        assert!(mma > 0 && compiled.local_bytes() == 0, "{formula}");
        println!(
            "{} registers, {mma} HMMA, {reads} LDSM, {copies} LDGSTS: {formula}",
            compiled.registers()
        );
    }
    // Three for each of the four layers, and those of attention.
    assert!(products >= 12 + 7, "{report}");
}
