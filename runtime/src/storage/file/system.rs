//! Reads and writes at an offset. Unlike a memory map, they report a full disk or a shortened file
//! as an error, not as a signal.

use std::fs::File;
use std::io;

#[cfg(unix)]
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

#[cfg(unix)]
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)?;
    #[cfg(target_os = "linux")]
    linux::start_flush(file, offset, bytes.len());
    Ok(())
}

#[cfg(not(unix))]
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    at(file, offset, |mut file| io::Read::read_exact(&mut file, bytes))
}

#[cfg(not(unix))]
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    at(file, offset, |mut file| io::Write::write_all(&mut file, bytes))
}

/// Threads share a file's cursor, so they take turns.
#[cfg(not(unix))]
fn at(mut file: &File, offset: u64, work: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    static CURSORS: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = CURSORS.lock();
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    work(file)
}

/// Makes an empty file `len` zeros long, and claims their room on the disk where that is possible.
pub fn reserve(file: &File, len: u64) -> io::Result<()> {
    check_limit(len)?;
    #[cfg(target_os = "linux")]
    linux::claim(file, len)?;
    file.set_len(len)
}

/// Fails if this process may not write a file so long, where writing would raise a signal.
pub fn check_limit(len: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if len > linux::longest_file() {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    i64::try_from(len).map(drop).map_err(|_| io::ErrorKind::FileTooLarge.into())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;

    /// A shorter write may share its pages with later ones.
    const LONG_WRITE: usize = 256 << 10;

    pub fn longest_file() -> u64 {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the output is a local.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur as _
    }

    pub fn claim(file: &File, len: u64) -> io::Result<()> {
        let len = len.try_into().map_err(|_| io::Error::from_raw_os_error(libc::EFBIG))?;
        // SAFETY: the descriptor is open.
        if unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, len) } == 0 {
            return Ok(());
        }
        // Other errors only mean that the file system cannot claim room ahead.
        let error = io::Error::last_os_error();
        match error.raw_os_error() {
            Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG) => Err(error),
            _ => Ok(()),
        }
    }

    /// Has the disk work while we compute, instead of at the end. The final flush reports errors.
    pub fn start_flush(file: &File, offset: u64, len: usize) {
        if len >= LONG_WRITE {
            let (descriptor, how) = (file.as_raw_fd(), libc::SYNC_FILE_RANGE_WRITE);
            // SAFETY: the descriptor is open, and the call changes no byte.
            unsafe { libc::sync_file_range(descriptor, offset as _, len as _, how) };
        }
    }
}
