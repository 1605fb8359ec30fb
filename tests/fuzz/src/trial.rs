//! One run of one program: random sizes, elements and layouts, and the comparison.

use crate::tensors::{Tensors, from_array, operand};
use crate::{Compiled, elements};
use fastrand::Rng;
use std::fmt;
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_model::{
    self as model, Array, LONG, Program, ROUNDINGS_IN_A_SUM, Real, Refused, Role, SIZES, Scales,
    evaluate,
};

pub struct Trial<'a> {
    program: &'a Program,
    seed: u64,
    sizes: [usize; SIZES],
    /// Which wild elements it has, if not tame ones.
    draw: Option<u64>,
}

/// A trial's operands, and what the evaluator makes of them.
pub struct Case {
    inputs: Vec<Array>,
    expected: Vec<Array>,
    verdict: Result<Scales, Refused>,
    /// For the layouts and the loss.
    rng: Rng,
}

pub enum Outcome {
    Compared,
    /// Both sides refused it, and no operand changed.
    Refused,
    /// A NaN, an infinity or a near tie came up, which leaves no tolerance to compare within.
    Inconclusive,
}

type Fault = Box<dyn std::error::Error>;

impl fmt::Display for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trial {} at sizes {:?}", self.seed, self.sizes)?;
        self.draw.map_or(Ok(()), |draw| write!(f, " with wild elements {draw}"))
    }
}

impl<'a> Trial<'a> {
    pub fn new(program: &'a Program, seed: u64) -> Self {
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
        let mut shortenable = SIZES;
        if program.is_numerical {
            // Sums that outnumber the operands' elements are computed again for the gradient.
            let (short, long) = ([24, 24, 36][rng.usize(..3)], rng.usize(48..400));
            sizes = match seed.is_multiple_of(2) {
                true => [short + rng.usize(1..4), short + rng.usize(1..4), short],
                false => [rng.usize(2..12), rng.usize(2..12), long],
            };
            shortenable = LONG;
        }
        while program.work(sizes) > most_work {
            let at = rng.usize(..shortenable);
            sizes[at] = sizes[at].div_ceil(2);
        }
        Self { program, seed, sizes, draw: None }
    }

    pub fn with_wild_elements(self, draw: u64) -> Self {
        Self { draw: Some(draw), ..self }
    }

    pub fn is_short(&self) -> bool {
        self.program.work(self.sizes) < 5e3
    }

    pub fn is_wild(&self) -> bool {
        self.draw.is_some()
    }

    pub fn case(&self) -> Case {
        let mut rng = Rng::with_seed(!self.seed);
        let wants_gradients = rng.bool() || self.program.is_numerical;
        let tame = |at| elements::tame(self.program, at, self.sizes, wants_gradients, &mut rng);
        let mut inputs: Vec<Array> = (0..self.program.tensors.len()).map(tame).collect();
        if let Some(draw) = self.draw {
            let mut rng = Rng::with_seed(self.seed << 8 | draw);
            elements::make_wild(self.program, &mut inputs, &mut rng);
        }
        let mut expected = inputs.clone();
        let verdict = evaluate(self.program, self.sizes, &mut expected);
        Case { inputs, expected, verdict, rng }
    }

    /// An executor takes the operands from the host's memory.
    pub fn run(
        &self,
        Case { inputs, expected, verdict, rng }: &Case,
        compiled: Compiled,
        executor: Option<&Executor>,
    ) -> Result<Outcome, Fault> {
        if self.is_wild() && verdict.as_ref().is_ok_and(|scales| scales.largest.is_infinite()) {
            return Ok(Outcome::Inconclusive);
        }
        let device = if executor.is_some() { Device::cpu() } else { tensor_fn_tests::device() };
        let (mut rng, mut leaves) = (rng.clone(), Vec::new());
        let mut tensors = Tensors::new();
        for (spec, array) in self.program.tensors.iter().zip(inputs) {
            let leaf = from_array(array, &device)?;
            let is_tracked = array.values.iter().any(|value| value.real().slope != 0.0);
            let leaf = if is_tracked { leaf.with_grad() } else { leaf };
            tensors
                .push(spec.role.is_operand().then(|| operand(&leaf, spec.dtype, rng.usize(..6))));
            leaves.push(leaf);
        }

        let mut call = || compiled(&mut tensors, self.sizes.map(|size| size as i64));
        let result = match executor {
            Some(executor) => executor.install(call),
            None => call(),
        };
        let scales = match (verdict, result) {
            (Ok(scales), Ok(())) => scales,
            (Err(_), Ok(())) => return Err("it should have been refused".into()),
            (Ok(_), Err(error)) if !self.may_refuse(error.kind()) => return Err(error.into()),
            (_, Err(_)) => {
                self.compare(&tensors, inputs, 0.0)?;
                return Ok(Outcome::Refused);
            }
        };
        if !scales.largest.is_finite() {
            return Ok(Outcome::Inconclusive);
        }
        self.compare(&tensors, expected, self.tame_precision() * scales.largest)?;
        self.compare_slopes(&tensors, expected, &leaves, inputs, scales, &mut rng)?;
        Ok(Outcome::Compared)
    }

