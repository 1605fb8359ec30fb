//! Keeps cubins between runs of a program. Whatever goes wrong here only costs a compilation.
//!
//! An entry is a checksum, the whole key, and the cubin. The name's hash therefore need not be
//! free of collisions, and the driver never sees a damaged image.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io};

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
        let (checksum, body) = entry.split_first_chunk()?;
        let cubin = body.strip_prefix(key.as_bytes())?.strip_prefix(b"\0")?;
        (u64::from_le_bytes(*checksum) == hash(body)).then(|| cubin.to_vec())
    }

    pub fn put(&self, key: &str, cubin: &[u8]) {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let path = self.path(key);
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = path.with_extension(format!("{}-{number}.draft", std::process::id()));
        let body = [key.as_bytes(), b"\0", cubin].concat();
        if let Err(error) = self.publish(&draft, &path, &body) {
            let _ = fs::remove_file(draft);
            log::debug!("cannot cache a kernel in {}: {error}", self.folder.display());
        }
    }

    fn publish(&self, draft: &Path, path: &Path, body: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        fs::write(draft, [&hash(body).to_le_bytes(), body].concat())?;
        fs::rename(draft, path)
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{:016x}.kernel", hash(key.as_bytes())))
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}
