//! Hands a saved case's inputs to a kernel, and its results to the harness.

use std::cell::RefCell;

use bench_harness::{Bench, Case, Result};
use tensor_fn::prelude::*;

pub type Vector<T = f64> = Tensor<T, shape![dyn]>;
pub type Matrix<T = f64> = Tensor<T, shape![dyn, dyn]>;
pub type Cube = Tensor<f64, shape![dyn, dyn, dyn]>;

/// A kernel's name in NPBench, and what times it.
pub type Kernel = (&'static str, fn(&Trial) -> Result);

pub struct Trial<'a> {
    pub case: &'a Case,
    pub bench: &'a Bench<'a>,
}

/// Times a function on the case's inputs, in their order. Each is named with its type.
macro_rules! kernel {
    ($name:literal, |$($input:ident: $type:ty),*| $call:expr) => {
        ($name, |trial| {
            let mut arrays = trial.case.inputs.iter();
            let mut next = || arrays.next().ok_or("an input is missing");
            $(let $input: $type = crate::trial::Input::of(next()?)?;)*
            trial.bench.time("plain", || $call, |result| crate::trial::Outputs::elements(&result))
        })
    };
}
pub(crate) use kernel;

/// A complex tensor, as its two parts.
pub struct Complex<P> {
    pub re: P,
    pub im: P,
}

pub trait Input: Sized {
    fn read(shape: &[usize], data: &[f32]) -> Result<Self>;

    fn of(array: &bench_harness::Array) -> Result<Self> {
        Self::read(&array.shape, &array.data)
    }
}

impl Input for f64 {
    fn read(_: &[usize], data: &[f32]) -> Result<Self> {
        Ok(data[0].into())
    }
}

impl Input for usize {
    fn read(_: &[usize], data: &[f32]) -> Result<Self> {
        Ok(data[0] as usize)
    }
}

impl<T: Element, S: Shape> Input for Tensor<T, S> {
    fn read(shape: &[usize], data: &[f32]) -> Result<Self> {
        Ok(Tensor::from_fn(shape, |at| data[at]).cast::<T>().into_shaped()?)
    }
}

impl<P: Input> Input for Complex<P> {
    fn read(shape: &[usize], data: &[f32]) -> Result<Self> {
        let (re, im) = data.split_at(data.len() / 2);
        Ok(Self { re: P::read(&shape[1..], re)?, im: P::read(&shape[1..], im)? })
    }
}

/// One that each call updates in place.
impl<P: Input> Input for RefCell<P> {
    fn read(shape: &[usize], data: &[f32]) -> Result<Self> {
        P::read(shape, data).map(RefCell::new)
    }
}

pub trait Outputs {
    fn elements(&self) -> Vec<Vec<f32>>;
}

impl<T: Element, S: Shape> Outputs for Tensor<T, S> {
    fn elements(&self) -> Vec<Vec<f32>> {
        vec![self.cast::<f32>().to_vec()]
    }
}

impl<P: Outputs> Outputs for Complex<P> {
    fn elements(&self) -> Vec<Vec<f32>> {
        vec![[self.re.elements(), self.im.elements()].concat().concat()]
    }
}

impl<A: Outputs, B: Outputs> Outputs for (A, B) {
    fn elements(&self) -> Vec<Vec<f32>> {
        [self.0.elements(), self.1.elements()].concat()
    }
}

impl<A: Outputs, const N: usize> Outputs for [A; N] {
    fn elements(&self) -> Vec<Vec<f32>> {
        self.iter().flat_map(A::elements).collect()
    }
}
