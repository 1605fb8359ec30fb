//! Prints the likeliest classes of each image.

#[path = "../../hub.rs"]
mod hub;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use image::{DynamicImage, ImageDecoder, ImageReader};
use resnet::{Pixels, ResNet, prepare};
use tensor_fn::prelude::*;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str =
    "usage: resnet [--model NAME_OR_FOLDER] [--names NAME_OR_FOLDER] [--save FILE.npy] IMAGE ..";
const MODEL: &str = "timm/resnet18.a1_in1k";
/// A model whose `config.json` has the names of ImageNet's classes, which timm's lacks.
const NAMES: &str = "microsoft/resnet-50";
const SHOWN: usize = 5;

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
    let names_of_a_folder = Path::new(&model).is_dir().then(|| model.clone());
    let names =
        arguments.opt_value_from_str("--names")?.or(names_of_a_folder).unwrap_or(NAMES.into());
    let save: Option<PathBuf> = arguments.opt_value_from_str("--save")?;
    let paths = Vec::from_iter(arguments.finish().into_iter().map(PathBuf::from));
    if paths.is_empty() || paths.iter().any(|path| path.to_string_lossy().starts_with("--")) {
        return Err(USAGE.into());
    }

    let (device, mut images) = (Device::best(), Vec::new());
    for path in &paths {
        let pixels =
            read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        images.push(prepare(&pixels.to(&device)?)?);
    }
    let model = ResNet::load(&hub::fetch(&model, "model.safetensors")?, &device)?;
    let logits = model.logits(&tensor_fn::stack(&Vec::from_iter(&images), 0).into_shaped()?)?;
    if let Some(path) = save {
        return Ok(logits.save_npy(path)?);
    }

    let config = std::fs::read(hub::fetch(&names, "config.json")?).unwrap_or_default();
    let config: serde_json::Value = serde_json::from_slice(&config).unwrap_or_default();
    let (shares, classes) = logits.softmax(1).topk(SHOWN, 1);
    for (at, path) in paths.iter().enumerate() {
        println!("{}", path.display());
        for (share, class) in shares.slice(at).to_vec().into_iter().zip(classes.slice(at).to_vec())
        {
            let name = config["id2label"][class.to_string()].as_str().unwrap_or_default();
            println!("{:5.1}%  class {class:3}  {name}", 100.0 * share);
        }
    }
    Ok(())
}

/// Turns a photo upright, as its camera has noted.
fn read(path: &Path) -> Result<Pixels<u8>> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let shape = shape![dyn image.height() as usize, dyn image.width() as usize, 3];
    Ok(Tensor::from_vec(shape, image.into_rgb8().into_raw())?)
}
