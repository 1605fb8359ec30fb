//! Copies of any bytes to, from and within a GPU. wgpu itself copies only whole words.

use super::memory::Pages;
use super::pool::READBACK;
use super::queue::Command;
use super::receipt::Receipt;
use super::record::Recording;
use super::{Context, Wgpu};
use crate::Result;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use tensor_fn_kernels::DType;
use tensor_fn_kernels::kernel::{Buffer, Kernel};

const WORD: usize = 4;
/// The most bytes that pass through one buffer on the host.
pub const PIECE: usize = 16 << 20;

/// Bytes on their way to the host.
pub struct Download {
    buffer: wgpu::Buffer,
    /// Where they will be in it.
    bytes: Range<usize>,
    /// What the receipt after them must show, if there is one.
    passes: u32,
    submission: wgpu::SubmissionIndex,
    mapped: Receiver<std::result::Result<(), wgpu::BufferAsyncError>>,
}

impl Context {
    /// Starts to download at most a [`PIECE`] of a buffer.
    pub fn fetch(&self, source: &wgpu::Buffer, range: Range<usize>) -> Result<Download> {
        let start = range.start / WORD * WORD;
        let bytes = range.end.next_multiple_of(WORD) - start;
        let size = bytes + self.receipt.as_ref().map_or(0, |_| Receipt::BYTES);
        let buffer = self.buffer(size, READBACK)?;
        let copy =
            Command::Copy { source: (source.clone(), start), target: (buffer.clone(), 0), bytes };
        let receipt = self.receipt.iter().flat_map(|receipt| receipt.copy_to(&buffer, bytes));
        let (submission, passes) = self
            .flush_with([copy].into_iter().chain(receipt))
            .inspect_err(|_| self.pool.give_back(buffer.clone()))?;
        let (sender, mapped) = channel();
        buffer
            .map_async(wgpu::MapMode::Read, ..size as u64, move |outcome| _ = sender.send(outcome));
        Ok(Download {
            buffer,
            bytes: range.start - start..range.end - start,
            passes,
            submission,
            mapped,
        })
    }

    /// Waits for a download, and hands its bytes to `read`.
    pub fn receive<T>(&self, download: Download, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let Download { buffer, bytes, passes, submission, mapped } = download;
        // Another thread's wait may be the one that finishes it.
        let outcome = loop {
            self.wait_for(submission.clone())?;
            match mapped.try_recv() {
                Err(TryRecvError::Empty) => std::thread::yield_now(),
                outcome => break outcome,
            }
        };
        outcome.map_err(|why| self.fail(why))?.map_err(|why| self.fail(why))?;
        let words = bytes.end.next_multiple_of(WORD);
        let size = words + self.receipt.as_ref().map_or(0, |_| Receipt::BYTES);
        let view = buffer.get_mapped_range(..size as u64).map_err(|why| self.fail(why))?;
        if self.receipt.is_some() && view[words..] != passes.to_le_bytes() {
            return Err(
                self.fail("it has aborted some work, for taking too long or for lack of memory")
            );
        }
        let value = read(&view[bytes]);
        drop(view);
        buffer.unmap();
        self.pool.give_back(buffer);
        Ok(value)
    }
}

impl Wgpu {
    /// New memory that will hold `source`.
    pub(super) fn upload(&self, source: &[u8]) -> Result<Arc<Pages>> {
        let pages = Pages::allocate(self, source.len())?;
        let (words, rest) = source.split_at(source.len() / WORD * WORD);
        pages.upload(0, words)?;
        if !rest.is_empty() {
            pages.upload(words.len(), &[rest, &[0; WORD]].concat()[..WORD])?;
        }
        Ok(pages)
    }
}

impl Pages {
    /// The parts of a range that each pass through one buffer on the host.
    fn small_pieces(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (&wgpu::Buffer, Range<usize>)> {
        self.pieces(range).flat_map(|(buffer, piece)| {
            piece
                .clone()
                .step_by(PIECE)
                .map(move |start| (buffer, start..piece.end.min(start + PIECE)))
        })
    }

    /// Starts to copy `source` to `to`. It has been read when this returns.
    pub fn upload(self: &Arc<Self>, to: usize, mut source: &[u8]) -> Result<()> {
        if !(to | source.len()).is_multiple_of(WORD) {
            return self.copy_from(to, &self.gpu.upload(source)?, 0..source.len());
        }
        self.small_pieces(to..to + source.len()).try_for_each(|(buffer, piece)| {
            let bytes = source.split_off(..piece.len()).expect("the pieces cover it");
            self.gpu.context.write(buffer, piece.start, bytes)
        })
    }

    /// Starts to download a range, piece by piece.
    pub fn fetches(&self, range: Range<usize>) -> impl Iterator<Item = Result<Download>> {
        self.small_pieces(range).map(|(buffer, piece)| self.gpu.context.fetch(buffer, piece))
    }

    pub fn download(&self, from: usize, mut target: &mut [MaybeUninit<u8>]) -> Result<()> {
        let mut fetches = self.fetches(from..from + target.len());
        let mut coming = fetches.next();
        while let Some(download) = coming.transpose()? {
            // One piece crosses the bus while the one before it is copied out.
            coming = fetches.next();
            self.gpu.context.receive(download, |bytes| {
                let piece = target.split_off_mut(..bytes.len()).expect("the pieces cover it");
                // SAFETY: the two have one length, and a `u8` is a valid `MaybeUninit<u8>`.
                unsafe {
                    piece.as_mut_ptr().copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len())
                };
            })?;
        }
        Ok(())
    }

    /// Starts to copy a range of `source` to `to`. The two do not overlap.
    pub fn copy_from(
        self: &Arc<Self>,
        to: usize,
        source: &Arc<Self>,
        range: Range<usize>,
    ) -> Result<()> {
        let unit = 1 << (to | range.start | range.end | WORD).trailing_zeros();
        if range.is_empty() || (unit == WORD && !Arc::ptr_eq(self, source)) {
            return self.gpu.context.push(self.copies(to, source, range));
        }
        let (dtype, shape) = ([DType::U8, DType::U16, DType::U32][unit / 2], [range.len() / unit]);
        let buffers = [("source", range.start), ("target", to)]
            .map(|(name, address)| Buffer::contiguous(name, dtype, address as u64, &shape));
        let mut recording = Recording::new(&self.gpu, None);
        let memories = [Some(source.clone()), Some(self.clone())];
        recording.kernel(&Kernel::copy(0, 1, &shape, dtype), &buffers, &memories)?;
        recording.queue().map(drop)
    }
}
