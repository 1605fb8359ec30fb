//! What Rust must work out and check: dtypes, static shapes and devices.
//!
//! Each type is carried by a zero-sized token, and each step is a call that takes tokens and gives
//! one. A call has the span of the token at fault, so that is where Rust reports its failure.

use crate::ir::{DType, Interner, OperandId};
use proc_macro2::{Span, TokenStream};
use std::collections::HashMap;

pub type TokenId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    Kind(OperandId),
    Shape(OperandId),
    Device(OperandId),
    Fixed(DType),
    Named(String),
    Step(Step, Vec<TokenId>),
}

/// A function in the runtime's `private` module, where each is documented.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Join,
    Plain,
    Sum,
    Mean,
    Position,
    NeedFloat,
    NeedInteger,
    NeedBool,

    NeedPlain,
    NeedFloatLiteral,
    NeedIntegerLiteral,

    Broadcast,
    Accepts,
    Visible,
    Rank(usize),
    RankAtLeast(usize),
    Init,
    Last,
    SameAxis,
    Scalar,
    Append,
    Dyn,
    One,
    Const(u64),

    Meet,
    Anywhere,
}

impl Step {
    /// Whether it can fail, and so must be emitted even if nothing uses its result.
    pub fn can_fail(self) -> bool {
        use Step::*;
        matches!(
            self,
            Join | NeedFloat
                | NeedInteger
                | NeedBool
                | NeedPlain
                | NeedFloatLiteral
                | NeedIntegerLiteral
                | Broadcast
                | Accepts
                | Rank(_)
                | RankAtLeast(_)
                | SameAxis
                | Meet
        )
    }
}

/// Equal steps are made once, at the first place that needs them.
#[derive(Default)]
pub struct Obligations {
    pub tokens: Interner<Token>,
    pub spans: Vec<Span>,
    /// Each [`Token::Named`] as the user wrote it.
    pub named: HashMap<String, TokenStream>,
}

impl Obligations {
    pub fn add(&mut self, token: Token, span: Span) -> TokenId {
        let id = self.tokens.intern(token);
        if id == self.spans.len() {
            self.spans.push(span);
        }
        id
    }

    pub fn step(&mut self, step: Step, arguments: &[TokenId], span: Span) -> TokenId {
        self.add(Token::Step(step, arguments.to_vec()), span)
    }
}
