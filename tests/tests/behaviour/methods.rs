//! Values, shapes and gradients of operators and methods, against PyTorch's.
//!
//! A case is PyTorch's expression, then ours. After a change to one, run `data/methods.py`.

use std::sync::LazyLock;
use tensor_fn::io::Archive;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

static STORED: LazyLock<Archive> =
    LazyLock::new(|| Archive::open("data/methods.safetensors").unwrap());

/// The same values, but reversed along the first axis, with gaps, and the axes in opposite order.
fn scattered(x: &Tensor<f64>) -> Tensor<f64> {
    if x.ndim() == 0 {
        return stack(&[&x.zeros_like(), x], 0).slice(1);
    }
    let backward = x.slice(Step(.., -1)).t();
    stack(&[&backward.zeros_like(), &backward], -1).t().slice((1, Step(.., -1)))
}

/// Leaves, made as a case asks for them.
struct Inputs {
    scatter: bool,
    leaves: Vec<(&'static str, Tensor<f64>)>,
}

impl Inputs {
    fn leaf(&mut self, name: &'static str) -> Tensor<f64> {
        let stored = STORED.load(&format!("input {name}")).unwrap().to(&device()).unwrap();
        let leaf = if self.scatter { scattered(&stored) } else { stored }.with_grad();
        self.leaves.push((name, leaf.clone()));
        leaf
    }

