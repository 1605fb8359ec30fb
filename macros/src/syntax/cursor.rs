//! A position in the tokens of one pair of brackets.

use super::Name;
use crate::error::{Error, Result, bail};
use crate::limits;
use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};

/// Operators of several characters, longest first.
const COMPOUND: [&str; 15] =
    ["..=", "..", "::", "->", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/=", "%="];

/// Words that cannot name anything. `self`, `Self`, `super` and `crate` can start an operand.
const KEYWORDS: [&str; 27] = [
    "_", "as", "async", "await", "break", "const", "continue", "dyn", "else", "enum", "false",
    "fn", "for", "if", "impl", "in", "let", "loop", "match", "move", "mut", "pub", "ref", "return",
    "true", "unsafe", "while",
];

pub struct Cursor {
    tokens: Vec<TokenTree>,
    at: usize,
    /// What to blame when the tokens run out and there are none.
    outer: Span,
    /// How deep the parser's recursion is.
    depth: usize,
    /// The tokens of the outermost cursor.
    input: TokenStream,
}

impl Cursor {
    pub fn new(stream: TokenStream, outer: Span) -> Self {
        let tokens = stream.clone().into_iter().filter_map(unwrap).collect();
        Self { tokens, at: 0, outer, depth: 0, input: stream }
    }

    pub fn input(&self) -> TokenStream {
        self.input.clone()
    }

    /// A cursor over the contents of a group that this one has met.
    pub fn enter(&self, group: &Group) -> Box<Self> {
        Box::new(Self {
            depth: self.depth,
            input: self.input(),
            ..Self::new(group.stream(), group.span())
        })
    }

    /// Goes one level deeper, until [`rise`](Self::rise).
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > limits::NESTING { Err(too_deep(self.span())) } else { Ok(()) }
    }

    pub fn rise(&mut self) {
        self.depth -= 1;
    }

    pub fn peek(&self) -> Option<&TokenTree> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> Option<&TokenTree> {
        self.tokens.get(self.at + ahead)
    }

    pub fn next(&mut self) -> Option<TokenTree> {
        let token = self.peek()?.clone();
        self.at += 1;
        Some(token)
    }

    pub fn is_empty(&self) -> bool {
        self.peek().is_none()
    }

    /// The span of the next token, or of the last if none is left.
    pub fn span(&self) -> Span {
        self.peek().or(self.tokens.last()).map_or(self.outer, TokenTree::span)
    }

    /// The span of the token that was consumed last.
    pub fn last_span(&self) -> Span {
        self.tokens[..self.at].last().map_or(self.outer, TokenTree::span)
    }

    /// Whether this character comes directly before the next token, with no space.
    pub fn follows_joint(&self, character: char) -> bool {
        matches!(
            self.tokens[..self.at].last(),
            Some(TokenTree::Punct(p)) if p.as_char() == character && p.spacing() == Spacing::Joint
        )
    }

    /// A place to pass to [`since`](Self::since).
    pub fn mark(&self) -> usize {
        self.at
    }

    pub fn since(&self, mark: usize) -> TokenStream {
        self.tokens[mark..self.at].iter().cloned().collect()
    }

    /// The longest operator that starts here, or nothing.
    pub fn operator(&self) -> String {
        let mut text = String::new();
        for ahead in 0..3 {
            let Some(TokenTree::Punct(punct)) = self.peek_at(ahead) else { break };
            text.push(punct.as_char());
            if punct.spacing() == Spacing::Alone {
                break;
            }
        }
        if text.len() > 1 {
            let compound = COMPOUND.iter().find(|compound| text.starts_with(**compound));
            text.truncate(compound.map_or(1, |compound| compound.len()));
        }
        text
    }

    /// Consumes this operator if it is next.
    pub fn eat(&mut self, operator: &str) -> Option<Span> {
        (self.operator() == operator).then(|| {
            let span = self.span();
            self.at += operator.len();
            span
        })
    }

    pub fn expect(&mut self, operator: &str) -> Result<Span> {
        self.eat(operator).ok_or_else(|| self.expected(&format!("`{operator}`")))
    }

    pub fn at_word(&self, word: &str) -> bool {
        matches!(self.peek(), Some(TokenTree::Ident(ident)) if ident == word)
    }

    pub fn eat_word(&mut self, word: &str) -> Option<Ident> {
        match self.peek() {
            Some(TokenTree::Ident(ident)) if ident == word => {
                let ident = ident.clone();
                self.at += 1;
                Some(ident)
            }
            _ => None,
        }
    }

    pub fn eat_group(&mut self, delimiter: Delimiter) -> Option<Group> {
        match self.peek() {
            Some(TokenTree::Group(group)) if group.delimiter() == delimiter => {
                let group = group.clone();
                self.at += 1;
                Some(group)
            }
            _ => None,
        }
    }

    pub fn name(&mut self, what: &str) -> Result<Name> {
        match self.peek() {
            Some(TokenTree::Ident(ident)) if !KEYWORDS.contains(&ident.to_string().as_str()) => {
                let name = Name::new(ident.clone());
                self.at += 1;
                Ok(name)
            }
            _ => Err(self.expected(what)),
        }
    }

    /// Items with commas between them, up to the end of the tokens or to a `|`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let ended = |cursor: &Self| cursor.is_empty() || cursor.operator() == "|";
        let mut items = Vec::new();
        while !ended(self) {
            items.push(item(self)?);
            if self.eat(",").is_none() {
                break;
            }
        }
        Ok(items)
    }

    /// Fails unless every token has been used.
    pub fn end(&self, what: &str) -> Result<()> {
        let hint = match self.operator().as_str() {
            _ if self.is_empty() => return Ok(()),
            "^" => "`pow(x, y)` or `x.powi(n)` for a power",
            "&" => "`&&`",
            "|" => "`||`",
            "@" => "indices for a matrix product, as in `c[i, j] = a[i, k] * b[k, j]`",
            _ => return Err(self.expected(what)),
        };
        bail!(self.span(), "formulas have no operator `{}`: write {hint}", self.operator())
    }

    pub fn expected(&self, what: &str) -> Box<Error> {
        let found = match self.peek() {
            None if self.tokens.is_empty() => String::new(),
            None => " after this".to_owned(),
            Some(TokenTree::Punct(_)) => format!(", found `{}`", self.operator()),
            Some(TokenTree::Group(group)) => match group.delimiter() {
                Delimiter::Parenthesis => ", found `(`".to_owned(),
                Delimiter::Bracket => ", found `[`".to_owned(),
                Delimiter::Brace => ", found `{`".to_owned(),
                Delimiter::None => format!(", found `{group}`"),
            },
            Some(token) => format!(", found `{token}`"),
        };
        Error::new(self.span(), format!("expected {what}{found}"))
    }
}

pub fn too_deep(span: Span) -> Box<Error> {
    let limit = limits::NESTING;
    Error::new(span, format!("this is nested more than {limit} deep: split it up with `let`"))
}

/// Removes the invisible brackets that `macro_rules!` puts around one token or none.
fn unwrap(mut token: TokenTree) -> Option<TokenTree> {
    while let TokenTree::Group(group) = &token
        && group.delimiter() == Delimiter::None
    {
        let mut inside = group.stream().into_iter();
        let first = inside.next()?;
        if inside.next().is_some() {
            break;
        }
        token = first;
    }
    Some(token)
}
