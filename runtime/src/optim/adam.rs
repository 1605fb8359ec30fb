//! Adam.

use super::below;
use super::state::{Algorithm, LeafState, LeafStates};
use crate::{Float, Result, Tensor, try_tensor_fn};

/// Adam, by PyTorch's formulas and with its defaults. With a weight decay it is AdamW.
///
/// Each option panics on a value that is negative, not finite or, for a beta, not below 1.
#[derive(Debug)]
pub struct Adam {
    options: Options,
    states: LeafStates,
}

#[derive(Debug)]
struct Options {
    lr: f64,
    betas: (f64, f64),
    eps: f64,
    weight_decay: f64,
}

impl Adam {
    /// An optimiser with this learning rate.
    #[doc = one_step!("Adam", "", "0.5")]
    #[track_caller]
    pub fn new(lr: impl Into<f64>) -> Self {
        let options = Options { lr: 0.0, betas: (0.9, 0.999), eps: 1e-8, weight_decay: 0.0 };
        let mut adam = Self { options, states: LeafStates::default() };
        adam.set_lr(lr);
        adam
    }

    /// How slowly the averages of the gradient and of its square forget: 0.9 and 0.999 by default.
    #[doc = one_step!("Adam", ".betas(0.5, 0.9)", "0.5")]
    #[must_use]
    #[track_caller]
    pub fn betas(mut self, first: impl Into<f64>, second: impl Into<f64>) -> Self {
        self.options.betas =
            (below(1.0, "a beta", first.into()), below(1.0, "a beta", second.into()));
        self
    }

    /// What is added to the denominator: 1e-8 by default.
    #[doc = one_step!("Adam", ".eps(1.0)", "0.75")]
    #[must_use]
    #[track_caller]
    pub fn eps(mut self, eps: impl Into<f64>) -> Self {
        self.options.eps = below(f64::INFINITY, "eps", eps.into());
        self
    }

    /// Each step first scales a parameter by `1 - lr * weight_decay`. The default is 0.
    #[doc = one_step!("Adam", ".weight_decay(0.5)", "0.25")]
    #[must_use]
    #[track_caller]
    pub fn weight_decay(mut self, weight_decay: impl Into<f64>) -> Self {
        self.options.weight_decay = below(f64::INFINITY, "the weight decay", weight_decay.into());
        self
    }

    super::step_methods!("Adam");
}

impl Algorithm for Options {
    const NAME: &str = "Adam";

    fn moments(&self) -> &'static [&'static str] {
        &["mean", "square"]
    }

    fn numbers(&self) -> Vec<(&'static str, f64)> {
        let Self { lr, betas: (beta1, beta2), eps, weight_decay: decay } = *self;
        vec![("lr", lr), ("beta1", beta1), ("beta2", beta2), ("eps", eps), ("weight_decay", decay)]
    }

    fn from_numbers(number: impl Fn(&str, f64) -> Result<f64>) -> Result<Self> {
        Ok(Self {
            lr: number("lr", f64::INFINITY)?,
            betas: (number("beta1", 1.0)?, number("beta2", 1.0)?),
            eps: number("eps", f64::INFINITY)?,
            weight_decay: number("weight_decay", f64::INFINITY)?,
        })
    }

    fn update<T: Float, C: Float>(
        &self,
        p: &mut Tensor<T>,
        g: &Tensor<T>,
        state: &mut LeafState,
    ) -> Result<()> {
        let Self { lr, betas: (beta1, beta2), eps, weight_decay } = *self;
        let step = state.steps as f64 + 1.0;
        let rate = lr / (1.0 - beta1.powf(step));
        let correction = (1.0 - beta2.powf(step)).sqrt();
        let (gain1, gain2, keep) = (1.0 - beta1, 1.0 - beta2, 1.0 - lr * weight_decay);
        let [m, v] = state.moments::<C, 2>();
        // `detach` spares the build a gradient that could never be asked for.
        try_tensor_fn! {
            let slope = g as C;
            *m = detach(m + (slope - m) * gain1);
            *v = detach(v * beta2 + gain2 * slope * slope);
            *p = detach(p as C * keep - rate * (m / (sqrt(v) / correction + eps))) as T;
        }
    }
}
