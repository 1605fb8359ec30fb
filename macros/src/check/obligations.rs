//! What rustc must work out and check, since the macro sees no types: dtypes, shapes and devices.
//!
//! A *witness* is a zero-sized value whose type carries a dtype, shape or device. The functions in
//! the runtime's `private` module take witnesses and give others:
//!
//! ```text
//! let shape = broadcast(shape_of_a, shape_of_b);   // compiles only if the two broadcast
//! ```
//!
//! Such a call has the span of the part of the formula that needs it, so rustc's error points there.

use crate::ir::{DType, Interner, OperandId};
use proc_macro2::{Span, TokenStream};
use std::collections::HashMap;

pub type WitnessId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Witness {
    /// The `"kind"`, `"shape"` or `"device"` of an operand. A kind is a dtype, and whether it
    /// belongs to a tensor or to a plain number.
    OfOperand(&'static str, OperandId),
    /// The kind of a tensor of this dtype, or of a type in [`Obligations::named`].
    Fixed(DType),
    Named(String),
    /// A function of the `private` module, with any const argument, and its arguments.
    Call(&'static str, Option<u64>, Vec<WitnessId>),
}

/// Equal calls are made once, at the first place that needs them.
#[derive(Default)]
pub struct Obligations {
    pub witnesses: Interner<Witness>,
    pub spans: Vec<Span>,
    /// The calls that can fail, and so are emitted even if nothing uses their results.
    pub checks: Vec<WitnessId>,
    /// Each [`Witness::Named`] as the user wrote it.
    pub named: HashMap<String, TokenStream>,
}

impl Obligations {
    pub fn add(&mut self, witness: Witness, span: Span) -> WitnessId {
        let id = self.witnesses.intern(witness);
        self.spans.resize(self.witnesses.len(), span);
        id
    }

    /// A call that cannot fail.
    pub fn derive(&mut self, function: &'static str, arguments: &[WitnessId]) -> WitnessId {
        self.add(Witness::Call(function, None, arguments.to_vec()), Span::call_site())
    }

    /// A call that can fail, at `span`.
    pub fn check(&mut self, function: &'static str, of: &[WitnessId], span: Span) -> WitnessId {
        self.add_check(Witness::Call(function, None, of.to_vec()), span)
    }

    pub fn add_check(&mut self, call: Witness, span: Span) -> WitnessId {
        let id = self.add(call, span);
        self.checks.push(id);
        id
    }
}
