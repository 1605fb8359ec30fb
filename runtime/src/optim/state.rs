//! What an optimiser remembers, and the order of a step.

use super::{Parameter, no_leaf};
use crate::autograd::Leaf;
use crate::backend::in_few_launches;
use crate::element::with_float;
use crate::io::Private;
use crate::storage::Array;
use crate::tensor::RawTensor;
use crate::{Float, Result, Tensor, explain, no_grad};
use std::collections::HashMap;
use std::sync::{Arc, Weak};

/// One optimiser's formula.
pub(super) trait Algorithm: Sized {
    /// What a checkpoint calls it.
    const NAME: &str;

    /// The names of the running averages that it keeps for each parameter.
    fn moments(&self) -> &'static [&'static str];

    /// Each option by name.
    fn numbers(&self) -> Vec<(&'static str, f64)>;

    /// From the option of each name, which must lie from 0 to below a limit.
    fn from_numbers(number: impl Fn(&str, f64) -> Result<f64>) -> Result<Self>;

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
pub(super) struct LeafState {
    /// It keeps the leaf's address from being reused.
    leaf: Weak<Leaf>,
    pub steps: u64,
    pub moments: Vec<RawTensor>,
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

    pub fn moments<C: Float, const N: usize>(&mut self) -> [&mut Tensor<C>; N] {
        let mut moments = self.moments.iter_mut().map(Tensor::from_raw_mut);
        std::array::from_fn(|_| moments.next().expect("they have been prepared"))
    }
}

/// The state of each leaf, by its address.
#[derive(Default)]
pub(super) struct LeafStates(HashMap<usize, LeafState>);

impl std::fmt::Debug for LeafStates {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} leaves", self.0.len())
    }
}

impl LeafStates {
    pub fn of(&self, leaf: &Arc<Leaf>) -> Option<&LeafState> {
        self.0.get(&Arc::as_ptr(leaf).addr())
    }

    pub fn set(&mut self, leaf: &Arc<Leaf>, steps: u64, moments: Vec<RawTensor>) {
        let state = LeafState { leaf: Arc::downgrade(leaf), steps, moments };
        self.0.insert(Arc::as_ptr(leaf).addr(), state);
    }

    pub fn step(
        &mut self,
        algorithm: &impl Algorithm,
        parameters: &mut [&mut dyn Parameter],
    ) -> Result<()> {
        let mut leaves = Vec::with_capacity(parameters.len());
        for (at, parameter) in parameters.iter_mut().enumerate() {
            leaves.push(parameter.raw_mut(Private).leaf().cloned().ok_or_else(|| no_leaf(at))?);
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
                due.push((at, sum.into_dtype(parameters[at].raw_mut(Private).dtype)?));
                Ok(())
            })
        };
        // SAFETY: rounding is one kernel.
        unsafe { together(round_all) }?;
        for (at, gradient) in &mut due {
            let (p, leaf) = (parameters[*at].raw_mut(Private), &leaves[*at]);
            *gradient = gradient.to_device(&p.device())?;
            let new = || LeafState { leaf: Arc::downgrade(leaf), steps: 0, moments: Vec::new() };
            let state = self.0.entry(Arc::as_ptr(leaf).addr()).or_insert_with(new);
            state.prepare(algorithm.moments().len(), p)?;
        }

        let mut is_stepped = vec![false; parameters.len()];
        let update_all = || {
            due.into_iter().try_for_each(|(at, gradient)| {
                let (p, leaf) = (parameters[at].raw_mut(Private), &leaves[at]);
                let state = self.0.get_mut(&Arc::as_ptr(leaf).addr()).expect("it was prepared");
                with_float!(p.dtype, update(algorithm, p, gradient, state))?;
                (state.steps, *leaf.gradient(), is_stepped[at]) =
                    (state.steps.saturating_add(1), None, true);
                Ok(())
            })
        };
        // SAFETY: an update is one formula.
        let outcome = no_grad(|| unsafe { together(update_all) });
        for (at, first) in twins.into_iter().filter(|twin| is_stepped[twin.1]) {
            let stepped = parameters[first].raw_mut(Private).array.clone();
            let p = parameters[at].raw_mut(Private);
            p.array = stepped.to_device(&p.device())?;
        }
        outcome
    }
}

/// Lets a GPU launch the kernels of `work` together, unless `explain` is timing each.
///
/// # Safety
/// As for [`in_few_launches`].
pub(super) unsafe fn together(work: impl FnOnce() -> Result<()>) -> Result<()> {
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
