//! The bodies that the planner and the back ends add between a formula's own bodies.

use crate::body::{Arguments, Body, Conversion, Instruction, Uniform};
use crate::cpu::{Lane, Loops, Point, ScalarBody, Stored};
use crate::kernel::Function;
use crate::{DType, Number, Op, Variant};
use std::marker::PhantomData;

macro_rules! bodies {
    ($($name:ident<$($lane:ident),*>($point:ident) -> $out:ty = $value:expr;)*) => {$(
        struct $name<$($lane),*>(PhantomData<fn($($lane),*)>);

        impl<$($lane: Lane),*> ScalarBody for $name<$($lane),*> {
            type Out = $out;

            #[inline(always)]
            fn at<const FMA: bool>($point: Point<'_>) -> $out {
                $value
            }
        }
    )*};
}

bodies! {
    Add<L>(point) -> L = L::add(point.input(0), point.input(1));
    Mul<L>(point) -> L = L::mul(point.input(0), point.input(1));
    Min<L>(point) -> L = L::min(point.input(0), point.input(1));
    Max<L>(point) -> L = L::max(point.input(0), point.input(1));
    Select<L>(point) -> L = L::select(point.input(0), point.input(1), point.input(2));
    Keep<L>(point) -> L = L::select(point.input(0), L::add(point.input(1), L::from_f32(0.0)), L::from_f32(-0.0));
    Mask<L>(point) -> L = L::select(point.input(0), point.input(1), L::from_f32(0.0));
    AtMost<L>(point) -> bool = point.input::<L>(0) <= point.input(1);
    Within<L>(point) -> bool = (point.input::<L>(1) <= point.input(0)) & (point.input::<L>(0) < point.input(2));
    Equal<L>(point) -> bool = point.input::<L>(0) == point.input(1);
    Convert<A, B>(point) -> B = A::convert(point.input(0));
}

const fn input(place: usize, ty: usize) -> Instruction {
    Instruction::Input(place, Uniform::No, ty)
}

/// `Add`, `Mul`, `Min`, `Max` or `Select`, in the compute type of `dtype`.
///
/// # Panics
///
/// For any other primitive.
pub fn function(op: Op, dtype: DType) -> Function {
    macro_rules! binary {
        ($op:ident) => {
            const { &[input(0, 0), input(1, 0), Instruction::Op(Op::$op, Arguments::new(&[0, 1]), 0)] }
        };
    }
    const SELECT: &Body = &[
        input(0, 1),
        input(1, 0),
        input(2, 0),
        Instruction::Op(Op::Select, Arguments::new(&[0, 1, 2]), 0),
    ];

    /// Types that give the same bits share loops: wrapping needs no sign, and `select` only a size.
    fn typed<L: Lane, Wrapping: Lane, Bits: Lane>(op: Op) -> Function {
        let (body, loops): (&Body, _) = match op {
            Op::Add => (binary!(Add), Loops::of::<Add<Wrapping>>()),
            Op::Mul => (binary!(Mul), Loops::of::<Mul<Wrapping>>()),
            Op::Min => (binary!(Min), Loops::of::<Min<L>>()),
            Op::Max => (binary!(Max), Loops::of::<Max<L>>()),
            Op::Select => (SELECT, Loops::of::<Select<Bits>>()),
            _ => panic!("`{}` is not in the library", op.name()),
        };
        Function { body, dtypes: const { &[L::DTYPE, DType::Bool] }, loops, formula: None }
    }

    match dtype.variant() {
        Variant::F16 | Variant::BF16 | Variant::F32 => typed::<f32, f32, u32>(op),
        Variant::F64 => typed::<f64, f64, u64>(op),
        Variant::I8 => typed::<i8, u8, u8>(op),
        Variant::I16 => typed::<i16, u16, u16>(op),
        Variant::I32 => typed::<i32, u32, u32>(op),
        Variant::I64 => typed::<i64, u64, u64>(op),
        Variant::U8 => typed::<u8, u8, u8>(op),
        Variant::U16 => typed::<u16, u16, u16>(op),
        Variant::U32 => typed::<u32, u32, u32>(op),
        Variant::U64 => typed::<u64, u64, u64>(op),
        Variant::Bool => typed::<bool, bool, u8>(op),
    }
}

