//! Fine-tuning with AdamW, clipping and checkpoints.

use std::path::Path;

use tensor_fn::Result;
use tensor_fn::io::AnyTensor;
use tensor_fn::optim::{Adam, Parameter, try_clip_grad_norm};
use tensor_fn::prelude::*;

use crate::{Gpt2, Tokens};

const WEIGHT_DECAY: f64 = 0.01;
const LONGEST_GRADIENT: f64 = 1.0;

/// A model in training.
pub struct Trainer {
    model: Gpt2,
    adam: Adam,
    steps: Tensor<u64, shape![]>,
}

impl Trainer {
    /// Starts from the model's weights, which are not quantised.
    pub fn new(mut model: Gpt2, lr: f64) -> Self {
        // Gradients come in row-major order, and a step is fastest if the weights match.
        model.each(|it| *it = it.contiguous().with_grad(), |it| *it = it.with_grad());
        Self { model, adam: Adam::new(lr).weight_decay(WEIGHT_DECAY), steps: Tensor::scalar(0) }
    }

    /// How many steps it has taken, with those before a checkpoint.
    pub fn steps(&self) -> u64 {
        self.steps.item()
    }

    /// Takes a step, and gives the loss before it.
    pub fn step(&mut self, ids: &Tokens, dropout: f32) -> Result<f32> {
        let loss = self.model.loss(ids, dropout)?;
        loss.try_backward()?;
        let named = self.model.each::<&mut dyn Parameter>(|it| it, |it| it);
        let mut parameters = Vec::from_iter(named.into_iter().map(|(_, tensor)| tensor));
        try_clip_grad_norm(&mut parameters, LONGEST_GRADIENT)?;
        self.adam.try_step(&mut parameters)?;
        self.steps += 1;
        Ok(loss.item())
    }

    /// Saves a checkpoint, which [`Gpt2::load`] also reads.
    pub fn save(&mut self, path: &Path) -> Result<()> {
        let mut all = self.model.each::<&dyn AnyTensor>(|it| it, |it| it);
        all.push(("steps".into(), &self.steps));
        self.adam.save(path, &Vec::from_iter(all.iter().map(|(name, it)| (&name[..], *it))))
    }

    /// Goes on from a checkpoint, with its learning rate and its random numbers.
    pub fn resume(&mut self, path: &Path) -> Result<()> {
        let mut all = self.model.each::<&mut dyn AnyTensor>(|it| it, |it| it);
        all.push(("steps".into(), &mut self.steps));
        let all = all.iter_mut().map(|(name, it)| (&name[..], &mut **it as _));
        self.adam.load(path, &mut Vec::from_iter(all))
    }
}
