//! Numbers as words of one width, in the notation that NumPy would choose for them.

use crate::{DType, Float, bf16, f16};
use tensor_fn_kernels::Number;

/// One word for each number. A float has at most `precision` decimals.
pub(super) fn words(numbers: &[Number], dtype: DType, precision: usize) -> Vec<String> {
    let words: Vec<String> = match dtype {
        DType::Bool => {
            numbers.iter().map(|&number| format!("{:>5}", number != Number::Int(0))).collect()
        }
        _ if dtype.is_float() => {
            let values: Vec<f64> =
                numbers.iter().map(|&number| crate::Element::from_number(number)).collect();
            floats(&values, dtype, precision)
        }
        _ => numbers.iter().map(Number::to_string).collect(),
    };
    let width = words.iter().map(String::len).max().unwrap_or(0);
    words.iter().map(|word| format!("{word:>width$}")).collect()
}

/// The pieces of a finite float's text.
struct Pieces {
    whole: String,
    decimals: String,
    exponent: Option<i32>,
}

/// Words whose decimal points line up once they are aligned to the right.
fn floats(values: &[f64], dtype: DType, precision: usize) -> Vec<String> {
    let sizes = || {
        values
            .iter()
            .map(|value| value.abs())
            .filter(|size| size.is_normal() || size.is_subnormal())
    };
    let (least, greatest) = (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
    // Plain notation stops where it would show digits that the dtype does not have.
    let limit = match dtype {
        DType::F16 | DType::BF16 => 1e3,
        DType::F32 => 1e6,
        _ => 1e8,
    };
    let scientific = greatest >= limit || least < rounded(1e-4, dtype) || greatest / least > 1e3;

    let pieces = |&value: &f64| {
        value.is_finite().then(|| split(shortest(value, dtype), value, scientific, precision))
    };
    let pieces: Vec<Option<Pieces>> = values.iter().map(pieces).collect();
    let decimals = pieces.iter().flatten().map(|pieces| pieces.decimals.len()).max().unwrap_or(0);
    let wide = pieces
        .iter()
        .flatten()
        .any(|pieces| pieces.exponent.is_some_and(|exponent| exponent.abs() > 99));
    let signed_digits = if wide { 4 } else { 3 };
    let word = |(pieces, &value): (&Option<Pieces>, &f64)| match pieces {
        None => value.to_string().to_lowercase(),
        Some(Pieces { whole, decimals: own, exponent: None }) => {
            format!("{whole}.{own:<decimals$}")
        }
        Some(Pieces { whole, decimals: own, exponent: Some(exponent) }) => {
            format!("{whole}.{own:0<decimals$}e{exponent:+0signed_digits$}")
        }
    };
    pieces.iter().zip(values).map(word).collect()
}

fn rounded(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::F16 => <f16 as Float>::from_f64(value).into(),
        DType::BF16 => <bf16 as Float>::from_f64(value).into(),
        DType::F32 => f32::from_f64(value).into(),
        _ => value,
    }
}

/// The decimal of the fewest digits that stands for `value` in this dtype.
fn shortest(value: f64, dtype: DType) -> f64 {
    let with_decimals = |decimals| format!("{value:.decimals$e}").parse().ok();
    (0..f64::DIGITS as usize)
        .filter_map(with_decimals)
        .find(|&short| rounded(short, dtype) == value)
        .unwrap_or(value)
}

/// The text of `short`; if that has too many decimals, of `exact`, rounded.
fn split(short: f64, exact: f64, scientific: bool, precision: usize) -> Pieces {
    let pieces = |text: String| {
        let (digits, exponent) = text.split_once('e').unwrap_or((&text, ""));
        let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
        let decimals = decimals.trim_end_matches('0').to_owned();
        Pieces { whole: whole.to_owned(), decimals, exponent: exponent.parse().ok() }
    };
    let whole = pieces(if scientific { format!("{short:e}") } else { short.to_string() });
    match (whole.decimals.len() > precision, scientific) {
        (false, _) => whole,
        (true, false) => pieces(format!("{exact:.precision$}")),
        (true, true) => pieces(format!("{exact:.precision$e}")),
    }
}
