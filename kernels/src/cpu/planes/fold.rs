//! Reduces a plane down its columns or across its rows.
//!
//! The lanes are those of a cache line at every SIMD level, so all levels give the same bits.

use super::{Compiled, LINE, Level, Plane, Routine, by_size, vectorised};
use crate::cpu::Lane;
use crate::{DType, Reduction};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// How many values an accumulator takes in a row before it is merged into another. It is what
/// NumPy's pairwise summation allows.
pub(in crate::cpu) const RUN: usize = 16;

/// Rows of at most this many elements are folded several to a vector, if they lie end to end.
pub(in crate::cpu) const NARROW: usize = 64;

/// The two folds of one reduction. In both, `from` is contiguous along a row.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Folds {
    /// Merges the rows into the one contiguous row of `to`.
    pub down: Compiled,
    /// Merges each row into the first column of `to`.
    pub across: Compiled,
}

impl Folds {
    pub fn new(reduction: Reduction, dtype: DType) -> Self {
        macro_rules! folds {
            ($merge:ident, $type:ty) => {{
                const LANES: usize = LINE / size_of::<$type>();
                Self {
                    down: vectorised::<Down<$type, $merge, LANES>>(),
                    across: vectorised::<Across<$type, $merge, LANES>>(),
                }
            }};
        }
        macro_rules! any_sign {
            ($merge:ident) => {
                match dtype {
                    DType::F32 => folds!($merge, f32),
                    DType::F64 => folds!($merge, f64),
                    _ => by_size!(dtype.size(), T => folds!($merge, T)),
                }
            };
        }
        macro_rules! ordered {
            ($merge:ident) => {
                match dtype {
                    DType::I8 => folds!($merge, i8),
                    DType::I16 => folds!($merge, i16),
                    DType::I32 => folds!($merge, i32),
                    DType::I64 => folds!($merge, i64),
                    _ => any_sign!($merge),
                }
            };
        }
        match reduction {
            Reduction::Sum if dtype == DType::Bool => folds!(Max, u8),
            Reduction::Sum => any_sign!(Sum),
            Reduction::Prod => any_sign!(Prod),
            Reduction::Max => ordered!(Max),
            Reduction::Min => ordered!(Min),
        }
    }
}

trait Merge {
    fn merge<T: Lane>(a: T, b: T) -> T;

    /// Merges lane by lane.
    #[inline(always)]
    fn lanes<T: Lane, const N: usize>(mut a: [T; N], b: [T; N]) -> [T; N] {
        for lane in 0..N {
            a[lane] = Self::merge(a[lane], b[lane]);
        }
        a
    }
}

macro_rules! merges {
    ($($name:ident $op:ident),*) => {$(
        struct $name;

        impl Merge for $name {
            #[inline(always)]
            fn merge<T: Lane>(a: T, b: T) -> T {
                T::$op(a, b)
            }
        }
    )*};
}

merges!(Sum add, Prod mul, Max max, Min min);

/// Merges `count` vectors, at least one, that lie `step` bytes apart.
#[inline(always)]
unsafe fn fold_vectors<T: Lane, M: Merge, const N: usize>(
    first: *const T,
    count: usize,
    step: i64,
) -> [T; N] {
    // SAFETY: the caller gives `count` vectors.
    let vector = |at: usize| unsafe { *first.byte_offset(at as isize * step as isize).cast() };
    let run = |start: usize| {
        let mut total: [T; N] = vector(start);
        for at in start + 1..count.min(start + RUN) {
            total = M::lanes(total, vector(at));
        }
        total
    };
    let mut total = run(0);
    let mut start = RUN;
    while start < count {
        total = M::lanes(total, run(start));
        start += RUN;
    }
    total
}

struct Down<T, M, const N: usize>(PhantomData<(T, M)>);

