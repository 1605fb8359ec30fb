//! An open file of elements, whatever its format, that formulas read and write piece by piece.

mod system;

use super::{Layout, Location, RawView, Transfer};
use crate::{DType, Error, ErrorKind, Result};
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Runs that are this close are read in one call, with what lies between: the system reads whole
/// pages anyway.
const SMALL_GAP: u64 = 512;
const BATCH_BYTES: usize = 32 << 10;

/// A handle to the file.
#[derive(Clone)]
pub(crate) struct DataFile {
    shared: Arc<Shared>,
    /// On a tape, the file's version when it was kept.
    kept_at: Option<usize>,
}

struct Shared {
    file: File,
    path: PathBuf,
    /// Where the elements start, in bytes.
    start: u64,
    decode: Box<Decode>,
    writes: Mutex<Writes>,
}

/// Turns stored elements into valid ones in this machine's byte order.
type Decode = dyn Fn(&mut [u8]) + Send + Sync + RefUnwindSafe;

#[derive(Default)]
struct Writes {
    are_allowed: bool,
    /// It rises before each write, on every rank that shares the formula.
    version: usize,
    /// How many formulas that update it have begun and not ended.
    open_runs: usize,
    /// The world whose ranks all write this one file.
    world: Option<u64>,
    /// Whether that world has several ranks.
    has_other_writers: bool,
}

impl DataFile {
    /// A file to read, whose elements begin at `start`.
    pub(crate) fn open(file: File, path: &Path, start: u64, decode: Box<Decode>) -> Self {
        let shared = Shared { file, path: path.into(), start, decode, writes: Mutex::default() };
        Self { shared: Arc::new(shared), kept_at: None }
    }

    /// Fills an empty file with a header and `bytes` of zeros, which may be written until it is
    /// [closed](Self::close).
    pub(crate) fn create(file: File, path: &Path, header: &[u8], bytes: usize) -> io::Result<Self> {
        let start = header.len() as u64;
        system::reserve(&file, start + bytes as u64)?;
        system::write_at(&file, header, 0)?;
        let created = Self::open(file, path, start, Box::new(|_| ()));
        created.writes().are_allowed = true;
        Ok(created)
    }

    /// A file that another rank has [created](Self::create), with a header of `start` bytes.
    #[cfg(feature = "mpi")]
    pub(crate) fn join(file: File, path: &Path, start: usize) -> io::Result<Self> {
        system::check_limit(file.metadata()?.len())?;
        let joined = Self::open(file, path, start as u64, Box::new(|_| ()));
        joined.writes().are_allowed = true;
        Ok(joined)
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn share_with(&self, world: u64, ranks: usize) {
        let mut writes = self.writes();
        (writes.world, writes.has_other_writers) = (Some(world), ranks > 1);
    }

    /// Waits until this process's writes are on the disk.
    #[cfg(feature = "mpi")]
    pub(crate) fn flush(&self) -> Result<()> {
        self.shared.file.sync_data().map_err(|error| self.cannot("write", ErrorKind::Io, error))
    }

    /// The world whose ranks all write it, if any.
    pub(crate) fn world(&self) -> Option<u64> {
        self.writes().world
    }

    pub(crate) fn has_other_writers(&self) -> bool {
        self.writes().has_other_writers
    }

    /// A file with no name, which goes with its last handle or with the process.
    pub(crate) fn temporary(folder: &Path, bytes: usize) -> Result<Self> {
        let create = |file| Self::create(file, &folder.join("(a temporary)"), &[], bytes);
        tempfile::tempfile_in(folder).and_then(create).map_err(|error| {
            let message = format!(
                "cannot keep a temporary of {bytes} bytes in `{}`: {error}; make room there, or \
                 set a memory budget that holds it",
                folder.display()
            );
            Error::new(ErrorKind::Allocation, message)
        })
    }

    /// Ends the writes, and fails if a formula left its own unfinished.
    pub(crate) fn close(&self) -> Result<()> {
        let mut writes = self.writable()?;
        writes.are_allowed = false;
        let why = "a formula did not finish writing to it, so it is discarded";
        if writes.open_runs == 0 { Ok(()) } else { Err(self.cannot("write", ErrorKind::Io, why)) }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.shared.path
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    /// The elements at some places, counted from the first.
    pub(crate) fn view(self, dtype: DType, layout: Layout) -> RawView<'static> {
        // SAFETY: the view keeps the file open, and a place outside it is an I/O error.
        unsafe { RawView::new(dtype, 0, layout, Location::File(self)) }
    }

    /// A handle that refuses to be read once the file has been updated.
    pub(crate) fn pinned(&self) -> Self {
        Self { shared: self.shared.clone(), kept_at: Some(self.writes().version) }
    }

    pub(crate) fn check_readable(&self) -> Result<()> {
        if self.kept_at.is_some_and(|kept_at| kept_at != self.writes().version) {
            let message = format!(
                "a gradient needs `{}` as it was, but the file has been updated since: call \
                 `backward` before the update",
                self.path().display()
            );
            return Err(Error::new(ErrorKind::Gradient, message));
        }
        Ok(())
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        self.writable().map(drop)
    }

    /// Until the matching [`end_run`](Self::end_run), the file counts as unfinished.
    pub(crate) fn begin_run(&self) {
        self.writes().open_runs += 1;
    }

    pub(crate) fn end_run(&self) {
        self.writes().open_runs -= 1;
    }

    pub(crate) fn begin_write(&self) -> Result<()> {
        self.writable().map(|mut writes| writes.version += 1)
    }

    /// Fills `slot` with valid elements, and gives the number of bytes read.
    pub(crate) fn read(&self, transfer: &Transfer, slot: &mut [u8]) -> Result<usize> {
        let bytes = self.read_runs(transfer, slot).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                self.cannot("read", ErrorKind::Io, "the file was cut short after it was opened")
            }
            _ => self.cannot("read", ErrorKind::Io, error),
        })?;
        (self.shared.decode)(slot);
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
    pub(crate) fn write(&self, transfer: &Transfer, slot: &[u8]) -> Result<usize> {
        let Shared { file, start, .. } = &*self.shared;
        let (run, places) = transfer.runs();
        (slot.chunks_exact(run).zip(places))
            .try_for_each(|(piece, place)| system::write_at(file, piece, start + place))
            .map_err(|error| self.cannot("write", ErrorKind::Io, error))?;
        Ok(slot.len())
    }

    fn writes(&self) -> MutexGuard<'_, Writes> {
        self.shared.writes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn writable(&self) -> Result<MutexGuard<'_, Writes>> {
        let why = "it is open for reading, or finished already; only a file from \
                   `NpyFile::create` can be written, and it may have the same name";
        let writes = Some(self.writes()).filter(|writes| writes.are_allowed);
        writes.ok_or_else(|| self.cannot("write", ErrorKind::ReadOnly, why))
    }

    fn cannot(&self, verb: &str, kind: ErrorKind, why: impl Display) -> Error {
        Error::new(kind, format!("cannot {verb} `{}`: {why}", self.path().display()))
    }
}
