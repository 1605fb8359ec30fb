//! The bytes behind a tensor.

use super::host::Block;
use super::{Contents, Handle};
use crate::{DType, Element, Result};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;
use tensor_fn_kernels::kernel::Interval;

/// Data up to this size shares one allocation with its reference count.
const INLINE_BYTES: usize = 512;

/// Bytes on the host or on a device. Tensors share them, and only a sole owner writes to them.
pub(crate) struct Memory {
    /// Of the first byte. On the host, its provenance is exposed.
    address: u64,
    len: usize,
    bytes: Bytes,
    inline: UnsafeCell<MaybeUninit<[u64; INLINE_BYTES / 8]>>,
}

/// What the host knows of the integers that fill an allocation on a device. It can prove positions
/// to be in range, with no wait for the device.
#[derive(Clone)]
pub(crate) struct KnownIntegers {
    pub dtype: DType,
    /// Each element is within it.
    pub interval: Interval,
    /// The same bytes on the host.
    pub copy: Option<Arc<Memory>>,
}

enum Bytes {
    Inline,
    Host(Block),
    Device(Handle),
}

// SAFETY: the bytes are plain data, and are written only while one tensor owns them.
unsafe impl Sync for Memory {}

// A panic cannot leave the bytes invalid, and no other owner sees a write that it cut short.
impl std::panic::RefUnwindSafe for Memory {}

impl Memory {
    /// `Arc::new` would copy the inline bytes, which shows in the smallest calls.
    #[inline]
    fn new(len: usize, bytes: Bytes) -> Arc<Self> {
        let memory = Arc::<Self>::new_uninit();
        let place = Arc::as_ptr(&memory).cast::<Self>().cast_mut();
        // SAFETY: it has no other owner yet, and the remaining field may be uninitialised.
        unsafe {
            let address = match &bytes {
                Bytes::Inline => (&raw mut (*place).inline).expose_provenance() as u64,
                Bytes::Host(block) => block.data().expose_provenance() as u64,
                Bytes::Device(handle) => handle.address(),
            };
            (&raw mut (*place).address).write(address);
            (&raw mut (*place).len).write(len);
            (&raw mut (*place).bytes).write(bytes);
            memory.assume_init()
        }
    }

    /// A large block of zeros takes no memory until it is touched.
    #[inline]
    pub(super) fn on_host(len: usize, align: usize, contents: Contents<'_>) -> Result<Arc<Self>> {
        let memory = match (len <= INLINE_BYTES, &contents) {
            (true, _) => Self::new(len, Bytes::Inline),
            (false, Contents::Zeros) => {
                return Ok(Self::new(len, Bytes::Host(Block::zeroed(len, align)?)));
            }
            (false, _) => Self::new(len, Bytes::Host(Block::uninit(len, align)?)),
        };
        let start = with_exposed_provenance_mut::<u8>(memory.address() as usize);
        // SAFETY: the memory is new, and has room for `len` bytes.
        unsafe {
            match contents {
                Contents::Uninit => {}
                Contents::Zeros => start.write_bytes(0, len),
                Contents::CopyOf(source) => start.copy_from(source[..len].as_ptr(), len),
            }
        }
        Ok(memory)
    }

    pub(super) fn on_device(len: usize, handle: Handle) -> Arc<Self> {
        Self::new(len, Bytes::Device(handle))
    }

    /// Takes over the vector's allocation.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>) -> Arc<Self> {
        Self::new(size_of_val(&values[..]), Bytes::Host(Block::from_vec(values)))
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

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    /// None on the host.
    #[inline]
    pub(crate) fn handle(&self) -> Option<&Handle> {
        if let Bytes::Device(handle) = &self.bytes { Some(handle) } else { None }
    }
}
