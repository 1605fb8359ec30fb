//! Cuts PTX into words and single punctuation marks.

use super::Result;

pub struct Tokens<'a> {
    tokens: Vec<&'a str>,
    position: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Vec::new();
        for line in text.lines() {
            let mut rest = line.split("//").next().unwrap_or_default().trim_start();
            // These directives end with their line, and mean nothing to the interpreter.
            if matches!(rest.split_whitespace().next(), Some(".loc" | ".file")) {
                continue;
            }
            while let Some(first) = rest.chars().next() {
                let (token, tail) = rest.split_at(word_length(rest).max(first.len_utf8()));
                tokens.push(token);
                rest = tail.trim_start();
            }
        }
        Tokens { tokens, position: 0 }
    }

    /// The next token, which is empty at the end.
    pub fn peek(&self) -> &'a str {
        self.tokens.get(self.position).copied().unwrap_or_default()
    }

    pub fn take(&mut self) -> Result<&'a str> {
        let token = self.tokens.get(self.position).ok_or("the PTX ends too soon")?;
        self.position += 1;
        Ok(token)
    }

    pub fn accept(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &str) -> Result {
        if self.accept(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn skip_past(&mut self, token: &str) -> Result {
        while self.take()? != token {}
        Ok(())
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.take()?.parse().map_err(|_| self.unexpected())
    }

    pub fn unexpected(&self) -> String {
        let near = self.position.saturating_sub(6)..self.tokens.len().min(self.position + 4);
        format!("unknown PTX syntax near `{}`", self.tokens[near].join(" "))
    }
}

fn word_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut length = 0;
    loop {
        match bytes[length..] {
            [b':', b':', ..] => length += 2,
            // Directives may touch, as in `.reg.b32`.
            [b'.', ..] if length > 0 && bytes[0] == b'.' => return length,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte) => length += 1,
            _ => return length,
        }
    }
}
