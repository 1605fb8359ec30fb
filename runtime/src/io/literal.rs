//! Takes apart a Python literal, such as a `.npy` header, or JSON, one level at a time.

/// The items of a tuple or list, or the keys and values of a dict in turn, without comments.
/// `{'a': (1, 2), }` gives `'a'` and `(1, 2)`.
pub(super) fn items(literal: &str) -> Option<Vec<String>> {
    let mut chars = literal.trim_start().strip_prefix(['(', '[', '{'])?.chars();
    let (mut items, mut depth) = (vec![String::new()], 1usize);
    while let Some(c) = chars.next() {
        let item = items.last_mut()?;
        match c {
            '#' => _ = chars.find(|&c| c == '\n'),
            _ if depth == 0 && (c.is_ascii_whitespace() || c == '\0') => {}
            _ if depth == 0 => return None,
            ',' | ':' if depth == 1 => items.push(String::new()),
            ')' | ']' | '}' if depth == 1 => depth = 0,
            '\'' | '"' => {
                item.push(c);
                while let Some(inside) = chars.next().filter(|&inside| inside != c) {
                    item.push(inside);
                    item.extend((inside == '\\').then(|| chars.next()).flatten());
                }
                item.push(c);
            }
            _ => {
                depth = depth + usize::from("([{".contains(c)) - usize::from(")]}".contains(c));
                item.push(c);
            }
        }
    }
    items.pop_if(|last| last.trim().is_empty());
    (depth == 0).then(|| items.iter().map(|item| item.trim().to_owned()).collect())
}

/// What lies between the quotes of a string, such as `'abc'` or Python 2's `u'abc'`.
pub(super) fn text(literal: &str) -> Option<&str> {
    let quoted = literal.trim_start_matches(['u', 'U', 'b', 'B', 'r', 'R']);
    Some(quoted.strip_prefix(['\'', '"'])?.trim_matches(['\'', '"']))
}
