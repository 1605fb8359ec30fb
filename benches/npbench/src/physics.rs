//! Particles, detectors and transforms.

use std::f64::consts::TAU;

use tensor_fn::prelude::*;

use crate::trial::{Complex, Kernel, Matrix, Vector, kernel};

type Points = Tensor<f64, shape![dyn, 3]>;
type Field = Complex<Tensor<f64>>;

pub const KERNELS: &[Kernel] = &[
    kernel!("nbody", |steps: usize, dt: f64, mass: Vector, x: Points, v: Points| {
        nbody(steps, dt, &mass, x.clone(), v.clone())
    }),
    kernel!("azimint_hist", |bins: usize, data: Vector, radius: Vector| {
        azimint_hist(bins, &data, &radius)
    }),
    kernel!("azimint_naive", |bins: usize, data: Vector, radius: Vector| {
        azimint_naive(bins, &data, &radius)
    }),
    kernel!("stockham_fft", |radix: usize, x: Field| stockham_fft(radix, &x)),
    kernel!("scattering_self_energies", |neighbour: Matrix<i32>, dh: Field, g: Field, d: Field| {
        scattering(&neighbour, &dh, &g, &d)
    }),
];

const SOFTENING: f64 = 0.1;

tensor_fn! {
    fn acceleration(x: f64[N, 3], mass: f64[N]) -> f64[N, 3] {
        let square[i, j] = sum(|d| (x[j, d] - x[i, d]).powi(2)) + SOFTENING * SOFTENING;
        let pull[i, j] = mass[j] / (square[i, j] * sqrt(square[i, j]));
        let a[i, d] = sum(|j| pull[i, j] * (x[j, d] - x[i, d]));
        a
    }

    fn record_energy(
        kinetic: &mut f64[T], potential: &mut f64[T], t: usize,
        x: f64[N, 3], v: f64[N, 3], mass: f64[N],
    ) {
        *kinetic[{t}] = 0.5 * sum(|i, d| mass[i] * v[i, d].powi(2));
        let distance[i, j] = sqrt(sum(|d| (x[j, d] - x[i, d]).powi(2)));
        *potential[{t}] = -sum(|i, j| if j < i { mass[i] * mass[j] / distance[i, j] } else { 0.0 });
    }

    fn leapfrog(x: &mut f64[N, 3], v: &mut f64[N, 3], a: &mut f64[N, 3], mass: f64[N], dt: f64) {
        v += dt / 2.0 * a;
        x += dt * v;
        *a = acceleration(x, mass);
        v += dt / 2.0 * a;
    }

    /// The mean of the data in each ring, by a search of all the data.
    fn azimint_naive(bins: usize, data: f64[N], radius: f64[N]) -> f64[B] {
        let width = max(radius) / bins as f64;
        let is_inside = |b, k| width * b as f64 <= radius[k] && radius[k] < width * (b + 1) as f64;
        let out[b in 0..bins] =
            sum(|k| if is_inside(b, k) { data[k] } else { 0.0 }) / sum(|k| is_inside(b, k) as f64);
        out
    }
}

/// The kinetic and the potential energy after each step.
fn nbody(steps: usize, dt: f64, mass: &Vector, mut x: Points, mut v: Points) -> [Vector; 2] {
    let [mut kinetic, mut potential] = [0; 2].map(|_| Tensor::<f64>::zeros(shape![dyn steps + 1]));
    tensor_fn!(v[i, d] -= sum(|j| mass[j] * v[j, d]) / sum(mass));
    let mut a = acceleration(&x, mass);
    record_energy(&mut kinetic, &mut potential, 0, &x, &v, mass);
    for t in 1..=steps {
        leapfrog(&mut x, &mut v, &mut a, mass, dt);
        record_energy(&mut kinetic, &mut potential, t, &x, &v, mass);
    }
    [kinetic, potential]
}

