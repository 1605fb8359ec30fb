//! Equivalent ways to write one computation. Each one's ratio is its time over the fastest's; and
//! that of one call is its time over that of the same statements in several.

use tensor_fn::prelude::*;

use crate::sweep::{Row, pace};

const SPELLINGS: &str = "Spellings";
const ONE_CALL: &str = "One call against several";

type Spelling<'a> = (&'static str, &'a dyn Fn() -> Tensor<f32>);

/// `spellings!(twins; "computation": "name" => { statements that define y } ..)`
macro_rules! spellings {
    ($twins:ident, $y:ident; $($computation:literal: $($name:literal => { $($formula:tt)* })+;)*) => {$(
        $twins.compare(SPELLINGS, $computation, &[$(($name, &|| {
            tensor_fn! { $($formula)* }
            $y.into_any_shape()
        })),+]);
    )*};
}

/// `one_call!(twins, y; "computation": { a statement } ..)`
macro_rules! one_call {
    ($twins:ident, $y:ident; $($computation:literal: $({ $($statement:tt)* })+;)*) => {$(
        #[allow(unused_variables, reason = "the earlier outputs are computed all the same")]
        let one = || {
            tensor_fn! { $($($statement)*;)+ }
            $y.into_any_shape()
        };
        let several = || {
            $(tensor_fn! { $($statement)* })+
            $y.into_any_shape()
        };
        $twins.compare(ONE_CALL, $computation, &[("in one call", &one), ("in several", &several)]);
    )*};
}

struct Twins<'a> {
    filter: &'a [String],
    rows: &'a mut Vec<Row>,
}

impl Twins<'_> {
    fn compare(&mut self, family: &str, computation: &str, spellings: &[Spelling<'_>]) {
        if !self.filter.iter().all(|part| format!("{family}: {computation}").contains(part)) {
            return;
        }
        let want = spellings[0].1().to_vec();
        let largest = want.iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        for (name, run) in spellings {
            let got = run().to_vec();
            let agrees = got.iter().zip(&want).all(|(a, b)| (a - b).abs() <= 1e-4 * largest);
            assert!(agrees && got.len() == want.len(), "{computation}, {name}: another result");
        }
        // They take turns, so that the machine's drift meets them all.
        let mut times = vec![f64::INFINITY; spellings.len()];
        for _ in 0..8 {
            for ((_, run), time) in spellings.iter().zip(&mut times) {
                *time = pace(3, || run().len().min(1)).min(*time);
            }
        }
        let reference = match family {
            ONE_CALL => times.pop().expect("there are two"),
            _ => times.iter().copied().fold(f64::INFINITY, f64::min),
        };
        for ((name, _), time) in spellings.iter().zip(times) {
            let (case, ratio) = (format!("{computation}, {name}"), time / reference);
            if !self.filter.is_empty() {
                println!("{ratio:5.1} {:8.3} ms  {family}: {case}", time * 1e3);
            }
            self.rows.push(Row { family: family.into(), case, ratio });
        }
    }
}

