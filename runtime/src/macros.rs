//! The fronts of the macro. They pass it `$crate`, so it works however the dependency is named.

/// Runs a formula as fused kernels, with shapes checked by `cargo check`, and with a gradient.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let a = tensor![[1.0f32, 2.0], [3.0, 4.0]];
/// let b = tensor![10.0f32, 100.0];
///
/// // A statement binds its output, as `let` would. Operands are borrowed, and broadcast.
/// tensor_fn!(mut y = a * b / 2.0);
/// assert_eq!(y.to_vec(), [5.0, 100.0, 15.0, 200.0]);
///
/// // An update writes in place.
/// tensor_fn!(y -= if a > 2.0 { b } else { 0.0 });
///
/// // With indices, a formula can transpose, reduce, multiply matrices and gather.
/// tensor_fn! {
///     let top[i] = max(|j| y[i, j]);
///     scaled[j, i] = y[i, j] / top[i];
///     product[i, j] = a[i, k] * a[k, j];
/// }
/// assert_eq!(scaled.to_vec(), [0.05, 0.05, 1.0, 1.0]);
/// assert_eq!(product.to_vec(), [7.0, 10.0, 15.0, 22.0]);
///
/// // A last expression is the macro's value.
/// assert_eq!(tensor_fn!(sum(a * a)).item(), 30.0);
/// ```
///
/// | Statement | Meaning |
/// |---|---|
/// | `y = ..`, `y[i, j] = ..`, `mut y = ..` | a new output, bound in the caller's scope |
/// | `let t = ..`, `let t[i] = ..` | a temporary, fused away where that is cheaper |
/// | `let f = \|x\| ..` | a helper, inlined at each call |
/// | `*y = ..`, `*y[i, j] = ..`, `y += ..`, `-=`, `*=`, `/=` | an update of a `mut` binding or a `&mut` |
///
/// Operands are variables, fields, constants, or any Rust expression in braces. Expressions have
/// `+ - * / %`, `& | ^ ! << >>`, comparisons, `&& ||`, `if`, `as`, and these, as `f(x)` or `x.f()`:
///
/// ```text
/// abs sign copysign sqrt rsqrt cbrt hypot recip exp exp2 expm1 ln log2 log10 ln_1p pow powi
/// sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc lgamma floor ceil round trunc
/// min max clamp fma safe_div rem_euclid div_euclid is_nan is_finite detach
/// relu leaky_relu elu selu gelu gelu_tanh sigmoid silu softplus
/// ```
///
/// The reductions are `sum prod mean max min logsumexp var std norm argmax argmin any all`. `sum(x)`
/// covers every axis, and `sum(|j| x[i, j])` the indices that it binds.
///
/// | To write | Use |
/// |---|---|
/// | a running, triangular or sparse sum | `sum(\|k in 0..=i\| x[k])` |
/// | a recurrence | `scan(0.0, \|s, t\| a[t] * s + b[t])`, `rscan`, `fold`, `rfold` |
/// | a sort or a top-k | `nth(r, \|j\| x[j])`, `argnth`, `nth_back`, `argnth_back` |
/// | an edge | `x[wrap(i - 1)]`, `edge`, `mirror` |
/// | a softmax | `softmax(\|j\| s[i, j])`, `log_softmax` |
/// | a derivative | `grad(y, x)`, `jvp(y, x, v)` |
/// | random numbers | `rand(i, j)`, `randn`, `rand_like(x)`, `randn_like` |
///
/// The macro also defines functions, whose tensor parameters take a reference to any operand:
///
/// ```
/// use tensor_fn::prelude::*;
///
/// tensor_fn! {
///     /// Scales each row to a root mean square of 1.
///     pub fn rms_norm<T: Float>(x: T[.., D], eps: f32) -> T[.., D] {
///         let y[.., d] = x[.., d] * rsqrt(mean(|k| x[.., k].powi(2)) + eps);
///         y
///     }
/// }
/// let y: Tensor<f32, shape![1, 2]> = rms_norm(&tensor![[2.0f32, -2.0]], 0.0);
/// assert_eq!(y.to_vec(), [1.0, -1.0]);
/// ```
///
/// The repository's `docs/language.md` is the full reference.
///
/// # Panics
///
/// At the caller's line, where [`try_tensor_fn!`](crate::try_tensor_fn) would return an error.
#[macro_export]
macro_rules! tensor_fn {
    ($($formula:tt)*) => { $crate::__private::formula! { $crate; $($formula)* } };
}

/// As [`tensor_fn!`](crate::tensor_fn), but gives a [`Result`](crate::Result) and does not panic.
///
/// It is always an expression. Its `Ok` holds the last expression, else the new outputs (a tuple, if
/// several), else `()`. Functions that it defines return a `Result`.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let mut total = Tensor::<f32>::ones([3, 4]);
/// let bias = Tensor::<f32>::ones([5]);
/// assert!(try_tensor_fn!(total += bias).is_err());
///
/// let (low, high) = try_tensor_fn!(low = min(bias); high = max(total))?;
/// assert_eq!((low.item(), high.item()), (1.0, 1.0));
/// # Ok::<(), tensor_fn::Error>(())
/// ```
#[macro_export]
macro_rules! try_tensor_fn {
    ($($formula:tt)*) => { $crate::__private::try_formula! { $crate; $($formula)* } };
}
