//! Gradient descent.

use super::{Algorithm, LeafState, LeafStates, below};
use crate::{Float, Result, Tensor, try_tensor_fn};

/// Stochastic gradient descent, with PyTorch's formula for momentum.
///
/// Each option panics on a value that is negative or not finite.
#[derive(Debug)]
pub struct Sgd {
    options: Options,
    states: LeafStates,
}

#[derive(Debug, Default)]
struct Options {
    lr: f64,
    momentum: f64,
    weight_decay: f64,
}

impl Sgd {
    /// An optimiser with this learning rate.
    #[doc = one_step!("Sgd", "", "0.5")]
    #[track_caller]
    pub fn new(lr: impl Into<f64>) -> Self {
        let mut sgd = Self { options: Options::default(), states: LeafStates::default() };
        sgd.set_lr(lr);
        sgd
    }

    /// How much of the last step's velocity the next keeps. The default is 0.
    #[doc = one_step!("Sgd", ".momentum(0.9)", "0.5")]
    #[must_use]
    #[track_caller]
    pub fn momentum(mut self, momentum: impl Into<f64>) -> Self {
        self.options.momentum = below(f64::INFINITY, "the momentum", momentum.into());
        self
    }

    /// Each step first scales a parameter by `1 - lr * weight_decay`. Unlike PyTorch's, this decay
    /// does not enter the momentum. The default is 0.
    #[doc = one_step!("Sgd", ".weight_decay(0.5)", "0.25")]
    #[must_use]
    #[track_caller]
    pub fn weight_decay(mut self, weight_decay: impl Into<f64>) -> Self {
        self.options.weight_decay = below(f64::INFINITY, "the weight decay", weight_decay.into());
        self
    }

    super::step_methods!("Sgd");
}

impl Algorithm for Options {
    fn moments(&self) -> usize {
        usize::from(self.momentum != 0.0)
    }

    fn update<T: Float, C: Float>(
        &self,
        p: &mut Tensor<T>,
        g: &Tensor<T>,
        state: &mut LeafState,
    ) -> Result<()> {
        let Self { lr, momentum, weight_decay } = *self;
        let keep = 1.0 - lr * weight_decay;
        if momentum == 0.0 {
            return try_tensor_fn!(*p = detach(p * keep - lr * g));
        }
        let [velocity] = state.moments::<C, 1>();
        try_tensor_fn! {
            *velocity = detach(momentum * velocity + g as C);
            *p = detach(p as C * keep - lr * velocity) as T;
        }
    }
}
