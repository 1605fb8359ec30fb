//! One `.npy` file that all ranks write.

use super::World;
use crate::exec::Peers;
use crate::io::{Attempt, Fault, PendingFile, npy};
use crate::shape::element_count;
use crate::storage::{DataFile, Layout};
use crate::{Element, ErrorKind, IntoShape, NpyFile, Result};
use std::fs::{self, File};
use std::path::Path;

impl World {
    /// As [`NpyFile::create`], for one file in a folder that all ranks share. Each writes its part
    /// under an executor that runs [`across`](crate::Executor::across) this world, and all call
    /// [`finish`](NpyFile::finish). With several ranks, any other formula that writes it is refused.
    ///
    /// # Errors
    /// On all ranks, if any cannot write the file, or they disagree on its name, dtype or shape.
    pub fn create_npy<T: Element>(
        &self,
        path: impl AsRef<Path>,
        shape: impl IntoShape,
    ) -> Result<NpyFile<T>> {
        let (path, shape, peers) = (path.as_ref(), shape.into_sizes(), self.peers.clone());
        let name = path.file_name().unwrap_or_default().display().to_string();
        self.peers.together(|| {
            let bytes = element_count(&shape, T::DTYPE)? * size_of::<T>();
            let header = npy::header(T::DTYPE, &shape).map_err(|it| it.writing(path))?;
            let created = (peers.rank == 0).then(|| create(path, &header, bytes)).transpose();
            let (pending, file) = created.map_err(|fault| fault.writing(path))?.unzip();
            peers.meet(&[format!("`create_npy` of `{name}`, {} {shape:?}", T::DTYPE)])?;
            let own = pending.as_ref().and_then(|it| it.path().file_name()).unwrap_or_default();
            let draft = peers.gather(own.as_encoded_bytes())?.swap_remove(0);
            let joined = || join(path, &String::from_utf8_lossy(&draft), header.len());
            let file = file.map_or_else(joined, Ok).map_err(|fault| fault.writing(path))?;
            file.share_with(peers.id, peers.size);
            let finish = Box::new(move |file: &DataFile| finish(&peers, file, &name, pending));
            Ok(NpyFile::new(file.view(T::DTYPE, Layout::contiguous(&shape)), Some(finish)))
        })
    }
}

fn create(path: &Path, header: &[u8], bytes: usize) -> Attempt<(PendingFile, DataFile)> {
    let pending = PendingFile::create(path)?;
    let file = DataFile::create(pending.file().try_clone()?, path, header, bytes)?;
    Ok((pending, file))
}

/// Opens the file that rank 0 has created under the name `draft`. Machines may mount its folder at
/// different paths.
fn join(path: &Path, draft: &str, start: usize) -> Attempt<DataFile> {
    let draft = fs::canonicalize(path).unwrap_or_else(|_| path.into()).with_file_name(draft);
    match File::options().read(true).write(true).open(draft) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(Fault::new(
            ErrorKind::NotFound,
            "the file that rank 0 has begun is not there: use a folder that all ranks share",
        )),
        file => Ok(DataFile::join(file?, path, start)?),
    }
}

/// Rank 0 gives the file its name, once every rank's part is on the disk.
fn finish(peers: &Peers, file: &DataFile, name: &str, pending: Option<PendingFile>) -> Result<()> {
    peers.together(|| {
        file.close()?;
        file.flush()?;
        peers.meet(&[format!("`finish` of `{name}`")])?;
        pending.map_or(Ok(()), PendingFile::finish).map_err(|fault| fault.writing(file.path()))
    })
}
