//! Kernels that are large or special enough to take routes which random ones rarely do.

use super::case::{Array, Case, Rng, along, looked_up};
use crate::body::{Arguments, Instruction, Uniform};
use crate::cpu::{self, Lane, Loops, Memo, Point, ScalarBody};
use crate::kernel::{Affine, AxisSet, Buffer, Function, NodeKind, PlainOperand, Position};
use crate::{DType, Merge, Number, Op};

fn small(at: usize) -> f64 {
    (at * 7 % 5) as f64 - 2.0
}

/// `out[b, i, j] = sum(|k, l| left[b, i, k, l] * right[l, k, j])`, with axes in these orders.
fn product(dtype: DType, sizes: [usize; 5], [left, right, out]: [&[usize]; 3]) -> Case {
    let mut case = Case::new(&sizes, &[0, 1, 2]);
    let (left, right) = (case.input(dtype, left, small), case.input(dtype, right, small));
    let terms = case.apply(Op::Mul, left, right);
    let total = case.reduce(Merge::Sum, &[3, 4], terms);
    case.output(dtype, out, total);
    case
}

#[test]
fn matrix_products_take_any_layout() {
    let orders: [[&[usize]; 3]; 2] =
        [[&[0, 1, 3, 4], &[4, 3, 2], &[0, 1, 2]], [&[3, 0, 4, 1], &[0, 2, 3, 4], &[2, 0, 1]]];
    for dtype in [DType::F32, DType::F64, DType::F16, DType::BF16, DType::I32] {
        for (at, orders) in orders.into_iter().enumerate() {
            let mut case = product(dtype, [3, 9, 11, 13, 2], orders);
            let outcome = case.check(&format!("{dtype}, order {at}"));
            assert_eq!(outcome.temporary_bytes, 0);

            let right = &mut case.arrays[1];
            right.origin = (right.shape[1] - 1) * right.strides[1] as usize;
            right.strides[1] *= -1;
            case.arrays[0].strides[2] = 0;
            case.check(&format!("{dtype}, order {at}, reversed and stretched"));
        }
    }
}

#[test]
fn a_skinny_product_takes_each_axis_reversed() {
    for (buffer, axis) in [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0), (2, 1)] {
        let mut case = product(DType::F32, [1, 5, 70, 30, 1], [&[1, 3], &[2, 3], &[1, 2]]);
        let array = &mut case.arrays[buffer];
        array.origin = (array.shape[axis] - 1) * array.strides[axis] as usize;
        array.strides[axis] *= -1;
        case.check(&format!("axis {axis} of buffer {buffer}"));
    }
}

#[test]
fn a_masked_product_keeps_its_zeros() {
    struct MaskedMul;
    impl ScalarBody for MaskedMul {
        type Out = f32;
        fn at<const FMA: bool>(point: Point<'_>) -> f32 {
            f32::masked_mul(point.input(0), point.input(1))
        }
    }
    let mut case = product(DType::F32, [1, 12, 12, 12, 1], [&[0, 1, 3], &[3, 2], &[0, 1, 2]]);
    let NodeKind::Apply(function, _) = &mut case.kernel.nodes[2].kind else { panic!() };
    let body = const {
        &[
            Instruction::Input(0, Uniform::No, 0),
            Instruction::Input(1, Uniform::No, 0),
            Instruction::Op(Op::MaskedMul, Arguments::new(&[0, 1]), 0),
        ]
    };
    *function = Function { body, loops: Loops::of::<MaskedMul>(), ..*function };
    case.check("finite");
    case.arrays[1].values[5] = f64::INFINITY;
    assert!(case.check("infinite").values[2].iter().all(|value| !value.is_nan()));
}

#[test]
fn rows_scatter_into_a_large_table_with_little_memory() {
    for (dtype, width) in [(DType::F32, 40), (DType::BF16, 40), (DType::I16, 40), (DType::F32, 1)] {
        let (mut case, mut rng) = (Case::new(&[20, 15, width], &[0, 1, 2]), Rng(1));
        let table = case.add_array(Array::contiguous(dtype, &[140_000 / width, width], small));
        let ids = case.input(DType::I64, &[1, 0], |_| rng.below(50) as f64 * 72.0 - 1.0);
        let values = case.input(dtype, &[0, 1, 2], small);
        case.sink(table, [vec![looked_up(ids)], along(&[2])].concat(), values, Some(Merge::Sum));
        assert!(case.check(&format!("{dtype} by {width}")).temporary_bytes < 20_000);
    }
}

