//! Files that appear whole or not at all.

use super::{Attempt, Fault};
use crate::{ErrorKind, Result};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// A file under a temporary name in its destination's folder. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct PendingFile {
    file: File,
    temporary: Temporary,
    destination: PathBuf,
}

/// A path to remove on drop, unless it is empty.
#[derive(Debug)]
struct Temporary(PathBuf);

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.0.as_os_str().is_empty()
            && let Err(error) = fs::remove_file(&self.0)
        {
            log::warn!("`{}` was not removed: {error}", self.0.display());
        }
    }
}

impl PendingFile {
    /// Creates an empty file, open for reading and writing.
    pub(crate) fn create(path: &Path) -> Attempt<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);

        // A link stays a link: it is the file behind it that is replaced.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let replaced = destination.metadata().ok();
        if replaced.as_ref().is_some_and(|replaced| !replaced.is_file()) {
            return Err(Fault::new(ErrorKind::Io, "something that is not a file has that name"));
        }
        // A rename would replace it all the same.
        if replaced.as_ref().is_some_and(|replaced| replaced.permissions().readonly()) {
            return Err(Fault::new(
                ErrorKind::ReadOnly,
                "the file of that name is write-protected",
            ));
        }
        loop {
            let count = COUNT.fetch_add(1, Ordering::Relaxed);
            let name = destination
                .with_file_name(format!(".tensor-fn-{}-{count}.part", std::process::id()));
            let file = match File::options().read(true).write(true).create_new(true).open(&name) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                file => file?,
            };
            let temporary = Temporary(name);
            if let Some(replaced) = replaced {
                file.set_permissions(replaced.permissions())?;
            }
            return Ok(Self { file, temporary, destination });
        }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Gives the file its name, once its bytes are on the disk.
    pub(crate) fn finish(self) -> Attempt<()> {
        let Self { file, mut temporary, destination } = self;
        file.sync_data()?;
        drop(file);
        fs::rename(&temporary.0, destination)?;
        temporary.0.clear();
        Ok(())
    }

    pub(super) fn write_whole(path: &Path, write: &dyn Fn(&File) -> Attempt<()>) -> Result<()> {
        let attempt = || {
            let pending = Self::create(path)?;
            write(pending.file())?;
            pending.finish()
        };
        attempt().map_err(|fault| fault.writing(path))
    }
}
