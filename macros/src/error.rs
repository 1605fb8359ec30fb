//! A mistake in the input, and where it is. Compiling stops at the first.

pub use syn::{Error, Result};

/// Returns an error at a span, with a formatted message.
macro_rules! bail {
    ($span:expr, $($message:tt)*) => {
        return Err($crate::error::formatted($span, format_args!($($message)*)))
    };
}

pub(crate) use bail;

/// Not generic, and given no `String`, so that it adds little to its callers' stack frames.
pub fn formatted(span: proc_macro2::Span, message: std::fmt::Arguments<'_>) -> Error {
    Error::new(span, message)
}

/// `1 index`, `2 indices`.
pub fn count(n: usize, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}
