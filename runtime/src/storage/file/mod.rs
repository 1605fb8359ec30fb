//! An open file without its types.

use super::super::transfer::Transfer;
use super::system;
use crate::io::{Attempt, Fault, PendingFile, TensorInfo, npy};
use crate::shape::element_count;
use crate::tensor::Layout;
use crate::{DType, Error, ErrorKind, Result};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tensor_fn_kernels::kernel::Buffer;

/// Runs that are this close are read in one call, with what lies between: the system reads whole
/// pages anyway.
const SMALL_GAP: u64 = 512;
const BATCH_BYTES: usize = 32 << 10;

/// Some elements of a file.
#[derive(Clone)]
pub(crate) struct FileView {
    shared: Arc<Shared>,
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    pub(super) is_slice: bool,
    /// On a tape, how many writes the file had seen when it was kept.
    kept_at: Option<usize>,
}

struct Shared {
    file: File,
    path: PathBuf,
    /// Where the elements start, in bytes.
    start: u64,
    /// How the elements are stored, unless we wrote them.
    header: Option<TensorInfo>,
    draft: Mutex<Draft>,
}

#[derive(Default)]
struct Draft {
    /// None once it is finished, or if the file was opened.
    pending: Option<PendingFile>,
    /// How many stages have begun to write it.
    version: usize,
    /// How many formulas that update it have begun and not ended.
    open_runs: usize,
}

impl FileView {
    pub(super) fn open(path: &Path, dtype: DType) -> Result<Self> {
        let (file, header) = npy::open(path, dtype)?;
        let (layout, start, draft) = (header.layout(), header.start, Mutex::default());
        let shared = Shared { file, path: path.into(), start, header: Some(header), draft };
        Ok(Self { shared: Arc::new(shared), dtype, layout, is_slice: false, kept_at: None })
    }

    pub(super) fn create(path: &Path, dtype: DType, shape: &[usize]) -> Result<Self> {
        let bytes = element_count(shape, dtype)? * dtype.size();
        let begin = || -> Attempt<Shared> {
            let header = npy::header(dtype, shape)?;
            let pending = PendingFile::create(path)?;
            let (file, start) = (pending.file().try_clone()?, header.len() as u64);
            system::reserve(&file, start + bytes as u64)?;
            system::write_at(&file, &header, 0)?;
            let draft = Mutex::new(Draft { pending: Some(pending), ..Draft::default() });
            Ok(Shared { file, path: path.into(), start, header: None, draft })
        };
        let shared = Arc::new(begin().map_err(|fault| fault.writing(path))?);
        Ok(Self {
            shared,
            dtype,
            layout: Layout::contiguous(shape),
            is_slice: false,
            kept_at: None,
        })
    }

    pub(super) fn finish(&self) -> Result<()> {
        if self.is_slice {
            return Err(Fault::new(ErrorKind::Shape, A_SLICE).writing(self.path()));
        }
        let mut draft = self.draft();
        let pending = draft.pending.take().ok_or_else(|| self.not_a_draft())?;
        let finished = match draft.open_runs == 0 {
            true => pending.finish(),
            false => Err(Fault::new(ErrorKind::Io, INCOMPLETE)),
        };
        finished.map_err(|fault| fault.writing(self.path()))
    }

    pub(super) fn path(&self) -> &Path {
        &self.shared.path
    }

    /// Its elements, at addresses that count from the file's first.
    pub(crate) fn buffer(&self, name: &'static str) -> Buffer {
        let Layout { offset, shape, strides } = self.layout.clone();
        let address = offset as u64 * self.dtype.size() as u64;
        Buffer { name, dtype: self.dtype, address, shape, strides }
    }

    /// A handle that refuses to be read once the file has been updated.
    pub(crate) fn for_tape(&self) -> Self {
        Self { kept_at: Some(self.draft().version), ..self.clone() }
    }

    /// Whether the two may share an element.
    pub(in crate::streaming) fn meets(&self, other: &Self) -> bool {
        let span = |Layout { offset, shape, strides }: &Layout| {
            let reaches = shape.iter().zip(strides).map(|(&size, step)| (size as isize - 1) * step);
            reaches
                .fold((*offset, *offset), |(lo, hi), reach| (lo + reach.min(0), hi + reach.max(0)))
        };
        let (a, b) = (span(&self.layout), span(&other.layout));
        Arc::ptr_eq(&self.shared, &other.shared) && a.0 <= b.1 && b.0 <= a.1
    }

