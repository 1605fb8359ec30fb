//! The parts of the library that follow from Rust's tables: literals, facts of dtypes, polynomials.

use crate::cpu::{Coefficients, STIRLING};
use crate::{DType, Number};

/// `2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)`. The CPU has this for `f64` alone.
const SINGLE_LN_TAIL: [f64; 5] = [2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0];

/// `number`, exactly as `dtype`'s compute type holds it. An `f32` must be finite.
pub fn literal(number: Number, dtype: DType) -> String {
    use crate::Variant::*;
    let bits = u64::from_le_bytes(number.bytes(dtype).0);
    let unused = 64 - 8 * dtype.size();
    match dtype.variant() {
        F16 | BF16 | F32 => format!("{:?}f", f32::from_bits(bits as u32)),
        Bool => (bits != 0).to_string(),
        I8 | I16 | I32 => format!("i32({})", (bits << unused) as i64 >> unused),
        U8 | U16 | U32 => format!("{bits}u"),
        F64 | I64 | U64 => format!("{dtype:?}({:#x}u, {:#x}u)", bits as u32, bits >> 32),
    }
}

/// The constant or the polynomial of this name, which ends in a dtype.
pub fn definition(name: &str) -> Option<String> {
    let (fact, dtype) = name.rsplit_once('_')?;
    let dtype = DType::of_rust_name(&dtype.to_ascii_lowercase())?;
    let fraction = match dtype {
        DType::F16 => 10,
        DType::BF16 => 7,
        DType::F32 => f32::MANTISSA_DIGITS as usize - 1,
        _ => f64::MANTISSA_DIGITS as usize - 1,
    };
    let bits = 8 * dtype.size();
    let value = match fact {
        "BITS" => format!("{bits}u"),
        "MASK" => format!("{:#x}u", (1u128 << bits) - 1),
        "LEAST" => literal(Number::Int(dtype.integer_range()?.0), dtype),
        "MOST" => literal(Number::Int(dtype.integer_range()?.1), dtype),
        "FRACTION" => format!("{fraction}u"),
        "BIAS" => format!("{}i", (1 << (bits - fraction - 2)) - 1),
        _ => {
            return Some(polynomial(
                name,
                &terms(fact.strip_prefix("polynomial_")?, dtype)?,
                dtype,
            ));
        }
    };
    Some(format!("const {name} = {value};\n"))
}

/// From the lowest power.
fn terms(name: &str, dtype: DType) -> Option<Vec<f64>> {
    fn fitted<F: Coefficients + Copy + Into<f64>>(name: &str) -> Option<Vec<f64>> {
        macro_rules! named {
            ($($name:ident)*) => { [$((stringify!($name), F::$name)),*] };
        }
        let all = named!(EXP2 EXPM1 LN LN_TAIL ERF ERFC NORMAL TAIL SIN COS ASIN ATAN);
        Some(all.iter().find(|it| it.0 == name)?.1.iter().map(|&term| term.into()).collect())
    }
    match (name, dtype == DType::F32) {
        ("STIRLING", _) => Some(STIRLING.into()),
        ("LN_TAIL", true) => Some(SINGLE_LN_TAIL.into()),
        (_, true) => fitted::<f32>(name),
        (_, false) => fitted::<f64>(name),
    }
}

/// Horner's rule. For `f64` it is a loop, as each step is hundreds of instructions.
fn polynomial(name: &str, terms: &[f64], dtype: DType) -> String {
    let terms: Vec<_> =
        terms.iter().rev().map(|&term| literal(Number::Float(term), dtype)).collect();
    let body = if dtype == DType::F32 {
        let sum = terms.into_iter().reduce(|sum, term| format!("fma({sum}, x, {term})"));
        format!("return opaque({});", sum.unwrap_or_default())
    } else {
        format!(
            "let terms = array({});\n    var sum = terms[0];\n    \
             for (var at = 1; at < {}; at++) {{ sum = fma_F64(sum, x, terms[at]); }}\n    return sum;",
            terms.join(", "),
            terms.len()
        )
    };
    format!("fn {name}(x: {dtype:?}) -> {dtype:?} {{\n    {body}\n}}\n")
}
