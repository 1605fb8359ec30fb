//! What differs between GPU languages.
//!
//! Each also defines the type `Index`, and CUDA's `threadIdx`, `blockIdx`, `blockDim` and `gridDim`.
//! Arithmetic on an `Index` is written with operators, and all other with [helpers](Dialect::helper).

use crate::gpu::code::{Effect, Place};
use crate::{DType, Merge, Number};

/// The lanes from `l` on that one access moves.
pub struct Pack<'a> {
    #[cfg_attr(not(feature = "wgsl"), expect(dead_code, reason = "C++ finds it from the pointer"))]
    pub place: &'a Place,
    pub width: usize,
    /// Of lane `l`'s element.
    pub pointer: &'a str,
    /// The array of all lanes' values.
    pub values: &'a str,
    /// The array that tells which lanes are live. Those of a pack come first.
    pub live: &'a str,
    /// The condition that all its lanes share.
    pub wanted: &'a str,
}

/// The spelling of one language.
pub trait Dialect {
    /// What every generated name ends in, to keep it apart from the language's own.
    fn name_suffix(&self) -> &'static str;
    fn type_name(&self, dtype: DType) -> String;
    /// `number`, exactly as `dtype`'s compute type holds it.
    fn literal(&self, number: Number, dtype: DType) -> String;

    /// The declaration of a variable, or of an array of this length, up to any `=`.
    fn variable(&self, ty: &str, name: &str, len: Option<usize>) -> String;
    fn constant(&self, ty: &str, name: &str) -> String;
    /// A function up to its opening brace.
    fn function(&self, name: &str, params: &[(&str, DType)], result: DType) -> String;
    /// An argument that the callee changes.
    fn reference(&self, variable: &str) -> String;
    /// One statement under the head of an `if` or a loop.
    fn under(&self, head: &str, statement: &str) -> String;
    /// The head of a loop in which `l` takes every `width`th of `count` lanes; none to have it written out.
    fn lanes(&self, count: usize, width: usize) -> Option<String>;
    /// A last line for a loop of few rounds, given its counter's next value and its end.
    fn early_exit(&self, _next: &str, _end: &str) -> Option<String> {
        None
    }
    /// The line that asks for the next loop to be unrolled so many times.
    fn unroll(&self, rounds: usize) -> Option<String>;

    /// The library's function or type of this name, for these dtypes.
    fn helper(&self, name: &str, dtypes: &[DType]) -> String;
    /// The type that the library calls `name`, with `dtype` or else `Index` as its parameter.
    fn generic(&self, name: &str, dtype: Option<DType>) -> String;
    /// A new value of one of the library's types.
    fn construct(&self, ty: &str, arguments: &str) -> String;
    /// The statement that changes such a value by one of its methods.
    fn update(&self, object: &str, method: &str, dtype: DType, arguments: &str) -> String;
    /// Rust's `as`, followed by a widening if `to` is a half.
    fn cast(&self, text: &str, from: DType, to: DType) -> String;
    /// The function that adds a product to a sum, rounding once or twice.
    fn multiply_add(&self, dtype: DType) -> String;
    /// A position: `start` plus terms, each of which is an integer, its dtype and any factor. As a
    /// `u64` it wraps, and as an `i64` it saturates.
    fn position(
        &self,
        dtype: DType,
        start: Option<&str>,
        terms: &[(String, DType, Option<&str>)],
    ) -> String;
    /// Whether a `u64` is below an `Index`, and that `u64` as an `Index`.
    fn in_range(&self, position: &str, size: &str) -> [String; 2];

    /// The bytes of shared memory that tiles may take.
    fn shared_bytes(&self) -> usize;
    /// The bytes that one value takes there.
    fn shared_size(&self, dtype: DType) -> usize;
    /// The declaration of an array in shared memory, and whether it stands outside the function.
    fn shared(&self, dtype: DType, name: &str, lens: &[usize]) -> (String, bool);
    /// Waits for the block, and orders its uses of shared memory.
    fn barrier(&self) -> &'static str;
    /// Waits for a team, and orders its loads before its stores.
    fn team_barrier(&self, team: &str) -> String;
    /// All members' values, merged in a fixed order.
    fn team_merge(&self, team: &str, merge: Merge, dtype: DType, value: &str) -> String;

    /// The pointer `offset` elements on from `data`.
    fn at(&self, data: &str, offset: &str) -> String;
    /// An element, widened, if `live`, and else 0.
    fn read(&self, place: &Place, pointer: &str, live: &str) -> String;
    /// How many of a pack's `width` lanes one access moves.
    fn pack_width(&self, place: &Place, width: usize) -> usize;
    /// The declaration of lanes that hold this stored dtype as it is; none if an array of its
    /// compute type will do.
    fn packed_lanes(&self, _stored: DType, _name: &str, _count: usize) -> Option<String> {
        None
    }
    fn read_pack(&self, pack: Pack) -> Vec<String>;
    fn write_pack(&self, pack: Pack) -> Vec<String>;
    /// The function that has this effect on a place, given a value of `dtype`.
    fn store(&self, place: &Place, effect: Effect, scatter: Option<Merge>, dtype: DType) -> String;
    /// A scatter's total as this effect gets it; none if it is an ordinary load.
    fn total(&self, place: &Place, pointer: &str, effect: Effect) -> Option<String>;
}
