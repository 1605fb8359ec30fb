//! Gradient descent.

use super::below;
use super::state::{Algorithm, LeafState, LeafStates};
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
    nesterov: bool,
    weight_decay: f64,
    l2: f64,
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

    /// Steps by the gradient plus `momentum` times the new velocity, in place of the velocity.
    #[doc = one_step!("Sgd", ".momentum(0.5).nesterov()", "0.25")]
    #[must_use]
    pub fn nesterov(mut self) -> Self {
        self.options.nesterov = true;
        self
    }

    /// Adds `decay` times the parameter to its gradient, as PyTorch's `weight_decay` does. The
    /// default is 0.
    #[doc = one_step!("Sgd", ".l2(0.5)", "0.25")]
    #[must_use]
    #[track_caller]
    pub fn l2(mut self, decay: impl Into<f64>) -> Self {
        self.options.l2 = below(f64::INFINITY, "the L2 decay", decay.into());
        self
    }

    /// Each step first scales a parameter by `1 - lr * weight_decay`. Unlike [`l2`](Self::l2), this
    /// decay does not enter the momentum. The default is 0.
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
    const NAME: &str = "Sgd";

    fn moments(&self) -> &'static [&'static str] {
        if self.momentum == 0.0 { &[] } else { &["velocity"] }
    }

    fn numbers(&self) -> Vec<(&'static str, f64)> {
        vec![
            ("lr", self.lr),
            ("momentum", self.momentum),
            ("nesterov", self.nesterov.into()),
            ("weight_decay", self.weight_decay),
            ("l2", self.l2),
        ]
    }

    fn from_numbers(number: impl Fn(&str, f64) -> Result<f64>) -> Result<Self> {
        Ok(Self {
            lr: number("lr", f64::INFINITY)?,
            momentum: number("momentum", f64::INFINITY)?,
            nesterov: number("nesterov", 2.0)? != 0.0,
            weight_decay: number("weight_decay", f64::INFINITY)?,
            l2: number("l2", f64::INFINITY)?,
        })
    }

    fn update<T: Float, C: Float>(
        &self,
        p: &mut Tensor<T>,
        g: &Tensor<T>,
        state: &mut LeafState,
    ) -> Result<()> {
        let Self { lr, momentum, nesterov, weight_decay, l2 } = *self;
        let keep = 1.0 - lr * weight_decay;
        if momentum == 0.0 {
            let keep = keep - lr * l2;
            return try_tensor_fn!(*p = detach(p * keep - lr * g));
        }
        let [velocity] = state.moments::<C, 1>();
        // A factor of 0 would turn an infinite parameter into NaN.
        let decays = l2 != 0.0;
        try_tensor_fn! {
            let slope = if decays { g as C + l2 * p as C } else { g as C };
            *velocity = detach(momentum * velocity + slope);
            let stride = if nesterov { slope + momentum * velocity } else { velocity };
            *p = detach(p as C * keep - lr * stride) as T;
        }
    }
}
