//! A mistake in the input, and where it is.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;

/// Compiling stops at the first mistake, so that one mistake gives one message.
#[derive(Debug)]
pub struct Error {
    pub span: Span,
    pub message: String,
}

// Boxed, because the recursive passes hold many results on the stack.
pub type Result<T> = std::result::Result<T, Box<Error>>;

impl Error {
    pub fn new(span: Span, message: impl Into<String>) -> Box<Self> {
        Box::new(Self { span, message: message.into() })
    }

    pub fn to_compile_error(&self) -> TokenStream {
        let message = &self.message;
        quote_spanned!(self.span=> ::core::compile_error! { #message })
    }
}

/// Returns an error at a span, with a formatted message.
macro_rules! bail {
    ($span:expr, $($message:tt)*) => {
        return Err($crate::error::Error::new($span, format!($($message)*)))
    };
}

pub(crate) use bail;

/// `1 index`, `2 indices`.
pub fn count(n: usize, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}
