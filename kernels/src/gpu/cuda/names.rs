//! C++ names: identifiers made from the user's words, types and literals.

use crate::kernel::Axis;
use crate::{DType, Number};
use std::collections::HashSet;

/// The keywords of C++, and the names that CUDA or the generated code give a meaning.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor blockDim blockIdx \
    bool break case catch char char8_t char16_t char32_t class co_await co_return co_yield compl \
    concept const const_cast consteval constexpr constinit continue decltype default delete do \
    double dynamic_cast else enum explicit export extern false float for friend goto gridDim if \
    Index inline int l linux long mutable namespace new noexcept not not_eq nullptr offsetof \
    operator or or_eq private protected public register reinterpret_cast requires restrict return \
    short signed sizeof static static_assert static_cast struct switch template tf this threadIdx \
    thread_local throw true try typedef typeid typename typeof union unix unsigned using va_arg \
    va_copy va_end va_start virtual void volatile warpSize wchar_t while xor xor_eq";
const LONGEST_NAME: usize = 40;

/// The identifiers that are in use.
#[derive(Default)]
pub struct Identifiers(HashSet<String>);

impl Identifiers {
    /// A new identifier, as near to `wish` as can be.
    pub fn fresh(&mut self, wish: &str) -> String {
        let base = identifier(wish);
        let mut name = base.clone();
        let mut copies = 1;
        while !self.0.insert(name.clone()) || RESERVED.split(' ').any(|word| word == name) {
            copies += 1;
            name = format!("{base}_{copies}");
        }
        name
    }
}

/// The words of `text`, joined so that they cannot be one of CUDA's macros.
pub fn identifier(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_");
    name.truncate(LONGEST_NAME);
    name.truncate(name.trim_end_matches('_').len());
    if name.len() > 2 && name.starts_with(|c: char| c.is_ascii_uppercase()) {
        name.make_ascii_lowercase();
    }
    if name.is_empty() {
        "unnamed".into()
    } else if name.starts_with(|c: char| c.is_ascii_digit()) || name.starts_with("cuda") {
        format!("the_{name}")
    } else {
        name
    }
}

pub fn axis_name(axis: Axis) -> String {
    "ijkmnpqr".chars().nth(axis).map_or_else(|| format!("i{axis}"), String::from)
}

pub fn type_name(dtype: DType) -> String {
    match dtype {
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        DType::Bool => "bool".into(),
        other => format!("tf::{other}"),
    }
}

/// `number`, exactly as `dtype`'s compute type holds it.
pub fn literal(number: Number, dtype: DType) -> String {
    use crate::Variant::*;
    let bits = u64::from_le_bytes(number.bytes(dtype).0);
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    let unused = 64 - 8 * dtype.size();
    let signed = (bits << unused) as i64 >> unused;
    match dtype.variant() {
        F16 | BF16 | F32 if single.is_finite() => format!("{single:?}f"),
        F16 | BF16 | F32 => format!("__uint_as_float({bits:#x}u)"),
        F64 if double.is_finite() => format!("{double:?}"),
        F64 => format!("__longlong_as_double(tf::i64({bits:#x}ull))"),
        Bool => (bits != 0).to_string(),
        I8 | I16 | I32 | I64 if signed != i64::MIN => {
            format!("tf::{dtype}({signed})")
        }
        I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 => format!("tf::{dtype}({bits}ull)"),
    }
}