impl<T: Lane, M: Merge, const N: usize> Routine for Down<T, M, N> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { mut rows, columns, accumulates, .. } = *plane;
        let (to, mut from) = (plane.to.at::<T>(0, 0), plane.from.at::<T>(0, 0).cast_const());
        let step = plane.from.row;
        let mut packed = [MaybeUninit::<[T; N]>::uninit(); NARROW];

        // SAFETY: every vector lies within the plane. `packed` holds `N` rows, which are written
        // before they are read.
        unsafe {
            if columns <= NARROW && rows >= 2 * N && step == (columns * size_of::<T>()) as i64 {
                let packed = packed.as_mut_ptr().cast::<T>();
                let (groups, rest) = (rows / N, rows % N);
                for vector in 0..columns {
                    let total =
                        fold_vectors::<T, M, N>(from.add(vector * N), groups, step * N as i64);
                    packed.add(vector * N).cast::<[T; N]>().write(total);
                }
                Self::merge_into(packed, from.add(groups * N * columns), rest * columns);
                rows = N;
                while rows > 1 {
                    rows /= 2;
                    Self::merge_into(packed, packed.add(rows * columns), rows * columns);
                }
                from = packed;
            }
            if columns >= N {
                Self::by_vectors::<N>(to, from, rows, columns, step, accumulates);
            } else {
                Self::by_vectors::<1>(to, from, rows, columns, step, accumulates);
            }
        }
    }
}

impl<T: Lane, M: Merge, const N: usize> Down<T, M, N> {
    #[inline(always)]
    unsafe fn merge_into(to: *mut T, from: *const T, len: usize) {
        for at in 0..len {
            // SAFETY: the caller gives `len` elements on each side.
            unsafe { *to.add(at) = M::merge(*to.add(at), *from.add(at)) };
        }
    }

    #[inline(always)]
    unsafe fn by_vectors<const WIDTH: usize>(
        to: *mut T,
        from: *const T,
        rows: usize,
        columns: usize,
        step: i64,
        accumulates: bool,
    ) {
        // SAFETY: the caller gives the plane, of at least `WIDTH` columns.
        unsafe {
            let place = |column: usize| to.add(column).cast::<[T; WIDTH]>();
            let total = |column: usize| {
                let total = fold_vectors::<T, M, WIDTH>(from.add(column), rows, step);
                if accumulates { M::lanes(*place(column), total) } else { total }
            };
            // The last vector may overlap the one before, so it reads the old totals first.
            let last = columns - WIDTH;
            let last_total = total(last);
            for column in (0..last).step_by(WIDTH) {
                place(column).write(total(column));
            }
            place(last).write(last_total);
        }
    }
}

struct Across<T, M, const N: usize>(PhantomData<(T, M)>);

impl<T: Lane, M: Merge, const N: usize> Routine for Across<T, M, N> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, accumulates, .. } = *plane;
        for row in 0..rows {
            // SAFETY: these are the plane's elements.
            unsafe {
                let (to, from) = (to.at::<T>(row, 0), from.at::<T>(row, 0));
                let total = if columns >= N {
                    Self::long_row(from, columns)
                } else {
                    (1..columns).fold(*from, |total, column| M::merge(total, *from.add(column)))
                };
                to.write(if accumulates { M::merge(*to, total) } else { total });
            }
        }
    }
}

impl<T: Lane, M: Merge, const N: usize> Across<T, M, N> {
    #[inline(always)]
    unsafe fn long_row(row: *const T, len: usize) -> T {
        // SAFETY: the caller gives `len` elements, at least `N`.
        let (mut lanes, last) = unsafe {
            (fold_vectors::<T, M, N>(row, len / N, LINE as i64), *row.add(len - N).cast::<[T; N]>())
        };
        // The last vector overlaps the one before, whose lanes must not count twice.
        let counted = (N - len % N) as u8;
        for lane in 0..N {
            let merged = M::merge(lanes[lane], last[lane]);
            lanes[lane] = if lane as u8 >= counted { merged } else { lanes[lane] };
        }
        // Without this, LLVM picks the width of the loops above to suit the narrow merges below.
        let mut lanes = std::hint::black_box(lanes);
        let mut width = N;
        while width > 1 {
            width /= 2;
            for lane in 0..width {
                lanes[lane] = M::merge(lanes[lane], lanes[lane + width]);
            }
        }
        lanes[0]
    }
}
