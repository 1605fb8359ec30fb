//! The compiled form of a body.

/// Computes `len` elements of a body.
///
/// `inputs` holds one pointer for each input of the body: to `len` contiguous values of its compute
/// type, or to one value if the input is uniform. `out` has room for `len` values, need not be
/// initialised, and overlaps no input.
pub type Loop = unsafe fn(len: usize, inputs: *const *const u8, out: *mut u8);

/// One body, compiled for each SIMD level of the target.
#[derive(Clone, Copy, Debug)]
pub struct Loops(pub [Loop; 3]);
