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
mod checkpoint;
mod clip;
mod sgd;
mod state;

pub use adam::Adam;
pub use clip::{clip_grad_norm, try_clip_grad_norm};
pub use sgd::Sgd;

use crate::io::AnyTensor;
use crate::{Error, ErrorKind, Float, Tensor};

/// What an optimiser updates: a tensor of floats, of any shape and on any device.
pub trait Parameter: AnyTensor {}

impl<T: Float, S, D> Parameter for Tensor<T, S, D> {}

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

        /// As [`step`](Self::step), for tensors of one type, or `&mut`s to them.
        #[doc = example!("let mut all = vec![tensor![1.0f32].with_grad(), tensor![2.0].with_grad()];",
                            "(&all[0] * &all[1]).backward();",
                            concat!("tensor_fn::optim::", $name, "::new(0.5).step_all(&mut all);"),
                            "assert!((all[1].item() - 1.5).abs() < 1e-6);")]
        /// # Panics
        /// Where [`try_step`](Self::try_step) fails.
        #[track_caller]
        pub fn step_all<T: Float, S, D>(
            &mut self,
            parameters: &mut [impl std::borrow::BorrowMut<Tensor<T, S, D>>],
        ) {
            self.step(&mut Vec::from_iter(parameters.iter_mut().map(|it| it.borrow_mut() as _)));
        }

        /// Saves a checkpoint: one safetensors file, which appears whole or not at all.
        ///
        /// It holds these tensors under their names, what the optimiser remembers of them, its
        /// options, and the place of this thread's [random numbers](crate::seed). A tensor need not
        /// be a parameter, so a count of steps can go along. Gradients are not saved.
        #[doc = example!("# let path = tempfile::NamedTempFile::new()?;",
                            "let w = tensor![1.0f32, 2.0].with_grad();",
                            concat!("let optimiser = tensor_fn::optim::", $name, "::new(0.5);"),
                            "optimiser.save(&path, &[(\"w\", &w), (\"epoch\", &Tensor::scalar(3u32))])?;",
                            "assert_eq!(tensor_fn::io::Archive::open(&path)?.load(\"w\")?, w);")]
        /// # Errors
        /// If writing fails, two tensors share a name, or a name starts with `optimiser/`.
        pub fn save(
            &self,
            path: impl AsRef<std::path::Path>,
            tensors: &[(&str, &dyn crate::io::AnyTensor)],
        ) -> Result<()> {
            super::checkpoint::save(&self.options, &self.states, path.as_ref(), tensors)
        }

        /// Goes back to all that [`save`](Self::save) stored, the learning rate and the random
        /// numbers too, so that the run goes on with the same bits. Each tensor stays on its device,
        /// and loses its gradient.
        #[doc = example!("# let path = tempfile::NamedTempFile::new()?;",
                            concat!("use tensor_fn::optim::", $name, ";"),
                            concat!($name, "::new(0.5).save(&path, &[(\"w\", &tensor![1.0f32])])?;"),
                            concat!("let (mut w, mut optimiser) = (tensor![0.0f32].with_grad(), ", $name, "::new(0.1));"),
                            "optimiser.load(&path, &mut [(\"w\", &mut w)])?;",
                            "assert_eq!((w.item(), optimiser.lr()), (1.0, 0.5));")]
        /// # Errors
        /// If the file is damaged, of a newer version or another optimiser, or holds other names,
        /// dtypes or shapes, or if a tensor that was trained is no leaf now. Nothing is changed then.
        pub fn load(
            &mut self,
            path: impl AsRef<std::path::Path>,
            tensors: &mut [(&str, &mut dyn crate::io::AnyTensor)],
        ) -> Result<()> {
            super::checkpoint::load(&mut self.options, &mut self.states, path.as_ref(), tensors)
        }
    };
}

use step_methods;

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
