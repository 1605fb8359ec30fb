//! The compiled form of a body, or of several that share one loop.

mod point;
mod results;
mod run;

pub(super) use point::Cursor;
pub use point::{Point, Terms, Track};
pub use results::{
    Converted, Folding, Greatest, Least, Results, ScalarBody, Total, Unfolded, lanes,
};
pub(super) use run::{ABREAST, by_vectors, one_by_one};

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

    /// The same with less to compile, for gradients. Every formula has several, and few ever run.
    /// Without a polynomial, such a loop waits for memory, and gains little from AVX-512.
    pub const fn lean<B: ScalarBody>(has_polynomial: bool) -> Self {
        let Self([baseline, avx2, avx512]) = Self::of::<B>();
        let is_old = cfg!(target_arch = "x86_64") && !BASELINE_HAS_FMA;
        let baseline = if is_old { run::in_stretches::<B> } else { baseline };
        Self([baseline, avx2, if has_polynomial { avx512 } else { avx2 }])
    }

    /// The same for several bodies over the same inputs, or for their folds.
    pub const fn joint<R: Results, F: Folding>() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self([baseline::run::<R, F>, avx2::run::<R, F>, avx512::run::<R, F>]);
        #[cfg(not(target_arch = "x86_64"))]
        return Self([baseline::run::<R, F> as Loop; 3]);
    }

    /// The loop for this processor.
    #[inline]
    pub fn best(&self) -> Loop {
        self.0[Level::current() as usize]
    }
}

/// Each level is a module, since Rust compiles a module's instances on one thread. Rows shorter than
/// a vector go to the level `$scalar`.
macro_rules! level_loop {
    ($name:ident, $level:ident, $fma:expr, $scalar:ident) => {
        mod $name {
            use super::*;

            at_level!(
                $level,
                pub unsafe fn run<R: Results, F: Folding>(
                    tracks: &[Track],
                    len: usize,
                    rows: usize,
                    terms: Terms,
                ) {
                    let tracks = tracks as *const [Track] as *const Track;
                    // SAFETY: the caller keeps the contract of `Loop`.
                    unsafe {
                        if len < R::LANES {
                            return $scalar::short_rows::<R, F>(tracks, len, rows, terms);
                        }
                        by_vectors::<R, F, { $fma }>(tracks, len, rows, terms);
                    }
                }
            );

            at_level!(
                $level,
                #[inline(never)]
                #[allow(dead_code, reason = "a level may use that of another")]
                pub unsafe fn short_rows<R: Results, F: Folding>(
                    tracks: *const Track,
                    len: usize,
                    rows: usize,
                    terms: Terms,
                ) {
                    // SAFETY: passed on.
                    unsafe { one_by_one::<R, F, { $fma }>(tracks, len, rows, terms) }
                }
            );
        }
    };
}

level_loop!(baseline, Baseline, BASELINE_HAS_FMA, baseline);
#[cfg(target_arch = "x86_64")]
level_loop!(avx2, Avx2, true, avx2);
#[cfg(target_arch = "x86_64")]
level_loop!(avx512, Avx512, true, avx2);
