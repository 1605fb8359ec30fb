//! Checks and times the MiniLM example on the case that `python_peers/minilm.py` saves.

use std::process::ExitCode;

use bench_harness::{Bench, Case, WallClock};
use bench_ours::Inputs;
use minilm::MiniLm;
use tensor_fn::prelude::*;

fn main() -> ExitCode {
    bench_harness::main(|options| {
        let folder = options.data.as_ref().ok_or("name the case's folder with --data")?;
        let (case, device) = (Case::load(folder, "minilm")?, Device::cpu());
        let model = MiniLm::load(&folder.join("minilm-weights/model.safetensors"), &device)?;
        let inputs = Inputs { arrays: &case.inputs, device: &device };
        let ids = inputs.converted(0, |id| id as u32)?;
        let real = inputs.converted(1, |flag| flag == 1.0)?;
        Bench::new(&case, options, &WallClock).time(
            "plain",
            || model.embed(&ids, &real).expect("the case fits the model"),
            |embeddings| vec![embeddings.to_vec()],
        )
    })
}
