//! Builds a kernel together with its buffers.

use super::reference;
use crate::cpu::{Memo, library};
use crate::kernel::*;
use crate::{DType, Dims, Merge, Op};
use half::{bf16, f16};

/// A seeded generator (SplitMix64).
pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ bits >> 31) % end as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|at| items.swap(at, self.below(at + 1)));
    }
}

/// A buffer's elements, those in its gaps too.
#[derive(Clone)]
pub struct Array {
    pub dtype: DType,
    pub shape: Dims,
    pub strides: Dims<isize>,
    /// Where position 0 of every axis is in `values`.
    pub origin: usize,
    pub values: Vec<f64>,
}

macro_rules! by_dtype {
    ($dtype:expr, $type:ident => $number:expr, $half:expr) => {
        by_dtype!(@ $dtype, $type; F32 f32 $number, F64 f64 $number, I8 i8 $number, I16 i16 $number,
            I32 i32 $number, I64 i64 $number, U8 u8 $number, U16 u16 $number, U32 u32 $number,
            U64 u64 $number, Bool u8 $number, F16 f16 $half, BF16 bf16 $half)
    };
    (@ $dtype:expr, $type:ident; $($variant:ident $actual:ident $value:expr),*) => {
        match $dtype.variant() {
            $(crate::Variant::$variant => {
                type $type = $actual;
                $value
            })*
        }
    };
}

/// The value that storing this one leaves. Integers wrap.
#[allow(clippy::unnecessary_cast, reason = "`T` is each dtype in turn")]
pub fn rounded(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::F32 => f64::from(value as f32),
        DType::F64 => value,
        DType::Bool => value.min(1.0),
        _ => by_dtype!(dtype, T => value as i64 as T as f64, T::from_f64(value).to_f64()),
    }
}

impl Array {
    pub fn contiguous(dtype: DType, shape: &[usize], value: impl FnMut(usize) -> f64) -> Self {
        let Buffer { shape, strides, .. } = Buffer::contiguous("", dtype, 0, shape);
        let values = (0..shape.iter().product()).map(value).collect();
        Self { dtype, shape, strides, origin: 0, values }
    }

    fn encode(&self) -> Vec<u64> {
        let mut words = vec![0u64; (self.values.len() * self.dtype.size()).div_ceil(8)];
        for (at, &value) in self.values.iter().enumerate() {
            let words = words.as_mut_ptr();
            // SAFETY: the words have room for every value.
            unsafe {
                by_dtype!(self.dtype, T => *words.cast::<T>().add(at) = value as T,
                    *words.cast::<T>().add(at) = T::from_f64(value));
            }
        }
        words
    }

    #[allow(clippy::unnecessary_cast, reason = "`T` is each dtype in turn")]
    fn decode(&self, words: &[u64]) -> Vec<f64> {
        let words = words.as_ptr();
        // SAFETY: the words were encoded from this array.
        let value = |at| unsafe {
            by_dtype!(self.dtype, T => *words.cast::<T>().add(at) as f64,
                (*words.cast::<T>().add(at)).to_f64())
        };
        (0..self.values.len()).map(value).collect()
    }
}

pub struct Case {
    pub kernel: Kernel,
    pub arrays: Vec<Array>,
}

/// What a run left.
pub struct Outcome {
    /// The values of each array.
    pub values: Vec<Vec<f64>>,
    pub temporary_bytes: usize,
}

pub fn along(axes: &[Axis]) -> Vec<Position> {
    axes.iter().map(|&axis| Affine::axis(axis).into()).collect()
}

pub fn looked_up(node: NodeId) -> Position {
    Position { affine: Affine::default(), lookups: vec![(node, 1)] }
}

impl Case {
    /// A plain map over `axes`.
    pub fn new(sizes: &[usize], axes: &[Axis]) -> Self {
        let axes = axes.iter().copied().collect();
        let kernel = Kernel { sizes: sizes.into(), axes, rows: axes, nodes: vec![], sinks: vec![] };
        Self { kernel, arrays: Vec::new() }
    }

    pub fn add_array(&mut self, array: Array) -> BufferId {
        self.arrays.push(array);
        self.arrays.len() - 1
    }

    pub fn node(&mut self, dtype: DType, axes: AxisSet, kind: NodeKind) -> NodeId {
        self.kernel.nodes.push(Node { dtype, axes, kind });
        self.kernel.nodes.len() - 1
    }

    pub fn axes_of(&self, position: &Position) -> AxisSet {
        position.inputs().fold(position.affine.axes(), |all, id| all | self.kernel.nodes[id].axes)
    }

