//! Optimisers. A step is one fused kernel for each parameter, in place. A CUDA GPU runs
//! those of about 60 parameters in one launch.
//!
//! ```
//! use tensor_fn::optim::Adam;
//! use tensor_fn::prelude::*;
//!
//! let mut w = tensor![0.0f32, 0.0].with_grad();
//! let goal = [1.0f32, -2.0];
//! let mut adam = Adam::new(0.1);
//! for _ in 0..300 {
//!     tensor_fn!(sum((w - goal).powi(2))).backward();
//!     adam.step(&mut [&mut w]);
//! }
//! assert!((w.at([1]) + 2.0).abs() < 1e-3);
//! ```

/// An example of one step from 1, down a slope of 1.
macro_rules! one_step {
    ($name:literal, $options:literal, $result:literal) => {
        example!(
            "let mut w = tensor![1.0f32].with_grad();\nw.sum().backward();",
            concat!("tensor_fn::optim::", $name, "::new(0.5)", $options, ".step(&mut [&mut w]);"),
            concat!("assert!((w.item() - ", $result, ").abs() < 1e-6);")
        )
    };
}

mod adam;
mod sgd;

pub use adam::Adam;
pub use sgd::Sgd;

use crate::autograd::Leaf;
use crate::backend::in_few_launches;
use crate::element::with_float;
use crate::storage::Array;
use crate::tensor::RawTensor;
use crate::{Error, ErrorKind, Float, Result, Tensor, explain, no_grad};
use std::collections::HashMap;
use std::sync::{Arc, Weak};

/// What an optimiser updates: a tensor of floats, of any shape and on any device.
pub trait Parameter: sealed::Parameter {}

impl<T: Float, S, D> Parameter for Tensor<T, S, D> {}

mod sealed {
    use crate::Tensor;
    use crate::tensor::RawTensor;

    pub trait Parameter {
        fn __raw(&mut self) -> &mut RawTensor;
    }

    impl<T, S, D> Parameter for Tensor<T, S, D> {
        fn __raw(&mut self) -> &mut RawTensor {
            &mut self.raw
        }
    }
}

/// The methods that all optimisers share.
macro_rules! step_methods {
    ($name:literal) => {
        /// The learning rate.
        #[doc = example!(concat!("assert_eq!(tensor_fn::optim::", $name, "::new(0.5).lr(), 0.5);"))]
        pub fn lr(&self) -> f64 {
            self.options.lr
        }

        /// Changes the learning rate for the steps to come.
        #[doc = example!(concat!("let mut optimiser = tensor_fn::optim::", $name, "::new(0.5);"),
                            "optimiser.set_lr(0.25);", "assert_eq!(optimiser.lr(), 0.25);")]
        #[track_caller]
        pub fn set_lr(&mut self, lr: impl Into<f64>) {
            self.options.lr = below(f64::INFINITY, "the learning rate", lr.into());
        }

        /// Applies each parameter's gradient, if it has one, and clears it.
        #[doc = one_step!($name, "", "0.5")]
        /// # Panics
        /// Where [`try_step`](Self::try_step) fails.
        #[track_caller]
        pub fn step(&mut self, parameters: &mut [&mut dyn super::Parameter]) {
            crate::error::or_panic(self.try_step(parameters));
        }

        /// As [`step`](Self::step). If any parameter is no leaf, it fails and changes nothing. If
        /// memory runs out, those not yet updated keep their gradients.
        #[doc = example!(concat!("let mut optimiser = tensor_fn::optim::", $name, "::new(0.5);"),
                            "assert!(optimiser.try_step(&mut [&mut tensor![1.0f32]]).is_err());")]
        pub fn try_step(&mut self, parameters: &mut [&mut dyn super::Parameter]) -> Result<()> {
            self.states.step(&self.options, parameters)
        }
    };
}

use step_methods;

/// One optimiser's formula.
trait Algorithm {
    /// How many running averages it keeps for each parameter.
    fn moments(&self) -> usize;

    /// Runs one formula, and does nothing else with its tensors.
    ///
    /// `C` is the type that `T` computes in. Moments are kept in it, as a half's would underflow.
    fn update<T: Float, C: Float>(
        &self,
        p: &mut Tensor<T>,
        g: &Tensor<T>,
        state: &mut LeafState,
    ) -> Result<()>;
}

/// What an optimiser remembers about one leaf.
struct LeafState {
    /// It keeps the leaf's address from being reused.
    leaf: Weak<Leaf>,
    steps: u64,
    moments: Vec<RawTensor>,
}

