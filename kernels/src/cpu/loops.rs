//! The compiled form of a body.

use super::Lane;
use super::simd::{BASELINE_HAS_FMA, Level, at_level};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// Computes `len` elements of a body.
///
/// `inputs` holds one pointer for each input of the body: to `len` contiguous values of its compute
/// type, or to one value if the input is uniform. `out` has room for `len` values, need not be
/// initialised, and overlaps no input. All pointers are aligned, and the processor has the loop's
/// [`Level`].
pub type Loop = unsafe fn(len: usize, inputs: *const *const u8, out: *mut u8);

/// One body, compiled for each SIMD level of the target.
#[derive(Clone, Copy, Debug)]
pub struct Loops(pub [Loop; 3]);

impl Loops {
    /// Compiles `B` into the crate that calls this.
    pub const fn of<B: ScalarBody>() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self([baseline::<B>, avx2::<B>, avx512::<B>]);
        #[cfg(not(target_arch = "x86_64"))]
        return Self([baseline::<B> as Loop; 3]);
    }

    /// The loop for this processor.
    #[inline]
    pub fn best(&self) -> Loop {
        self.0[Level::current() as usize]
    }
}

/// A body as a function of one element. The macro implements it.
pub trait ScalarBody {
    /// The result's compute type.
    type Out: Lane;

    /// The result at one point. To vectorise, it must be `#[inline(always)]` and free of branches.
    /// `FMA` tells whether a fused multiply-add is one instruction.
    fn at<const FMA: bool>(point: Point<'_>) -> Self::Out;
}

/// The inputs of a body at one element. Only a running [`Loop`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Point<'a> {
    inputs: *const *const u8,
    index: usize,
    call: PhantomData<&'a ()>,
}

impl Point<'_> {
    /// # Safety
    ///
    /// `inputs` is as for a [`Loop`] of more than `index` elements.
    #[inline(always)]
    pub(super) unsafe fn new(inputs: *const *const u8, index: usize) -> Self {
        Self { inputs, index, call: PhantomData }
    }

    /// This element of the input at `place`.
    #[inline(always)]
    pub fn input<L: Lane>(self, place: usize) -> L {
        // SAFETY: the loop's caller passes each input as the body reads it, and `index < len`.
        unsafe { *(*self.inputs.add(place) as *const L).add(self.index) }
    }

    /// The value of the uniform input at `place`.
    #[inline(always)]
    pub fn uniform<L: Lane>(self, place: usize) -> L {
        // SAFETY: the loop's caller passes each input as the body reads it.
        unsafe { *(*self.inputs.add(place) as *const L) }
    }
}

/// The loop itself. `out` is a reference parameter because that tells LLVM, also after inlining,
/// that no store changes an input: it then needs no overlap checks, and hoists uniform work.
///
/// # Safety
///
/// `inputs` is as for a [`Loop`] of `out.len()` elements.
#[inline(always)]
pub(super) unsafe fn fill<B: ScalarBody, const FMA: bool>(
    inputs: *const *const u8,
    out: &mut [MaybeUninit<B::Out>],
) {
    // No iterator: every formula instantiates this, and iterators are slow to compile.
    let mut index = 0;
    while index < out.len() {
        out[index] = MaybeUninit::new(B::at::<FMA>(Point { inputs, index, call: PhantomData }));
        index += 1;
    }
}

macro_rules! level_loop {
    ($name:ident, $level:ident, $fma:expr) => {
        at_level!(
            $level,
            unsafe fn $name<B: ScalarBody>(len: usize, inputs: *const *const u8, out: *mut u8) {
                let out = std::ptr::slice_from_raw_parts_mut(out.cast(), len);
                // SAFETY: the caller keeps the contract of `Loop`.
                unsafe { fill::<B, { $fma }>(inputs, &mut *out) }
            }
        );
    };
}

level_loop!(baseline, Baseline, BASELINE_HAS_FMA);
#[cfg(target_arch = "x86_64")]
level_loop!(avx2, Avx2, true);
#[cfg(target_arch = "x86_64")]
level_loop!(avx512, Avx512, true);
