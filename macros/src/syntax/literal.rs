//! Number literals.

use crate::error::{Result, bail};
use crate::ir::{DType, Number};
use proc_macro2::Literal;

const SUFFIXES: [&str; 12] =
    ["f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize"];

/// The literal's value and suffix.
pub fn number(literal: &Literal) -> Result<(Number, Option<DType>)> {
    let written = literal.to_string();
    let text = written.replace('_', "");
    let (sign, text) = text.strip_prefix('-').map_or((1, text.as_str()), |rest| (-1, rest));
    let (radix, text) = match text.get(..2) {
        Some("0x") => (16, &text[2..]),
        Some("0o") => (8, &text[2..]),
        Some("0b") => (2, &text[2..]),
        _ => (10, text),
    };
    // In `0x1f32` the `f32` is digits.
    let mut suffixes = SUFFIXES.iter().filter(|suffix| radix == 10 || !suffix.starts_with('f'));
    let suffix = suffixes.find(|suffix| text.ends_with(**suffix));
    let digits = &text[..text.len() - suffix.map_or(0, |suffix| suffix.len())];
    let dtype = suffix.and_then(|suffix| DType::from_name(suffix));

    let integer = digits.chars().all(|digit| digit.is_digit(radix));
    let number = if integer && !dtype.is_some_and(DType::is_float) {
        let Ok(value) = u64::from_str_radix(digits, radix) else {
            bail!(literal.span(), "`{written}` does not fit in 64 bits");
        };
        Number::Int(i128::from(value) * i128::from(sign))
    } else {
        let value = match dtype {
            None | Some(DType::F64) => digits.parse::<f64>().ok(),
            Some(DType::F32) => digits.parse::<f32>().ok().map(f64::from),
            Some(_) => None,
        };
        match value {
            Some(value) if value.is_finite() => Number::Float(value * f64::from(sign)),
            Some(_) => bail!(literal.span(), "`{written}` is too large: write `f32::INFINITY`"),
            None => bail!(literal.span(), "expected a number, found `{written}`"),
        }
    };
    Ok((number, dtype))
}
