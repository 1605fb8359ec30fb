//! Multiplies the blocks of a tile as matrices.
//!
//! One factor is read a vector at a time, along the result's lanes. Each element of the other is
//! spread over a vector, so that one may lie in any way. A *patch* of the result stays in registers
//! for a run of terms.

#[cfg(target_arch = "x86_64")]
mod pairs;
mod patch;
mod vectors;
mod zeros;

use super::parallel::Cycles;
use super::planes::{LINE, Strided};
use super::simd::Level;
use crate::DType;
use patch::{PATCH_ROWS, Patch};
use std::ops::Range;
use vectors::Vector;
pub(super) use zeros::Zeros;

/// The most terms that are added in a row. The vectors of a run stay in the second-level cache.
const LONGEST_RUN: usize = 384;
/// So many bytes of lanes go through all rows together.
const BAND_BYTES: usize = 1024;

/// `out[row, lane] = sum(|term| spread[row, term] * vectors[term, lane])`. No size is 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matrices {
    pub rows: usize,
    pub lanes: usize,
    pub depth: usize,
    pub spread: Strided,
    /// It and the result are contiguous along a row.
    pub vectors: Strided,
    pub out: Strided,
    /// Whether it adds to the result.
    pub adds: bool,
    /// Of `spread` and of `vectors`.
    pub zeros: [Zeros; 2],
    /// A `bool` for each result, contiguous along a row. A result is used only where it has this value.
    pub wanted: Option<(Strided, bool)>,
}

/// The factors are readable, and the result is writable and apart from them.
pub(super) type Multiply = unsafe fn(&Matrices);

/// The routine for a float, on this processor.
pub(super) fn routine(dtype: DType) -> Multiply {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};
        match (Level::current(), dtype == DType::F64) {
            (Level::Avx512, false) => return __m512::multiply,
            (Level::Avx512, true) => return __m512d::multiply,
            (Level::Avx2, false) => return __m256::multiply,
            (Level::Avx2, true) => return __m256d::multiply,
            (Level::Baseline, _) => {}
        }
    }
    if dtype == DType::F64 { <[f64; 2]>::multiply } else { <[f32; 4]>::multiply }
}

/// The same for pairs of `bf16`s or of `i16`s, if there is one. Its depth counts pairs.
pub(super) fn routine_for_pairs(_is_float: bool) -> Option<Multiply> {
    #[cfg(target_arch = "x86_64")]
    return pairs::routine(_is_float);
    #[cfg(not(target_arch = "x86_64"))]
    return None;
}

/// The same for `bf16`s where the vectors are one column, which is contiguous and not in pairs.
pub(super) fn routine_for_a_column() -> Option<Multiply> {
    #[cfg(target_arch = "x86_64")]
    return pairs::routine(true).map(|_| pairs::by_one_column as Multiply);
    #[cfg(not(target_arch = "x86_64"))]
    return None;
}

/// An estimate for one call, with lanes of this size.
pub(super) fn cost([rows, lanes, depth]: [usize; 3], size: usize) -> Cycles {
    let vectors = (lanes * size).div_ceil(LINE);
    let (panels, groups) = (vectors.div_ceil(4) as Cycles, rows.div_ceil(PATCH_ROWS) as Cycles);
    let (width, height) = (vectors as Cycles / panels, rows as Cycles / groups);
    // A step waits for its multiplications, for its loads, or for the step before.
    let step = (0.5 * width * height + 0.2 * height).max(2.0 * width).max(4.0);
    let runs = depth.div_ceil(LONGEST_RUN) as Cycles;
    40.0 + panels * groups * (depth as Cycles * step + runs * (30.0 + 1.5 * width * height))
}

/// Cuts a range into the fewest parts of at most `most`, of nearly one length.
fn evenly(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let len =
        if range.len() <= most { most } else { range.len().div_ceil(range.len().div_ceil(most)) };
    let end = range.end;
    range.step_by(len).map(move |start| start..end.min(start + len))
}

impl Matrices {
    /// # Safety
    ///
    /// As for [`Multiply`], and the processor has the vectors.
    #[inline(always)]
    unsafe fn multiply<V: Vector>(&self) {
        let vectors = self.lanes.div_ceil(V::LANES);
        for band in
            evenly(0..vectors.div_ceil(V::ABREAST), BAND_BYTES / size_of::<V>() / V::ABREAST)
        {
            let band = band.start * V::ABREAST..vectors.min(band.end * V::ABREAST);
            for terms in evenly(0..self.depth, LONGEST_RUN) {
                // SAFETY: passed on.
                unsafe { self.multiply_run::<V>(band.clone(), terms) };
            }
        }
    }

    /// Each group of rows stays in the first-level cache while the band's vectors pass by.
    #[inline(always)]
    unsafe fn multiply_run<V: Vector>(&self, band: Range<usize>, terms: Range<usize>) {
        let lanes_of = |vectors: Range<usize>| {
            vectors.start * V::LANES..self.lanes.min(vectors.end * V::LANES)
        };
        let mut trimmer =
            zeros::Trimmer::<V::Factor>::new(self, lanes_of(band.clone()), terms.clone());
        let mut panels = smallvec::SmallVec::<[_; 8]>::new();
        let (adds, mut row) = (self.adds || terms.start > 0, 0);
        // SAFETY: passed on, and each patch lies within the matrices.
        unsafe {
            for vectors in evenly(band, V::ABREAST) {
                panels.push((lanes_of(vectors.clone()), trimmer.of_lanes(lanes_of(vectors))));
            }
            while row < self.rows {
                let rows = row..row + patch::rows_to_take(self.rows - row);
                let own = trimmer.of_rows(rows.clone());
                for (lanes, theirs) in &panels {
                    let (first, end) = (own.start.max(theirs.start), own.end.min(theirs.end));
                    let depth =
                        if self.is_wanted(&rows, lanes) { end.saturating_sub(first) } else { 0 };
                    if depth > 0 || !adds {
                        let patch = Patch {
                            spread: self.spread.starting_at(row, first),
                            vectors: self.vectors.starting_at(first, lanes.start),
                            out: self.out.starting_at(row, lanes.start),
                            lanes: lanes.len(),
                            depth,
                            adds,
                            zeros: self.zeros,
                        };
                        patch.run::<V>(rows.len());
                    }
                }
                row = rows.end;
            }
        }
    }

    #[inline(always)]
    unsafe fn is_wanted(&self, rows: &Range<usize>, lanes: &Range<usize>) -> bool {
        let Some((wanted, value)) = self.wanted else { return true };
        for row in rows.clone() {
            // SAFETY: the caller gives rows and lanes of the result.
            let row = unsafe {
                std::slice::from_raw_parts(wanted.at::<u8>(row, lanes.start), lanes.len())
            };
            let ((words, rest), unwanted) = (row.as_chunks::<8>(), u8::from(!value));
            if words.iter().any(|word| *word != [unwanted; 8])
                || rest.iter().any(|&it| it != unwanted)
            {
                return true;
            }
        }
        false
    }
}
