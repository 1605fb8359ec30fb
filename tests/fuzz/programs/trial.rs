//! One run of one program: random sizes, elements and layouts, and the comparison.

use crate::Compiled;
use crate::tensors::{Tensors, from_array, operand};
use fastrand::Rng;
use std::fmt;
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_model::{self as model, Array, Program, Role, SIZES, Value, evaluate};

/// Small enough that most trials of some size are cut.
const BUDGET: usize = 16 << 10;

pub struct Trial<'a> {
    program: &'a Program,
    seed: u64,
    sizes: [usize; SIZES],
    is_chunked: bool,
}

pub enum Outcome {
    Compared,
    /// Both sides refused it, and no operand changed.
    Refused,
    /// A NaN or an infinity came up, which leaves no tolerance to compare within.
    NotFinite,
}

type Fault = Box<dyn std::error::Error>;

impl fmt::Display for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trial {} at sizes {:?}", self.seed, self.sizes)
    }
}

impl<'a> Trial<'a> {
    pub fn new(program: &'a Program, seed: u64, is_chunked: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        // The simulated GPU is slow.
        let most_work = if tensor_fn_tests::device().is_cuda() { 2e4 } else { 2e5 };
        let mut size = || match rng.usize(..20) {
            0 => 0,
            1 | 2 => 1,
            3..10 => rng.usize(2..6),
            10..16 => [8, 16, 17, 33][rng.usize(..4)],
            16..19 => rng.usize(60..600),
            _ => rng.usize(33_000..40_000),
        };
        let mut sizes = [size(), size(), size()];
        while program.work(sizes) > most_work {
            let at = rng.usize(..SIZES);
            sizes[at] = sizes[at].div_ceil(2);
        }
        Self { program, seed, sizes, is_chunked }
    }

    pub fn run(&self, compiled: Compiled) -> Result<Outcome, Fault> {
        let mut rng = Rng::with_seed(!self.seed);
        let specs = &self.program.tensors;
        let device = if self.is_chunked { Device::cpu() } else { tensor_fn_tests::device() };
        let wants_gradients = rng.bool();
        let inputs: Vec<Array> =
            (0..specs.len()).map(|at| self.array(at, wants_gradients, &mut rng)).collect();
        let mut leaves = Vec::new();
        let mut tensors = Tensors::new();
        for (spec, array) in specs.iter().zip(&inputs) {
            let leaf = from_array(array, &device)?;
            let is_tracked = array.values.iter().any(|value| value.slope() != 0.0);
            let leaf = if is_tracked { leaf.with_grad() } else { leaf };
            tensors
                .push(spec.role.is_operand().then(|| operand(&leaf, spec.dtype, rng.usize(..6))));
            leaves.push(leaf);
        }

        let mut expected = inputs.clone();
        let verdict = evaluate(self.program, self.sizes, &mut expected);
        let mut call = || compiled(&mut tensors, self.sizes.map(|size| size as i64));
        let result = match self.is_chunked {
            true => Executor::new(&tensor_fn_tests::device()).memory_budget(BUDGET).install(call),
            false => call(),
        };
        let largest = match (verdict, result) {
            (Ok(largest), Ok(())) => largest,
            (Err(_), Ok(())) => return Err("it should have been refused".into()),
            (Ok(_), Err(error)) if error.kind() != ErrorKind::Budget => return Err(error.into()),
            (_, Err(_)) => {
                self.compare(&tensors, &inputs, 0.0)?;
                return Ok(Outcome::Refused);
            }
        };
        if !largest.is_finite() || (self.uses(model::DType::F16) && largest > 1e3) {
            return Ok(Outcome::NotFinite);
        }
        let tolerance = self.precision() * largest;
        self.compare(&tensors, &expected, tolerance)?;
        self.compare_slopes(&tensors, &expected, &leaves, &inputs, tolerance, &mut rng)?;
        Ok(Outcome::Compared)
    }

