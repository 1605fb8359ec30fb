//! Keeps cubins between runs of a program. Whatever goes wrong here only costs a compilation.
//!
//! An entry is a checksum, the whole key, and the cubin. The name's hash therefore need not be
//! free of collisions, and the driver never sees a damaged image.

use std::fs::{self, DirEntry, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::PathBuf;
use std::{cmp::Reverse, env, time::SystemTime};

/// Beyond this size, the entries that were used longest ago are removed.
const MOST_BYTES: u64 = 256 << 20;
/// A file's name is this many characters, then the suffix. Other files are left alone.
const STEM: usize = 16;
const SUFFIX: &str = ".kernel";

pub struct DiskCache {
    folder: PathBuf,
}

impl DiskCache {
    /// `TENSOR_FN_CACHE_DIR`, else a folder in the user's cache; none if the variable is empty.
    pub fn from_environment() -> Option<Self> {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = match env::var_os("TENSOR_FN_CACHE_DIR") {
            Some(_) => path("TENSOR_FN_CACHE_DIR")?,
            None => path("XDG_CACHE_HOME")
                .or_else(|| path("LOCALAPPDATA"))
                .or_else(|| Some(path("HOME")?.join(".cache")))?
                .join("tensor-fn"),
        };
        Some(Self { folder })
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(key)).ok()?;
        let file = File::options().write(true).open(self.path(key));
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        let (checksum, body) = entry.split_first_chunk()?;
        let cubin = body.strip_prefix(key.as_bytes())?.strip_prefix(b"\0")?;
        (u64::from_le_bytes(*checksum) == hash(body)).then(|| cubin.to_vec())
    }

    pub fn put(&self, key: &str, cubin: &[u8]) {
        if let Err(error) = self.write(key, cubin).and_then(|()| self.prune()) {
            log::debug!("cannot cache a kernel in {}: {error}", self.folder.display());
        }
    }

    fn write(&self, key: &str, cubin: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // A draft is named like an entry, so one that a killed process leaves is pruned in time.
        let mut names = tempfile::Builder::new();
        names.prefix("").rand_bytes(STEM).suffix(SUFFIX);
        let mut draft = names.make_in(&self.folder, |path| File::create_new(path))?;
        let body = [key.as_bytes(), b"\0", cubin].concat();
        draft.write_all(&[&hash(&body).to_le_bytes(), &body[..]].concat())?;
        Ok(draft.persist(self.path(key)).map(drop)?)
    }

    fn prune(&self) -> io::Result<()> {
        let describe = |file: DirEntry| {
            file.file_name().to_str()?.strip_suffix(SUFFIX).filter(|stem| stem.len() == STEM)?;
            let metadata = file.metadata().ok()?;
            Some((Reverse(metadata.modified().ok()?), metadata.len(), file.path()))
        };
        let mut entries: Vec<_> = self.folder.read_dir()?.flatten().filter_map(describe).collect();
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries {
            total += bytes;
            if total > MOST_BYTES {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{:0STEM$x}{SUFFIX}", hash(key.as_bytes())))
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}
