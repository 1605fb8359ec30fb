//! Random formulas, and a plain evaluator for them. It shares no code with tensor-fn.

mod algorithms;
mod derivatives;
mod evaluate;
mod expressions;
mod generate;
mod long_sums;
mod number;
mod print;
mod real;
mod survey;
mod syntax;

pub use evaluate::{Array, Refused, Scales, evaluate};
pub use generate::generate;
pub use number::Value;
pub use real::{ROUNDINGS_IN_A_SUM, Real};
pub use syntax::{DType, Dim, LONG, Program, Role, SIZES, Tensor};
