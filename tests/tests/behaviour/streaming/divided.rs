//! Formulas of every kind, for executors that divide them among devices or ranks. The tests of
//! clusters include this file too.

use std::path::Path;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;

/// Runs formulas under an executor, and compares them with the same ones run whole.
pub struct Checker<'a> {
    pub executor: &'a Executor,
    /// For this process's own files.
    pub folder: &'a Path,
    /// The bits of every result so far.
    pub bits: Vec<u32>,
}

/// A formula on files. Updates and gradients, and the random programs, cover tensors.
macro_rules! check {
    ($checker:ident, $name:literal: $($operand:ident = $value:expr),* => { $($formula:tt)* }) => {{
        $(let $operand = $checker.file(stringify!($operand), &$value);)*
        let run = || try_tensor_fn!($($formula)*).unwrap().into_any_shape();
        $checker.compare($name, &$checker.executor.install(run), &run());
    }};
}

/// The gradients of a loss by each operand before the `;`.
macro_rules! check_gradients {
    ($checker:ident, $name:literal: $($leaf:ident = $value:expr),*; $($data:ident = $held:expr),*
        => { $($formula:tt)* }) => {{
        $(let $data = $checker.file(stringify!($data), &$held);)*
        let run = || {
            $(let $leaf = $value.with_grad();)*
            tensor_fn!($($formula)*).backward();
            [$($leaf.grad().unwrap()),*]
        };
        for (got, want) in $checker.executor.install(run).iter().zip(run()) {
            $checker.compare($name, got, &want);
        }
    }};
}

pub fn positions(len: usize, end: usize) -> Tensor<i64> {
    Tensor::from_fn([len], |i| (i * 7919 % end) as i64)
}

