//! The memory behind tensors.

mod block;
mod cache;

pub(crate) use block::{empty_vec, out_of_memory};
pub use cache::empty_cache;

use crate::backend::{Device, DeviceMemory};
use crate::{DType, Element, Result};
use block::Block;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// Data up to this size shares one allocation with its reference count.
const INLINE_BYTES: usize = 512;

/// Bytes on the host or on a GPU. Tensors share it, and only a sole owner writes to it.
#[expect(
    clippy::large_enum_variant,
    reason = "the large variant saves small tensors an allocation"
)]
pub(crate) enum Storage {
    Inline(UnsafeCell<MaybeUninit<[u64; INLINE_BYTES / 8]>>),
    Host(Block),
    Device(DeviceMemory),
}

// SAFETY: the bytes are plain data, and are written only while one tensor owns them.
unsafe impl Sync for Storage {}

// A panic cannot leave the bytes invalid, and no other owner sees a write that it cut short.
impl std::panic::RefUnwindSafe for Storage {}

impl Storage {
    /// Room for `len` elements, whose size in bytes must fit `isize`. It is not initialised.
    #[inline]
    pub(crate) fn uninit(len: usize, dtype: DType, device: &Device) -> Result<Arc<Self>> {
        let bytes = len * dtype.size();
        if let Some(gpu) = device.as_cuda() {
            Ok(Arc::new(Self::Device(DeviceMemory::allocate(gpu, bytes)?)))
        } else if bytes <= INLINE_BYTES {
            Ok(Arc::new(Self::Inline(UnsafeCell::new(MaybeUninit::uninit()))))
        } else {
            Ok(Arc::new(Self::Host(Block::uninit(bytes, dtype.size())?)))
        }
    }

    /// `len` zeros on the host. A large block takes no memory until it is touched.
    pub(crate) fn zeroed(len: usize, dtype: DType) -> Result<Arc<Self>> {
        let bytes = len * dtype.size();
        Ok(Arc::new(if bytes <= INLINE_BYTES {
            Self::Inline(UnsafeCell::new(MaybeUninit::zeroed()))
        } else {
            Self::Host(Block::zeroed(bytes, dtype.size())?)
        }))
    }

    /// Takes over the vector's allocation.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>) -> Arc<Self> {
        Arc::new(Self::Host(Block::from_vec(values)))
    }

    /// Hands the allocation over to a vector of `len` elements from `offset` on, if a vector can
    /// own it without holding much unused memory. The storage is then empty.
    ///
    /// # Safety
    /// Those elements must be initialised values of `T`.
    pub(crate) unsafe fn take_vec<T: Element>(
        &mut self,
        offset: usize,
        len: usize,
    ) -> Option<Vec<T>> {
        match self {
            // SAFETY: passed on to the caller.
            Self::Host(block) => unsafe { block.take_vec(offset, len) },
            Self::Inline(_) | Self::Device(_) => None,
        }
    }

    /// The address of the first byte. On the host, its provenance is exposed.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.get().expose_provenance() as u64,
            Self::Host(block) => block.data().expose_provenance() as u64,
            Self::Device(memory) => memory.address(),
        }
    }

    /// The memory on a GPU; none on the host.
    #[inline]
    pub(crate) fn device_memory(&self) -> Option<&DeviceMemory> {
        match self {
            Self::Device(memory) => Some(memory),
            Self::Inline(_) | Self::Host(_) => None,
        }
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.device_memory().map_or(Device::cpu(), |memory| memory.cuda().clone().into())
    }
}
