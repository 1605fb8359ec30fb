//! Reduces a plane down its columns or across its rows.

mod vectors;

use super::{Compiled, LINE, Level, Plane, Routine, baseline};
use crate::{DType, HasDType, Merge, Variant};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use vectors::*;

/// How many values an accumulator takes in a row before it is merged into another. It is what
/// NumPy's pairwise summation allows.
pub(in crate::cpu) const RUN: usize = 16;

/// Rows of at most this many elements are folded several to a vector, if they lie end to end.
pub(in crate::cpu) const NARROW: usize = 64;

/// So many vectors are folded side by side, to hide the latency of a merge.
const ABREAST: usize = 4;

/// The two folds of one reduction. In both, `from` is contiguous along a row.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Folds {
    /// Merges the rows into the one contiguous row of `to`.
    pub down: Compiled,
    /// Merges each row into the first column of `to`.
    pub across: Compiled,
}

impl Folds {
    pub fn new(merge: Merge, dtype: DType) -> Self {
        macro_rules! narrow {
            ($merge:ty) => {
                [<$merge as TypedMerge>::Element; 16 / size_of::<<$merge as TypedMerge>::Element>()]
            };
        }
        macro_rules! plain {
            ($merge:ty) => {
                Self {
                    down: baseline::<Down<$merge, narrow!($merge)>>(),
                    across: baseline::<Across<$merge, narrow!($merge)>>(),
                }
            };
        }
        #[cfg(target_arch = "x86_64")]
        macro_rules! wide {
            ($merge:ty) => {
                Self { down: wide!(Down, $merge), across: wide!(Across, $merge) }
            };
            ($fold:ident, $merge:ty) => {{
                use std::arch::x86_64::{__m256i, __m512i};
                type Fold<V> = $fold<$merge, V>;
                super::by_level::<Fold<narrow!($merge)>, Fold<__m256i>, Fold<__m512i>>()
            }};
        }
        #[cfg(not(target_arch = "x86_64"))]
        use plain as wide;

        use {Merge::*, Variant::*};
        match (merge, dtype.variant()) {
            (Sum, F16 | BF16 | F32) => wide!(SumF32),
            (Sum, F64) => wide!(SumF64),
            (Sum, I8 | U8) => wide!(Sum8),
            (Sum, I16 | U16) => wide!(Sum16),
            (Sum, I32 | U32) => wide!(Sum32),
            (Sum, I64 | U64) => wide!(Sum64),
            (Prod, F16 | BF16 | F32) => wide!(ProdF32),
            (Prod, F64) => wide!(ProdF64),
            (Prod, I8 | U8) => plain!(Prod8),
            (Prod, I16 | U16) => plain!(Prod16),
            (Prod, I32 | U32) => plain!(Prod32),
            (Prod, I64 | U64) => plain!(Prod64),
            (Max, F16 | BF16 | F32) => wide!(MaxF32),
            (Max, F64) => wide!(MaxF64),
            (Max, I8) => wide!(MaxI8),
            (Max, I16) => wide!(MaxI16),
            (Max, I32) => wide!(MaxI32),
            (Max, I64) => wide!(MaxI64),
            (Max, U8) | (Max | Sum, Bool) => wide!(MaxU8),
            (Max, U16) => wide!(MaxU16),
            (Max, U32) => wide!(MaxU32),
            (Max, U64) => wide!(MaxU64),
            (Min, F16 | BF16 | F32) => wide!(MinF32),
            (Min, F64) => wide!(MinF64),
            (Min, I8) => wide!(MinI8),
            (Min, I16) => wide!(MinI16),
            (Min, I32) => wide!(MinI32),
            (Min, I64) => wide!(MinI64),
            (Min, U8) | (Min | Prod, Bool) => wide!(MinU8),
            (Min, U16) => wide!(MinU16),
            (Min, U32) => wide!(MinU32),
            (Min, U64) => wide!(MinU64),
        }
    }
}

/// Merges a segment of the one row of `from` into each row's element of `to`; none if that sum is
/// too rare to be compiled. `index` has each row's start and end as `i64`s, counted so that the
/// first column is at `factor`.
pub(in crate::cpu) fn segments(merge: Merge, dtype: DType) -> Option<Compiled> {
    macro_rules! of {
        ($merge:ty, $narrow:ty) => {{
            type Fold<V> = Segments<$merge, V>;
            #[cfg(target_arch = "x86_64")]
            use std::arch::x86_64::{__m256i as Wide, __m512i as Widest};
            #[cfg(not(target_arch = "x86_64"))]
            type Wide = $narrow;
            #[cfg(not(target_arch = "x86_64"))]
            type Widest = $narrow;
            Some(super::by_level::<Fold<$narrow>, Fold<Wide>, Fold<Widest>>())
        }};
    }
    match (merge, dtype) {
        (Merge::Sum, DType::F32) => of!(SumF32, [f32; 4]),
        (Merge::Sum, DType::F64) => of!(SumF64, [f64; 2]),
        _ => None,
    }
}

