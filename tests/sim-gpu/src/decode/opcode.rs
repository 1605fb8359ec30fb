//! An opcode, whose modifiers are taken off as they are understood.

use super::unknown;
use crate::ptx::{Result, Space, Type};

pub struct Opcode<'a> {
    pub text: &'a str,
    pub name: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Opcode { text, name: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    /// Takes the first modifier that `meaning` understands.
    pub fn take<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let index = self.modifiers.iter().position(|modifier| meaning(modifier).is_some())?;
        meaning(self.modifiers.remove(index))
    }

    pub fn one_of(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take(|modifier| choices.contains(&modifier).then_some(modifier))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn ignore(&mut self, names: &[&str]) {
        self.modifiers.retain(|modifier| !names.contains(modifier));
    }

    /// Takes all that are left, as they were written.
    pub fn rest(&mut self) -> String {
        std::mem::take(&mut self.modifiers).join(".")
    }

    pub fn next_type(&mut self) -> Result<Type> {
        self.take(Type::named).map_or_else(unknown, Ok)
    }

    pub fn space(&mut self) -> Space {
        self.take(Space::named).unwrap_or(Space::Generic)
    }

    pub fn is_float(&self) -> bool {
        self.modifiers.iter().copied().filter_map(Type::named).any(Type::is_float)
    }

    pub fn finish(&self) -> Result {
        match self.modifiers.first() {
            Some(modifier) => Err(format!("the simulator does not know `.{modifier}` here")),
            None => Ok(()),
        }
    }
}
