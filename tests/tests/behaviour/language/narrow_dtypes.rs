//! Halves beside numbers, and products of narrow integers.

use tensor_fn::Result;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

/// Values on both sides of 0.1, and the nearest to it.
fn around_a_tenth<T: Float>() -> Result<(Vec<T>, Tensor<T>)> {
    let values = [0.09, 0.1, 0.11, -0.1, f64::NAN].map(T::from_f64).to_vec();
    Ok((values.clone(), Tensor::from_vec([5], values)?.into_any_shape().to(&device())?))
}

fn comparisons_agree_with_the_dtypes_own<T: Float>() -> Result<()> {
    let (values, x) = around_a_tenth::<T>()?;
    let (wide, narrow, half) = (0.1f64, 0.1f32, 0.05);
    let tenth = T::from_f64(0.1);
    let expect = |holds: &dyn Fn(T) -> bool| values.iter().map(|&v| holds(v)).collect::<Vec<_>>();
    macro_rules! check {
        ($($operator:tt)*) => {$(
            let (left, right) = tensor_fn!((x $operator 0.1, wide $operator x));
            assert_eq!(left.to_vec(), expect(&|v| v $operator tenth));
            assert_eq!(right.to_vec(), expect(&|v| tenth $operator v));
        )*};
    }
    check!(== != < <= > >=);
    tensor_fn! {
        let literal = 0.1;
        let doubled = half * 2.0;
        by_temporary = x == literal && doubled == x && x == half + half && -x == -0.1;
        by_index[i] = x[i] == wide;
        by_size = abs(x) == 0.1;
        by_extreme[] = max(|i in 0..2| x[i]) == 0.1;
        by_cast = (x * 1.0) as T == 0.1;
    }
    assert_eq!(by_temporary.to_vec(), [false, true, false, false, false]);
    assert_eq!(by_index.to_vec(), by_temporary.to_vec());
    assert_eq!(by_cast.to_vec(), by_temporary.to_vec());
    assert_eq!(by_size.to_vec(), [false, true, false, true, false]);
    assert!(by_extreme.item());
    // An `f32` 0.1 is another number than an `f64` one.
    assert_eq!(tensor_fn!(x == narrow).to_vec(), expect(&|v| v == T::from_f64(narrow.into())));
    Ok(())
}

#[test]
fn a_number_is_rounded_to_the_dtype_that_it_is_compared_with() -> Result<()> {
    comparisons_agree_with_the_dtypes_own::<f16>()?;
    comparisons_agree_with_the_dtypes_own::<bf16>()?;
    comparisons_agree_with_the_dtypes_own::<f32>()?;
    comparisons_agree_with_the_dtypes_own::<f64>()
}

tensor_fn! {
    fn equals(x: bf16[..], number: f32) -> bool[..] { x == number }
    fn same(x: bf16[..], y: bf16[..]) -> bool[..] { x == y }
    fn is_a_tenth(x: bf16[..]) -> bool[..] { equals(x, 0.1) && same(x, 0.1) }
}

#[test]
fn named_functions_round_numbers_likewise() -> Result<()> {
    let (_, x) = around_a_tenth::<bf16>()?;
    assert_eq!(equals(&x, 0.1).to_vec(), [false, true, false, false, false]);
    assert_eq!(is_a_tenth(&x).to_vec(), equals(&x, 0.1).to_vec());
    Ok(())
}

#[test]
fn a_bound_equals_what_was_clamped_to_it() -> Result<()> {
    let (_, x) = around_a_tenth::<bf16>()?;
    let bound = 0.1;
    tensor_fn!(raised = max(x, 0.1) == 0.1; lowered = clamp(x, -1.0, bound) >= bound);
    assert_eq!(raised.to_vec(), [true, true, false, true, false]);
    assert_eq!(lowered.to_vec(), [false, true, true, false, false]);
    Ok(())
}

#[test]
fn arithmetic_on_halves_is_compared_unrounded() -> Result<()> {
    let x = tensor![f16::from_f32(300.0), f16::from_f32(1000.0)].to(&device())?;
    let limit = 1e5;
    tensor_fn! {
        small = x * x < 1e5;
        large = x * x > limit;
        ordered = x * 1.0001 > x;
        floored = 1e-9 / max(x * 0.0, 1e-9);
    }
    assert_eq!(
        [small, large, ordered].map(|t| t.to_vec()),
        [[true, false], [false, true], [true; 2]]
    );
    assert_eq!(floored.to_vec(), [f16::ONE; 2]);
    Ok(())
}

fn squares_without_wrapping<T: Integer + Into<i128>>(value: T) -> Result<()>
where
    T::Sum: Into<i128>,
{
    // Large enough to be taken for a matrix product.
    let a = Tensor::full([40, 40], value).to(&device())?;
    tensor_fn!(c[i, j] = a[i, k] * a[k, j]; dot[] = a[0, k] * a[k, 0]);
    assert_eq!(c.to_vec(), a.matmul(&a).to_vec());
    assert_eq!([c.at([3, 5]).into(), dot.item().into()], [value.into().pow(2) * 40; 2]);
    Ok(())
}

#[test]
fn an_einstein_product_of_integers_agrees_with_matmul() -> Result<()> {
    squares_without_wrapping(u8::MAX)?;
    squares_without_wrapping(i8::MIN)?;
    squares_without_wrapping(200i16)?;
    squares_without_wrapping(100_000i32)?;
    squares_without_wrapping(100_000u32)
}

#[test]
fn only_the_einstein_product_itself_is_widened() -> Result<()> {
    let a = Tensor::full([3], 200i16).to(&device())?;
    let mask = tensor![true, false, true].to(&device())?;
    let mut total = Tensor::full([1], 1i64).to(&device())?;
    tensor_fn! {
        let wrapped[k] = a[k] * a[k];
        several[] = -a[k] * 200 * a[k] * a[k];
        of_wrapped[] = wrapped[k] * a[k];
        written_out[] = sum(|k| a[k] * a[k]);
        count[] = mask[k] * mask[k];
        total[0] += a[k] * a[k];
    }
    let square = i64::from(200i16.wrapping_mul(200));
    assert_eq!(several.item(), -3 * 200i64.pow(4));
    assert_eq!((of_wrapped.item(), written_out.item()), (3 * square * 200, 3 * square));
    assert_eq!((count.item(), total.item()), (2, 120_001));
    Ok(())
}
