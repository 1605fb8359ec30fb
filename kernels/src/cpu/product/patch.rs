//! The innermost loop of a product, which keeps a few rows of a few vectors in registers.

use super::Zeros;
use super::vectors::{Factor, Vector};
use crate::cpu::planes::{LINE, Strided, pointer, stream};

/// With four vectors a row, that is 24 of 32 registers; with two, 12 of 16.
pub(super) const PATCH_ROWS: usize = 6;
/// So many terms take about a line of each row of the spread factor.
const STRETCH: usize = 16;

/// The rows of the next patch, of so many that are left.
pub(super) fn rows_to_take(left: usize) -> usize {
    match left {
        4 | 5 | 8 => 4,
        2 | 3 => 2,
        _ => left.min(PATCH_ROWS),
    }
}

/// A part of some [`Matrices`](super::Matrices). Its depth may be 0.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub spread: Strided,
    pub vectors: Strided,
    pub out: Strided,
    pub lanes: usize,
    pub depth: usize,
    pub adds: bool,
    pub zeros: [Zeros; 2],
}

// Each method has the contract of `Multiply`, for so many rows, and the processor has the vectors.
impl Patch {
    #[inline(always)]
    pub unsafe fn run<V: Vector>(&self, rows: usize) {
        macro_rules! by_shape {
            ($($rows:literal)*) => {
                match (rows, self.lanes.div_ceil(V::LANES)) {
                    $(($rows, 1) => V::patch::<$rows, 1>(self),
                    ($rows, 2) => V::patch::<$rows, 2>(self),
                    ($rows, 3) if const { V::ABREAST > 2 } => V::patch::<$rows, 3>(self),
                    ($rows, 4) if const { V::ABREAST > 2 } => V::patch::<$rows, 4>(self),)*
                    _ => unreachable!("no patch has this shape"),
                }
            };
        }
        // SAFETY: passed on.
        unsafe {
            if !by_shape!(6 4 2 1) {
                self.term_by_term::<V::Factor>(rows);
            }
        }
    }

    /// Gives false, and stores nothing, if a NaN may have come from a term that does not count.
    #[inline(always)]
    pub unsafe fn in_registers<V: Vector, const ROWS: usize, const WIDTH: usize>(&self) -> bool {
        let (last, out) = (self.lanes - (WIDTH - 1) * V::LANES, self.out);
        // SAFETY: passed on. Of the last vector, only the lanes that exist are touched.
        unsafe {
            for row in 0..ROWS {
                stream::prefetch_lines(
                    out.at(row, 0),
                    (WIDTH * V::LANES * size_of::<<V::Factor as Factor>::Total>()).div_ceil(LINE),
                );
            }
            let totals = match last == V::LANES {
                true => self.totals::<V, ROWS, WIDTH>(V::LANES),
                false => self.totals::<V, ROWS, WIDTH>(last),
            };
            if self.zeros != [Zeros::Plain; 2] {
                let mut has_nan = false;
                for row in &totals {
                    for total in row {
                        has_nan |= total.has_nan();
                    }
                }
                if has_nan {
                    return false;
                }
            }
            for (row, totals) in totals.iter().enumerate() {
                for (at, total) in totals.iter().enumerate() {
                    let to = out.at::<<V::Factor as Factor>::Total>(row, 0).add(at * V::LANES);
                    total.deliver(to, if at + 1 == WIDTH { last } else { V::LANES }, self.adds);
                }
            }
        }
        true
    }

    #[inline(always)]
    unsafe fn totals<V: Vector, const ROWS: usize, const WIDTH: usize>(
        &self,
        last: usize,
    ) -> [[V; WIDTH]; ROWS] {
        let Self { spread, vectors, depth, .. } = *self;
        // SAFETY: passed on.
        unsafe {
            let (mut totals, mut loaded) = ([[V::zero(); WIDTH]; ROWS], [V::zero(); WIDTH]);
            let (mut element, mut row_of_vectors, mut left) =
                (spread.address, vectors.address, depth);
            while left > 0 {
                // Each group of rows starts anew in memory, which no processor foresees.
                for row in ROWS..2 * ROWS {
                    stream::prefetch_lines(
                        pointer(element.wrapping_add(spread.row.wrapping_mul(row as i64))),
                        1,
                    );
                }
                let stop = left.saturating_sub(STRETCH);
                while left > stop {
                    let (mut at, mut row) = (0, 0);
                    while at < WIDTH {
                        let from = pointer::<V::Factor>(row_of_vectors).add(at * V::LANES);
                        loaded[at] = V::load(from, if at + 1 == WIDTH { last } else { V::LANES });
                        at += 1;
                    }
                    while row < ROWS {
                        let (factor, mut at) =
                            (V::spread(pointer(element + spread.row * row as i64)), 0);
                        while at < WIDTH {
                            totals[row][at] = totals[row][at].plus_product(factor, loaded[at]);
                            at += 1;
                        }
                        row += 1;
                    }
                    (element, row_of_vectors, left) =
                        (element + spread.column, row_of_vectors + vectors.row, left - 1);
                }
            }
            totals
        }
    }

    /// The same sums in the same order, without the terms that do not count.
    #[cold]
    unsafe fn term_by_term<F: Factor>(&self, rows: usize) {
        for (row, lane) in (0..rows).flat_map(|row| (0..self.lanes).map(move |lane| (row, lane))) {
            // SAFETY: passed on.
            unsafe {
                let terms = (0..self.depth)
                    .map(|term| [*self.spread.at::<F>(row, term), *self.vectors.at(term, lane)]);
                let counts = |factors: &[F; 2]| {
                    !(self.zeros[0].drops(factors[0]) || self.zeros[1].drops(factors[1]))
                };
                let to = self.out.at::<F::Total>(row, lane);
                to.write(F::total(terms.filter(counts), self.adds.then(|| *to)));
            }
        }
    }
}