    /// Few distinct values, so that ties and zeros are common. Slopes are the direction in which
    /// gradients are checked.
    fn array(&self, tensor: usize, wants_gradients: bool, rng: &mut Rng) -> Array {
        let spec = &self.program.tensors[tensor];
        let shape = self.program.shape(tensor, self.sizes);
        let is_tracked = wants_gradients && spec.role.is_operand() && rng.usize(..4) > 0;
        let has_stray = rng.usize(..30) == 0;
        let element = |_| match (spec.role, spec.dtype) {
            (Role::Positions(size), _) => {
                Value::Int(rng.i64(0..self.sizes[size].clamp(1, 250) as i64 + i64::from(has_stray)))
            }
            (_, model::DType::Bool) => Value::Int(rng.i64(0..2)),
            (_, model::DType::U8) => Value::Int(rng.i64(0..7)),
            (_, model::DType::I32 | model::DType::I64) => Value::Int(rng.i64(-6..7)),
            _ => Value::Float(
                f64::from(rng.i32(-12..13)) / 8.0,
                if is_tracked { rng.f64() + 0.5 } else { 0.0 },
            ),
        };
        Array { values: (0..shape.iter().product()).map(element).collect(), shape }
    }

    fn uses(&self, dtype: model::DType) -> bool {
        self.program.tensors.iter().any(|tensor| tensor.dtype == dtype)
    }

    fn precision(&self) -> f64 {
        match () {
            () if self.uses(model::DType::F16) => 4e-3,
            () if self.uses(model::DType::F32) => 2e-5,
            () => 1e-11,
        }
    }

    fn compare(&self, tensors: &Tensors, expected: &[Array], tolerance: f64) -> Result<(), Fault> {
        for (at, (tensor, expected)) in tensors.iter().zip(expected).enumerate() {
            let Some(tensor) = tensor else { continue };
            if tensor.shape() != expected.shape {
                return Err(
                    format!("x{at} is {:?}, not {:?}", tensor.shape(), expected.shape).into()
                );
            }
            let tolerance = if self.program.tensors[at].is_exact { 0.0 } else { tolerance };
            let values = no_grad(|| tensor.widened()).to_vec();
            for (flat, (got, want)) in values.into_iter().zip(&expected.values).enumerate() {
                if got.is_nan() || (got - want.as_f64()).abs() > tolerance {
                    return Err(format!("element {flat} of x{at} is {got}, not {want:?}").into());
                }
            }
        }
        Ok(())
    }

    /// The gradient of a weighted sum of all that was written, along the inputs' slopes, must be
    /// that sum's slope.
    fn compare_slopes(
        &self,
        tensors: &Tensors,
        expected: &[Array],
        leaves: &[Tensor<f64>],
        inputs: &[Array],
        tolerance: f64,
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        let (mut want, mut terms, mut loss) = (0.0, 1.0, None::<Tensor<f64, shape![]>>);
        for ((tensor, expected), spec) in tensors.iter().zip(expected).zip(&self.program.tensors) {
            let is_written = matches!(spec.role, Role::Output | Role::Target);
            let Some(tensor) = tensor.as_ref().filter(|_| is_written && rng.usize(..5) > 0) else {
                continue;
            };
            let weights: Vec<f64> =
                expected.values.iter().map(|_| f64::from(rng.i32(-8..9)) / 8.0).collect();
            want += weights.iter().zip(&expected.values).map(|(w, v)| w * v.slope()).sum::<f64>();
            terms += weights.len() as f64;
            let tensor = tensor.widened();
            let weights = Tensor::from_vec(&expected.shape[..], weights)?.to(&tensor.device())?;
            let part = tensor_fn!(sum(tensor * weights));
            loss = Some(loss.map_or(part.clone(), |loss| tensor_fn!(loss + part)));
        }
        match loss.filter(Tensor::requires_grad).map(|loss| loss.try_backward()) {
            Some(Err(error)) if error.kind() == ErrorKind::Budget => return Ok(()),
            result => result.transpose()?,
        };
        let (mut got, mut spread) = (0.0, 0.0);
        for (leaf, input) in leaves.iter().zip(inputs) {
            for (gradient, value) in leaf.grad().iter().flat_map(Tensor::to_vec).zip(&input.values)
            {
                got += gradient * value.slope();
                spread += gradient * gradient;
            }
        }
        let is_close = (got - want).abs()
            <= 2.0 * (tolerance * terms.sqrt() + self.precision() * spread.sqrt());
        if is_close { Ok(()) } else { Err(format!("the slope is {got}, not {want}").into()) }
    }
}
