//! GPT-2, for generating and for fine-tuning. `formulas.rs` has the maths of its layers.

mod formulas;
mod train;
mod weights;

use tensor_fn::Result;
use tensor_fn::prelude::*;

pub use formulas::sample;
pub use train::Trainer;
pub use weights::Gpt2;

/// Of every published size.
const HEAD_WIDTH: usize = 64;

/// The tokens of some texts of one length.
pub type Tokens = Tensor<u32, shape![dyn, dyn]>;
type Hidden = Tensor<f32, shape![dyn, dyn, dyn]>;
/// By text, token and head.
type Heads = Tensor<f32, shape![dyn, dyn, dyn, HEAD_WIDTH]>;

/// Each block's keys and values for the tokens so far, which a new token attends to.
pub struct Cache {
    blocks: Vec<[Heads; 2]>,
    len: usize,
}

impl Gpt2 {
    /// The most tokens of one text.
    pub fn most_tokens(&self) -> usize {
        self.positions.shape()[0]
    }

    /// An empty cache, with room for so many texts and tokens.
    pub fn cache(&self, texts: usize, tokens: usize) -> Result<Cache> {
        let heads = self.words.shape()[1] / HEAD_WIDTH;
        // A head's keys lie together in memory.
        let shape = shape![dyn texts, dyn heads, dyn tokens, HEAD_WIDTH];
        let empty = || Tensor::zeros_on(shape, &self.words.device())?.transpose(1, 2).into_shaped();
        let blocks = self.blocks.iter().map(|_| Ok([empty()?, empty()?]));
        Ok(Cache { blocks: blocks.collect::<Result<_>>()?, len: 0 })
    }

    /// Reads the next tokens of each text, and gives the logits of the one after them.
    pub fn read(&self, ids: &Tokens, cache: &mut Cache) -> Result<Tensor<f32, shape![dyn, dyn]>> {
        let (start, end) = (cache.len, cache.len + ids.shape()[1]);
        let x = self.run(ids, start, 0.0, |block, [query, key, value]| {
            let [keys, values] = &mut cache.blocks[block];
            try_tensor_fn! {
                *keys[b, {start} + t, h, e] = key[b, t, h, e];
                *values[b, {start} + t, h, e] = value[b, t, h, e];
            }?;
            formulas::attend(&query, &keys.slice((.., ..end)), &values.slice((.., ..end)))
        })?;
        cache.len = end;
        Ok(self.logits(&x.try_slice((.., -1..))?)?.slice((.., 0)))
    }

    /// The mean cross-entropy of each token after the first, given those before it.
    pub fn loss(&self, ids: &Tokens, dropout: f32) -> Result<Tensor<f32, shape![]>> {
        let x =
            self.run(
                &ids.try_slice((.., ..-1))?,
                0,
                dropout,
                |_, [query, key, value]| match dropout > 0.0 {
                    true => formulas::attend_with_dropout(&query, &key, &value, dropout),
                    false => formulas::attend(&query, &key, &value),
                },
            )?;
        formulas::cross_entropy(&self.logits(&x)?, &ids.slice((.., 1..)))
    }

    /// All blocks, on tokens from position `start` on. `attend` gets a block's number.
    fn run(
        &self,
        ids: &Tokens,
        start: usize,
        dropout: f32,
        mut attend: impl FnMut(usize, [Heads; 3]) -> Result<Heads>,
    ) -> Result<Hidden> {
        let [texts, tokens, width] = [ids.shape()[0], ids.shape()[1], self.words.shape()[1]];
        let thinned = |x| if dropout > 0.0 { formulas::dropout(&x, dropout) } else { Ok(x) };
        let positions = self.positions.try_slice(start..start + tokens)?;
        let mut x = thinned(formulas::embed(ids, &self.words, &positions)?)?;
        for (at, block) in self.blocks.iter().enumerate() {
            let heads = shape![dyn texts, dyn tokens, 3, dyn width / HEAD_WIDTH, HEAD_WIDTH];
            let parts = block
                .query_key_value
                .apply(&block.attention_norm.apply(&x)?)?
                .try_reshape(heads)?;
            let attended = attend(at, [0, 1, 2].map(|part| parts.slice((.., .., part))))?;
            let attended = attended.reshape(shape![dyn texts, dyn tokens, dyn width]);
            x = thinned(block.mix.apply(&attended)?)? + x;
            let inner = block.up.apply(&block.norm.apply(&x)?)?.gelu_tanh();
            x = thinned(block.down.apply(&inner)?)? + x;
        }
        Ok(x)
    }
}