impl LeafState {
    /// The running averages start at zero, and follow the parameter between devices.
    fn prepare(&mut self, count: usize, of: &Array) -> Result<()> {
        let device = of.device();
        while self.moments.len() < count {
            self.moments.push(Array::zeros(of.dtype.compute(), of.shape(), &device)?.into());
        }
        for moment in &mut self.moments {
            *moment = moment.to_device(&device)?;
        }
        Ok(())
    }

    fn moments<C: Float, const N: usize>(&mut self) -> [&mut Tensor<C>; N] {
        let mut moments = self.moments.iter_mut().map(Tensor::from_raw_mut);
        std::array::from_fn(|_| moments.next().expect("they have been prepared"))
    }
}

/// The state of each leaf, by its address.
#[derive(Default)]
struct LeafStates(HashMap<usize, LeafState>);

impl std::fmt::Debug for LeafStates {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} leaves", self.0.len())
    }
}

impl LeafStates {
    fn step(
        &mut self,
        algorithm: &impl Algorithm,
        parameters: &mut [&mut dyn Parameter],
    ) -> Result<()> {
        let mut leaves = Vec::with_capacity(parameters.len());
        for (at, parameter) in parameters.iter_mut().enumerate() {
            leaves.push(parameter.__raw().leaf().cloned().ok_or_else(|| no_leaf(at))?);
        }
        self.0.retain(|_, state| state.leaf.strong_count() > 0);
        let (mut sums, mut twins) = (Vec::new(), Vec::new());
        let mut firsts = HashMap::<usize, usize>::new();
        for (at, leaf) in leaves.iter().enumerate() {
            // Tied weights are clones of one leaf, which takes one step.
            match *firsts.entry(Arc::as_ptr(leaf).addr()).or_insert(at) {
                first if first < at => twins.push((at, first)),
                _ => sums.extend(leaf.gradient().clone().map(|sum| (at, sum))),
            }
        }

        // The gradient of a half may have been summed in `f32`.
        let mut due = Vec::with_capacity(sums.len());
        let round_all = || {
            sums.into_iter().try_for_each(|(at, sum)| {
                due.push((at, sum.into_dtype(parameters[at].__raw().dtype)?));
                Ok(())
            })
        };
        // SAFETY: rounding is one kernel.
        unsafe { together(round_all) }?;
        for (at, gradient) in &mut due {
            let (p, leaf) = (parameters[*at].__raw(), &leaves[*at]);
            *gradient = gradient.to_device(&p.device())?;
            let new = || LeafState { leaf: Arc::downgrade(leaf), steps: 0, moments: Vec::new() };
            let state = self.0.entry(Arc::as_ptr(leaf).addr()).or_insert_with(new);
            state.prepare(algorithm.moments(), p)?;
        }

        let mut is_stepped = vec![false; parameters.len()];
        let update_all = || {
            due.into_iter().try_for_each(|(at, gradient)| {
                let (p, leaf) = (parameters[at].__raw(), &leaves[at]);
                let state = self.0.get_mut(&Arc::as_ptr(leaf).addr()).expect("it was prepared");
                with_float!(p.dtype, update(algorithm, p, gradient, state))?;
                (state.steps, *leaf.gradient(), is_stepped[at]) = (state.steps + 1, None, true);
                Ok(())
            })
        };
        // SAFETY: an update is one formula.
        let outcome = no_grad(|| unsafe { together(update_all) });
        for (at, first) in twins.into_iter().filter(|twin| is_stepped[twin.1]) {
            let stepped = parameters[first].__raw().array.clone();
            let p = parameters[at].__raw();
            p.array = stepped.to_device(&p.device())?;
        }
        outcome
    }
}

/// Lets a GPU launch the kernels of `work` together, unless `explain` is timing each.
///
/// # Safety
/// As for [`in_few_launches`].
unsafe fn together(work: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: passed on to the caller.
    if explain::is_watching() { work() } else { unsafe { in_few_launches(work) } }
}

fn update<T: Float, C: Float>(
    algorithm: &impl Algorithm,
    parameter: &mut RawTensor,
    gradient: Array,
    state: &mut LeafState,
) -> Result<()> {
    algorithm.update::<T, C>(Tensor::from_raw_mut(parameter), &Tensor::from_raw(gradient), state)
}

pub(crate) fn no_leaf(at: usize) -> Error {
    let message =
        format!("parameter {at} is no leaf: call `with_grad` last, after any `to` or formula");
    Error::new(ErrorKind::Gradient, message)
}

/// An option that must lie in `0..limit`.
#[track_caller]
fn below(limit: f64, name: &str, value: f64) -> f64 {
    assert!(
        (0.0..limit).contains(&value),
        "{name} must be at least 0 and below {limit}, but is {value}"
    );
    value
}
