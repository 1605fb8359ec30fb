//! Inside `macro_rules!`, a formula means the same whatever names the macro's caller chooses.

use tensor_fn::Result;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

fn matrix() -> Result<Tensor<i64, shape![2, 2]>> {
    tensor![[1i64, 2], [3, 4]].to(&device())
}

#[test]
fn a_macros_reduction_does_not_capture_an_index_passed_to_it() -> Result<()> {
    let (a, b) = (matrix()?, tensor![10i64, 20].to(&device())?);
    macro_rules! row_sums {
        ($i:ident) => {
            try_tensor_fn!(y[$i] = b[$i] + sum(|j| a[$i, j]))?.to_vec()
        };
    }
    macro_rules! passed_on {
        ($i:ident) => {
            row_sums!($i)
        };
    }
    assert_eq!([row_sums!(i), row_sums!(j), passed_on!(j)], [[13, 27]; 3]);
    Ok(())
}

#[test]
fn an_index_passed_to_a_macro_does_not_capture_the_macros_own() -> Result<()> {
    let a = matrix()?;
    macro_rules! forms {
        ($i:ident) => {{
            let scale = 3;
            let mut total = a.clone();
            tensor_fn! {
                product[$i, j] = a[$i, k] * a[k, j];
                scaled[$i, j] = a[j, $i] * scale;
                total[j, $i] += a[$i, j];
                both[] = sum(|$i, j| a[$i, j]);
            }
            [product.to_vec(), scaled.to_vec(), total.to_vec(), both.to_vec()]
        }};
    }
    let expected = [vec![7, 10, 15, 22], vec![3, 9, 6, 12], vec![2, 5, 5, 8], vec![10]];
    for results in [forms!(i), forms!(j), forms!(k), forms!(scale)] {
        assert_eq!(results, expected);
    }
    Ok(())
}

#[test]
fn a_macros_names_do_not_capture_a_variable_passed_to_it() -> Result<()> {
    let a = matrix()?;
    macro_rules! scaled_rows {
        ($factor:expr) => {
            try_tensor_fn! {
                let t = a * 10;
                let times = |v| v * $factor;
                y[i] = sum(|j| times(t[i, j]) + a[i, j] * $factor)
            }?
            .to_vec()
        };
    }
    let (i, j, t, v) = (2, 2, 2, 2);
    assert_eq!(
        [scaled_rows!(i), scaled_rows!(j), scaled_rows!(t), scaled_rows!(v)],
        [[66, 154]; 4]
    );
    Ok(())
}

#[test]
fn a_macros_indices_serve_the_expressions_passed_to_it() -> Result<()> {
    let a = matrix()?;
    macro_rules! table {
        ($($value:tt)*) => { try_tensor_fn!(y[i in 0..2, j in 0..2] = $($value)*)?.to_vec() };
    }
    macro_rules! times {
        ($($right:tt)*) => {
            try_tensor_fn!(y[i, j] = a[i, k] * $($right)*)?.to_vec()
        };
    }
    assert_eq!(table!(a[j, i] * a[j, i]), [1, 9, 4, 16]);
    assert_eq!(table!(2 * i + j), [0, 1, 2, 3]);
    assert_eq!(table!(i), [0, 0, 1, 1]);
    assert_eq!(times!(a[k, j]), [7, 10, 15, 22]);
    Ok(())
}

#[test]
fn a_variable_passed_to_a_macro_may_be_named_like_its_summed_index() -> Result<()> {
    let a = matrix()?;
    macro_rules! row_times_matrix {
        ($row:expr) => {
            try_tensor_fn!(y[j] = a[{ $row - 1 }, k] * a[k, j])?.to_vec()
        };
    }
    let k = 2;
    assert_eq!(row_times_matrix!(k), [15, 22]);
    Ok(())
}

#[test]
fn a_type_passed_to_a_macro_may_stand_before_a_comparison() -> Result<()> {
    let a = matrix()?;
    macro_rules! is_small {
        ($t:ty) => {
            try_tensor_fn!(y = a as $t < 2.5)?.to_vec()
        };
    }
    assert_eq!(is_small!(f32), [true, true, false, false]);
    Ok(())
}

#[test]
fn each_level_of_a_recursive_macro_has_names_of_its_own() -> Result<()> {
    let a = matrix()?;
    macro_rules! horner {
        ([$($statements:tt)*] $last:ident) => { tensor_fn!($($statements)* $last) };
        ([$($statements:tt)*] $last:ident $digit:literal $($rest:literal)*) => {
            horner!([$($statements)* let t = $last * 2; let u = t + $digit; let t = u - t + t;] t $($rest)*)
        };
    }
    let y = horner!([] a 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0);
    assert_eq!(y.to_vec(), [1, 2, 3, 4].map(|x| (x << 40) + 0xaa_aaaa_aaaa));
    Ok(())
}

#[test]
fn named_functions_are_hygienic_too_also_in_an_impl() -> Result<()> {
    struct Rows;
    macro_rules! define {
        ($name:ident, $i:ident, $k:ident) => {
            impl Rows {
                tensor_fn! {
                    fn $name(a: i64[N, N], k: i64, $k: i64) -> i64[N] {
                        let y[$i] = sum(|j| a[$i, j]) * k + $k;
                        y
                    }
                }
            }
        };
    }
    define!(sums, j, k);
    assert_eq!(Rows::sums(&matrix()?, 10, 1).to_vec(), [31, 71]);
    Ok(())
}

#[test]
fn a_programs_own_names_win_over_built_ins() {
    fn norm(values: &[f32]) -> f32 {
        values.iter().sum()
    }
    macro_rules! scaled {
        ($x:ident, $by:expr) => {
            tensor_fn!($x * $by as f32)
        };
    }
    tensor_fn! {
        fn wrap(x: f32[..]) -> f32[..] { x + 1.0 }
        fn grad(a: f32[..], b: f32[..]) -> f32[..] { wrap(a) * b }
    }
    let (x, std, count) = (tensor![1.0f32, 2.0], 4.0f32, 9u8);
    assert_eq!(scaled!(x, norm(&[3.0, 4.0])).to_vec(), [7.0, 14.0]);
    assert_eq!(scaled!(x, 1 << count).to_vec(), [512.0, 1024.0]);
    assert_eq!(grad(&x, &x).to_vec(), [2.0, 6.0]);
    tensor_fn! {
        let edge = |p| 1 - p;
        let rand = |v| v / std;
        let var[i in 0..2] = rand(x[edge(i)]);
        y = var;
    }
    assert_eq!(y.to_vec(), [0.5, 0.25]);
}
