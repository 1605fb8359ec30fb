//! Checks and times the GPT-2 and ResNet examples on the cases that `python_peers/models.py` saves.

use std::process::ExitCode;

use bench_harness::{Bench, Case, Options, Result, WallClock};
use bench_ours::Inputs;
use gpt2::{Gpt2, Tokens, Trainer};
use resnet::ResNet;
use tensor_fn::prelude::*;

const CASES: [&str; 7] = [
    "gpt2_prompt",
    "gpt2_generate",
    "gpt2_generate_i8",
    "gpt2_train",
    "gpt2_train_dropout",
    "resnet18",
    "resnet18_batch",
];
const LR: f64 = 5e-5;

fn main() -> ExitCode {
    bench_harness::main(|options| CASES.iter().try_for_each(|name| run(name, options)))
}

fn run(name: &str, options: &Options) -> Result {
    let folder = options.data.as_ref().ok_or("name the cases' folder with --data")?;
    let (case, device) = (Case::load(folder, name)?, Device::cpu());
    let (bench, inputs) =
        (Bench::new(&case, options, &WallClock), Inputs { arrays: &case.inputs, device: &device });
    let fits = "the case fits the model";
    if name.starts_with("resnet") {
        let (model, images) =
            (ResNet::load(&folder.join("resnet.safetensors"), &device)?, inputs.floats(0)?);
        return bench.time("plain", || model.logits(&images).expect(fits), |it| vec![it.to_vec()]);
    }
    let model = Gpt2::load(&folder.join("gpt2.safetensors"), &device)?;
    let ids: Tokens = inputs.converted(0, |id| id as u32)?;
    match name {
        "gpt2_prompt" => {
            let read = || model.read(&ids, &mut model.cache(1, ids.len())?);
            bench.time("plain", || read().expect(fits), |it| vec![it.to_vec()])
        }
        "gpt2_generate" | "gpt2_generate_i8" => {
            let model = if name.ends_with("i8") { model.quantised()? } else { model };
            let count = case.expected[0].len();
            bench.time("plain", || greedy(&model, &ids, count).expect(fits), |it| vec![it])
        }
        _ => {
            let (mut trainer, dropout) = (Trainer::new(model, LR), case.inputs[1].data[0]);
            bench.time("plain", || trainer.step(&ids, dropout).expect(fits), |it| vec![vec![it]])
        }
    }
}

fn greedy(model: &Gpt2, prompt: &Tokens, count: usize) -> tensor_fn::Result<Vec<f32>> {
    let (mut cache, mut next) = (model.cache(1, prompt.len() + count)?, prompt.clone());
    let step = |_| {
        next = gpt2::sample(&model.read(&next, &mut cache)?, 1, 1.0)?.reshape(shape![dyn 1, dyn 1]);
        Ok(next.item() as f32)
    };
    (0..count).map(step).collect()
}
