//! The one error type.

use std::cell::Cell;
use std::fmt;

thread_local! {
    /// A rank that leaves its job early gives the others this as the likely cause.
    static LATEST: Cell<Option<Error>> = const { Cell::new(None) };
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Its message names the cause and what to change.
#[doc = example!("let error = Tensor::from_vec([2, 2], vec![1, 2, 3]).unwrap_err();",
    r#"assert_eq!(error.to_string(), "shape [2, 2] has 4 elements, but the data has 3");"#)]
#[derive(Clone)]
pub struct Error(Box<(ErrorKind, String)>);

/// The kinds of [`Error`].
///
/// [`Io`](Self::Io), [`Driver`](Self::Driver) and [`Cluster`](Self::Cluster) are faults, after
/// which targets in memory are unspecified. The others are refusals, which leave every operand and
/// target unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Sizes, ranks or axes do not fit.
    Shape,
    /// Data has another dtype than the one asked for, or a number does not fit its tensor's dtype.
    DType,
    /// A position is out of range.
    Position,
    /// Operands are on different devices, or a device is not available or cannot do the work.
    Device,
    /// The work cannot be done within the executor's memory budget.
    Budget,
    /// Memory, or a file for a temporary, could not be allocated.
    Allocation,
    /// A gradient cannot be computed, or a leaf was updated outside `no_grad`.
    Gradient,
    /// A file is damaged, or is not of the expected format.
    Format,
    /// A file, a folder, or a tensor in an archive does not exist.
    NotFound,
    /// A file is write-protected, was opened for reading, or is finished.
    ReadOnly,
    /// Reading or writing failed.
    Io,
    /// A GPU's driver or compiler failed, or the device is lost.
    Driver,
    /// The ranks of a cluster disagree, one has left, or they were not started as one job.
    Cluster,
}

impl ErrorKind {
    /// The kind that `as` turns into this number.
    pub(crate) fn numbered(number: u64) -> Self {
        use ErrorKind::*;
        let kinds = [
            Shape, DType, Position, Device, Budget, Allocation, Gradient, Format, NotFound,
            ReadOnly, Io, Driver,
        ];
        kinds.into_iter().find(|&kind| kind as u64 == number).unwrap_or(Cluster)
    }
}

/// The last error that this thread has made since it was last asked. It needs the feature `mpi`.
pub(crate) fn take_latest() -> Option<Error> {
    LATEST.try_with(Cell::take).ok().flatten()
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let error = Self(Box::new((kind, message.into())));
        if cfg!(feature = "mpi") {
            let _ = LATEST.try_with(|latest| latest.set(Some(error.clone())));
        }
        error
    }

    /// What kind of error this is.
    #[doc = example!(
        "assert_eq!(tensor![1].try_slice(5).unwrap_err().kind(), ErrorKind::Position);"
    )]
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

/// Lets `?` pass on the caller's own I/O errors, as [`ErrorKind::Io`].
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }
}

/// Gives the value, or panics at the user's line with the error's message.
#[track_caller]
#[inline]
pub fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => fail(error),
    }
}

#[cold]
#[track_caller]
fn fail(error: Error) -> ! {
    panic!("{error}")
}
