//! Identifiers, made from the user's words.

use crate::gpu::code::{Code, Contents, EntryPoint, LaunchKind};
use crate::kernel::Axis;
use std::collections::HashSet;

/// The keywords of C++, and the names that CUDA or the generated code give a meaning.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor blockDim blockIdx \
    bool break case catch char char8_t char16_t char32_t class co_await co_return co_yield compl \
    concept const const_cast consteval constexpr constinit continue decltype default delete do \
    double dynamic_cast else enum explicit export extern false float for friend goto gridDim if \
    Index inline int l linux long mutable namespace new noexcept not not_eq nullptr offsetof \
    operator or or_eq private protected public r register reinterpret_cast requires restrict return \
    short signed sizeof static static_assert static_cast struct switch template tf this threadIdx \
    thread_local throw true try typedef typeid typename typeof union unix unsigned using va_arg \
    va_copy va_end va_start virtual void volatile warpSize wchar_t while xor xor_eq";
const LONGEST_NAME: usize = 40;

/// The identifiers that are in use.
pub struct Identifiers {
    taken: HashSet<String>,
    suffix: &'static str,
}

impl Identifiers {
    /// Each name will end in a dialect's [suffix](super::Dialect::name_suffix).
    pub fn new(suffix: &'static str) -> Self {
        Self { taken: HashSet::new(), suffix }
    }

    /// A new identifier, as near to `wish` as can be.
    pub fn fresh(&mut self, wish: &str) -> String {
        let base = identifier(wish);
        let mut name = base.clone();
        let mut copies = 1;
        while !self.taken.insert(name.clone()) || RESERVED.split(' ').any(|word| word == name) {
            copies += 1;
            name = format!("{base}_{copies}");
        }
        name + self.suffix
    }
}

/// The words of `text`, joined so that they cannot be one of CUDA's macros.
fn identifier(text: &str) -> String {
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

/// The name of an entry point: the kind, and the first sink.
pub fn entry_name(code: &Code) -> String {
    let routine = match &code.0 {
        Contents::EntryPoint(routine) => routine,
        Contents::FillTable => return "fill_table".into(),
        Contents::MergeRuns(..) => return "merge_runs".into(),
    };
    let EntryPoint { kind, params, sinks, .. } = &**routine;
    let kind = match kind {
        LaunchKind::Map => "map",
        LaunchKind::Transpose => "transpose",
        LaunchKind::Rows => "rows",
        LaunchKind::Columns => "columns",
        LaunchKind::Pairs => "pairs",
        LaunchKind::Product => "product",
        LaunchKind::Matrices => "matrices",
    };
    identifier(&format!("{kind}_{}", params[sinks[0].place.pointer].owner))
}
