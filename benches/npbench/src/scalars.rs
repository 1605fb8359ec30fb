//! Functions of single elements, some of which iterate.

use tensor_fn::prelude::*;

use crate::trial::{Complex, Kernel, Matrix, Vector, kernel};

pub const KERNELS: &[Kernel] = &[
    kernel!("arc_distance", |theta1: Vector, phi1: Vector, theta2: Vector, phi2: Vector| {
        arc_distance(&theta1, &phi1, &theta2, &phi2)
    }),
    kernel!("compute", |a: usize, b: usize, c: usize, x: Matrix<i64>, y: Matrix<i64>| {
        tensor_fn!(clamp(x, 2, 10) * a + y * b + c)
    }),
    kernel!("go_fast", |a: Matrix| go_fast(&a)),
    kernel!("crc16", |data: Vector<u8>| crc16(&data)),
    kernel!("mandelbrot1", |most: usize, re: Vector, im: Vector| {
        let (re, im, steps) = mandelbrot1(most, &re, &im);
        (Complex { re, im }, steps)
    }),
    kernel!("mandelbrot2", |most: usize, re: Vector, im: Vector| {
        let (re, im, steps) = mandelbrot2(most, &re, &im);
        (Complex { re, im }, steps)
    }),
];

const POLYNOMIAL: u32 = 0x8408;

tensor_fn! {
    fn arc_distance(theta1: f64[N], phi1: f64[N], theta2: f64[N], phi2: f64[N]) -> f64[N] {
        let haversine = sin((theta2 - theta1) / 2.0).powi(2)
            + cos(theta1) * cos(theta2) * sin((phi2 - phi1) / 2.0).powi(2);
        2.0 * atan2(sqrt(haversine), sqrt(1.0 - haversine))
    }

    fn go_fast(a: f64[N, N]) -> f64[N, N] {
        let trace[] = sum(|i| tanh(a[i, i]));
        a + trace
    }

    fn crc16(data: u8[N]) -> u32[] {
        let bit[k in 0..8 * N] = (data[k >> 3] as u32 >> (k & 7) as u32) & 1;
        let crc[] = 0xFFFF ^ fold(0xFFFF, |crc, k| {
            if crc & 1 == bit[k] { crc >> 1 } else { (crc >> 1) ^ POLYNOMIAL }
        });
        ((crc & 0xFF) << 8) | (crc >> 8)
    }

    /// Each point's last value, and its steps.
    fn escape(most: usize, re: f64[W], im: f64[H]) -> (f64[H, W], f64[H, W], i64[H, W]) {
        let (x[i, j], y[i, j], steps[i, j]) = fold((0.0, 0.0, 0i64), |(x, y, n), _ in 0..most| {
            let next = (x * x - y * y + re[j], 2.0 * x * y + im[i], n + 1);
            if x * x + y * y < 4.0 { next } else { (x, y, n) }
        });
        (x, y, steps)
    }

    fn mandelbrot1(most: usize, re: f64[W], im: f64[H]) -> (f64[H, W], f64[H, W], i64[H, W]) {
        let (x, y, steps) = escape(most, re, im);
        (x, y, if steps == most { 0 } else { steps - 1 })
    }

    fn mandelbrot2(most: usize, re: f64[W], im: f64[H]) -> (f64[H, W], f64[H, W], i64[H, W]) {
        let (x, y, steps) = escape(most, re, im);
        if x * x + y * y >= 4.0 { (x, y, steps) } else { (0.0, 0.0, 0) }
    }
}
