//! The bytes behind a tensor.

use super::host::Block;
use super::{Contents, Handle};
use crate::{Element, Result};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

/// Data up to this size shares one allocation with its reference count.
const INLINE_BYTES: usize = 512;

/// Bytes on the host or on a device. Tensors share them, and only a sole owner writes to them.
pub(crate) struct Memory {
    len: usize,
    bytes: Bytes,
}

#[expect(clippy::large_enum_variant, reason = "it saves small tensors an allocation")]
enum Bytes {
    Inline(UnsafeCell<MaybeUninit<[u64; INLINE_BYTES / 8]>>),
    Host(Block),
    Device(Handle),
}

// SAFETY: the bytes are plain data, and are written only while one tensor owns them.
unsafe impl Sync for Memory {}

// A panic cannot leave the bytes invalid, and no other owner sees a write that it cut short.
impl std::panic::RefUnwindSafe for Memory {}

impl Memory {
    /// A large block of zeros takes no memory until it is touched.
    #[inline]
    pub(super) fn on_host(len: usize, align: usize, contents: Contents<'_>) -> Result<Arc<Self>> {
        let new = |bytes| Arc::new(Self { len, bytes });
        let memory = match (len <= INLINE_BYTES, &contents) {
            (true, Contents::Zeros) => new(Bytes::Inline(MaybeUninit::zeroed().into())),
            (true, _) => new(Bytes::Inline(MaybeUninit::uninit().into())),
            (false, Contents::Zeros) => new(Bytes::Host(Block::zeroed(len, align)?)),
            (false, _) => new(Bytes::Host(Block::uninit(len, align)?)),
        };
        if let Contents::CopyOf(source) = contents {
            let start = with_exposed_provenance_mut::<u8>(memory.address() as usize);
            // SAFETY: the memory is new, and has room for `len` bytes.
            unsafe { start.copy_from_nonoverlapping(source[..len].as_ptr(), len) };
        }
        Ok(memory)
    }

    pub(super) fn on_device(len: usize, handle: Handle) -> Arc<Self> {
        Arc::new(Self { len, bytes: Bytes::Device(handle) })
    }

    /// Takes over the vector's allocation.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>) -> Arc<Self> {
        let len = size_of_val(&values[..]);
        Arc::new(Self { len, bytes: Bytes::Host(Block::from_vec(values)) })
    }

    /// Hands the allocation over to a vector of `len` elements from `offset` on, if a vector can
    /// own it without holding much unused memory. No bytes are left here then.
    ///
    /// # Safety
    /// Those elements must be initialised values of `T`.
    pub(crate) unsafe fn take_vec<T: Element>(
        &mut self,
        offset: usize,
        len: usize,
    ) -> Option<Vec<T>> {
        let Bytes::Host(block) = &mut self.bytes else { return None };
        // SAFETY: passed on to the caller.
        unsafe { block.take_vec(offset, len) }
    }

    /// In bytes.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The address of the first byte. On the host, its provenance is exposed.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        match &self.bytes {
            Bytes::Inline(bytes) => bytes.get().expose_provenance() as u64,
            Bytes::Host(block) => block.data().expose_provenance() as u64,
            Bytes::Device(handle) => handle.address(),
        }
    }

    /// None on the host.
    #[inline]
    pub(crate) fn handle(&self) -> Option<&Handle> {
        if let Bytes::Device(handle) = &self.bytes { Some(handle) } else { None }
    }
}
