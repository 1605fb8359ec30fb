//! Leaves out the terms at either end of a run in which a factor is all zeros, as it is in half of a
//! triangular matrix or of causal attention.

use super::Matrices;
use super::vectors::Factor;
use crate::cpu::planes::Strided;
use std::marker::PhantomData;
use std::ops::Range;

/// Fewer terms are not worth the test of the other factor.
const FEWEST_TRIMMED: usize = 16;

/// Which zeros of a factor give 0 even against an infinity or NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Zeros {
    /// None.
    Plain,
    /// Those that a mask has put there, which are the negative ones.
    Negative,
    All,
}

impl Zeros {
    #[inline(always)]
    pub(super) fn drops<F: Factor>(self, factor: F) -> bool {
        match self {
            Self::Plain => false,
            Self::Negative => factor.is_negative_zero(),
            Self::All => factor.is_zero(),
        }
    }
}

/// For one band and one run of some matrices.
pub(super) struct Trimmer<'a, F> {
    matrices: &'a Matrices,
    lanes: Range<usize>,
    terms: Range<usize>,
    /// Whether the spread factor and the vectors are finite, once that has been asked.
    are_finite: [Option<bool>; 2],
    factor: PhantomData<F>,
}

// Each unsafe method is given rows or lanes of the matrices, which are readable.
impl<'a, F: Factor> Trimmer<'a, F> {
    pub fn new(matrices: &'a Matrices, lanes: Range<usize>, terms: Range<usize>) -> Self {
        Self { matrices, lanes, terms, are_finite: [None; 2], factor: PhantomData }
    }

    /// The terms that these rows need.
    #[inline(always)]
    pub unsafe fn of_rows(&mut self, rows: Range<usize>) -> Range<usize> {
        // SAFETY: passed on.
        unsafe { self.trimmed(0, rows) }
    }

    /// The terms that these lanes need.
    #[inline(always)]
    pub unsafe fn of_lanes(&mut self, lanes: Range<usize>) -> Range<usize> {
        // SAFETY: passed on.
        unsafe { self.trimmed(1, lanes) }
    }

    #[inline(always)]
    unsafe fn trimmed(&mut self, side: usize, across: Range<usize>) -> Range<usize> {
        let Matrices { spread, vectors, rows, zeros, .. } = *self.matrices;
        let (by_term, Range { mut start, mut end }) =
            ([spread.transposed(), vectors], self.terms.clone());
        // SAFETY: passed on.
        unsafe {
            let is_zero = |term: usize| {
                (*by_term[side].at::<F>(term, across.start)).is_zero()
                    && all(by_term[side], term..term + 1, across.clone(), F::is_zero)
            };
            if end - start < FEWEST_TRIMMED {
                return start..end;
            }
            while start < end && is_zero(start) {
                start += 1;
            }
            while start < end && is_zero(end - 1) {
                end -= 1;
            }
            if end - start + FEWEST_TRIMMED > self.terms.len() {
                return self.terms.clone();
            }
            let other = 1 - side;
            if zeros[side] != Zeros::All && self.are_finite[other].is_none() {
                let across = if other == 0 { 0..rows } else { self.lanes.clone() };
                self.are_finite[other] =
                    Some(all(by_term[other], self.terms.clone(), across, F::is_finite));
            }
            if zeros[side] == Zeros::All || self.are_finite[other] == Some(true) {
                start..end
            } else {
                self.terms.clone()
            }
        }
    }
}

/// Whether a test holds for each element of a part of a matrix.
#[inline(always)]
unsafe fn all<F: Copy>(
    mut matrix: Strided,
    mut rows: Range<usize>,
    mut columns: Range<usize>,
    test: impl Fn(F) -> bool,
) -> bool {
    let size = size_of::<F>() as i64;
    if matrix.column != size && rows.len() > 1 {
        (matrix, rows, columns) = (matrix.transposed(), columns, rows);
    }
    let mut holds = true;
    for row in rows {
        // SAFETY: the caller gives elements of the matrix.
        unsafe {
            if matrix.column == size {
                for &element in
                    std::slice::from_raw_parts(matrix.at::<F>(row, columns.start), columns.len())
                {
                    holds &= test(element);
                }
            } else {
                holds &= columns.clone().all(|column| test(*matrix.at(row, column)));
            }
        }
    }
    holds
}
