//! Bindings, and the functions that reach the words of a window through them.

use super::library::window_named;

/// A run of words that lies in one binding, or in several pages of one size, each of which is one.
pub type Window = Vec<usize>;

/// The accessors, with their parameters after the word's number, and their result.
const ACCESSORS: [(&str, &str, &str); 9] = [
    ("load", "", " -> u32"),
    ("load_16", "", " -> vec4<u32>"),
    ("store", ", bits: u32", ""),
    ("store_16", ", bits: vec4<u32>", ""),
    ("atomic_add", ", bits: u32", " -> u32"),
    ("atomic_exchange", ", bits: u32", " -> u32"),
    ("atomic_max", ", bits: u32", " -> u32"),
    ("atomic_or", ", bits: u32", " -> u32"),
    ("atomic_xor", ", bits: u32", " -> u32"),
];

/// The elements of a binding's array. Each form also serves the accessors of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    /// No access asks for any.
    Any,
    Quads,
    /// A store to one word of a vector may rewrite the other three.
    Words,
    Atomics,
}

impl Form {
    fn needed_by(accessor: &str) -> Self {
        match accessor {
            "load" => Self::Any,
            "load_16" | "store_16" => Self::Quads,
            "store" => Self::Words,
            _ => Self::Atomics,
        }
    }

    /// The statements of an accessor, for the word `at` of a binding.
    fn access(self, accessor: &str, binding: &str) -> String {
        let load = |at: &str| match self {
            Self::Quads => format!("{binding}[{at} / 4u][{at} % 4u]"),
            Self::Any | Self::Words => format!("{binding}[{at}]"),
            Self::Atomics => format!("atomicLoad(&{binding}[{at}])"),
        };
        let store = |at: &str, bits: &str| match self {
            Self::Atomics => format!("atomicStore(&{binding}[{at}], {bits});"),
            _ => format!("{binding}[{at}] = {bits};"),
        };
        let words =
            [("at", "bits.x"), ("at + 1u", "bits.y"), ("at + 2u", "bits.z"), ("at + 3u", "bits.w")];
        match (accessor, accessor.strip_prefix("atomic_")) {
            (_, Some(operation)) => {
                let (first, rest) = operation.split_at(1);
                format!("return atomic{}{rest}(&{binding}[at], bits);", first.to_uppercase())
            }
            ("load", _) => format!("return {};", load("at")),
            ("store", _) => store("at", "bits"),
            ("load_16", _) if self == Self::Quads => format!("return {binding}[at / 4u];"),
            ("load_16", _) => format!("return vec4({});", words.map(|it| load(it.0)).join(", ")),
            _ if self == Self::Quads => format!("{binding}[at / 4u] = bits;"),
            _ => words.map(|it| store(it.0, it.1)).join(" "),
        }
    }
}

/// A binding of a module.
pub struct Slot {
    /// Its number in its entry point's group.
    pub number: usize,
    pub is_written: bool,
}

/// The declarations of the bindings, and the accessors that are among these names.
pub fn definitions(
    names: &[String],
    windows: &[Window],
    slots: &[Slot],
    page_words: usize,
) -> String {
    let accessors = names.iter().filter_map(|name| {
        let (accessor, window) = name.rsplit_once('_')?;
        Some((name, ACCESSORS.iter().find(|it| it.0 == accessor)?, &windows[window_named(window)?]))
    });
    let mut forms = vec![Form::Any; slots.len()];
    for (_, accessor, window) in accessors.clone() {
        window.iter().for_each(|&at| forms[at] = forms[at].max(Form::needed_by(accessor.0)));
    }

    let mut text = String::new();
    for (at, (slot, form)) in slots.iter().zip(&forms).enumerate() {
        let access = if slot.is_written { "read_write" } else { "read" };
        let element = match form {
            Form::Quads => "vec4<u32>",
            Form::Any | Form::Words => "u32",
            Form::Atomics => "atomic<u32>",
        };
        let number = slot.number;
        text += &format!(
            "@group(0) @binding({number}) var<storage, {access}> memory{at}: array<{element}>;\n"
        );
    }
    for (name, &(accessor, params, result), window) in accessors {
        let access = |binding: usize| forms[binding].access(accessor, &format!("memory{binding}"));
        text += &match window[..] {
            [only] => format!("fn {name}(at: u32{params}){result} {{ {} }}\n", access(only)),
            _ => {
                let (&last, others) = window.split_last().expect("a window has a page");
                let case = |(page, &at)| {
                    format!("if word / {page_words}u == {page}u {{ {} }} else ", access(at))
                };
                let cases: String = others.iter().enumerate().map(case).collect();
                format!(
                    "fn {name}(word: u32{params}){result} {{\n    let at = word % {page_words}u;\n    \
                     {cases}{{ {} }}\n}}\n",
                    access(last)
                )
            }
        };
    }
    text
}
