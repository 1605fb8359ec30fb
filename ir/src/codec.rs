//! A [`Program`] as text, which the macro writes and the library reads on its first use.
//!
//! As a Rust expression, a program would take a third of a formula's `cargo check`. Reading one
//! takes microseconds. The first line holds the fields in order, as words: a variant is its name and
//! then its fields, a list is its length and then its items, and an option is a list. Each further
//! line is a name, in the order that the first line needs them.

use crate::body::{Arguments, Conversion, Instruction, Uniform};
use crate::joint::{Constancy, Feed, Joint};
use crate::program::*;
use crate::{Merge, Number, Op};
use std::fmt::{Debug, Write as _};
use std::str::Split;
use std::sync::OnceLock;

/// The text of a program.
pub fn encode(program: &Program) -> String {
    let mut writer = Writer::default();
    program.write(&mut writer);
    writer.words + &writer.names
}

/// A program that [`encode`] wrote.
pub struct Text {
    text: &'static str,
    program: OnceLock<Program>,
}

impl Text {
    /// Reads nothing yet.
    pub const fn new(text: &'static str) -> Self {
        Self { text, program: OnceLock::new() }
    }

    /// The program.
    #[inline]
    pub fn program(&'static self) -> &'static Program {
        self.program.get().unwrap_or_else(|| self.decode())
    }

    #[cold]
    fn decode(&self) -> &Program {
        self.program.get_or_init(|| {
            let mut names = self.text.split('\n');
            let words = names.next().expect(MISMATCH).split(' ');
            let program = Program::read(&mut Reader { words, names });
            debug_assert_eq!(program.verify(), Ok(()));
            program
        })
    }
}

const MISMATCH: &str = "tensor-fn and its macros have one version";

#[derive(Default)]
struct Writer {
    words: String,
    names: String,
}

impl Writer {
    fn word(&mut self, word: impl Debug) {
        write!(self.words, "{word:?} ").expect("a string takes any text");
    }

    fn list<T: Field>(&mut self, items: &[T]) {
        self.word(items.len());
        items.iter().for_each(|item| item.write(self));
    }
}

struct Reader {
    words: Split<'static, char>,
    names: Split<'static, char>,
}

impl Reader {
    fn word(&mut self) -> &'static str {
        self.words.next().expect(MISMATCH)
    }
}

trait Field {
    fn write(&self, to: &mut Writer);
    fn read(from: &mut Reader) -> Self;
}

/// Each row is a type, how to write it, and how to read it.
macro_rules! fields {
    ($this:ident, $to:ident, $from:ident; $([$($T:ident),*] $type:ty = $write:expr, $read:expr;)*) => {$(
        impl<$($T: Field),*> Field for $type {
            fn write(&$this, $to: &mut Writer) {
                $write;
            }

            fn read($from: &mut Reader) -> Self {
                $read
            }
        }
    )*};
}

fields! { self, to, from;
    [] &'static str = to.names.extend(["\n", self]), from.names.next().expect(MISMATCH);
    [] String = to.names.extend(["\n", self]), <&str>::read(from).into();
    [] Op = to.word(*self as usize), Op::ALL[usize::read(from)];
    [] Arguments = to.list(self), Self::new(&Vec::read(from));
    [A, B] (A, B) = (self.0.write(to), self.1.write(to)), (A::read(from), B::read(from));
    [T] Option<T> = to.list(self.as_slice()), Vec::read(from).pop();
    [T] Vec<T> = to.list(self), (0..usize::read(from)).map(|_| T::read(from)).collect();
}

macro_rules! words {
    ($($type:ty)*) => {
        fields! { self, to, from; $([] $type = to.word(self), from.word().parse().expect(MISMATCH);)* }
    };
}

words!(bool usize u64 u128 i64 i128 f64);

macro_rules! structs {
    ($($name:ident { $($field:ident)* })*) => {
        fields! { self, to, from; $(
            [] $name = { $(self.$field.write(to);)* }, Self { $($field: Field::read(from)),* };
        )* }
    };
}

structs! {
    Program {
        tensors forward_len values bodies joints sizes leadings rules bounds results updates
        gradients influences
    }
    Joint { members results merge rows inputs }
    Tensor { name ty source differentiable in_steps }
    Sequence { scope along is_reversed }
    Recurrence { sequence state moment goes_on }
    Carry { carried start next }
    Ranking { scope over value is_falling }
    Limits { ends indices is_ragged }
    Component { merge value rebase }
    Rebase { body leads }
    Write { scope place value }
    Scope { leading indices }
    Term { factor value index }
    Read { tensor place leading ty }
    Size { name range fixed axes limits }
    Bound { tensor axis position scope taken }
}

macro_rules! enums {
    ($($name:ident { $($variant:ident $(($($field:ident)*))?)* })*) => {
        fields! { self, to, from; $(
            [] $name = match self {$(
                Self::$variant $(($($field),*))? => {
                    to.words += concat!(stringify!($variant), " ");
                    $($($field.write(to);)*)?
                }
            )*}, match from.word() {
                $(stringify!($variant) => {
                    $($(let $field = Field::read(from);)*)?
                    Self::$variant $(($($field),*))?
                })*
                _ => panic!("{MISMATCH}"),
            };
        )* }
    };
}

enums! {
    Number { Int(a) Float(a) }
    Merge { Sum Prod Max Min }
    Influence { Value Slice Shape }
    Constancy { None Row Plane Is(a) }
    Feed { Input(a) Member(a) }
    Plain { Never Perhaps Always }
    WriteKind { Replace Add Keep(a) Spread }
    Uniform { No Yes IfPlain(a) }
    Conversion { Cast Convert ConvertGradient }
    Moment { Before After Last }
    RankedPart { Values Positions }
    Source {
        Operand(a b) Seed(a) Map(a b) Reduce(a b c) Write(a b c) Running(a b c) Carried(a)
        Recurrence(a b) Ranked(a b)
    }
    Value { Literal(a b) Read(a) Index(a) Len(a) Ordinal(a) Apply(a b) }
    Instruction { Input(a b c) Literal(a b) Op(a b c) Convert(a b c) }
    Rule {
        Rank(a b) RankAtLeast(a b) Size(a) Broadcast(a) Fits(a b) NotEmpty(a b) OperandFits(a b)
        LiteralFits(a b)
    }
}
