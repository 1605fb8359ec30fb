//! `grad` and `jvp` inside formulas. The references are JAX's: see `data/derivatives.py`.

use super::*;
use tensor_fn::io::Archive;

/// Each function is of the vector `x`. It gives its gradient, the next two orders along `v`, and a
/// fourth from the tape.
macro_rules! orders_agree_with_jax {
    (|$x:ident| $($name:ident: $y:tt;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            let archive = Archive::open("data/derivatives.npz")?;
            let load = |name: &str| archive.load::<f64>(name).map(on);
            let ($x, v) = (load("x")?.with_grad(), load("v")?);
            tensor_fn! {
                first = grad($y, $x);
                second = jvp(first, $x, v);
                third = grad(second * v, $x);
            }
            let again = tensor_fn!(grad(jvp($y, $x, v), $x));
            tensor_fn!(sum(again * v)).backward();
            let want = load(stringify!($name))?.to_vec();
            let got = [first, second, third, again, $x.grad().unwrap()].map(|order| order.to_vec());
            for (got, order) in got.iter().zip([0, 1, 2, 1, 2]) {
                assert_close(got, want[order * got.len()..][..got.len()].iter().copied(), 1e-11);
            }
            Ok(())
        }
    )*};
}

orders_agree_with_jax! { |x|
    activations: (gelu(x) * tanh(x) + softplus(x) * sigmoid(x));
    functions: (lgamma(x - 0.3) + erfc(x) * cbrt(x + 3.0) + hypot(x, 0.5) * atan2(x, 2.0));
    branches: (if x > 0.0 { sqrt(x) * ln(x) } else { x.powi(3) });
    soft_maximum: (logsumexp(x * x) * max(x));
    product_with_zeros: (prod(x));
    statistics: (std(x) * norm(x));
    neighbours: (sum(|i| x[wrap(i + 1)] * log_softmax(|i| x[i]) * softmax(|i| x[edge(i - 1)])));
}

/// The same with less to compile: the third order is the tape's alone.
macro_rules! long_formulas_agree_with_jax {
    (|$x:ident| $($name:ident: $y:tt;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            let archive = Archive::open("data/derivatives.npz")?;
            let load = |name: &str| archive.load::<f64>(name).map(on);
            let ($x, v) = (load("x")?.with_grad(), load("v")?);
            let (first, second) = tensor_fn! {
                let first = grad($y, $x);
                (detach(first), grad(first * detach(v), $x))
            };
            tensor_fn!(sum(second * v)).backward();
            let got = [first, second, $x.grad().unwrap()].map(|order| order.to_vec());
            assert_close(&got.concat(), load(stringify!($name))?.to_vec(), 1e-11);
            Ok(())
        }
    )*};
}

long_formulas_agree_with_jax! { |x|
    recurrent: (rfold((x[0], 0.5, 0.0), |(p, q, total), t| {
        let next = tanh(p * x[t]) + 0.25 * sum(|k| sin(q * x[k]));
        (q, next, total + if t == 0 { p * q + q * next } else { p * q })
    }).2);
    nested_folds: (fold(x[1], |s, t| fold(s, |u, k| sin(u * x[k] + s)) * x[t] + 0.5));
    running: (sum(|i| sum(|k in 0..=i| x[k] * x[k]) * prod(|k in 0..=i| x[k] + 0.4)
        + (var(|k in 0..=i| x[k]) + norm(|k in 0..=i| x[k])) * logsumexp(|k in i..| x[k]) * max(|k in 0..=i| x[k])));
    ragged: (sum(|i| sin(sum(|k in i / 2..i| x[k] * logsumexp(|j| x[j] * x[i] * x[k])))));
    sorted: (sum(|r| nth(r, |j| sin(x[j] + j as f64)).powi(3) * x[r]));
}

#[test]
fn a_derivative_by_a_temporary_sees_only_the_uses_of_that_name() {
    let x = on(tensor![1.0f32, 2.0]);
    tensor_fn! {
        let slope = |y, by| grad(y, by);
        let square = x * x;
        let alias = x;
        let mut moved[i] = x[i] + 1.0;
        moved *= 2.0;
        let y = square * (x * x) + alias * x + moved * moved;
        by_square = slope(y, square);
        by_alias[i] = grad(y, alias)[i];
        by_moved = jvp(y, moved, 1.0);
        by_x = grad(y, x);
        unrelated = grad(square, alias);
    }
    assert_eq!((by_square.to_vec(), by_alias.to_vec()), (vec![1.0, 4.0], vec![1.0, 2.0]));
    assert_eq!((by_moved.to_vec(), by_x.to_vec()), (vec![8.0, 12.0], vec![22.0, 60.0]));
    assert_eq!(unrelated.to_vec(), [0.0, 0.0]);
}

#[test]
fn parameters_are_variables_of_their_own() {
    tensor_fn! {
        fn partial<T: Float>(a: T[N], b: T[N]) -> T[N] { grad(a * a * b, a) }

        fn descend<T: Float>(x: &mut T[N], rate: T) -> T[] {
            let by_rate = grad(sum(x) * rate * rate, rate);
            x -= rate * partial(x, x);
            by_rate
        }
    }
    let mut x = on(tensor![1.0f32, 2.0]);
    assert_eq!((descend(&mut x, 0.25).item(), x.to_vec()), (1.5, vec![0.5, 0.0]));
    let mut x = on(Tensor::from_fn([2], |at| bf16::from_f32(at as f32 + 1.0)));
    descend(&mut x, bf16::from_f32(0.25));
    assert_eq!(x.to_vec(), [0.5, 0.0].map(bf16::from_f32));
}

#[test]
fn derivatives_pass_through_broadcasts_gathers_and_updates_under_a_budget() {
    let (rows, k) = (3000, 3.0f32);
    let table = Tensor::from_fn([4, 2], |at| at as f32);
    let ids = Tensor::from_fn([rows], |at| (at % 3) as u8);
    let executor = Executor::new(&device()).memory_budget(16 << 10);
    let (gradient, forward, by_number) = executor.install(|| {
        tensor_fn! {
            let mut y[b, d] = table[ids[b], d].powi(2) * k;
            *y[0, d] = table[3, d];
            (grad(y, table), jvp(y, table, { [1.0f32, 10.0] }), grad(y, k))
        }
    });
    let want = [0.0, 999.0 * 6.0, 12_000.0, 18_000.0, 24_000.0, 30_000.0, 1.0, 1.0];
    assert_eq!(gradient.to_vec(), want);
    assert_eq!(forward.to_vec()[..8], [1.0, 10.0, 12.0, 180.0, 24.0, 300.0, 0.0, 60.0]);
    assert_eq!(by_number.item(), 54_999.0);
}

#[test]
fn a_direction_must_fit_its_variable() {
    let (x, v) = (noise::<f32>(&[3], 1), noise::<f32>(&[2, 3], 2));
    assert_refused(
        try_tensor_fn!(jvp(x * x, x, v)),
        ErrorKind::Shape,
        &["direction of x", "`v` [2, 3]"],
    );
}
