//! Every element-wise function and operator, through the macro, against references in `f64` and
//! `i128`. `kernels` tests the maths functions far more densely, but only on the CPU.

mod casts;
mod floats;
mod gradients;
mod integers;
mod slopes;

use tensor_fn::prelude::*;
use tensor_fn_tests::device;

#[test]
fn every_row_of_the_table_has_a_reference() {
    macro_rules! names {
        ($($(#[$doc:meta])* $name:ident [$($alias:ident),*] $parameters:tt : $domain:ident -> $result:ident;)*) => {
            [$((&[stringify!($name), $(stringify!($alias)),*][..], stringify!($domain))),*]
        };
    }
    let methods = tensor_fn::__private::function_table!(names);
    let rows = methods.into_iter().chain(tensor_fn::__private::formula_function_table!(names));

    for (name, domain) in
        rows.flat_map(|(names, domain)| names.iter().map(move |name| (name, domain)))
    {
        let calls = |formula: &str| formula.starts_with(&format!("{name}("));
        assert!(floats::CASES.iter().any(|case| calls(case.formula)), "`{name}` on floats");
        let has_slopes = slopes::CASES.iter().any(|case| calls(case.formula));
        assert!(has_slopes || slopes::PLAIN.split(' ').any(|at| at == *name), "`{name}`'s slopes");
        let on_integers = integers::CASES.iter().any(|(formula, _)| calls(formula));
        assert!(on_integers || domain == "Float", "`{name}` on integers");
    }
}

/// Three columns that hold every pair of `values` in the first two, and in the last two.
fn combinations<T: Copy>(values: &[T]) -> [Vec<T>; 3] {
    let len = values.len();
    let column = |place: fn(usize, usize) -> usize| {
        (0..len * len).map(|row| values[place(row / len, row % len) % len]).collect()
    };
    [column(|a, _| a), column(|_, b| b), column(|a, b| a + 2 * b)]
}

fn uploaded<T: Element>(values: &[T]) -> Tensor<T> {
    placed(values, &device())
}

fn placed<T: Element>(values: &[T], device: &Device) -> Tensor<T> {
    Tensor::from_vec([values.len()], values.to_vec()).unwrap().to(device).unwrap()
}
