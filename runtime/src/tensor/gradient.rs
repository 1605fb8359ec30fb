//! The gradient methods of a tensor.

use super::RawTensor;
use crate::autograd::{History, backward};
use crate::error::or_panic;
use crate::storage::Array;
use crate::{Broadcast, Element, Error, ErrorKind, Float, Result, Shape, Tensor};
use std::borrow::Borrow;
use std::sync::Arc;

impl<T: Element, S, D> Tensor<T, S, D> {
    /// Whether it is a leaf, or was computed from one outside [`no_grad`](crate::no_grad).
    #[doc = example!("assert!(tensor![1.0f32].with_grad().exp().requires_grad());")]
    pub fn requires_grad(&self) -> bool {
        self.raw.requires_grad()
    }

    /// The same elements, through which no gradient flows. Nothing is copied.
    #[doc = example!("assert!(!tensor![1.0f32].with_grad().detach().requires_grad());")]
    pub fn detach(&self) -> Self {
        Self::from_raw(self.raw.array.clone())
    }
}

impl<T: Float, S, D> Tensor<T, S, D> {
    /// The same elements as a new leaf: a tensor in which [`backward`](Self::backward) collects a
    /// gradient. Clones of a leaf share its gradient.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let x = tensor![1.0f32, 2.0].with_grad();
    /// tensor_fn!(sum(x * x)).backward();
    /// assert_eq!(x.grad().unwrap().to_vec(), [2.0, 4.0]);
    /// ```
    #[must_use = "this gives a new leaf, and leaves the tensor as it is"]
    pub fn with_grad(&self) -> Self {
        let history = Some(History::Leaf(Arc::default()));
        Self::from_raw(RawTensor { array: self.raw.array.clone(), history })
    }

    /// The gradient that has collected in this leaf. Other tensors have none.
    #[doc = example!(after_backward!(), "assert_eq!(w.grad(), Some(tensor![2.0, 4.0]));")]
    #[track_caller]
    pub fn grad(&self) -> Option<Self> {
        or_panic(self.raw.gradient()).map(Self::from_raw)
    }

    /// Clears this leaf's gradient, so that [`grad`](Self::grad) gives `None`.
    #[doc = example!(after_backward!(), "w.zero_grad();", "assert_eq!(w.grad(), None);")]
    pub fn zero_grad(&self) {
        if let Some(leaf) = self.raw.leaf() {
            *leaf.gradient() = None;
        }
    }

    /// Replaces this leaf's gradient, for instance by a clipped one.
    #[doc = example!(after_backward!(), "w.set_grad(w.grad().unwrap().clamp(-3.0, 3.0));",
        "assert_eq!(w.grad(), Some(tensor![2.0, 3.0]));")]
    /// # Panics
    /// If the tensor is no leaf, or the shapes differ.
    #[track_caller]
    pub fn set_grad(&self, gradient: impl Borrow<Self>) {
        or_panic(self.raw.set_gradient(&gradient.borrow().raw));
    }

    /// Adds the gradient of this one number into each leaf that it was computed from, and frees
    /// the tape.
    #[doc = example!(after_backward!(), "w.sum().backward();",
        "assert_eq!(w.grad(), Some(tensor![3.0, 5.0]));")]
    /// # Panics
    /// Where [`try_backward`](Self::try_backward) fails.
    #[track_caller]
    pub fn backward(&self) {
        or_panic(self.try_backward());
    }

    /// As [`backward`](Self::backward). It fails if the tensor requires no gradient or is not one
    /// number, or if an earlier pass has spent its tape. No gradient is changed then.
    #[doc = example!(after_backward!(), "assert!(loss.try_backward().is_err());")]
    pub fn try_backward(&self) -> Result<()> {
        let history = self.raw.history_for_backward()?;
        if self.len() != 1 {
            return Err(Error::new(
                ErrorKind::Gradient,
                format!(
                    "`backward` needs one number, but the tensor has shape {:?}: reduce it with \
                     `sum` or `mean`, or give a seed to `backward_with`",
                    self.shape()
                ),
            ));
        }
        let one = Array::full(self.shape(), T::from_f64(1.0), &self.device())?;
        backward(history, one)
    }

    /// As [`backward`](Self::backward) on `sum(self * seed)`, for a seed of this tensor's shape.
    #[doc = example!("let w = tensor![1.0f32, 2.0].with_grad();",
        "(&w * 3.0).backward_with(&tensor![1.0, 10.0]);",
        "assert_eq!(w.grad(), Some(tensor![3.0, 30.0]));")]
    /// # Panics
    /// Where [`try_backward_with`](Self::try_backward_with) fails.
    #[track_caller]
    pub fn backward_with<Seed: Shape, E>(&self, seed: &Tensor<T, Seed, E>)
    where
        S: Broadcast<Seed>,
    {
        or_panic(self.try_backward_with(seed));
    }

    /// As [`backward_with`](Self::backward_with). It fails if the tensor requires no gradient, the
    /// shapes differ, or an earlier pass has spent its tape.
    #[doc = example!("let w = tensor![1.0f32, 2.0].with_grad();",
        "assert!(w.exp().try_backward_with(&Tensor::ones([3])).is_err());")]
    pub fn try_backward_with<Seed: Shape, E>(&self, seed: &Tensor<T, Seed, E>) -> Result<()>
    where
        S: Broadcast<Seed>,
    {
        let history = self.raw.history_for_backward()?;
        let seed = self.raw.as_own_gradient(&seed.raw, "seed")?;
        backward(history, seed)
    }
}

impl RawTensor {
    fn set_gradient(&self, gradient: &Self) -> Result<()> {
        let message = "`set_grad` needs a leaf: make one with `with_grad`";
        let leaf = self.leaf().ok_or_else(|| Error::new(ErrorKind::Gradient, message))?;
        *leaf.gradient() = Some(self.as_own_gradient(gradient, "gradient")?);
        Ok(())
    }

    fn as_own_gradient(&self, gradient: &Self, role: &str) -> Result<Array> {
        if gradient.shape() != self.shape() {
            let (given, own) = (gradient.shape(), self.shape());
            let message = format!(
                "the {role} has shape {given:?}, but its tensor has {own:?}: they must be equal"
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        gradient.array.to_device(&self.device())
    }

    fn history_for_backward(&self) -> Result<&History> {
        self.history.as_ref().ok_or_else(|| {
            Error::new(
                ErrorKind::Gradient,
                "`backward` needs a tensor that requires a gradient: compute it from a leaf \
                 (`with_grad`), outside `no_grad`",
            )
        })
    }
}
