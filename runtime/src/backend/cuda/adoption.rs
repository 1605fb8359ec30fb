//! An application's stream, for as long as handles use it.

use super::context::Context;
use super::order::Lane;
use super::{Cuda, driver};
use crate::Result;
use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// What keeps a stream and its context alive, unless the application promises to.
pub type StreamOwner = Option<Arc<dyn Any + Send + Sync>>;

/// A handle's clones share one.
pub struct Adoption {
    context: Arc<Context>,
    lane: Lane,
    /// It comes last, so that the context's state is dropped first.
    _owner: AssertUnwindSafe<StreamOwner>,
}

impl Cuda {
    /// # Safety
    /// As for [`from_raw`](Self::from_raw), or `owner` sees to that.
    pub(super) unsafe fn join(
        context: driver::Context,
        stream: driver::Stream,
        owner: StreamOwner,
    ) -> Result<Self> {
        let context = Context::shared(context)?;
        let lane = context.enter()?.adopt(stream.for_all_threads())?;
        let adoption = Adoption { context: context.clone(), lane, _owner: AssertUnwindSafe(owner) };
        Ok(Self { context, home: lane, _adoption: Some(Arc::new(adoption)) })
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        if let Err(error) = self.context.enter().and_then(|mut all| all.release(self.lane)) {
            log::warn!("an application's stream could not be released: {error}");
        }
    }
}
