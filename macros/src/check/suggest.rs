//! Guesses what a misspelt name was meant to be.

/// What other libraries call our functions.
const SYNONYMS: [(&str, &str); 16] = [
    ("maximum", "max"),
    ("minimum", "min"),
    ("powf", "pow"),
    ("power", "pow"),
    ("clip", "clamp"),
    ("signum", "sign"),
    ("exp_m1", "expm1"),
    ("mul_add", "fma"),
    ("product", "prod"),
    ("avg", "mean"),
    ("average", "mean"),
    ("swish", "silu"),
    ("arcsin", "asin"),
    ("arccos", "acos"),
    ("arctan", "atan"),
    ("arctan2", "atan2"),
];

/// The known name nearest to `name`, if any is near.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    if let Some((_, ours)) = SYNONYMS.iter().find(|(theirs, _)| *theirs == name) {
        return Some(ours);
    }
    let (name, limit) = (name.to_lowercase(), name.len() / 3);
    let similar = known.filter(|known| known.len().abs_diff(name.len()) <= limit);
    let scored = similar.map(|known| (strsim::damerau_levenshtein(&name, known), known));
    scored.filter(|&(distance, _)| distance <= limit).min_by_key(|pair| pair.0).map(|pair| pair.1)
}
