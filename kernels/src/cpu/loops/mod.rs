//! The compiled form of a body, or of several that share one loop.

mod point;
mod results;
mod run;

pub use point::{Point, Terms, Track};
pub use results::{Folding, Greatest, Least, Results, ScalarBody, Total, Unfolded, lanes};
pub(super) use run::{ABREAST, run};

use super::simd::{BASELINE_HAS_FMA, Level, at_level};

/// Computes `len` elements of each of `rows` rows. If it folds, each is merged from its `terms`.
///
/// There is a track for each result and then for each input, with aligned elements of its compute
/// type. A result need not be initialised. It overlaps no input, except that one which is not folded
/// may replace the very elements that it is computed from. The processor has the loop's [`Level`].
pub type Loop = unsafe fn(tracks: &[Track], len: usize, rows: usize, terms: Terms);

/// One loop, compiled for each SIMD level of the target.
#[derive(Clone, Copy, Debug)]
pub struct Loops(pub [Loop; 3]);

impl Loops {
    /// Compiles `B` into the crate that calls this.
    pub const fn of<B: ScalarBody>() -> Self {
        Self::joint::<(B, ()), Unfolded>()
    }

    /// The same for several bodies over the same inputs, or for their folds.
    pub const fn joint<R: Results, F: Folding>() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self([baseline::<R, F>, avx2::<R, F>, avx512::<R, F>]);
        #[cfg(not(target_arch = "x86_64"))]
        return Self([baseline::<R, F> as Loop; 3]);
    }

    /// The loop for this processor.
    #[inline]
    pub fn best(&self) -> Loop {
        self.0[Level::current() as usize]
    }
}

macro_rules! level_loop {
    ($name:ident, $level:ident, $fma:expr) => {
        at_level!(
            $level,
            unsafe fn $name<R: Results, F: Folding>(
                tracks: &[Track],
                len: usize,
                rows: usize,
                terms: Terms,
            ) {
                // SAFETY: the caller keeps the contract of `Loop`.
                unsafe { run::<R, F, { $fma }>(tracks, len, rows, terms) }
            }
        );
    };
}

level_loop!(baseline, Baseline, BASELINE_HAS_FMA);
#[cfg(target_arch = "x86_64")]
level_loop!(avx2, Avx2, true);
#[cfg(target_arch = "x86_64")]
level_loop!(avx512, Avx512, true);