impl Checker<'_> {
    pub fn everything(&mut self) {
        self.maps();
        self.reductions();
        self.scatters();
        self.sequences();
        self.updates();
        self.gradients();
        self.against_plain_loops();
    }

    fn maps(&mut self) {
        check!(self, "a map": a = wave(&[37, 90], 1), b = wave(&[90], 2) => { a * b / 3.0 });
        check!(self, "fewer elements than takers": a = wave(&[2], 1) => { a + 1.0 });
        check!(self, "no elements": a = wave(&[0, 4], 1) => { y[j] = sum(|i| a[i, j]) });
        check!(self, "a transpose": a = wave(&[50, 50], 1) => { y[i, j] = a[j, i] + a[i, i] * j as f32 });
        check!(self, "stencils in a row": u = wave(&[60, 40], 1) => {
            let v[i, j] = u[i, j] + if i > 0 && i < 59 { u[i - 1, j] - 0.5 * u[i + 1, j] } else { 0.0 };
            y[i, j] = v[i, j] + if i > 1 && i < 59 { v[i - 2, j] * v[i + 1, j] } else { 0.0 }
        });
        check!(self, "a gather": table = wave(&[1500], 1), ids = positions(700, 1500) => {
            y[b] = table[ids[b]] * 2.0
        });
    }

    fn reductions(&mut self) {
        check!(self, "two totals": a = wave(&[3000], 1), b = wave(&[40, 50], 2) => { mean(a) + max(b) });
        check!(self, "column sums": x = wave(&[300, 11], 1) => { y[j] = sum(|i| x[i, j]) });
        check!(self, "a long logsumexp": x = wave(&[2, 2100], 1) => { y[b] = logsumexp(|d| 40.0 * x[b, d]) });
        check!(self, "argmax among ties": x = wave(&[6100], 1) => { y[] = argmax(|d| x[d]) as f32 });
        check!(self, "a softmax": x = wave(&[2, 1900], 1) => {
            y[b, d] = 1000.0 * exp(x[b, d]) / sum(|k| exp(x[b, k]))
        });
        check!(self, "a product": a = wave(&[45, 30], 1), b = wave(&[30, 35], 2) => {
            y[i, j] = relu(sum(|k| a[i, k] * b[k, j]) - 60.0) * 0.01
        });
        check!(self, "a deep product": a = wave(&[600, 5], 1) => { y[i, j] = sum(|k| a[k, i] * a[k, j]) });
    }

    fn scatters(&mut self) {
        check!(self, "a histogram": ids = positions(2000, 7), w = wave(&[2000], 1) => {
            let mut bins[k in 0..9] = 1.0;
            bins[ids[i] + 1] += w[i];
            y[k] = bins[k]
        });
        check!(self, "a sparse histogram": ids = positions(30, 3000), w = wave(&[30], 1) => {
            let mut bins[k in 0..3000] = 0.0;
            bins[ids[i]] += w[i];
            y[k] = bins[k]
        });
        check!(self, "scattered rows": ids = positions(90, 40), w = wave(&[90, 24], 1) => {
            let mut rows[k in 0..40, d in 0..24] = 0.0;
            rows[ids[i], d] += w[i, d];
            y[k, d] = rows[k, d]
        });
        check!(self, "diagonals": a = wave(&[50, 60], 1) => {
            let mut diagonals[k in 0..109] = 0.0;
            diagonals[i + j] += a[i, j];
            y[k] = diagonals[k]
        });
    }

    fn sequences(&mut self) {
        check!(self, "one running sum": x = wave(&[1500], 1) => { y[t] = sum(|k in ..=t| x[k]) });
        check!(self, "running sums": x = wave(&[30, 70], 1) => { y[b, t] = sum(|k in ..=t| x[b, k]) });
    }

    /// In place, through a view with gaps, and in halves that must round once.
    fn updates(&mut self) {
        let (ids, w) =
            (Tensor::<u8>::zeros([8000]), Tensor::full([8000], bf16::from_f32(1.0 / 512.0)));
        let run = || {
            let (mut x, mut total) =
                (wave(&[40, 120], 1), Tensor::full([1], bf16::from_f32(512.0)));
            tensor_fn!(*x[b, d] = 100.0 * x[b, d] / sum(|k| x[b, k]));
            tensor_fn!(*x[b in 1..40, d] = x[b - 1, d]);
            let mut part = x.slice_mut((Step(.., -1), Step(.., 3)));
            tensor_fn!(part[b, d] += b as f32);
            tensor_fn!(total[ids[i]] += w[i]);
            assert_eq!(total.to_vec(), [bf16::from_f32(528.0)]);
            x
        };
        self.compare("updates", &self.executor.install(run), &run());
    }

    fn gradients(&mut self) {
        check_gradients!(self, "a convolution's gradients": x = wave(&[1200], 1), w = wave(&[5], 2); => {
            let y[i in 0..1196] = sum(|k| x[i + k] * w[k]);
            sum(y * y)
        });
        check_gradients!(self, "a layer's gradients": w = wave(&[12, 7], 1), bias = wave(&[7], 2);
            x = wave(&[200, 12], 3), labels = positions(200, 7) => {
            let z[b, c] = sum(|k| x[b, k] * w[k, c]) * 0.1 + bias[c];
            sum(|b| logsumexp(|c| z[b, c]) - z[b, labels[b]])
        });
        check_gradients!(self, "an embedding's gradient": table = wave(&[50, 6], 1); ids = positions(500, 47) => {
            sum(|b, d| table[ids[b], d].powi(2))
        });
        check_gradients!(self, "nearest neighbours' gradients": p = wave(&[170, 3], 1), q = wave(&[150, 3], 2); => {
            sum(|i| min(|j| sum(|d| (p[i, d] - 1.01 * q[j, d]).powi(2))))
        });
    }

    /// An all-pairs sum and its gradient, with no formula on the other side.
    fn against_plain_loops(&mut self) {
        let (p, q) = (wave(&[700], 1).with_grad(), wave(&[300], 2));
        let y = self
            .executor
            .install(|| try_tensor_fn!(y[i] = sum(|j| exp(-(p[i] - q[j]).powi(2)))).unwrap());
        y.sum().backward();
        let qs = q.to_vec();
        let over_q = |term: fn(f64) -> f64| {
            let total = |p: f32| qs.iter().map(|&q| term(f64::from(p) - f64::from(q))).sum::<f64>();
            Tensor::from_vec([700], p.to_vec().into_iter().map(|p| total(p) as f32).collect())
                .unwrap()
        };
        self.compare("all pairs", &y.into_any_shape(), &over_q(|d| (-d * d).exp()));
        self.compare("their gradient", &p.grad().unwrap(), &over_q(|d| -2.0 * d * (-d * d).exp()));
    }

    fn file<T: Element>(&self, name: &str, tensor: &Tensor<T>) -> NpyFile<T> {
        tensor.save_npy(self.folder.join(name)).unwrap();
        NpyFile::open(self.folder.join(name)).unwrap()
    }

    fn compare(&mut self, case: &str, got: &Tensor<f32>, want: &Tensor<f32>) {
        assert_eq!(got.shape(), want.shape(), "{case}");
        for (at, (got, want)) in got.to_vec().into_iter().zip(want.to_vec()).enumerate() {
            let is_near = (got - want).abs() <= 2e-5 * want.abs().max(1.0);
            assert!(is_near, "{case}: element {at} is {got}, not {want}");
            self.bits.push(got.to_bits());
        }
    }
}
