//! A [`Program`] as text, read on its first use.
//!
//! As a Rust expression, a program took a third of a formula's `cargo check`. Reading one takes
//! microseconds. The first line holds the fields in order, as words: a variant is its name and then
//! its fields, a slice is its length and then its items, and an option is a slice. Each further line
//! is a name, in the order that the first line needs them.

use std::str::{FromStr, Split};
use std::sync::OnceLock;
use tensor_fn_kernels::program::{
    Bound, Program, Rule, Scope, Size, Source, Step, Tensor, Term, Value, Write,
};
use tensor_fn_kernels::{Number, Op, Reduction};

/// A program that the macro wrote.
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
        self.program.get().unwrap_or_else(|| self.read())
    }

    #[cold]
    fn read(&self) -> &Program {
        self.program.get_or_init(|| {
            let mut names = self.text.split('\n');
            let words = names.next().expect(MISMATCH).split(' ');
            Reader { words, names }.read()
        })
    }
}

const MISMATCH: &str = "tensor-fn and its macros have one version";

struct Reader {
    words: Split<'static, char>,
    names: Split<'static, char>,
}

impl Reader {
    fn read<T: Field>(&mut self) -> T {
        T::read(self)
    }

    fn word(&mut self) -> &'static str {
        self.words.next().expect(MISMATCH)
    }

    fn number<T: FromStr>(&mut self) -> T {
        self.word().parse().ok().expect(MISMATCH)
    }
}

trait Field: 'static {
    fn read(reader: &mut Reader) -> Self;
}

macro_rules! fields {
    ($reader:ident; $([$($generic:ident),*] $type:ty = $value:expr;)*) => {$(
        impl<$($generic: Field),*> Field for $type {
            fn read($reader: &mut Reader) -> Self {
                $value
            }
        }
    )*};
}

fields! { reader;
    [] usize = reader.number();
    [] i64 = reader.number();
    [] i128 = reader.number();
    [] f64 = reader.number();
    [] &'static str = reader.names.next().expect(MISMATCH);
    [A, B] (A, B) = (reader.read(), reader.read());
    [T] Option<T> = (reader.word() == "1").then(|| reader.read());
    // A program lasts as long as the process, as a static would.
    [T] &'static [T] = Vec::leak((0..reader.number::<usize>()).map(|_| reader.read()).collect());
    [] Term = Term(reader.read(), reader.read(), reader.read());
    [] Op = {
        let name = reader.word();
        *Op::ALL.iter().find(|op| op.name() == name).expect(MISMATCH)
    };
}

macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {
        fields! { reader; $([] $name = $name { $($field: reader.read()),* };)* }
    };
}

structs! {
    Program { tensors, values, bodies, rules, bounds, sizes, leadings, results, updates, gradients }
    Tensor { name, ty, source }
    Write { scope, place, value }
    Scope { leading, indices }
    Size { name, range, axes }
    Bound { tensor, axis, position, scope, taken }
}

macro_rules! enums {
    ($($name:ident { $($variant:ident $(($($field:tt)*))?)* })*) => {
        fields! { reader; $([] $name = match reader.word() {
            $(stringify!($variant) => $name::$variant $(($(enums!(@read reader $field)),*))?,)*
            _ => panic!("{MISMATCH}"),
        };)* }
    };
    (@read $reader:ident _) => { $reader.read() };
}

enums! {
    Number { Int(_) Float(_) }
    Reduction { Sum Prod Max Min }
    Source { Operand Seed(_) Map(_ _) Reduce(_ _ _ _) Replace(_ _) Add(_ _) Spread(_ _) }
    Value { Literal(_ _) Read(_ _ _) Index(_) Len(_) Ordinal(_) Apply(_ _) }
    Step { Input(_ _) Literal(_ _) Op(_ _ _) Cast(_ _) Convert(_ _) ConvertGradient(_ _) }
    Rule {
        Rank(_ _) RankAtLeast(_ _) Size(_) Broadcast(_) Fits(_ _) NotEmpty(_ _) OperandFits(_ _)
        LiteralFits(_ _)
    }
}
