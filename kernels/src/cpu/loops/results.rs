//! What a loop computes: a list of bodies, and how it folds each.

use super::{Point, Track};
use crate::cpu::Lane;
use crate::{DType, HasDType};

/// The bytes of results that a loop computes at a time.
pub(super) const VECTOR_BYTES: usize = 64;

/// How many elements a loop computes at a time, if its first result has this size. It takes a
/// shorter row one by one.
pub const fn lanes(size: usize) -> usize {
    VECTOR_BYTES / size
}

/// A body as a function of one element. The macro implements it.
pub trait ScalarBody {
    /// The result's compute type.
    type Out: Lane;

    /// The result at one point. To vectorise, it must be `#[inline(always)]` and free of branches.
    /// `FMA` tells whether a fused multiply-add is one instruction.
    fn at<const FMA: bool>(point: Point<'_>) -> Self::Out;
}

/// How a loop merges its terms.
pub trait Folding {
    /// Whether it has terms at all.
    const FOLDS: bool = true;
    /// Whether a vector of results waits in memory for its store.
    const SPILLS: bool = false;

    /// The result of no terms.
    fn start<L: Lane>() -> L;

    /// One more term.
    fn merge<L: Lane>(total: L, term: L) -> L;
}

macro_rules! foldings {
    ($($(#[$doc:meta])* $name:ident: $folds:literal, $start:expr, $as_bool:literal, $merge:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Folding for $name {
            const FOLDS: bool = $folds;

            #[inline(always)]
            fn start<L: Lane>() -> L {
                L::from_f32(if const { matches!(L::DTYPE, DType::Bool) } { $as_bool } else { $start })
            }

            #[inline(always)]
            fn merge<L: Lane>(total: L, term: L) -> L {
                // `max` and `min` test their first argument for NaN, which must not wait for the total.
                L::$merge(term, total)
            }
        }
    )*};
}

foldings! {
    /// Each result is one body's value.
    Unfolded: false, -0.0, 0.0, add;
    /// A sum. It starts at -0, which changes no term.
    Total: true, -0.0, 0.0, add;
    /// A maximum.
    Greatest: true, f32::NEG_INFINITY, 0.0, max;
    /// A minimum.
    Least: true, f32::INFINITY, 1.0, min;
}

/// As [`Unfolded`], for a body that only converts. If its results waited in registers, LLVM would
/// convert them a second time, one by one.
pub struct Converted;

impl Folding for Converted {
    const FOLDS: bool = false;
    const SPILLS: bool = true;

    #[inline(always)]
    fn start<L: Lane>() -> L {
        Unfolded::start()
    }

    #[inline(always)]
    fn merge<L: Lane>(total: L, term: L) -> L {
        Unfolded::merge(total, term)
    }
}

/// Bodies over the same inputs, as a list: `(A, (B, ()))`.
///
/// In each unsafe method, the places have room for `lane` and `len`, and what it reads there has
/// been written.
#[allow(clippy::missing_safety_doc)]
pub trait Results {
    /// Where some elements of each are.
    type Places: Copy;
    /// How many bodies there are.
    const COUNT: usize = 0;
    /// The `lanes` of the first.
    const LANES: usize = 1;

    /// The first of these addresses, one for each body.
    unsafe fn at(addresses: *const *mut u8) -> Self::Places;

    /// The start of a row along these tracks, of which there is one for each body.
    unsafe fn along(tracks: *const Track, row: usize) -> Self::Places;

    /// Sets one lane of each to its body's value, or merges that into it.
    #[inline(always)]
    unsafe fn compute<F: Folding, const FMA: bool>(_: Self::Places, _: usize, _: Point<'_>) {}

    /// Merges one lane of the second places into the first; with none, starts that lane.
    #[inline(always)]
    unsafe fn merge<F: Folding>(_: Self::Places, _: Option<Self::Places>, _: usize) {}

    /// Copies to the first places, from an element on, so many lanes of the second.
    #[inline(always)]
    unsafe fn copy(_: Self::Places, _: usize, _: Self::Places, _: usize) {}
}

impl Results for () {
    type Places = ();

    #[inline(always)]
    unsafe fn at(_: *const *mut u8) {}

    #[inline(always)]
    unsafe fn along(_: *const Track, _: usize) {}
}

impl<B: ScalarBody, Rest: Results> Results for (B, Rest) {
    type Places = (*mut B::Out, Rest::Places);
    const COUNT: usize = 1 + Rest::COUNT;
    const LANES: usize = lanes(<B::Out as HasDType>::DTYPE.size());

    #[inline(always)]
    unsafe fn at(addresses: *const *mut u8) -> Self::Places {
        // SAFETY: passed on.
        unsafe { (*addresses as *mut B::Out, Rest::at(addresses.add(1))) }
    }

    #[inline(always)]
    unsafe fn along(tracks: *const Track, row: usize) -> Self::Places {
        // SAFETY: passed on.
        unsafe {
            let own = (*tracks).address + (*tracks).row * row as i64;
            (own as *mut B::Out, Rest::along(tracks.add(1), row))
        }
    }

    #[inline(always)]
    unsafe fn compute<F: Folding, const FMA: bool>(
        to: Self::Places,
        lane: usize,
        point: Point<'_>,
    ) {
        // SAFETY: passed on.
        unsafe {
            let (own, value) = (to.0.add(lane), B::at::<FMA>(point));
            *own = if F::FOLDS { F::merge(*own, value) } else { value };
            Rest::compute::<F, FMA>(to.1, lane, point);
        }
    }

    #[inline(always)]
    unsafe fn merge<F: Folding>(to: Self::Places, from: Option<Self::Places>, lane: usize) {
        // SAFETY: passed on.
        unsafe {
            let own = to.0.add(lane);
            let Some(from) = from else {
                *own = F::start();
                return Rest::merge::<F>(to.1, None, lane);
            };
            *own = F::merge(*own, *from.0.add(lane));
            Rest::merge::<F>(to.1, Some(from.1), lane);
        }
    }

    #[inline(always)]
    unsafe fn copy(to: Self::Places, at: usize, from: Self::Places, len: usize) {
        // SAFETY: passed on.
        unsafe {
            std::ptr::copy_nonoverlapping(from.0, to.0.add(at), len);
            Rest::copy(to.1, at, from.1, len);
        }
    }
}