    fn may_refuse(&self, kind: ErrorKind) -> bool {
        kind == ErrorKind::Budget
            || (kind == ErrorKind::Position && self.program.has_rows_in_a_branch_of_a_step())
    }

    fn uses(&self, dtype: model::DType) -> bool {
        self.program.tensors.iter().any(|tensor| tensor.dtype == dtype)
            || self.program.casts.contains(&dtype)
    }

    /// Tame elements give errors that mostly cancel, and must keep this bound too, relative to the
    /// largest value. It is the tighter one for sums of many thousands of terms.
    fn tame_precision(&self) -> f64 {
        match () {
            () if self.is_wild() => f64::INFINITY,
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
                let want = want.real();
                if got.is_nan() || (got - want.value).abs() > tolerance.min(want.error) {
                    let Real { value, error, .. } = want;
                    let fault = format!("is {got:e}, not within {error:e} of {value:e}");
                    return Err(format!("element {flat} of x{at} {fault}").into());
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
        scales: &Scales,
        rng: &mut Rng,
    ) -> Result<(), Fault> {
        let narrowest = [model::DType::F16, model::DType::BF16, model::DType::F32];
        let narrowest =
            narrowest.into_iter().find(|&at| self.uses(at)).unwrap_or(model::DType::F64);
        let compute = narrowest.compute();
        let ulps = ROUNDINGS_IN_A_SUM * compute.epsilon();
        let (mut want, mut error) = (0.0, compute.least() * scales.gross_slopes);
        let (mut terms, mut gain, mut reach, mut loss) =
            (1.0, 0.0, 0.0, None::<Tensor<f64, shape![]>>);
        for ((tensor, expected), spec) in tensors.iter().zip(expected).zip(&self.program.tensors) {
            let is_written = matches!(spec.role, Role::Output | Role::Target);
            let Some(tensor) = tensor.as_ref().filter(|_| is_written && rng.usize(..5) > 0) else {
                continue;
            };
            let weights: Vec<f64> =
                expected.values.iter().map(|_| f64::from(rng.i32(-8..9)) / 8.0).collect();
            for (weight, y) in weights.iter().zip(expected.values.iter().map(|y| y.real())) {
                want += weight * y.slope;
                error += weight.abs() * (y.slope_error + ulps * y.gross_slope);
                gain += y.gain;
                reach += weight.abs() * y.gross_slope;
            }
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
        let (mut got, mut gross, mut spread) = (0.0, 0.0, 0.0);
        for (leaf, input) in leaves.iter().zip(inputs) {
            for (gradient, x) in leaf.grad().iter().flat_map(Tensor::to_vec).zip(&input.values) {
                let term = gradient * x.real().slope;
                (got, gross, spread) = (got + term, gross + term.abs(), term.hypot(spread));
                error += narrowest.least() * x.real().gross_slope;
            }
        }
        // Each gradient is rounded to its dtype. Wild slopes have random signs, so that cancels.
        error += narrowest.epsilon() * if self.is_wild() { 3.0 * spread } else { gross };
        let tame_error = 2.0 * self.tame_precision() * (scales.largest * terms.sqrt() + spread);
        let is_right = match got.is_finite() {
            true => (got - want).abs() <= error.min(tame_error),
            false if self.is_wild() => gain.is_nan() || gain > narrowest.greatest(),
            // A tame slope is at least 0.5, so this bounds each gradient.
            false => 2.0 * reach > narrowest.greatest(),
        };
        if is_right {
            return Ok(());
        }
        Err(format!("the slope is {got:e}, not within {error:e} of {want:e}").into())
    }
}
