//! Embeds sentences, and prints how alike they are.

#[path = "../../hub.rs"]
mod hub;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use minilm::{MiniLm, Tokens};
use tensor_fn::prelude::*;
use tokenizers::{Encoding, PaddingParams, Tokenizer, TruncationParams};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "usage: minilm [--model NAME_OR_FOLDER] [--save FILE.npy] [SENTENCE ..]";
const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// The model's own limit in sentence-transformers.
const MOST_TOKENS: usize = 256;
const SAMPLES: [&str; 4] = [
    "The cat sleeps on the sofa.",
    "A kitten is napping on the couch.",
    "Interest rates rose again in March.",
    "The central bank made borrowing dearer this spring.",
];

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result {
    let mut arguments = pico_args::Arguments::from_env();
    let model = arguments.opt_value_from_str("--model")?.unwrap_or(MODEL.to_owned());
    let save: Option<PathBuf> = arguments.opt_value_from_str("--save")?;
    let mut sentences: Vec<String> = Vec::new();
    while let Some(sentence) = arguments.opt_free_from_str()? {
        sentences.push(sentence);
    }
    if let Some(option) = sentences.iter().find(|sentence| sentence.starts_with("--")) {
        return Err(format!("unknown option `{option}`\n{USAGE}").into());
    }
    if sentences.is_empty() {
        sentences = SAMPLES.map(String::from).into();
    }

    let device = Device::best();
    let (ids, real) = tokenize(&hub::fetch(&model, "tokenizer.json")?, &sentences)?;
    let model = MiniLm::load(&hub::fetch(&model, "model.safetensors")?, &device)?;
    let embeddings = model.embed(&ids.to(&device)?, &real.to(&device)?)?;
    if let Some(path) = save {
        return Ok(embeddings.save_npy(path)?);
    }

    tensor_fn!(similarity[i, j] = embeddings[i, d] * embeddings[j, d]);
    for (row, sentence) in similarity.to_vec().chunks(sentences.len()).zip(&sentences) {
        row.iter().for_each(|cosine| print!("{cosine:5.2} "));
        println!(" {sentence}");
    }
    Ok(())
}

/// The token ids, padded to the longest sentence, and which of them are real.
fn tokenize(path: &Path, sentences: &[String]) -> Result<(Tokens<u32>, Tokens<bool>)> {
    let mut tokenizer = Tokenizer::from_file(path)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    tokenizer.with_padding(Some(PaddingParams::default()));
    let truncation = TruncationParams { max_length: MOST_TOKENS, ..Default::default() };
    tokenizer.with_truncation(Some(truncation))?;
    let batch = tokenizer.encode_batch(sentences.to_vec(), true)?;

    let shape = shape![dyn batch.len(), dyn batch[0].len()];
    let ids = batch.iter().flat_map(Encoding::get_ids).copied();
    let real = batch.iter().flat_map(Encoding::get_attention_mask).map(|&flag| flag == 1);
    Ok((Tensor::from_vec(shape, ids.collect())?, Tensor::from_vec(shape, real.collect())?))
}
