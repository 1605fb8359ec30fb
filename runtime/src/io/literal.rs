//! The Python literals of a `.npy` header.

/// Structured dtypes nest; this is far deeper than they do, and keeps the stack safe.
const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq)]
pub(super) enum Literal<'a> {
    Text(&'a str),
    /// A number, or a name such as `True`.
    Word(&'a str),
    /// A tuple or a list.
    Sequence(Vec<Self>),
    Dict(Vec<(Self, Self)>),
}

/// Parses a literal that only white space follows.
pub(super) fn parse(text: &str) -> Option<Literal<'_>> {
    let mut parser = Parser(text);
    let literal = parser.literal(0)?;
    parser
        .0
        .trim_matches(|c: char| c.is_ascii_whitespace() || c == '\0')
        .is_empty()
        .then_some(literal)
}

/// The text that is left.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn eat(&mut self, token: char) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn literal(&mut self, depth: usize) -> Option<Literal<'a>> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.eat('{') {
            let entry = |parser: &mut Self| {
                let key = parser.literal(depth + 1)?;
                parser.eat(':').then(|| Some((key, parser.literal(depth + 1)?)))?
            };
            return self.items('}', entry).map(Literal::Dict);
        }
        for (open, close) in [('(', ')'), ('[', ']')] {
            if self.eat(open) {
                return self
                    .items(close, |parser| parser.literal(depth + 1))
                    .map(Literal::Sequence);
            }
        }
        let end =
            self.0.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(end);
        self.0 = rest;
        match rest.chars().next() {
            // Python 2 wrote some strings as u'..'.
            Some(quote @ ('\'' | '"')) if matches!(word, "" | "u" | "b") => {
                let (text, rest) = rest[1..].split_once(quote)?;
                self.0 = rest;
                Some(Literal::Text(text))
            }
            _ => (!word.is_empty()).then_some(Literal::Word(word)),
        }
    }

    fn items<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }
}