pub fn all(filter: &[String], rows: &mut Vec<Row>) {
    let mut twins = Twins { filter, rows };
    let (n, last) = (1536i64, 1535i64);
    let u = Tensor::<f32>::rand([1536, 1536]);
    let (v, w) = (u.rand_like(), Tensor::<f32>::rand([1536]));
    let line = Tensor::<f32>::rand([2_000_000]);
    let image = Tensor::<u8>::randint(0, 255, [1536, 1536]);
    let (points, taps) = (Tensor::<f32>::rand([4096, 3]), Tensor::<f32>::rand([3, 3]));
    let planes = Tensor::<f32>::rand([64, 128, 128]);
    let filters = Tensor::<f32>::rand([64, 3, 3]);

    spellings! { twins, y;
        "a periodic difference":
            "by %" => { y[i] = line[(i + 1) % len(i)] - line[i] }
            "by a chosen position" => { y[i] = line[if i + 1 == len(i) { 0 } else { i + 1 }] - line[i] }
            "by a chosen value" => { y[i] = (if i + 1 < len(i) { line[i + 1] } else { line[0] }) - line[i] };
        "a clamped difference":
            "by min" => { y[i] = line[min(i + 1, len(i) - 1)] - line[i] }
            "by clamp" => { y[i] = line[clamp(i + 1, 0, len(i) - 1)] - line[i] }
            "by if" => { y[i] = if i + 1 < len(i) { line[i + 1] - line[i] } else { 0.0 } };
        "a periodic Laplacian":
            "by %" => {
                y[i, j] = u[(i + 1) % {n}, j] + u[(i + {last}) % {n}, j] + u[i, (j + 1) % {n}]
                    + u[i, (j + {last}) % {n}] - 4.0 * u[i, j]
            }
            "by helpers" => {
                let next = |p| if p == {last} { 0 } else { p + 1 };
                let before = |p| if p == 0 { {last} } else { p - 1 };
                y[i, j] = u[next(i), j] + u[before(i), j] + u[i, next(j)] + u[i, before(j)] - 4.0 * u[i, j]
            };
        "a Laplacian with zeros around":
            "by four tests" => {
                y[i, j] = (if i > 0 { u[i - 1, j] } else { 0.0 }) + (if i < last { u[i + 1, j] } else { 0.0 })
                    + (if j > 0 { u[i, j - 1] } else { 0.0 }) + (if j < last { u[i, j + 1] } else { 0.0 })
                    - 4.0 * u[i, j]
            }
            "by a helper" => {
                let at = |p, q| if p >= 0 && p < n && q >= 0 && q < n { u[p, q] } else { 0.0 };
                y[i, j] = at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1) - 4.0 * u[i, j]
            };
        "a clamped blur of bytes":
            "as a sum" => {
                y[i in 0..{n}, j in 0..{n}] = sum(|p in -1..=1, q in -1..=1| {
                    image[clamp(i + p, 0, {last}), clamp(j + q, 0, {last})] as f32
                }) / 9.0
            }
            "as two sums" => {
                y[i in 0..{n}, j in 0..{n}] = sum(|p in -1..=1| sum(|q in -1..=1| {
                    image[max(min(i + p, {last}), 0), max(min(j + q, {last}), 0)] as f32
                })) / 9.0
            }
            "written out" => {
                let at = |p, q| image[clamp(p, 0, {last}), clamp(q, 0, {last})] as f32;
                let row = |p, q| at(p, q - 1) + at(p, q) + at(p, q + 1);
                y[i in 0..{n}, j in 0..{n}] = (row(i - 1, j) + row(i, j) + row(i + 1, j)) / 9.0
            };
        "a 3 × 3 filter":
            "with ranges" => {
                y[i in 0..{n - 2}, j in 0..{n - 2}] = sum(|p in 0..3, q in 0..3| u[i + p, j + q] * taps[p, q])
            }
            "sized by its taps" => {
                y[i in 0..{n - 2}, j in 0..{n - 2}] = sum(|p, q| u[i + p, j + q] * taps[p, q])
            };
        "a depthwise convolution":
            "padded by if" => {
                y[c, i in 0..128, j in 0..128] = sum(|p in 0..3, q in 0..3| {
                    let inside = i + p >= 1 && i + p < 129 && j + q >= 1 && j + q < 129;
                    if inside { planes[c, i + p - 1, j + q - 1] * filters[c, p, q] } else { 0.0 }
                })
            }
            "sized by its taps" => {
                y[c, i in 0..128, j in 0..128] = sum(|p, q| {
                    let inside = i + p >= 1 && i + p < 129 && j + q >= 1 && j + q < 129;
                    (if inside { planes[c, i + p - 1, j + q - 1] } else { 0.0 }) * filters[c, p, q]
                })
            };
        "a 2 × 2 pool":
            "as a maximum" => { y[i in 0..768, j in 0..768] = max(|p in 0..2, q in 0..2| u[2 * i + p, 2 * j + q]) }
            "written out" => {
                let pair = |p, q| max(u[p, q], u[p, q + 1]);
                y[i in 0..768, j in 0..768] = max(pair(2 * i, 2 * j), pair(2 * i + 1, 2 * j))
            };
        "a mean of five":
            "as a mean" => { y[i in 0..1_999_996] = mean(|p in 0..5| line[i + p]) }
            "written out" => {
                y[i in 0..1_999_996] = (line[i] + line[i + 1] + line[i + 2] + line[i + 3] + line[i + 4]) / 5.0
            };
        "a logarithm of summed exponentials":
            "built in" => { y[i] = logsumexp(|j| u[i, j]) }
            "by its maximum" => {
                let top[i] = max(|j| u[i, j]);
                y[i] = ln(sum(|j| exp(u[i, j] - top[i]))) + top[i]
            };
        "a soft minimum of distances":
            "as a sum" => { y[i] = logsumexp(|j| -sum(|d| (points[i, d] - points[j, d]).powi(2))) }
            "with a range" => { y[i] = logsumexp(|j| -sum(|d in 0..3| (points[i, d] - points[j, d]).powi(2))) };
        "a row's greatest":
            "as a maximum" => { y[i] = max(|j| u[i, j]) }
            "as a minimum" => { y[i] = -min(|j| -u[i, j]) };
        "a dot product of rows":
            "by Einstein's rule" => { y[i] = u[i, j] * v[i, j] }
            "through a temporary" => { let both = u * v; y[i] = sum(|j| both[i, j]) };
        "a matrix by a vector":
            "by Einstein's rule" => { y[i] = u[i, j] * w[j] }
            "as a mean" => { y[i] = mean(|j| w[j] * u[i, j]) * 1536.0 };
        "a lower triangle":
            "by if" => { y[i, j] = if j <= i { u[i, j] } else { 0.0 } }
            "by a factor" => { y[i, j] = u[i, j] * (j <= i) as f32 };
        "a scaled sum":
            "broadcast" => { y = u * w + v }
            "with indices" => { y[i, j] = u[i, j] * w[j] + v[i, j] }
            "in steps" => { let scaled[i, j] = u[i, j] * w[j]; y = scaled + v };
    }

    one_call! { twins, y;
        "an update and two products":
            { m[i, j] = u[i, j] + w[i] * w[j] }
            { x[j] = m[i, j] * w[i] }
            { y[i] = m[i, j] * x[j] };
        "a product and its transpose's":
            { x[i] = u[i, j] * w[j] }
            { y[j] = u[i, j] * x[i] };
        "two smoothing steps":
            { m[i in 0..{n - 2}, j in 0..{n - 2}] = u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2] }
            { y[i in 0..{n - 4}, j in 0..{n - 4}] = m[i, j + 1] + m[i + 2, j + 1] + m[i + 1, j] + m[i + 1, j + 2] };
        "a Sinkhorn step":
            { rows[i] = sum(|j| u[i, j]) }
            { m[i, j] = u[i, j] / rows[i] }
            { columns[j] = sum(|i| m[i, j]) }
            { y[i, j] = m[i, j] / columns[j] };
        "a costly map and its transpose":
            { m = tanh(u) * exp(v) }
            { y[i, j] = m[i, j] + m[j, i] };
        "standardised columns":
            { mu[j] = mean(|i| u[i, j]) }
            { spread[j] = mean(|i| (u[i, j] - mu[j]).powi(2)) }
            { y[i, j] = (u[i, j] - mu[j]) * rsqrt(spread[j]) };
    }
}
