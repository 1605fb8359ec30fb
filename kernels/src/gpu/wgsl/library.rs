//! The helpers of the WGSL dialect. WGSL has no templates, so this fills them in, and gives a shader
//! only those that it uses.
//!
//! The files in `library/` hold *items*, each of which starts a line and has a name. A capital
//! letter between a name's underscores is a parameter: `V` and `W` stand for any window, and the
//! others for what the last line like `// for T in F32 F64; M in max min` lists. Where several items
//! fit a name, the first counts. `F64(0.5)` and `I64(-1)` are literals.

use super::generated;
use crate::Number;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

const FILES: [&str; 13] = [
    include_str!("library/types.wgsl"),
    include_str!("library/integers.wgsl"),
    include_str!("library/floats.wgsl"),
    include_str!("library/double.wgsl"),
    include_str!("library/casts.wgsl"),
    include_str!("library/exponential.wgsl"),
    include_str!("library/extended.wgsl"),
    include_str!("library/trigonometric.wgsl"),
    include_str!("library/memory.wgsl"),
    include_str!("library/loops.wgsl"),
    include_str!("library/reduce.wgsl"),
    include_str!("library/order.wgsl"),
    include_str!("library/scatter.wgsl"),
];
/// It comes before those where an adapter has `f64`.
const NATIVE_FILE: &str = include_str!("library/native.wgsl");
const KEYWORDS: [&str; 6] =
    ["fn ", "const ", "struct ", "alias ", "var<private> ", "var<workgroup> "];

struct Item {
    name: &'static str,
    /// The last line that lists parameters, after its `for`.
    choices: &'static str,
    /// With its comment.
    text: String,
}

/// The items, by the number of parts in their names.
static ITEMS: LazyLock<FxHashMap<usize, Vec<Item>>> = LazyLock::new(|| {
    let mut by_parts = FxHashMap::<_, Vec<_>>::default();
    for item in FILES.into_iter().flat_map(items) {
        by_parts.entry(item.name.split('_').count()).or_default().push(item);
    }
    by_parts
});

static NATIVE_ITEMS: LazyLock<Vec<Item>> = LazyLock::new(|| items(NATIVE_FILE));

fn items(file: &'static str) -> Vec<Item> {
    let (mut items, mut choices, mut comment) = (Vec::<Item>::new(), "", String::new());
    for line in file.lines() {
        if let Some(listed) = line.strip_prefix("// for ") {
            choices = listed;
        } else if line.starts_with("//") {
            comment += &format!("{line}\n");
        } else if line.is_empty() {
            comment.clear();
        } else if let Some(rest) = KEYWORDS.iter().find_map(|keyword| line.strip_prefix(keyword)) {
            let name = words(rest).next().expect("an item has a name");
            items.push(Item {
                name,
                choices,
                text: format!("{}{line}\n", std::mem::take(&mut comment)),
            });
        } else {
            items.last_mut().expect("a line belongs to an item").text += &format!("{line}\n");
        }
    }
    items
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}

/// The number of the window that a part of a name stands for.
pub fn window_named(part: &str) -> Option<usize> {
    part.strip_prefix('w')?.parse().ok()
}

impl Item {
    fn takes(&self, parameter: &str, value: &str) -> bool {
        let lists = self.choices.split("; ").filter_map(|list| list.split_once(" in "));
        match parameter {
            "V" | "W" => window_named(value).is_some(),
            _ => lists
                .into_iter()
                .any(|it| it.0 == parameter && it.1.split(' ').any(|it| it == value)),
        }
    }

    /// Its text under this name, if that fits its own.
    fn filled_in(&self, name: &str) -> Option<String> {
        let mut values: Vec<(&str, &str)> = Vec::new();
        for (own, part) in self.name.split('_').zip(name.split('_')) {
            if own.len() == 1 && own.starts_with(|c: char| c.is_ascii_uppercase()) {
                let agrees = values.iter().all(|known| known.0 != own || known.1 == part);
                (agrees && self.takes(own, part)).then(|| values.push((own, part)))?;
            } else if own != part {
                return None;
            }
        }
        let mut text = String::with_capacity(self.text.len());
        for piece in self.text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
            let (part, after) =
                piece.split_at(piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).len());
            text += values.iter().find(|it| it.0 == part).map_or(part, |it| it.1);
            text += after;
        }
        Some(with_literals(text))
    }
}

/// Writes each 64-bit literal as its two words.
fn with_literals(mut text: String) -> String {
    for dtype in [crate::DType::F64, crate::DType::I64, crate::DType::U64] {
        let opening = format!("{dtype:?}(");
        let starts: Vec<_> = text.rmatch_indices(&opening).map(|found| found.0).collect();
        for start in starts {
            let inside = text[start + opening.len()..].split(')').next().unwrap_or("");
            let number =
                inside.parse().map(Number::Int).or_else(|_| inside.parse().map(Number::Float));
            if let Ok(number) = number
                && !text[..start].ends_with(is_in_word)
            {
                let end = start + opening.len() + inside.len() + 1;
                text.replace_range(start..end, &generated::literal(number, dtype));
            }
        }
    }
    text
}

/// The definitions that `code` needs, and the names among them that the library does not define.
pub fn needed_by(code: &str, has_f64: bool) -> (String, Vec<String>) {
    let (mut seen, mut unknown) = (FxHashSet::default(), Vec::new());
    let mut texts = vec![code.to_string()];
    let mut done = 0;
    while let Some(text) = texts.get(done).cloned() {
        let statements = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for name in statements.flat_map(words).filter(|name| !name.ends_with('_')) {
            if seen.insert(name.to_string()) {
                let native = NATIVE_ITEMS.iter().filter(|item| has_f64 && item.name == name);
                let candidates = ITEMS.get(&name.split('_').count()).into_iter().flatten();
                let definition = native.chain(candidates).find_map(|item| item.filled_in(name));
                match definition.or_else(|| generated::definition(name)) {
                    Some(definition) => texts.push(definition),
                    None => unknown.push(name.to_string()),
                }
            }
        }
        done += 1;
    }
    (texts[1..].concat(), unknown)
}
