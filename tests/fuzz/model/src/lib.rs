//! Random formulas, and a plain evaluator for them. It shares no code with tensor-fn.

mod evaluate;
mod expressions;
mod generate;
mod number;
mod print;
mod syntax;

pub use evaluate::{Array, Refused, evaluate};
pub use generate::generate;
pub use number::Value;
pub use syntax::{DType, Dim, Program, Role, SIZES, Tensor};