/// `K` vectors that lie end to end.
struct Strip<M, V, const K: usize>([V; K], PhantomData<M>);

// The caller of each method has the vectors' level, and gives the memory that it names.
impl<M: TypedMerge, V: Vector<M>, const K: usize> Strip<M, V, K> {
    #[inline(always)]
    unsafe fn read(from: *const M::Element) -> Self {
        // SAFETY: passed on.
        Self(unsafe { from.cast::<[V; K]>().read_unaligned() }, PhantomData)
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut M::Element) {
        // SAFETY: passed on.
        unsafe { to.cast::<[V; K]>().write_unaligned(self.0) }
    }

    #[inline(always)]
    unsafe fn merge(mut self, other: Self) -> Self {
        for at in 0..K {
            // SAFETY: passed on.
            self.0[at] = unsafe { self.0[at].merge(other.0[at]) };
        }
        self
    }

    /// Merges `count` strips, at least one, that lie `step` bytes apart.
    #[inline(always)]
    unsafe fn run(mut from: *const M::Element, count: usize, step: i64) -> Self {
        // SAFETY: passed on.
        unsafe {
            let mut total = Self::read(from);
            for _ in 1..count {
                from = from.byte_offset(step as isize);
                total = total.merge(Self::read(from));
            }
            total
        }
    }

    /// The same, in runs if that is more accurate.
    #[inline(always)]
    unsafe fn fold(from: *const M::Element, count: usize, step: i64) -> Self {
        let longest = if M::Element::DTYPE.is_float() { RUN } else { usize::MAX };
        // SAFETY: passed on.
        unsafe {
            let mut total = Self::run(from, count.min(longest), step);
            let mut start = longest;
            while start < count {
                let from = from.byte_offset(start as isize * step as isize);
                total = total.merge(Self::run(from, longest.min(count - start), step));
                start += longest;
            }
            total
        }
    }
}

/// Rows to merge into one.
struct Rows<M: TypedMerge> {
    to: *mut M::Element,
    from: *const M::Element,
    rows: usize,
    columns: usize,
    step: i64,
    accumulates: bool,
}

// The caller of each method has the vectors' level, and the rows are valid.
impl<M: TypedMerge> Rows<M> {
    /// What `to` holds in the strip that starts at this column, if that counts.
    #[inline(always)]
    unsafe fn old<V: Vector<M>, const K: usize>(&self, column: usize) -> Option<Strip<M, V, K>> {
        // SAFETY: passed on.
        if self.accumulates { Some(unsafe { Strip::read(self.to.add(column)) }) } else { None }
    }

    #[inline(always)]
    unsafe fn strip<V: Vector<M>, const K: usize>(
        &self,
        column: usize,
        old: Option<Strip<M, V, K>>,
    ) {
        // SAFETY: passed on.
        unsafe {
            let mut total = Strip::fold(self.from.add(column), self.rows, self.step);
            if let Some(old) = old {
                total = total.merge(old);
            }
            total.write(self.to.add(column));
        }
    }

    /// Folds strips from `column` on while they end by `end`, and tells where it stopped.
    #[inline(always)]
    unsafe fn strips<V: Vector<M>, const K: usize>(&self, mut column: usize, end: usize) -> usize {
        while column + K * V::LANES <= end {
            // SAFETY: the rows reach `end`.
            unsafe { self.strip::<V, K>(column, self.old(column)) };
            column += K * V::LANES;
        }
        column
    }

    /// Needs at least a vector of columns.
    #[inline(always)]
    unsafe fn by_vectors<V: Vector<M>>(&self) {
        let last = self.columns - V::LANES;
        // SAFETY: every strip lies within the rows.
        unsafe {
            // The last vector may overlap the one before, so it reads the old totals first.
            let old = self.old::<V, 1>(last);
            let done = self.strips::<V, ABREAST>(0, self.columns);
            self.strips::<V, 1>(done, self.columns - 1);
            self.strip(last, old);
        }
    }

    #[inline(never)]
    unsafe fn by_elements(&self) {
        // SAFETY: every element lies within the rows.
        unsafe { self.strips::<[M::Element; 1], 1>(0, self.columns) };
    }
}

struct Down<M, V>(PhantomData<(M, V)>);

impl<M: TypedMerge, V: Vector<M>> Routine for Down<M, V> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, accumulates, .. } = *plane;
        let (to, from, step) = (plane.to.at(0, 0), plane.from.at(0, 0), plane.from.row);
        let all = Rows::<M> { to, from, rows, columns, step, accumulates };
        let is_dense = step == (columns * size_of::<M::Element>()) as i64;
        let packs = is_dense && !plane.in_fixed_order && columns <= NARROW && rows >= 2 * V::LANES;
        let mut packed = [MaybeUninit::<V>::uninit(); NARROW];
        // So many narrow rows make one row of whole vectors.
        let groups = Rows {
            to: packed.as_mut_ptr().cast(),
            rows: rows / V::LANES,
            columns: columns * V::LANES,
            step: step.wrapping_mul(V::LANES as i64),
            accumulates: false,
            ..all
        };
        // SAFETY: `packed` holds one group, and is written before it is read.
        unsafe {
            if !packs && columns < V::LANES {
                return all.by_elements();
            }
            // With their number known, a few rows need no loop of their own. They are never packed.
            match rows {
                1 => Rows { rows: 1, ..all }.by_vectors::<V>(),
                2 => Rows { rows: 2, ..all }.by_vectors::<V>(),
                3 => Rows { rows: 3, ..all }.by_vectors::<V>(),
                _ => if packs { &groups } else { &all }.by_vectors::<V>(),
            }
            if packs {
                unpack(&groups, &all);
            }
        }
    }
}