    pub(in crate::streaming) fn check_readable(&self) -> Result<()> {
        if self.kept_at.is_some_and(|kept_at| kept_at != self.draft().version) {
            let message = format!(
                "a gradient needs `{}` as it was, but the file has been updated since: call \
                 `backward` before the update",
                self.path().display()
            );
            return Err(Error::new(ErrorKind::Gradient, message));
        }
        Ok(())
    }

    pub(in crate::streaming) fn check_writable(&self) -> Result<()> {
        self.draft().pending.as_ref().map(drop).ok_or_else(|| self.not_a_draft())
    }

    /// Until the matching [`end_run`](Self::end_run), the file cannot be finished.
    pub(in crate::streaming) fn begin_run(&self) {
        self.draft().open_runs += 1;
    }

    pub(in crate::streaming) fn end_run(&self) {
        self.draft().open_runs -= 1;
    }

    pub(in crate::streaming) fn begin_write(&self) -> Result<()> {
        let mut draft = self.draft();
        draft.pending.as_ref().ok_or_else(|| self.not_a_draft())?;
        draft.version += 1;
        Ok(())
    }

    /// Fills `slot` with valid elements, and gives the number of bytes read.
    pub(in crate::streaming) fn read(&self, transfer: &Transfer, slot: &mut [u8]) -> Result<usize> {
        let bytes = self.read_runs(transfer, slot).map_err(|error| {
            let fault = match error.kind() {
                io::ErrorKind::UnexpectedEof => Fault::new(ErrorKind::Io, CUT_SHORT),
                _ => error.into(),
            };
            fault.reading(self.path())
        })?;
        self.shared.header.iter().for_each(|header| header.decode(slot));
        Ok(bytes)
    }

    fn read_runs(&self, transfer: &Transfer, mut slot: &mut [u8]) -> io::Result<usize> {
        let Shared { file, start, .. } = &*self.shared;
        let (run, mut starts) = transfer.runs();
        let (mut batch, mut total) = ([0; BATCH_BYTES], 0);
        while let Some(first) = starts.next() {
            let (mut end, mut more) = (first + run as u64, 0);
            for next in starts.clone() {
                if next - end > SMALL_GAP || (next - first) as usize + run > BATCH_BYTES {
                    break;
                }
                (end, more) = (next + run as u64, more + 1);
            }
            let (pieces, rest) = slot.split_at_mut((more + 1) * run);
            let len = (end - first) as usize;
            if more == 0 {
                system::read_at(file, pieces, start + first)?;
            } else {
                system::read_at(file, &mut batch[..len], start + first)?;
                let places = [first].into_iter().chain(starts.by_ref().take(more));
                for (piece, place) in pieces.chunks_exact_mut(run).zip(places) {
                    piece.copy_from_slice(&batch[(place - first) as usize..][..run]);
                }
            }
            (slot, total) = (rest, total + len);
        }
        Ok(total)
    }

    /// Gives the number of bytes written.
    pub(in crate::streaming) fn write(&self, transfer: &Transfer, slot: &[u8]) -> Result<usize> {
        let Shared { file, start, .. } = &*self.shared;
        let (run, places) = transfer.runs();
        (slot.chunks_exact(run).zip(places))
            .try_for_each(|(piece, place)| system::write_at(file, piece, start + place))
            .map_err(|error| Fault::from(error).writing(self.path()))?;
        Ok(slot.len())
    }

    fn draft(&self) -> MutexGuard<'_, Draft> {
        self.shared.draft.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn not_a_draft(&self) -> Error {
        Fault::new(ErrorKind::ReadOnly, NOT_A_DRAFT).writing(self.path())
    }
}

const A_SLICE: &str = "this is a slice of it: call `finish` on what `create` gave";
const CUT_SHORT: &str = "the file was cut short after it was opened";
const INCOMPLETE: &str = "a formula did not finish writing to it, so it is discarded";
const NOT_A_DRAFT: &str = "it is open for reading, or finished already; only a file from \
    `NpyFile::create` can be written, and it may have the same name";