/// The mean of the data in each ring, by two histograms.
fn azimint_hist(bins: usize, data: &Vector, radius: &Vector) -> Vector {
    let [mut totals, mut counts] = [0; 2].map(|_| Tensor::<f64>::zeros(shape![dyn bins]));
    tensor_fn! {
        let (low, high) = (min(radius), max(radius));
        let ring[k] = min(((radius[k] - low) * (bins as f64 / (high - low))) as i64, bins - 1);
        totals[ring[k]] += data[k];
        counts[ring[k]] += 1.0;
    }
    totals / counts
}

/// Each stage joins `radix` transforms of length `done` into one.
fn stockham_fft(radix: usize, x: &Field) -> Field {
    let (mut re, mut im, n) = (x.re.clone(), x.im.clone(), x.re.len());
    for done in (0..n.ilog(radix)).map(|stage| radix.pow(stage)) {
        let [a, b] = [re, im].map(|part| part.reshape([done, radix, n / done / radix]));
        tensor_fn! {
            let twiddle[k in 0..done, r in 0..radix] = -TAU * (k * r) as f64 / {(radix * done) as f64};
            let c[k, r, m] = a[k, r, m] * cos(twiddle[k, r]) - b[k, r, m] * sin(twiddle[k, r]);
            let d[k, r, m] = a[k, r, m] * sin(twiddle[k, r]) + b[k, r, m] * cos(twiddle[k, r]);
            let turn[s in 0..radix, r in 0..radix] = -TAU * (s * r) as f64 / radix as f64;
            e[s, k, m] = sum(|r| c[k, r, m] * cos(turn[s, r]) - d[k, r, m] * sin(turn[s, r]));
            f[s, k, m] = sum(|r| c[k, r, m] * sin(turn[s, r]) + d[k, r, m] * cos(turn[s, r]));
        }
        (re, im) = (e.into_any_shape(), f.into_any_shape());
    }
    Complex { re, im }
}

/// The electrons' self-energy at each momentum `k`, energy `e` and atom `a`, from the phonons `d`.
fn scattering(neighbour: &Matrix<i32>, dh: &Field, g: &Field, d: &Field) -> Field {
    let energies = g.re.shape()[1];
    tensor_fn! {
        let gh = |g, h, k, e, a, b, i, x, n| {
            sum(|m| g[k, e, neighbour[a, b], x, m] * h[a, b, i, m, n])
        };
        let gh_re[k, e, a, b, i, x, n] =
            gh(g.re, dh.re, k, e, a, b, i, x, n) - gh(g.im, dh.im, k, e, a, b, i, x, n);
        let gh_im[k, e, a, b, i, x, n] =
            gh(g.re, dh.im, k, e, a, b, i, x, n) + gh(g.im, dh.re, k, e, a, b, i, x, n);

        let hd = |h, d, w, a, b, i, n, y| sum(|q, j| h[a, b, j, n, y] * d[q, w, a, b, i, j]);
        let hd_re[w, a, b, i, n, y] =
            hd(dh.re, d.re, w, a, b, i, n, y) - hd(dh.im, d.im, w, a, b, i, n, y);
        let hd_im[w, a, b, i, n, y] =
            hd(dh.re, d.im, w, a, b, i, n, y) + hd(dh.im, d.re, w, a, b, i, n, y);

        let joined = |left, right, k, e, a, x, y| sum(|w, b, i, n| {
            if w <= e { left[k, e - w, a, b, i, x, n] * right[w, a, b, i, n, y] } else { 0.0 }
        });
        re[k, e in 0..energies, a, x, y] =
            joined(gh_re, hd_re, k, e, a, x, y) - joined(gh_im, hd_im, k, e, a, x, y);
        im[k, e in 0..energies, a, x, y] =
            joined(gh_re, hd_im, k, e, a, x, y) + joined(gh_im, hd_re, k, e, a, x, y);
    }
    Complex { re: re.into_any_shape(), im: im.into_any_shape() }
}