/// Finishes the fold of `all`, given the total of its whole groups.
#[inline(never)]
unsafe fn unpack<M: TypedMerge>(groups: &Rows<M>, all: &Rows<M>) {
    let (packed, grouped) = (groups.to, groups.rows * groups.columns);
    // SAFETY: the rows that are left are fewer than a group's, whose number is a power of two.
    unsafe {
        let merge_into = |to: *mut M::Element, from: *const M::Element, len: usize| {
            (0..len).for_each(|at| *to.add(at) = M::merge(*to.add(at), *from.add(at)));
        };
        merge_into(packed, all.from.add(grouped), all.rows * all.columns - grouped);
        let mut len = groups.columns;
        while len > all.columns {
            len /= 2;
            merge_into(packed, packed.add(len), len);
        }
        match all.accumulates {
            true => merge_into(all.to, packed, len),
            false => all.to.copy_from_nonoverlapping(packed, len),
        }
    }
}

struct Across<M, V>(PhantomData<(M, V)>);

impl<M: TypedMerge, V: Vector<M>> Routine for Across<M, V> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, accumulates, .. } = *plane;
        for row in 0..rows {
            // SAFETY: these are the plane's elements.
            unsafe {
                let (to, from) = (to.at::<M::Element>(row, 0), from.at::<M::Element>(row, 0));
                let total = if plane.in_fixed_order {
                    let step = size_of::<M::Element>() as i64;
                    Strip::<M, [M::Element; 1], 1>::fold(from, columns, step).0[0][0]
                } else {
                    Self::row(from, columns)
                };
                to.write(if accumulates { M::merge(*to, total) } else { total });
            }
        }
    }
}

struct Segments<M, V>(PhantomData<(M, V)>);

impl<M: TypedMerge, V: Vector<M>> Routine for Segments<M, V> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, index, factor, .. } = *plane;
        for row in 0..rows {
            // SAFETY: each row has two ends, and its segment is cut to the plane's columns.
            unsafe {
                let column = |end| {
                    (*index.at::<i64>(row, end)).saturating_sub(factor).clamp(0, columns as i64)
                        as usize
                };
                let (start, end, to) = (column(0), column(1), to.at::<M::Element>(row, 0));
                if start < end {
                    to.write(M::merge(*to, Across::<M, V>::row(from.at(0, start), end - start)));
                }
            }
        }
    }
}

/// A vector read from here has as many of its last bytes set as it reaches into the second line.
static MASKS: [[u8; LINE]; 2] = [[0; LINE], [u8::MAX; LINE]];

impl<M: TypedMerge, V: Vector<M>> Across<M, V> {
    /// The caller gives `len` elements, at least one.
    #[inline(always)]
    unsafe fn row(row: *const M::Element, len: usize) -> M::Element {
        // SAFETY: passed on.
        unsafe {
            if len >= V::LANES {
                return Self::long_row(row, len);
            }
            (1..len).fold(*row, |total, column| M::merge(total, *row.add(column)))
        }
    }

    /// The caller gives `len` elements, at least a vector.
    #[inline(always)]
    unsafe fn long_row(row: *const M::Element, len: usize) -> M::Element {
        let (vectors, rest) = (len / V::LANES, len % V::LANES);
        let strips = vectors / ABREAST;
        // SAFETY: every vector lies within the row or the masks.
        unsafe {
            let (mut lanes, done) = if strips > 0 {
                let step = (ABREAST * size_of::<V>()) as i64;
                let [a, b, c, d] = Strip::<M, V, ABREAST>::fold(row, strips, step).0;
                (a.merge(b).merge(c.merge(d)), strips * ABREAST)
            } else {
                (row.cast::<V>().read_unaligned(), 1)
            };
            for vector in done..vectors {
                lanes = lanes.merge(row.cast::<V>().add(vector).read_unaligned());
            }
            if rest > 0 {
                // The last vector overlaps the one before, whose lanes must not count twice.
                let last = row.add(len - V::LANES).cast::<V>().read_unaligned();
                let start = LINE - size_of::<V>() + rest * size_of::<M::Element>();
                let mask = MASKS.as_flattened().as_ptr().add(start).cast::<V>().read_unaligned();
                lanes = lanes.blend(lanes.merge(last), mask);
            }
            lanes.total()
        }
    }
}
