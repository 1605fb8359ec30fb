//! The maths functions, for `f32` and `f64`, as scalar code that vectorises.
//!
//! Each reduces its argument to a short interval, evaluates a polynomial there, and chooses among
//! results with `select` where other libraries branch. Only correctly rounded operations are used,
//! so an element's result is the same in any lane of a vector, or outside one.
//!
//! A function with an `FMA` parameter is inlined into formulas. The others need a fused
//! multiply-add, and run in the [`library`](super::library). Some of those give NaN for arguments
//! too rare to be worth the instructions, which the library then passes to the system's libm.

mod coefficients;
mod exponential;
mod logarithm;
mod power;
mod real;
mod sigmoidal;
mod special;
mod trigonometric;

#[cfg(test)]
mod tests;

#[cfg(feature = "wgsl")]
pub(crate) use {coefficients::Coefficients, special::STIRLING};
pub(super) use {
    exponential::*, logarithm::*, power::*, sigmoidal::*, special::*, trigonometric::*,
};
