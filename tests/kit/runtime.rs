//! Times what the runtime adds to kernels, or spares them: repeated calls, checks of positions, an
//! optimiser's step, TF32 and copies between GPUs. The host's clock times them, since waits count.

use crate::table::duration;
use bench_harness::Result;
use std::time::Instant;
use tensor_fn::optim::{Adam, Parameter};
use tensor_fn::prelude::*;

/// How long each row is timed for.
const SECONDS: f64 = 0.3;

struct Table {
    gpu: Cuda,
    is_timed: bool,
}

/// Checks each row's result, and prints its time unless this is a smoke test.
pub fn print(is_timed: bool) -> Result {
    let table = Table { gpu: Cuda::new(0)?, is_timed };
    println!("On the {}:\n\n| Call | Time |\n| --- | --: |", table.gpu.name());
    table.small_calls()?;
    table.cross_entropy()?;
    table.optimiser()?;
    table.training_step()?;
    table.products()?;
    table.copy_between_gpus()
}

impl Table {
    fn sizes<const N: usize>(&self, timed: [usize; N], smoke: [usize; N]) -> [usize; N] {
        if self.is_timed { timed } else { smoke }
    }

    fn filled(&self, shape: &[usize], value: f32) -> Result<Tensor<f32, AnyShape, Cuda>> {
        Ok(Tensor::full(shape, value).to(&self.gpu)?)
    }

    /// `call` gives a tensor, whose first element must at first be `want`.
    fn row<S: Shape>(
        &self,
        name: &str,
        want: f64,
        mut call: impl FnMut() -> Tensor<f32, S, Cuda>,
    ) -> Result {
        let result = call();
        let got = f64::from(result.at(&vec![0; result.ndim()][..]));
        if got.is_nan() || (got - want).abs() > 1e-4 * want.abs() {
            return Err(format!("{name}: the result is {got}, not {want}").into());
        }
        let (device, mut calls) = (result.device(), 1);
        drop(result);
        let cell = loop {
            if !self.is_timed {
                break "right".into();
            }
            let start = Instant::now();
            (0..calls).for_each(|_| drop(call()));
            device.synchronize()?;
            let seconds = start.elapsed().as_secs_f64();
            if seconds >= SECONDS {
                break duration(seconds / f64::from(calls));
            }
            calls *= 2;
        };
        println!("| {name} | {cell} |");
        Ok(())
    }

    fn small_calls(&self) -> Result {
        let (x, places) = (self.filled(&[64, 16], 3.0)?, self.filled(&[256], 5.0)?);
        self.row("A map of 1,024 elements", 12.0, || tensor_fn!(x * x + x))?;
        let ids = Tensor::full([256], 5i32).to(&self.gpu)?;
        self.row(
            "A small gather, by uploaded positions",
            3.0,
            || tensor_fn!(let y[b, d] = x[ids[b], d]; y),
        )?;
        self.row(
            "The same, by positions that the GPU must check",
            3.0,
            || tensor_fn!(let y[b, d] = x[places[b] as i32, d]; y),
        )
    }

    fn cross_entropy(&self) -> Result {
        let [rows, classes] = self.sizes([4096, 50257], [8, 33]);
        let (x, y) =
            (self.filled(&[rows, classes], 1.0)?, Tensor::full([rows], 1i64).to(&self.gpu)?);
        let name = format!("Cross-entropy and its gradient, {rows} × {classes}");
        self.row(&name, 1.0 / (rows * classes) as f64, || {
            let x = x.with_grad();
            tensor_fn!(mean(|b| logsumexp(|c| x[b, c]) - x[b, y[b]])).backward();
            x.grad().expect("it has just got one")
        })
    }

    fn optimiser(&self) -> Result {
        let [count, width] = self.sizes([100, 768], [6, 4]);
        let shape = |at: usize| [width * if at.is_multiple_of(2) { 1 } else { width }];
        let filled =
            |value| (0..count).map(|at| self.filled(&shape(at), value)).collect::<Result<Vec<_>>>();
        let mut all: Vec<_> = filled(1.0)?.into_iter().map(|it| it.with_grad()).collect();
        let (gradients, mut adam) = (filled(2.0)?, Adam::new(0.25));
        self.row(
            &format!("Adam over {count} parameters, of {width} and {width}² in turn"),
            0.75,
            || {
                all.iter()
                    .zip(&gradients)
                    .for_each(|(parameter, gradient)| parameter.set_grad(gradient));
                adam.step(&mut Vec::from_iter(all.iter_mut().map(|it| it as &mut dyn Parameter)));
                all[0].detach()
            },
        )
    }

    fn training_step(&self) -> Result {
        let [tokens, width, classes] = self.sizes([1024, 128, 8192], [8, 4, 33]);
        let mut table = self.filled(&[classes, width], 0.1)?.with_grad();
        let mut head = self.filled(&[width, classes], 0.1)?.with_grad();
        let (text, mut adam) =
            (Tensor::from_fn([tokens + 1], |at| (at * 7 % classes) as i32), Adam::new(1e-3));
        let name = format!("A bigram model's training step, with the upload of {tokens} tokens");
        self.row(&name, (classes as f64).ln(), || {
            let text = text.to_async(&self.gpu).expect("the GPU has room");
            let (ids, y) = (text.slice(..tokens), text.slice(1..));
            tensor_fn!(x[b, c] = table[ids[b], d] * head[d, c]);
            let loss = tensor_fn!(mean(|b| logsumexp(|c| x[b, c]) - x[b, y[b]]));
            loss.backward();
            adam.step(&mut [&mut table, &mut head]);
            loss
        })
    }

    fn products(&self) -> Result {
        let [side] = self.sizes([4096], [32]);
        let x = self.filled(&[side, side], 0.5)?;
        for (is_allowed, mode) in [(true, "TF32"), (false, "`f32`")] {
            self.gpu.allow_tf32(is_allowed);
            let name = format!("A product of {side}³, in {mode}");
            self.row(&name, side as f64 / 4.0, || tensor_fn!(let y[i, j] = x[i, k] * x[k, j]; y))?;
        }
        Ok(())
    }

    fn copy_between_gpus(&self) -> Result {
        let [mebibytes] = self.sizes([256], [1]);
        let name = format!("A copy of {mebibytes} MiB to another GPU");
        let Ok(second) = Cuda::new(1) else {
            println!("| {name} | left out: there is one GPU |");
            return Ok(());
        };
        let x = self.filled(&[mebibytes << 18], 7.0)?;
        self.row(&name, 7.0, || x.to_async(&second).expect("the GPU has room"))
    }
}
