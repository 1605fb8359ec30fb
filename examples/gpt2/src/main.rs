//! Continues a text, or fine-tunes on a file.

#[path = "../../hub.rs"]
mod hub;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use gpt2::{Gpt2, Tokens, Trainer, sample};
use pico_args::Arguments;
use tensor_fn::prelude::*;
use tokenizers::Tokenizer;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "\
usage: gpt2 generate [--tokens 40] [--top-k 40] [--temperature 1] [--8-bit] [--save FILE.npz] PROMPT
       gpt2 train [--steps 100] [--batch 4] [--length 128] [--dropout 0.1] [--lr 5e-5]
                  [--save-every 50] --checkpoint FILE TEXT_FILE
both:  [--model NAME_OR_FOLDER] [--weights FILE] [--seed NUMBER]";
const MODEL: &str = "openai-community/gpt2";
const END_OF_TEXT: u32 = 50256;

fn main() -> ExitCode {
    match run(Arguments::from_env()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(mut arguments: Arguments) -> Result {
    let command = arguments.subcommand()?;
    let source = Source {
        model: arguments.opt_value_from_str("--model")?.unwrap_or(MODEL.to_owned()),
        weights: arguments.opt_value_from_str("--weights")?,
        device: Device::best(),
    };
    if let Some(seed) = arguments.opt_value_from_str("--seed")? {
        tensor_fn::seed(seed);
    }
    match command.as_deref() {
        Some("generate") => generate(arguments, &source),
        Some("train") => train(arguments, &source),
        _ => Err(USAGE.into()),
    }
}

fn generate(mut arguments: Arguments, source: &Source) -> Result {
    let count = positive(&mut arguments, "--tokens", 40)?;
    let top_k = positive(&mut arguments, "--top-k", 40)?;
    let temperature = below(&mut arguments, "--temperature", f32::INFINITY, 1.0)?;
    let is_quantised = arguments.contains("--8-bit");
    let save: Option<PathBuf> = arguments.opt_value_from_str("--save")?;
    let prompt = last(arguments)?;

    let (tokenizer, model) = source.load()?;
    let model = if is_quantised { model.quantised()? } else { model };
    let mut ids = tokenizer.encode(&*prompt, false)?.get_ids().to_vec();
    ids.extend(ids.is_empty().then_some(END_OF_TEXT));
    let (given, most) = (ids.len(), model.most_tokens());
    if given.saturating_add(count - 1) > most {
        return Err(
            format!("the model reads {most} tokens, too few for {given} and {count} more").into()
        );
    }

    let (mut cache, mut all_logits) = (model.cache(1, given + count - 1)?, Vec::new());
    let (mut next, mut text) = (source.tokens(1, ids.clone())?, tokenizer.decode_stream(true));
    print!("{prompt}");
    while ids.len() < given + count {
        let logits = model.read(&next, &mut cache)?;
        let token = sample(&logits, top_k.min(logits.len()) as i64, temperature)?;
        all_logits.extend(save.is_some().then(|| logits.to_vec()));
        ids.push(token.item());
        if token.item() == END_OF_TEXT {
            break;
        }
        print!("{}", text.step(token.item())?.unwrap_or_default());
        std::io::stdout().flush()?;
        next = token.reshape(shape![dyn 1, dyn 1]);
    }
    println!();
    if let Some(path) = save {
        let logits =
            Tensor::from_vec([all_logits.len(), all_logits[0].len()], all_logits.concat())?;
        let ids = Tensor::from_vec([ids.len()], ids)?;
        tensor_fn::io::save_npz(path, &[("ids", &ids), ("logits", &logits)])?;
    }
    Ok(())
}

fn train(mut arguments: Arguments, source: &Source) -> Result {
    let steps = positive(&mut arguments, "--steps", 100)?;
    let batch = positive(&mut arguments, "--batch", 4)?;
    let length = positive(&mut arguments, "--length", 128)?;
    let save_every = positive(&mut arguments, "--save-every", 50)?;
    let dropout = below(&mut arguments, "--dropout", 1.0, 0.1)?;
    let lr = below(&mut arguments, "--lr", f32::INFINITY, 5e-5)?;
    let checkpoint: PathBuf = arguments.value_from_str("--checkpoint")?;
    let text = read_text(&last(arguments)?)?;

    let (tokenizer, model) = source.load()?;
    let ids = tokenizer.encode(text, false)?.get_ids().to_vec();
    let most = model.most_tokens().min(ids.len().saturating_sub(1));
    if length > most {
        return Err(
            format!("`--length` is {length}, but the model and the text allow {most}").into()
        );
    }
    // The last token of a window is only a label.
    let windows = Vec::from_iter(ids.windows(length + 1).step_by(length));
    let mut trainer = Trainer::new(model, lr.into());
    if checkpoint.exists() {
        trainer.resume(&checkpoint)?;
        eprintln!("resuming after step {}", trainer.steps());
    } else {
        // A place that cannot be written should show before any work is done.
        trainer.save(&checkpoint)?;
    }
    for step in trainer.steps() as usize..steps {
        let rows = (0..batch).flat_map(|row| windows[(step * batch + row) % windows.len()]);
        let loss = trainer.step(&source.tokens(batch, rows.copied().collect())?, dropout)?;
        println!("step {}: loss {loss}", step + 1);
        if (step + 1) % save_every == 0 || step + 1 == steps {
            trainer.save(&checkpoint)?;
        }
    }
    Ok(())
}

/// Where the model comes from, and where it goes.
struct Source {
    model: String,
    weights: Option<PathBuf>,
    device: Device,
}

impl Source {
    fn load(&self) -> Result<(Tokenizer, Gpt2)> {
        let path = hub::fetch(&self.model, "tokenizer.json")?;
        let tokenizer = Tokenizer::from_file(&path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let published = || hub::fetch(&self.model, "model.safetensors");
        let weights = self.weights.clone().map_or_else(published, Ok)?;
        Ok((tokenizer, Gpt2::load(&weights, &self.device)?))
    }

    fn tokens(&self, texts: usize, ids: Vec<u32>) -> Result<Tokens> {
        Ok(Tensor::from_vec(shape![dyn texts, dyn ids.len() / texts], ids)?.to(&self.device)?)
    }
}

/// Reads UTF-8, or UTF-16 with a byte order mark, with any line ends.
fn read_text(path: &str) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(format!("{path} is not Unicode text: save it as UTF-8").into());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn positive(arguments: &mut Arguments, name: &'static str, default: usize) -> Result<usize> {
    let given = arguments.opt_value_from_str(name).map_err(|error| format!("`{name}`: {error}"))?;
    Ok(given.map_or(default, NonZeroUsize::get))
}

fn below(arguments: &mut Arguments, name: &'static str, limit: f32, default: f32) -> Result<f32> {
    let given = arguments.opt_value_from_str(name).map_err(|error| format!("`{name}`: {error}"))?;
    let value = Some(given.unwrap_or(default)).filter(|value| (0.0..limit).contains(value));
    Ok(value.ok_or(format!("`{name}` must be at least 0 and below {limit}"))?)
}

/// The one argument that is no option.
fn last(arguments: Arguments) -> Result<String> {
    match &arguments.finish()[..] {
        [last] if !last.to_string_lossy().starts_with("--") => Ok(last.to_string_lossy().into()),
        rest => Err(format!("one prompt or file is needed, but there is {rest:?}\n{USAGE}").into()),
    }
}
