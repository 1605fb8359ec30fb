//! Finds a model's files: in a folder, or on the Hugging Face Hub. The three models share it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::Result;

/// The path of one of the model's files. A download is kept in the user's cache.
pub fn fetch(model: &str, file: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(file));
    }
    let starts_a_word = |part: &str| part.starts_with(char::is_alphanumeric);
    if model.split('/').count() != 2 || !model.split('/').all(starts_a_word) {
        return Err(format!("`{model}` is neither a folder nor a name like `owner/model`").into());
    }
    let cache = dirs::cache_dir().ok_or("there is no cache folder; give the model as a folder")?;
    let folder = cache.join("tensor-fn-models").join(model);
    let path = folder.join(file);
    if !path.exists() {
        let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        eprintln!("downloading {file} into {}", folder.display());
        download(&format!("{hub}/{model}/resolve/main/{file}"), &path)
            .map_err(|error| format!("cannot download `{model}`: {error}"))?;
    }
    Ok(path)
}

/// The file appears whole or not at all, so that a broken download is not taken for the model.
fn download(url: &str, path: &Path) -> Result {
    let mut body = ureq::get(url).call()?.into_reader();
    path.parent().map(fs::create_dir_all).transpose()?;
    let draft = path.with_extension(format!("{}.part", std::process::id()));
    std::io::copy(&mut body, &mut File::create(&draft)?)?;
    Ok(fs::rename(draft, path)?)
}
