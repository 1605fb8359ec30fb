//! Runs one pass of a program: picks its device, finds its plan, and takes the plan's steps.

mod agreement;
mod executor;
mod peers;
mod plans;
mod replay;
mod route;
mod run;
mod sliding;
mod stream;

pub use executor::Executor;
#[cfg(feature = "mpi")]
pub(crate) use peers::Link;
pub(crate) use peers::Peers;
pub(crate) use plans::Planned;
pub(crate) use replay::Replay;
pub(crate) use route::Route;
pub(crate) use run::{Call, Computed};

use crate::{Error, ErrorKind};
use tensor_fn_kernels::plan::Refusal;

#[cold]
fn refusal(refusal: Refusal) -> Error {
    match refusal {
        Refusal::Shape(message) => Error::new(ErrorKind::Shape, message),
        Refusal::Number(message) => Error::new(ErrorKind::DType, message),
        Refusal::Position(message) => Error::new(ErrorKind::Position, message),
    }
}
