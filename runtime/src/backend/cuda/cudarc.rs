//! cudarc's streams and buffers.

use super::driver::{Context, Event, Stream};
use super::{Cuda, CudaMemory};
use crate::Result;
use crate::backend::Handle;
use cudarc::driver::{CudaStream, SyncOnDrop};
use std::sync::Arc;

impl Cuda {
    /// Joins an application's cudarc stream, as [`from_raw`](Self::from_raw) does. The handle, its
    /// clones and their tensors keep the stream and its context alive.
    ///
    /// ```no_run
    /// use tensor_fn::prelude::*;
    ///
    /// let stream = cudarc::driver::CudaContext::new(0)?.new_stream()?;
    /// let gpu = Cuda::from_cudarc(&stream)?;
    /// let gain = tensor![2.0f32, 3.0].to(&gpu)?;
    /// let mut samples = stream.clone_htod(&[1.0f32, 10.0])?;
    /// tensor_fn!(samples *= gain);
    /// assert_eq!(stream.clone_dtoh(&samples)?, [2.0, 30.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If NVRTC is missing, or the driver rejects the context.
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        let context = Context(stream.context().cu_ctx() as usize);
        // SAFETY: cudarc's stream owns its context.
        unsafe { Self::join(context, Stream(stream.cu_stream() as usize), Some(stream.clone())) }
    }

    /// The memory of one of cudarc's buffers, from what its `device_ptr` or `device_ptr_mut` gave
    /// for its own stream.
    ///
    /// cudarc's guard would record one event when it is dropped, which for a view is no fixed time.
    /// So that event is recorded after each use instead.
    ///
    /// # Safety
    /// The buffer has that many bytes, and is borrowed whenever work is queued on the memory.
    pub(crate) unsafe fn adopt_cudarc(
        stream: &Arc<CudaStream>,
        (address, mut guard): (u64, SyncOnDrop<'_>),
        bytes: usize,
    ) -> Result<Handle> {
        let signal = match &mut guard {
            SyncOnDrop::Record(due) => {
                due.take().map(|(event, _)| Event(event.cu_event() as usize))
            }
            SyncOnDrop::Sync(_) => None,
        };
        let cuda = Self::from_cudarc(stream)?;
        // SAFETY: cudarc frees the buffer in the order of its stream, and the event with it.
        Ok(Arc::new(unsafe { CudaMemory::foreign(&cuda, address, bytes, signal) }))
    }
}
