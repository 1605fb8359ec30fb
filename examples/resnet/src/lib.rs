//! ResNet-18, or another depth with the same blocks. Its maths is in `formulas.rs`.

mod formulas;
mod pixels;

use std::path::Path;

use tensor_fn::Result;
use tensor_fn::io::Archive;
use tensor_fn::prelude::*;

pub use pixels::{Pixels, prepare};

/// By image, row, column and channel.
pub type Images = Tensor<f32, shape![dyn, dyn, dyn, dyn]>;
type Vector = Tensor<f32, shape![dyn]>;
type Matrix = Tensor<f32, shape![dyn, dyn]>;

/// The model's weights, on one device.
pub struct ResNet {
    stem: Conv,
    blocks: Vec<Block>,
    weight: Matrix,
    bias: Vector,
}

struct Block {
    first: Conv,
    second: Conv,
    /// Brings the input to the output's shape, in a block that halves the image.
    shortcut: Option<Conv>,
}

/// A convolution with its batch norm.
struct Conv {
    weight: Tensor<f32, shape![dyn, dyn, dyn, dyn]>,
    bias: Vector,
    stride: i64,
    pad: i64,
}

impl ResNet {
    /// Loads a `model.safetensors` with the names of timm and torchvision.
    pub fn load(path: &Path, device: &Device) -> Result<Self> {
        let file = File { archive: Archive::open(path)?, device };
        let mut blocks = Vec::new();
        for stage in 1..=4 {
            let names = (0..).map(|at| format!("layer{stage}.{at}"));
            for name in names.take_while(|name| file.has(&format!("{name}.conv1"))) {
                blocks.push(file.block(&name)?);
            }
        }
        let (weight, bias) = (file.tensor("fc.weight")?, file.tensor("fc.bias")?);
        Ok(Self { stem: file.conv("conv1", "bn1", 2)?, blocks, weight, bias })
    }

    /// Each image's score for each class.
    pub fn logits(&self, images: &Images) -> Result<Matrix> {
        let mut x = formulas::max_pool(&self.stem.rectified(images)?)?;
        for Block { first, second, shortcut } in &self.blocks {
            let mut y = second.apply(&first.rectified(&x)?)?;
            if let Some(shortcut) = shortcut {
                x = shortcut.apply(&x)?;
            }
            try_tensor_fn!(*y = relu(x + y))?;
            x = y;
        }
        formulas::classify(&x, &self.weight, &self.bias)
    }
}

impl Conv {
    fn apply(&self, x: &Images) -> Result<Images> {
        formulas::conv(x, &self.weight, &self.bias, self.stride, self.pad)
    }

    fn rectified(&self, x: &Images) -> Result<Images> {
        formulas::conv_relu(x, &self.weight, &self.bias, self.stride, self.pad)
    }
}

struct File<'a> {
    archive: Archive,
    device: &'a Device,
}

impl File<'_> {
    fn has(&self, layer: &str) -> bool {
        self.archive.info(&format!("{layer}.weight")).is_ok()
    }

    fn tensor<S: Shape>(&self, name: &str) -> Result<Tensor<f32, S>> {
        self.archive.load(name)?.into_shaped()?.to(self.device)
    }

    fn conv(&self, name: &str, norm: &str, stride: i64) -> Result<Conv> {
        let stored: Images = self.tensor(&format!("{name}.weight"))?;
        let [gain, shift, average, variance] = ["weight", "bias", "running_mean", "running_var"]
            .map(|part| self.tensor::<shape![dyn]>(&format!("{norm}.{part}")));
        let (weight, bias) = formulas::fold_norm(&stored, &gain?, &shift?, &average?, &variance?)?;
        Ok(Conv { weight, bias, stride, pad: stored.shape()[2] as i64 / 2 })
    }

    fn block(&self, name: &str) -> Result<Block> {
        let conv = |conv, norm, stride| {
            self.conv(&format!("{name}.{conv}"), &format!("{name}.{norm}"), stride)
        };
        let halves = self.has(&format!("{name}.downsample.0"));
        Ok(Block {
            first: conv("conv1", "bn1", if halves { 2 } else { 1 })?,
            second: conv("conv2", "bn2", 1)?,
            shortcut: halves.then(|| conv("downsample.0", "downsample.1", 2)).transpose()?,
        })
    }
}