#[test]
fn few_long_rows_run_in_stages() {
    // `*x[i, j] = x[i, j] * min(|j| x[i, j] + max(|j| x[i, j]))`, and the minima.
    let mut case = Case::new(&[2, 300_000], &[0, 1]);
    case.kernel.rows = AxisSet::of(0);
    let x = case.input(DType::I64, &[0, 1], |at| small(at) + (at / 7777) as f64);
    let top = case.reduce(Merge::Max, &[1], x);
    let shifted = case.apply(Op::Add, x, top);
    let least = case.reduce(Merge::Min, &[1], shifted);
    let scaled = case.apply(Op::Mul, x, least);
    case.sink(0, along(&[0, 1]), scaled, None);
    assert!(case.check("in place").temporary_bytes > 0);
    case.output(DType::I64, &[0], least);
    case.kernel.sinks[1].axes = AxisSet::of(0);
    case.check("with a row's value");
}

#[test]
fn extremes_tell_signed_from_unsigned() {
    use DType::*;
    for dtype in [I8, I16, I32, I64, U8, U16, U32, U64] {
        let (least, greatest) = dtype.integer_range().unwrap();
        let ends = [(least / 2) as f64, (greatest / 2 + 1 - least / -4) as f64];
        for (reduction, over) in
            [Merge::Max, Merge::Min].into_iter().flat_map(|how| [(how, 0), (how, 1)])
        {
            let mut case = Case::new(&[70, 70], &[1 - over]);
            let x = case.input(dtype, &[0, 1], |at| *ends.get(at % 97).unwrap_or(&1.0));
            let extreme = case.reduce(reduction, &[over], x);
            case.output(dtype, &[1 - over], extreme);
            let got = &case.run().values[1];
            let at = |kept: usize, along: usize| {
                if over == 0 { along * 70 + kept } else { kept * 70 + along }
            };
            let pick = if reduction == Merge::Max { f64::max } else { f64::min };
            let want =
                |kept| (0..70).map(|along| case.arrays[0].values[at(kept, along)]).reduce(pick);
            assert!((0..70).all(|kept| Some(got[kept]) == want(kept)), "{reduction:?} of {dtype}");
        }
    }
}

#[test]
fn a_memo_follows_numbers_and_layouts() {
    let operand = |id| Some(PlainOperand { id, name: "", is_loose: true });
    let number = |value: i128| NodeKind::Number(Number::Int(value), operand(value.min(2) as usize));
    let mut case = Case::new(&[3], &[0]);
    let [shift, scale] = [1, 2].map(|value| case.node(DType::I32, AxisSet::EMPTY, number(value)));
    let x = case.input(DType::I32, &[0], |at| at as f64);
    let scaled = case.apply(Op::Mul, scale, x);
    let shifted = case.apply(Op::Add, scaled, shift);
    let (out, mut memo) = (case.output(DType::I32, &[0], shifted), Memo::default());
    assert_eq!(case.run_again(&mut memo).values[out], [1.0, 3.0, 5.0]);
    case.kernel.nodes[scale].kind = number(10);
    assert_eq!(case.run_again(&mut memo).values[out], [1.0, 11.0, 21.0]);
    (case.arrays[0].origin, case.arrays[0].strides[0]) = (2, -1);
    assert_eq!(case.run_again(&mut memo).values[out], [21.0, 11.0, 1.0]);
}

#[test]
fn positions_never_wrap_into_range() {
    let mut case = Case::new(&[4], &[0]);
    let table = case.add_array(Array::contiguous(DType::F32, &[8], |_| 5.0));
    let wild = [0.0, 2f64.powi(62), 2f64.powi(63), 2f64.powi(32)];
    let ids = case.input(DType::U64, &[0], |at| wild[at]);
    let position = Position { affine: Affine::constant(1), lookups: vec![(ids, 4)] };
    let value = case.load(table, vec![position]);
    let out = case.output(DType::F32, &[0], value);
    assert_eq!(case.check("wild").values[out], [5.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_streamed_output_is_whole_at_any_alignment() {
    let (rows, columns) = (4300, 4001);
    let mut case = Case::new(&[rows, columns], &[0, 1]);
    let row = case.input(DType::U8, &[1], |_| 0.0);
    case.sink(1, along(&[0, 1]), row, None);

    let row: Vec<u8> = (0..columns).map(|column| (column % 251 + 1) as u8).collect();
    let mut out = vec![0u8; rows * columns + 2];
    let buffers = [
        Buffer::contiguous("", DType::U8, row.as_ptr().expose_provenance() as u64, &[columns]),
        Buffer::contiguous(
            "",
            DType::U8,
            out.as_mut_ptr().expose_provenance() as u64 + 1,
            &[rows, columns],
        ),
    ];
    // SAFETY: both buffers lie within their vectors.
    unsafe { cpu::run(&case.kernel, &buffers) }.unwrap();
    assert!(out[1..=rows * columns].chunks(columns).all(|written| written == row));
    assert_eq!((out[0], out[rows * columns + 1]), (0, 0));
}
