//! The limits on one call of the macro. They keep hostile input from exhausting the compiler's
//! stack or time, and `docs/language.md` states them.

/// Levels of brackets and operators in one expression, counted through helpers and calls.
pub const NESTING: usize = 1000;
/// Operations, once helpers and functions are inlined.
pub const OPERATIONS: usize = 20_000;
/// Operations of a formula and its gradient together.
pub const WITH_GRADIENT: usize = 100_000;
/// Values in the state of a recurrence.
pub const STATE: usize = 16;
/// Distinct operands.
pub const OPERANDS: usize = 256;
/// Statements, once functions are inlined.
pub const STATEMENTS: usize = 500;
/// Indices in force at one place, and positions in one pair of brackets.
pub const RANK: usize = 32;
/// Distinct names of indices.
pub const INDEX_NAMES: usize = 127;
/// Functions that are being inlined into each other.
pub const CALLS: usize = 32;
