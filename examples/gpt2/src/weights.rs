//! The model's tensors, under the names that Hugging Face gives them.

use std::path::Path;

use tensor_fn::Result;
use tensor_fn::io::Archive;
use tensor_fn::prelude::*;

use crate::{Hidden, formulas};

type Vector = Tensor<f32, shape![dyn]>;
type Matrix<T = f32> = Tensor<T, shape![dyn, dyn]>;

/// A GPT-2 of any size, on one device.
pub struct Gpt2 {
    /// The tokens' embeddings, which are also the last layer's weights.
    pub(crate) words: Matrix,
    rounded_words: Option<Rounded>,
    pub(crate) positions: Matrix,
    pub(crate) blocks: Vec<Block>,
    norm: Norm,
}

pub(crate) struct Block {
    pub attention_norm: Norm,
    pub query_key_value: Linear,
    pub mix: Linear,
    pub norm: Norm,
    pub up: Linear,
    pub down: Linear,
}

pub(crate) struct Norm {
    gain: Vector,
    bias: Vector,
}

pub(crate) struct Linear {
    /// A row for each input.
    weight: Matrix,
    bias: Vector,
    /// If it is there, it stands in for `weight`.
    rounded: Option<Rounded>,
}

/// A row of bytes for each output, and the worth of 1 in each row.
type Rounded = (Matrix<i8>, Vector);

impl Norm {
    pub fn apply(&self, x: &Hidden) -> Result<Hidden> {
        formulas::layer_norm(x, &self.gain, &self.bias)
    }
}

impl Linear {
    pub fn apply(&self, x: &Hidden) -> Result<Hidden> {
        match &self.rounded {
            Some((bytes, step)) => formulas::linear_8_bit(x, bytes, step, &self.bias),
            None => formulas::linear(x, &self.weight, &self.bias),
        }
    }
}

impl Gpt2 {
    /// Loads a `model.safetensors`, or the weights in a checkpoint of [`Trainer`](crate::Trainer).
    pub fn load(path: &Path, device: &Device) -> Result<Self> {
        let archive = Archive::open(path)?;
        let is_nested = archive.info("transformer.wte.weight").is_ok();
        let file = File { archive, prefix: if is_nested { "transformer." } else { "" }, device };
        let has_block = |at: &usize| {
            let name = format!("{}h.{at}.", file.prefix);
            file.archive.tensors().iter().any(|info| info.name().starts_with(&name))
        };
        Ok(Self {
            words: file.tensor("wte.weight")?,
            rounded_words: None,
            positions: file.tensor("wpe.weight")?,
            blocks: (0..).take_while(has_block).map(|at| file.block(at)).collect::<Result<_>>()?,
            norm: file.norm("ln_f")?,
        })
    }

    /// Rounds the weights of all products to 8 bits. A new token then reads a quarter of the bytes.
    pub fn quantised(mut self) -> Result<Self> {
        let blocks = self.blocks.iter_mut();
        let layers =
            blocks.flat_map(|it| [&mut it.query_key_value, &mut it.mix, &mut it.up, &mut it.down]);
        for layer in layers {
            layer.rounded = Some(formulas::quantise(&layer.weight.t())?);
            layer.weight = Tensor::zeros(shape![dyn 0, dyn 0]);
        }
        self.rounded_words = Some(formulas::quantise(&self.words)?);
        Ok(self)
    }

    /// The score of each word.
    pub(crate) fn logits(&self, x: &Hidden) -> Result<Hidden> {
        let x = &self.norm.apply(x)?;
        match &self.rounded_words {
            Some((bytes, step)) => formulas::product_8_bit(x, bytes, step),
            None => formulas::product(x, &self.words.t()),
        }
    }

    /// Calls `matrix` or `vector` on each tensor.
    pub(crate) fn each<'a, R>(
        &'a mut self,
        matrix: impl Fn(&'a mut Matrix) -> R,
        vector: impl Fn(&'a mut Vector) -> R,
    ) -> Vec<(String, R)> {
        let mut all = vec![
            ("wte.weight".to_owned(), matrix(&mut self.words)),
            ("wpe.weight".to_owned(), matrix(&mut self.positions)),
        ];
        let mut add = |name: &str, weight, bias| {
            all.extend([(format!("{name}.weight"), weight), (format!("{name}.bias"), bias)]);
        };
        add("ln_f", vector(&mut self.norm.gain), vector(&mut self.norm.bias));
        for (at, block) in self.blocks.iter_mut().enumerate() {
            for (name, norm) in [("ln_1", &mut block.attention_norm), ("ln_2", &mut block.norm)] {
                add(&format!("h.{at}.{name}"), vector(&mut norm.gain), vector(&mut norm.bias));
            }
            for (name, layer) in [
                ("attn.c_attn", &mut block.query_key_value),
                ("attn.c_proj", &mut block.mix),
                ("mlp.c_fc", &mut block.up),
                ("mlp.c_proj", &mut block.down),
            ] {
                add(&format!("h.{at}.{name}"), matrix(&mut layer.weight), vector(&mut layer.bias));
            }
        }
        all
    }
}

struct File<'a> {
    archive: Archive,
    prefix: &'a str,
    device: &'a Device,
}

impl File<'_> {
    fn tensor<S: Shape>(&self, name: &str) -> Result<Tensor<f32, S>> {
        self.archive.load(&format!("{}{name}", self.prefix))?.into_shaped()?.to(self.device)
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        // One token reads the weights fastest if each output's lie together.
        let weight =
            self.tensor::<shape![dyn, dyn]>(&format!("{name}.weight"))?.t().contiguous().t();
        Ok(Linear { weight, bias: self.tensor(&format!("{name}.bias"))?, rounded: None })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let gain = self.tensor(&format!("{name}.weight"))?;
        Ok(Norm { gain, bias: self.tensor(&format!("{name}.bias"))? })
    }

    fn block(&self, at: usize) -> Result<Block> {
        Ok(Block {
            attention_norm: self.norm(&format!("h.{at}.ln_1"))?,
            query_key_value: self.linear(&format!("h.{at}.attn.c_attn"))?,
            mix: self.linear(&format!("h.{at}.attn.c_proj"))?,
            norm: self.norm(&format!("h.{at}.ln_2"))?,
            up: self.linear(&format!("h.{at}.mlp.c_fc"))?,
            down: self.linear(&format!("h.{at}.mlp.c_proj"))?,
        })
    }
}