    /// Compares a result and the gradients that it gives, and clears those.
    fn check(&mut self, case: &str, result: Tensor<f64>) {
        assert_eq!(result.device(), device(), "{case}");
        assert_close(case, &result, &STORED.load(case).unwrap());
        if result.requires_grad() {
            let seed = Tensor::from_fn(result.shape(), |i| (i % 5) as f64 - 1.5);
            result.backward_with(&seed.to(&device()).unwrap());
        }
        for (name, leaf) in &mut self.leaves {
            let name = format!("{case} / {name}");
            let want = STORED.load(&name).unwrap_or_else(|_| Tensor::zeros(leaf.shape()));
            let got = leaf.grad().unwrap_or_else(|| Tensor::zeros(leaf.shape()));
            assert_close(&name, &got, &want);
            leaf.zero_grad();
        }
    }
}

fn assert_close(name: &str, got: &Tensor<f64>, want: &Tensor<f64>) {
    let close = |(got, want): (f64, f64)| {
        (got - want).abs() <= 1e-13 * want.abs().max(1.0) || (got.is_nan() && want.is_nan())
    };
    let same =
        got.shape() == want.shape() && got.to_vec().into_iter().zip(want.to_vec()).all(close);
    assert!(same, "{name}\ngot {got:?}\nwant {want:?}");
}

/// A test of these cases over these inputs, scattered and contiguous.
macro_rules! cases {
    ($test:ident($($input:ident),*) { $($pytorch:literal => $ours:expr,)* }) => {
        #[test]
        fn $test() {
            // A GPU compiles each kernel anew for each layout: there, the harder one must do.
            let layouts: &[bool] = if device().is_cuda() { &[true] } else { &[true, false] };
            for &scatter in layouts {
                let mut inputs = Inputs { scatter, leaves: Vec::new() };
                $(let $input = inputs.leaf(stringify!($input));)*
                $(inputs.check($pytorch, $ours.into_any_shape());)*
            }
        }
    };
}

fn index<S>(positions: Tensor<i64, S>) -> Tensor<i64, S> {
    positions.to(&device()).unwrap()
}

cases! { operators(scalar, empty, row, column, x, y) {
    "x + row" => &x + &row,
    "column - row" => &column - row.clone(),
    "(x * 2) * y" => (&x * 2.0) * &y,
    "row / (y + 9)" => &row / (&y + 9.0),
    "(row + 1) * (column - 1)" => (&row + 1.0) * (&column - 1.0),
    "1 - 2 / -x" => 1.0 - 2.0 / -&x,
    "-(y.fmod(x))" => -(&y % &x),
    "scalar * scalar" => &scalar * &scalar,
    "empty / row" => &empty / &row,
    "((x + row) * y - 3) / column" => {
        let mut z = &x + 0.0;
        z += &row;
        z *= y.clone();
        z -= 3.0;
        z /= &column;
        z
    },
}}

cases! { functions_of_one_tensor(scalar, empty, x, y, positive, ties) {
    "ties.sub(1).abs()" => (&ties - 1.0).abs(),
    "x.sign()" => x.sign(),
    "positive.sqrt()" => positive.sqrt(),
    "positive.rsqrt()" => positive.rsqrt(),
    "x.reciprocal()" => x.recip(),
    "y.exp()" => y.exp(),
    "scalar.exp()" => scalar.exp(),
    "empty.exp()" => empty.exp(),
    "y.exp2()" => y.exp2(),
    "y.expm1()" => y.expm1(),
    "positive.log()" => positive.ln(),
    "positive.log()" => positive.log(),
    "positive.log2()" => positive.log2(),
    "positive.log10()" => positive.log10(),
    "x.log1p()" => x.ln_1p(),
    "x.log1p()" => x.log1p(),
    "y.sin()" => y.sin(),
    "y.cos()" => y.cos(),
    "x.tan()" => x.tan(),
    "x.asin()" => x.asin(),
    "x.acos()" => x.acos(),
    "y.atan()" => y.atan(),
    "y.sinh()" => y.sinh(),
    "y.cosh()" => y.cosh(),
    "y.tanh()" => y.tanh(),
    "y.erf()" => y.erf(),
    "y.floor()" => y.floor(),
    "y.ceil()" => y.ceil(),
    "ties.sub(0.5).round()" => (&ties - 0.5).round(),
    "y.trunc()" => y.trunc(),
    "x.sqrt().isnan()" => x.sqrt().is_nan().cast(),
    "ties.log().isfinite()" => ties.ln().is_finite().cast(),
    "y.int()" => y.cast::<i32>().cast(),
    "y.half().double()" => y.cast::<f16>().cast(),
}}

cases! { functions_of_several(row, column, x, y, positive, ties) {
    "positive ** row" => positive.pow(&row),
    "positive ** 1.5" => positive.pow(1.5),
    "x ** -3" => x.powi(-3),
    "x.atan2(column)" => x.atan2(&column),
    "ties.maximum(ties[1])" => ties.maximum(&ties.slice(1)),
    "x.minimum(row)" => x.minimum(&row),
    "y.clamp(-1, 2)" => y.clamp(-1.0, 2.0),
    "y.clamp(row, positive + 1)" => y.clamp(&row, &(&positive + 1.0)),
    "ties.where(ties >= 1, 1)" => ties.clamp_min(1.0),
    "ties.where(ties <= 1, 1)" => ties.clamp_max(1.0),
    "x.clamp_max(row)" => x.clamp_max(&row),
    "row * column + 2" => row.fma(&column, 2.0),
    "(x / ties.where(ties != 0, 1)).where(ties != 0, 0)" => x.safe_div(&ties),
}}

cases! { activations(empty, y, ties, cube) {
    "ties.sub(1).relu()" => (&ties - 1.0).relu(),
    "F.leaky_relu(y, 0.1)" => y.leaky_relu(0.1),
    "F.elu(y, 0.7)" => y.elu(0.7),
    "F.selu(y)" => y.selu(),
    "F.gelu(y)" => y.gelu(),
    "F.gelu(y, approximate='tanh')" => y.gelu_tanh(),
    "y.sigmoid()" => y.sigmoid(),
    "F.silu(y)" => y.silu(),
    "F.softplus(y)" => y.softplus(),
    "(y + 1000).softmax(-1)" => (&y + 1000.0).softmax(-1),
    "cube.softmax(1)" => cube.softmax(1),
    "cube.log_softmax(0)" => cube.log_softmax(0),
    "(y * 500).log_softmax(1)" => (&y * 500.0).log_softmax(1),
    "empty.softmax(0)" => empty.softmax(0),
    "empty.log_softmax(1)" => empty.log_softmax(1),
}}

cases! { reductions(scalar, empty, row, ties, cube) {
    "cube.sum()" => cube.sum(),
    "cube.sum(1)" => cube.sum_axis(1),
    "cube.sum(-3, True)" => cube.sum_keepdim(-3),
    "cube.mean()" => cube.mean(),
    "cube.mean(-1)" => cube.mean_axis(-1),
    "cube.mean(1, True)" => cube.mean_keepdim(1),
    "ties.max()" => ties.max(),
    "ties.amax(1)" => ties.max_axis(1),
    "ties.amax(0, True)" => ties.max_keepdim(0),
    "ties.min()" => ties.min(),
    "cube.amin(0)" => cube.min_axis(0),
    "ties.amin(-1, True)" => ties.min_keepdim(-1),
    "ties.argmax(-1)" => ties.argmax(-1).cast(),
    "cube.argmin(1)" => cube.argmin(1).cast(),
    "row.sum(0)" => row.sum_axis(0),
    "scalar.sum()" => scalar.sum(),
    "scalar.max()" => scalar.max(),
    "empty.sum()" => empty.sum(),
    "empty.sum(0)" => empty.sum_axis(0),
    "empty.mean(0)" => empty.mean_axis(0),
    "empty.amax(1)" => empty.max_axis(1),
}}

cases! { products(empty, row, x, y, cube, batch) {
    "x @ y.T" => x.matmul(&y.t()),
    "row @ row" => row.matmul(&row),
    "x @ row" => x.matmul(&row),
    "row @ cube" => row.matmul(&cube),
    "batch @ cube" => batch.matmul(&cube),
    "batch @ y.T" => batch.matmul(&y.t()),
    "empty @ y.T" => empty.matmul(&y.t()),
    "empty.T @ empty" => empty.t().matmul(&empty),
}}

cases! { views(scalar, empty, column, x, cube) {
    "cube.reshape(3, -1)" => cube.reshape([3, -1]),
    "scalar.reshape(1, 1)" => scalar.reshape(shape![1, 1]),
    "empty.reshape(3, 0, 5)" => empty.reshape([3, 0, 5]),
    "cube.transpose(0, -2)" => cube.transpose(0, -2),
    "cube.permute(2, 1, 0)" => cube.t(),
    "cube.permute(1, -1, 0).contiguous()" => cube.permute([1, -1, 0]).contiguous(),
    "column.squeeze(-1)" => column.squeeze(-1),
    "x.unsqueeze(-2)" => x.unsqueeze(-2),
    "column.expand(3, 2, 4)" => column.broadcast_to([3, 2, 4]),
    "column.expand(2, 0)" => column.broadcast_to([2, 0]),
    "scalar.expand(2)" => scalar.broadcast_to([2]),
    "cube[-1]" => cube.slice(-1),
    "cube[:, 1:, 0]" => cube.slice((.., 1.., 0)),
    "cube[:, 2:1]" => cube.slice((.., -1..=0)),
    "x[:, ::2].flip(1)" => x.slice((.., Step(.., -2))),
    "x[1, 2]" => x.slice((1, 2)),
}}

cases! { joins_and_gathers(scalar, empty, column, x, y, cube) {
    "torch.cat([x, column, y], -1)" => cat((&x, &column, &y), -1),
    "torch.cat([x, empty, x])" => cat(&[&x, &empty, &x], 0),
    "torch.stack([x, y], 1)" => stack(&[&x, &y], 1),
    "torch.stack([scalar, scalar], -1)" => stack(&vec![scalar.clone(); 2], -1),
    "x.gather(1, index([[2, 2], [0, 2]]))" => x.gather(-1, &index(tensor![[2, 2], [0, -1]])),
    "x.gather(0, index([[1], [1], [0]]))" => x.gather(0, &index(tensor![[1], [1], [0]])),
    "cube.gather(1, index([[[2, 0]]]))" => cube.gather(1, &index(tensor![[[2, 0]]])),
    "x.gather(0, torch.zeros(0, 3).long())" => x.gather(0, &index(Tensor::zeros([0, 3]))),
}}

cases! { updates_of_parts(row, column, x, y) {
    "torch.stack([x[0], x[1] * row])" => {
        let mut z = &x + 0.0;
        let mut last = z.slice_mut(-1);
        tensor_fn!(last *= row);
        z
    },
    "torch.cat([x[:, :1], column.exp().expand(2, 2)], 1)" => {
        let mut z = &x + 0.0;
        let mut tail = z.slice_mut((.., 1..));
        tensor_fn!(*tail = exp(column));
        z
    },
    "torch.stack([torch.zeros(3), (row * row + row).flip(0)])" => {
        let mut z = x.zeros_like();
        let mut last = z.slice_mut(1..);
        let mut backward = last.slice_mut((0, Step(.., -1)));
        tensor_fn!(*backward = row);
        tensor_fn!(backward += backward * backward);
        z
    },
    "torch.stack([torch.ones(3), y[1]])" => {
        let mut z = &y + 0.0;
        let mut first = z.slice_mut(0);
        tensor_fn!(*first = 1.0);
        z
    },
    "y[1] * row" => {
        let mut z = &y + 0.0;
        let last = z.slice_mut(1);
        tensor_fn!(last * row)
    },
}}