/// A float where a condition holds, and else -0. Its own zeros become positive, so the two differ.
pub fn keep(dtype: DType) -> Function {
    const BODY: &Body = &[
        input(0, 1),
        input(1, 0),
        Instruction::Literal(Number::Float(0.0), 0),
        Instruction::Op(Op::Add, Arguments::new(&[1, 2]), 0),
        Instruction::Literal(Number::Float(-0.0), 0),
        Instruction::Op(Op::Select, Arguments::new(&[0, 3, 4]), 0),
    ];
    let (dtypes, loops): (&[DType], _) = match dtype == DType::F64 {
        true => (&[DType::F64, DType::Bool], Loops::of::<Keep<f64>>()),
        false => (&[DType::F32, DType::Bool], Loops::of::<Keep<f32>>()),
    };
    Function { body: BODY, dtypes, loops, formula: None }
}

/// Whether two positions are equal.
pub fn equal() -> Function {
    const BODY: &Body =
        &[input(0, 0), input(1, 0), Instruction::Op(Op::Eq, Arguments::new(&[0, 1]), 1)];
    let dtypes = &[DType::I64, DType::Bool];
    Function { body: BODY, dtypes, loops: Loops::of::<Equal<i64>>(), formula: None }
}

/// A float where a condition holds, and else 0.
pub fn mask(dtype: DType) -> Function {
    const BODY: &Body = &[
        input(0, 1),
        input(1, 0),
        Instruction::Literal(Number::Float(0.0), 0),
        Instruction::Op(Op::Select, Arguments::new(&[0, 1, 2]), 0),
    ];
    let (dtypes, loops): (&[DType], _) = match dtype == DType::F64 {
        true => (&[DType::F64, DType::Bool], Loops::of::<Mask<f64>>()),
        false => (&[DType::F32, DType::Bool], Loops::of::<Mask<f32>>()),
    };
    Function { body: BODY, dtypes, loops, formula: None }
}

/// An `f32`, rounded to the nearest `bf16`.
pub fn round_to_bf16() -> Function {
    struct Round;

    impl ScalarBody for Round {
        type Out = f32;

        #[inline(always)]
        fn at<const FMA: bool>(point: Point<'_>) -> f32 {
            Stored::to_lane(half::bf16::from_lane(point.input(0)))
        }
    }

    let body = const { &[input(0, 0), Instruction::Convert(Conversion::Cast, 0, 1)] };
    Function {
        body,
        dtypes: &[DType::F32, DType::BF16],
        loops: Loops::of::<Round>(),
        formula: None,
    }
}

/// Whether one `i64` is at most another.
pub fn at_most() -> Function {
    const BODY: &Body =
        &[input(0, 0), input(1, 0), Instruction::Op(Op::Le, Arguments::new(&[0, 1]), 1)];
    Function {
        body: BODY,
        dtypes: &[DType::I64, DType::Bool],
        loops: Loops::of::<AtMost<i64>>(),
        formula: None,
    }
}

/// The two bodies differ only in their addresses.
static WITHIN: [[Instruction; 6]; 2] = [[
    input(0, 0),
    input(1, 0),
    input(2, 0),
    Instruction::Op(Op::Le, Arguments::new(&[1, 0]), 1),
    Instruction::Op(Op::Lt, Arguments::new(&[0, 2]), 1),
    Instruction::Op(Op::And, Arguments::new(&[3, 4]), 1),
]; 2];

/// Whether an index is from a start up to an end, which are a [`Limit`](crate::kernel::Limit).
pub fn within(is_ragged: bool) -> Function {
    let (body, dtypes) = (&WITHIN[usize::from(is_ragged)], &[DType::I64, DType::Bool]);
    Function { body, dtypes, loops: Loops::of::<Within<i64>>(), formula: None }
}

/// What [`within`] was given, if this is its function.
pub fn is_ragged(function: &Function) -> Option<bool> {
    WITHIN.iter().position(|body| std::ptr::eq(&body[..], function.body)).map(|at| at == 1)
}

/// The conversion from one float's compute type to the other's.
///
/// # Panics
///
/// Unless one computes in `f32` and the other in `f64`.
pub fn convert(from: DType, to: DType) -> Function {
    fn typed<A: Lane, B: Lane>() -> Function {
        Function {
            body: const { &[input(0, 0), Instruction::Convert(Conversion::Convert, 0, 1)] },
            dtypes: const { &[A::DTYPE, B::DTYPE] },
            loops: Loops::of::<Convert<A, B>>(),
            formula: None,
        }
    }

    match (from.compute(), to.compute()) {
        (DType::F32, DType::F64) => typed::<f32, f64>(),
        (DType::F64, DType::F32) => typed::<f64, f32>(),
        _ => panic!("the library does not convert {from} to {to}"),
    }
}
