//! Numbers as words of one width, in the notation that NumPy would choose for them.

use crate::element::with_float;
use crate::{DType, Float};
use tensor_fn_kernels::Number;

/// One word for each number. A float has at most `precision` decimals.
pub(super) fn words(numbers: &[Number], dtype: DType, precision: usize) -> Vec<String> {
    let words: Vec<String> = if dtype.is_float() {
        let values: Vec<f64> = numbers.iter().copied().map(crate::Element::from_number).collect();
        with_float!(dtype, floats(&values, precision))
    } else if dtype == DType::Bool {
        numbers.iter().map(|&number| format!("{:>5}", number != Number::Int(0))).collect()
    } else {
        numbers.iter().map(Number::to_string).collect()
    };
    let width = words.iter().map(String::len).max().unwrap_or(0);
    words.iter().map(|word| format!("{word:>width$}")).collect()
}

/// Words whose decimal points line up once they are aligned to the right.
#[expect(clippy::extra_unused_type_parameters, reason = "`with_float!` gives two")]
fn floats<T: Float, Computed>(values: &[f64], precision: usize) -> Vec<String> {
    let sizes = || {
        values
            .iter()
            .map(|value| value.abs())
            .filter(|size| size.is_normal() || size.is_subnormal())
    };
    let (least, greatest) = (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
    // Plain notation stops where it would show digits that the dtype does not have.
    let limit = 10f64.powi((T::__DIGITS as i32 / 4).clamp(3, 8));
    let scientific = greatest >= limit || least < rounded::<T>(1e-4) || greatest / least > 1e3;

    let text = |value| shortest_text::<T>(value, scientific, precision);
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let decimals = finite().map(|value| split(&text(value)).1.len()).max().unwrap_or(0);
    let is_wide = scientific && (greatest >= 1e100 || least < 1e-99);
    let exponent_width = if is_wide { 4 } else { 3 };
    let word = |&value: &f64| {
        if !value.is_finite() {
            return value.to_string().to_lowercase();
        }
        let mut text = text(value);
        // Plain notation pads with spaces; scientific notation shows more of the value's digits.
        if scientific && split(&text).1.len() < decimals {
            text = format!("{value:.decimals$e}");
        }
        match split(&text) {
            (whole, own, None) => format!("{whole}.{own:<decimals$}"),
            (whole, own, Some(exponent)) => {
                format!("{whole}.{own:0<decimals$}e{exponent:+0exponent_width$}")
            }
        }
    };
    values.iter().map(word).collect()
}

fn rounded<T: Float>(value: f64) -> f64 {
    T::from_f64(value).to_f64()
}

/// The decimal of the fewest digits that stands for `value` in this dtype.
fn shortest<T: Float>(value: f64) -> f64 {
    let with_decimals = |decimals| format!("{value:.decimals$e}").parse().ok();
    (0..f64::DIGITS as usize)
        .filter_map(with_decimals)
        .find(|&short| rounded::<T>(short) == value)
        .unwrap_or(value)
}

/// The text of the [`shortest`] decimal; if that has too many decimals, of `value`, rounded.
fn shortest_text<T: Float>(value: f64, scientific: bool, precision: usize) -> String {
    let short = shortest::<T>(value);
    let text = if scientific { format!("{short:e}") } else { short.to_string() };
    match (split(&text).1.len() > precision, scientific) {
        (false, _) => text,
        (true, false) => format!("{value:.precision$}"),
        (true, true) => format!("{value:.precision$e}"),
    }
}

/// The digits before the point, those after it but for trailing zeros, and any exponent.
fn split(text: &str) -> (&str, &str, Option<i32>) {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, ""));
    let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
    (whole, decimals.trim_end_matches('0'), exponent.parse().ok())
}
