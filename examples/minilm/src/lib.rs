//! sentence-transformers/all-MiniLM-L6-v2: a six-layer BERT whose mean token is a sentence's
//! embedding. All its maths is in `formulas.rs`.

mod formulas;

use std::path::Path;

use tensor_fn::Result;
use tensor_fn::io::Archive;
use tensor_fn::prelude::*;

/// The length of an embedding.
pub const WIDTH: usize = 384;
const HEADS: usize = 12;
const HEAD_WIDTH: usize = WIDTH / HEADS;
const INNER_WIDTH: usize = 1536;
const LAYERS: usize = 6;

/// One value for each token of each sentence.
pub type Tokens<T> = Tensor<T, shape![dyn, dyn]>;
type Hidden = Tensor<f32, shape![dyn, dyn, WIDTH]>;
type Table = Tensor<f32, shape![dyn, WIDTH]>;

/// The model's weights, on one device.
pub struct MiniLm {
    words: Table,
    positions: Table,
    segments: Table,
    norm: Norm,
    layers: Vec<Layer>,
}

impl MiniLm {
    /// Loads a `model.safetensors`.
    pub fn load(path: &Path, device: &Device) -> Result<Self> {
        let weights = Weights { archive: Archive::open(path)?, device };
        Ok(Self {
            words: weights.tensor("embeddings.word_embeddings.weight")?,
            positions: weights.tensor("embeddings.position_embeddings.weight")?,
            segments: weights.tensor("embeddings.token_type_embeddings.weight")?,
            norm: weights.norm("embeddings.LayerNorm")?,
            layers: (0..LAYERS).map(|index| weights.layer(index)).collect::<Result<_>>()?,
        })
    }

    /// Each sentence's embedding, of length 1. `real` is false where a token is padding.
    pub fn embed(&self, ids: &Tokens<u32>, real: &Tokens<bool>) -> Result<Table> {
        let positions = self.positions.try_slice(..ids.shape()[1])?;
        let (segment, Norm { gain, bias }) = (self.segments.slice(0), &self.norm);
        let mut x = formulas::look_up(ids, &self.words, &positions, &segment, gain, bias)?;
        for layer in &self.layers {
            x = layer.apply(&x, real)?;
        }
        formulas::pool(&x, real)
    }
}

struct Layer {
    query: Linear<WIDTH, WIDTH>,
    key: Linear<WIDTH, WIDTH>,
    value: Linear<WIDTH, WIDTH>,
    attention_out: Linear<WIDTH, WIDTH>,
    attention_norm: Norm,
    up: Linear<WIDTH, INNER_WIDTH>,
    down: Linear<INNER_WIDTH, WIDTH>,
    norm: Norm,
}

impl Layer {
    fn apply(&self, x: &Hidden, real: &Tokens<bool>) -> Result<Hidden> {
        let (sentences, tokens) = (x.shape()[0], x.shape()[1]);
        let heads = |Linear { weight, bias }: &Linear<WIDTH, WIDTH>| {
            formulas::linear(x, weight, bias)?.try_reshape(shape![
                dyn sentences,
                dyn tokens,
                HEADS,
                HEAD_WIDTH
            ])
        };
        let (query, key, value) = (heads(&self.query)?, heads(&self.key)?, heads(&self.value)?);
        let scale = (HEAD_WIDTH as f32).sqrt().recip();
        let attended = formulas::attend(&query, &key, &value, real, scale)?.try_reshape(shape![
            dyn sentences,
            dyn tokens,
            WIDTH
        ])?;
        let x = self.attention_out.add_to(x, &attended, &self.attention_norm)?;
        let inner = formulas::linear_gelu(&x, &self.up.weight, &self.up.bias)?;
        self.down.add_to(&x, &inner, &self.norm)
    }
}

struct Linear<const IN: usize, const OUT: usize> {
    weight: Tensor<f32, shape![OUT, IN]>,
    bias: Tensor<f32, shape![OUT]>,
}

impl<const IN: usize> Linear<IN, WIDTH> {
    /// Adds this layer's output for `x` to `residual`, and normalises the sum.
    fn add_to(
        &self,
        residual: &Hidden,
        x: &Tensor<f32, shape![dyn, dyn, IN]>,
        norm: &Norm,
    ) -> Result<Hidden> {
        formulas::linear_add_norm(x, &self.weight, &self.bias, residual, &norm.gain, &norm.bias)
    }
}

struct Norm {
    gain: Tensor<f32, shape![WIDTH]>,
    bias: Tensor<f32, shape![WIDTH]>,
}

/// A checkpoint. Each tensor's shape is checked against the type of the field that takes it.
struct Weights<'a> {
    archive: Archive,
    device: &'a Device,
}

impl Weights<'_> {
    fn tensor<S: Shape>(&self, name: &str) -> Result<Tensor<f32, S>> {
        self.archive.load(name)?.into_shaped()?.to(self.device)
    }

    fn linear<const IN: usize, const OUT: usize>(&self, name: &str) -> Result<Linear<IN, OUT>> {
        let weight = self.tensor(&format!("{name}.weight"))?;
        Ok(Linear { weight, bias: self.tensor(&format!("{name}.bias"))? })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let gain = self.tensor(&format!("{name}.weight"))?;
        Ok(Norm { gain, bias: self.tensor(&format!("{name}.bias"))? })
    }

    fn layer(&self, index: usize) -> Result<Layer> {
        let name = |part| format!("encoder.layer.{index}.{part}");
        Ok(Layer {
            query: self.linear(&name("attention.self.query"))?,
            key: self.linear(&name("attention.self.key"))?,
            value: self.linear(&name("attention.self.value"))?,
            attention_out: self.linear(&name("attention.output.dense"))?,
            attention_norm: self.norm(&name("attention.output.LayerNorm"))?,
            up: self.linear(&name("intermediate.dense"))?,
            down: self.linear(&name("output.dense"))?,
            norm: self.norm(&name("output.LayerNorm"))?,
        })
    }
}
