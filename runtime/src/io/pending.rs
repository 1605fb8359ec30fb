//! Files that appear whole or not at all.

use super::{Attempt, Fault};
use crate::{ErrorKind, Result};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A file under a temporary name in its destination's folder. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct PendingFile {
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl PendingFile {
    /// Creates an empty file, open for reading and writing.
    pub(crate) fn create(path: &Path) -> Attempt<Self> {
        // A link stays a link: it is the file behind it that is replaced.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let permissions = match destination.metadata() {
            Ok(old) if !old.is_file() => {
                return Err(Fault::new(
                    ErrorKind::Io,
                    "something that is not a file has that name",
                ));
            }
            // A rename would replace it all the same.
            Ok(old) if old.permissions().readonly() => {
                return Err(Fault::new(
                    ErrorKind::ReadOnly,
                    "the file of that name is write-protected",
                ));
            }
            old => old.ok().map(|old| old.permissions()),
        };
        // `File::create_new` gives a new file's usual permissions; tempfile's own are private.
        let (folder, mut names) = (destination.with_file_name(""), tempfile::Builder::new());
        let temporary = names
            .prefix(".tensor-fn-")
            .suffix(".part")
            .make_in(folder, |it| File::create_new(it))?;
        permissions.map_or(Ok(()), |old| temporary.as_file().set_permissions(old))?;
        Ok(Self { temporary, destination })
    }

    pub(crate) fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Where it is until it is finished.
    #[cfg(feature = "mpi")]
    pub(crate) fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Gives the file its name, once its bytes are on the disk.
    pub(crate) fn finish(self) -> Attempt<()> {
        self.file().sync_data()?;
        Ok(self.temporary.into_temp_path().persist(self.destination).map_err(|it| it.error)?)
    }

    pub(super) fn write_whole(path: &Path, write: &dyn Fn(&File) -> Attempt<()>) -> Result<()> {
        let saved = Self::create(path).and_then(|it| write(it.file()).and_then(|()| it.finish()));
        saved.map_err(|fault| fault.writing(path))
    }
}