    pub fn load(&mut self, buffer: BufferId, positions: Vec<Position>) -> NodeId {
        let axes = positions.iter().fold(AxisSet::EMPTY, |all, at| all | self.axes_of(at));
        let dtype = self.arrays[buffer].dtype.compute();
        self.node(dtype, axes, NodeKind::Load(Access { buffer, positions }))
    }

    fn array_along(
        &mut self,
        dtype: DType,
        axes: &[Axis],
        value: impl FnMut(usize) -> f64,
    ) -> BufferId {
        let shape: Dims = axes.iter().map(|&axis| self.kernel.sizes[axis]).collect();
        self.add_array(Array::contiguous(dtype, &shape, value))
    }

    /// Loads a new contiguous array.
    pub fn input(
        &mut self,
        dtype: DType,
        axes: &[Axis],
        value: impl FnMut(usize) -> f64,
    ) -> NodeId {
        let buffer = self.array_along(dtype, axes, value);
        self.load(buffer, along(axes))
    }

    pub fn apply(&mut self, op: Op, left: NodeId, right: NodeId) -> NodeId {
        let (dtype, nodes) = (self.kernel.nodes[left].dtype, &self.kernel.nodes);
        let inputs = [left, right].map(|node| Input { node, uniform: false });
        let kind = NodeKind::Apply(library::function(op, dtype), inputs[..].into());
        self.node(dtype, nodes[left].axes | nodes[right].axes, kind)
    }

    pub fn reduce(&mut self, reduction: Merge, over: &[Axis], input: NodeId) -> NodeId {
        let (over, Node { dtype, axes, .. }) =
            (over.iter().copied().collect(), &self.kernel.nodes[input]);
        self.node(*dtype, *axes - over, NodeKind::Reduce(Reduce::new(reduction, over, input)))
    }

    pub fn sink(
        &mut self,
        buffer: BufferId,
        positions: Vec<Position>,
        value: NodeId,
        scatter: Option<Merge>,
    ) {
        let (axes, place) = (self.kernel.axes, Access { buffer, positions });
        self.kernel.sinks.push(Sink { axes, place, value, scatter });
    }

    /// Stores to a new contiguous array.
    pub fn output(&mut self, dtype: DType, axes: &[Axis], value: NodeId) -> BufferId {
        let buffer = self.array_along(dtype, axes, |_| 1.0);
        self.sink(buffer, along(axes), value, None);
        buffer
    }

    pub fn run(&self) -> Outcome {
        self.run_again(&mut Memo::default())
    }

    pub fn run_again(&self, memo: &mut Memo) -> Outcome {
        self.with_buffers(|buffers| {
            // SAFETY: each buffer lies within its array.
            unsafe { memo.run(&[&self.kernel], buffers) }.unwrap()
        })
    }

    /// Lets `run` change a copy of the arrays. It gives the bytes of its temporaries.
    pub fn with_buffers(&self, run: impl FnOnce(&[Buffer]) -> usize) -> Outcome {
        let mut memory: Vec<_> = self.arrays.iter().map(Array::encode).collect();
        let buffer = |(array, words): (&Array, &mut Vec<u64>)| Buffer {
            name: "",
            dtype: array.dtype,
            address: (words.as_mut_ptr().expose_provenance() + array.origin * array.dtype.size())
                as u64,
            shape: array.shape.clone(),
            strides: array.strides.clone(),
        };
        let buffers: Vec<_> = self.arrays.iter().zip(&mut memory).map(buffer).collect();
        let temporary_bytes = run(&buffers);
        let values = self.arrays.iter().zip(&memory).map(|(array, words)| array.decode(words));
        Outcome { values: values.collect(), temporary_bytes }
    }

    pub fn run_on(&self, threads: usize) -> Outcome {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| self.run())
    }

    /// Runs it, and checks every element of every array, gaps included.
    #[track_caller]
    pub fn check(&self, name: &str) -> Outcome {
        let outcome = self.run();
        let expected = reference::run(&self.kernel, &self.arrays);
        for (buffer, (got, expected)) in outcome.values.iter().zip(&expected).enumerate() {
            let differs = |(a, b): (&f64, &f64)| a != b && !(a.is_nan() && b.is_nan());
            if let Some(at) = got.iter().zip(expected).position(differs) {
                let layouts: Vec<_> =
                    self.arrays.iter().map(|at| (at.dtype, &at.shape, &at.strides)).collect();
                panic!(
                    "{name}: element {at} of buffer {buffer} is {}, not {}\n{:?}\n{layouts:?}",
                    got[at], expected[at], self.kernel
                );
            }
        }
        outcome
    }
}
