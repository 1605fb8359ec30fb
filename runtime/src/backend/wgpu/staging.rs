//! The host's side of a streamed window. wgpu has its own memory to copy through, so this is plain.

use super::Wgpu;
use super::memory::WgpuMemory;
use super::transfer::Download;
use crate::Result;
use crate::backend::{DeviceMemory, Staging, empty_vec};

pub struct HostBytes {
    gpu: Wgpu,
    len: usize,
    /// Empty until it is first used, which a whole that is only divided never is.
    words: Vec<u64>,
    /// The pieces that are to fill it from its start.
    coming: Vec<Download>,
}

impl HostBytes {
    pub fn new(gpu: &Wgpu, len: usize) -> Self {
        Self { gpu: gpu.clone(), len, words: Vec::new(), coming: Vec::new() }
    }
}

impl Staging for HostBytes {
    fn len(&self) -> usize {
        self.len
    }

    fn bytes(&mut self) -> Result<&mut [u8]> {
        if self.words.is_empty() {
            let count = self.len.div_ceil(size_of::<u64>());
            self.words = empty_vec(count)?;
            self.words.resize(count, 0);
        }
        // SAFETY: the words are initialised, and have at least so many bytes.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.len) };
        let mut filled = 0;
        for download in self.coming.drain(..) {
            self.gpu.context.receive(download, |piece| {
                bytes[filled..][..piece.len()].copy_from_slice(piece);
                filled += piece.len();
            })?;
        }
        Ok(bytes)
    }

    fn send(&mut self, target: &dyn DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        let target = WgpuMemory::of(target);
        target.pages.upload(target.addresses(offset, bytes).start, &self.bytes()?[..bytes])
    }

    fn fetch(&mut self, source: &dyn DeviceMemory, offset: usize, bytes: usize) -> Result<()> {
        let source = WgpuMemory::of(source);
        self.bytes()?;
        let mut fetches = source.pages.fetches(source.addresses(offset, bytes));
        fetches.try_for_each(|download| download.map(|it| self.coming.push(it)))
    }

    unsafe fn part(&self, _: usize, len: usize) -> Box<dyn Staging> {
        Box::new(Self::new(&self.gpu, len))
    }
}

impl Drop for HostBytes {
    /// Gives the buffers of a run that was cut short back to the pool.
    fn drop(&mut self) {
        self.coming.drain(..).for_each(|download| _ = self.gpu.context.receive(download, |_| ()));
    }
}
