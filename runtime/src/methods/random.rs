//! Random tensors.
//!
//! An element is a function of the seed and of its number in the calling thread's sequence, through
//! a counter-based generator. So a formula makes it, on any device and on any number of threads.

use crate::Integer;
use crate::backend::{Device, Placement};
use crate::error::or_panic;
use crate::sequence::Sequence;
use crate::shape::IntoShape;
use crate::storage::Array;
use crate::{DType, Dyn, Element, Error, ErrorKind, Float, Result, Tensor, try_tensor_fn};
use tensor_fn_kernels::Number;

/// The elements of a new tensor, in row-major order.
type Flat<T> = Tensor<T, (Dyn,)>;

/// A new tensor. `fill` overwrites all of it, from two words of the sequence for each element.
fn generate<T: Element>(
    shape: &[usize],
    device: &Device,
    fill: impl FnOnce(&mut Flat<T>, Sequence) -> Result<()>,
) -> Result<Array> {
    // SAFETY: each `fill` in this module writes every element and reads none.
    let unwritten = unsafe { Array::uninit(T::DTYPE, shape, device)? };
    let mut flat = Tensor::from_raw(unwritten.reshaped(&[unwritten.len()])?);
    // A write to shared storage would copy it first.
    drop(unwritten);
    let sequence = Sequence::take(2 * flat.len() as u64);
    fill(&mut flat, sequence)?;
    flat.raw.array.reshaped(shape)
}

fn uniform<T: Float>(out: &mut Flat<T>, Sequence { key, start }: Sequence) -> Result<()> {
    // Digits that the type lacks are cut off, since rounding them could give 1.
    let digits = T::__DIGITS;
    let (cut, step) = (1.0 / (1u64 << (53 - digits)) as f64, 1.0 / (1u64 << digits) as f64);
    try_tensor_fn! {
        *out[i] = (floor((__random_bits(key, start + 2 * i as u64) / 0x800) as f64 * cut) * step) as T
    }
}

/// The Box-Muller transform. The radius comes from a number in (0, 1].
fn normal<T: Float>(out: &mut Flat<T>, Sequence { key, start }: Sequence) -> Result<()> {
    use std::{f32, f64};

    if const { matches!(T::DTYPE, DType::F64) } {
        let step = 1.0 / (1u64 << 53) as f64;
        let angle_step = step * f64::consts::TAU;
        try_tensor_fn! {
            let word = |counter| (__random_bits(key, start + counter) / 0x800) as f64;
            *out[i] = (sqrt(-2.0 * ln((word(2 * i as u64) + 1.0) * step))
                * cos(word(2 * i as u64 + 1) * angle_step)) as T
        }
    } else {
        // One word is enough: its upper 40 bits reach 7.4 standard deviations.
        let step = 1.0 / (1u64 << 40) as f32;
        let angle_step = f32::consts::TAU / (1 << 24) as f32;
        try_tensor_fn! {
            let sample = |word| sqrt(-2.0 * ln((word / 0x100_0000 + 1) as f32 * step))
                * cos((word % 0x100_0000) as f32 * angle_step);
            *out[i] = sample(__random_bits(key, start + 2 * i as u64)) as T
        }
    }
}

/// `low` plus the whole part of `count` times a fraction of 128 bits, which leaves no bias that
/// could be measured, however large `count` is.
fn integers<T: Integer>(
    out: &mut Flat<T>,
    Sequence { key, start }: Sequence,
    low: u64,
    count: u64,
) -> Result<()> {
    try_tensor_fn! {
        let upper = |x| x / 0x1_0000_0000;
        let lower = |x| x % 0x1_0000_0000;
        let middle = |x| upper(x) * lower(count) + upper(lower(x) * lower(count));
        let overflow = |x| upper(x) * upper(count) + upper(middle(x))
            + upper(lower(x) * upper(count) + lower(middle(x)));
        let scaled = |a, b| overflow(a) + (a * count + overflow(b) < a * count) as u64;
        let word = |counter| __random_bits(key, start + counter);
        *out[i] = (low + scaled(word(2 * i as u64), word(2 * i as u64 + 1))) as T
    }
}

/// Random constructors. [`seed`](crate::seed) makes them repeat.
impl<T: Float> Tensor<T> {
    /// Uniform from 0 up to, but never, 1.
    #[doc = example!("assert!(Tensor::<f32>::rand([100]).max().item() < 1.0);")]
    #[track_caller]
    pub fn rand<S: IntoShape>(shape: S) -> Tensor<T, S::Shape> {
        or_panic(Self::rand_on(shape, &Device::cpu()))
    }

    /// Normal, with mean 0 and variance 1.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let weight: Tensor<f32, shape![784, 128]> = Tensor::randn(shape![784, 128]);
    /// assert!(weight.mean().item().abs() < 0.1);
    /// ```
    #[track_caller]
    pub fn randn<S: IntoShape>(shape: S) -> Tensor<T, S::Shape> {
        or_panic(Self::randn_on(shape, &Device::cpu()))
    }

    /// As [`rand`](Self::rand), in place on a device.
    #[doc = example!(
        "assert!(Tensor::<f32>::rand_on([100], &Device::best())?.min().item() >= 0.0);"
    )]
    pub fn rand_on<S: IntoShape, D: Placement>(
        shape: S,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        generate(&shape.into_sizes(), &device.device(), uniform::<T>).map(Tensor::from_raw)
    }

    /// As [`randn`](Self::randn), in place on a device.
    #[doc = example!(
        "assert!(Tensor::<f32>::randn_on([100], &Device::best())?.max().item() < 10.0);"
    )]
    pub fn randn_on<S: IntoShape, D: Placement>(
        shape: S,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        generate(&shape.into_sizes(), &device.device(), normal::<T>).map(Tensor::from_raw)
    }
}

impl<T: Float, S, D> Tensor<T, S, D> {
    /// As [`rand`](Tensor::rand), with this tensor's dtype, shape and device.
    #[doc = example!("assert_eq!(tensor![5.0f32, 6.0].rand_like().floor().to_vec(), [0.0, 0.0]);")]
    #[track_caller]
    pub fn rand_like(&self) -> Self {
        Self::from_raw(or_panic(generate(self.shape(), &self.device(), uniform::<T>)))
    }

    /// As [`randn`](Tensor::randn), with this tensor's dtype, shape and device.
    #[doc = example!("assert_eq!(tensor![5.0f32, 6.0].randn_like().shape(), [2]);")]
    #[track_caller]
    pub fn randn_like(&self) -> Self {
        Self::from_raw(or_panic(generate(self.shape(), &self.device(), normal::<T>)))
    }
}

impl<T: Integer> Tensor<T> {
    /// Uniform over the integers from `low` up to, but never, `high`.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let dice = Tensor::<u8>::randint(1, 7, shape![100]);
    /// assert!(dice.to_vec().iter().all(|face| (1..=6).contains(face)));
    /// ```
    ///
    /// # Panics
    /// Unless `low < high`.
    #[track_caller]
    pub fn randint<S: IntoShape>(low: T, high: T, shape: S) -> Tensor<T, S::Shape> {
        or_panic(Self::randint_on(low, high, shape, &Device::cpu()))
    }

    /// As [`randint`](Self::randint), in place on a device.
    #[doc = example!(
        "assert_eq!(Tensor::randint_on(3, 4, [2], &Device::best())?.to_vec(), [3, 3]);"
    )]
    pub fn randint_on<S: IntoShape, D: Placement>(
        low: T,
        high: T,
        shape: S,
        device: &D,
    ) -> Result<Tensor<T, S::Shape, D>> {
        if low >= high {
            let message = format!(
                "`randint` has no integer from {low} up to {high}: `high` is never drawn, so make it greater than `low`"
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        let [low, high] = [low, high].map(|bound| u64::from_number(bound.to_number()));
        let fill =
            |out: &mut Flat<T>, sequence| integers(out, sequence, low, high.wrapping_sub(low));
        generate(&shape.into_sizes(), &device.device(), fill).map(Tensor::from_raw)
    }

    /// The integers from 0 up to `len`, in a random order.
    ///
    /// ```
    /// use tensor_fn::prelude::*;
    ///
    /// let mut order = Tensor::<i64>::permutation(4).to_vec();
    /// order.sort();
    /// assert_eq!(order, [0, 1, 2, 3]);
    /// ```
    ///
    /// # Panics
    /// If the dtype cannot hold `len - 1`.
    #[track_caller]
    pub fn permutation(len: usize) -> Tensor<T, (Dyn,)> {
        or_panic(Self::permutation_on(len, &Device::cpu()))
    }

    /// As [`permutation`](Self::permutation), on a device. The shuffle itself runs on the host.
    #[doc = example!("assert_eq!(Tensor::<u8>::permutation_on(4, &Cpu)?.sum().item(), 6);")]
    pub fn permutation_on<D: Placement>(len: usize, device: &D) -> Result<Tensor<T, (Dyn,), D>> {
        if !Number::Int(len.saturating_sub(1) as i128).fits(T::DTYPE) {
            let message = format!(
                "a permutation of {len} does not fit in {}: use a wider dtype, such as i64",
                T::DTYPE
            );
            return Err(Error::new(ErrorKind::DType, message));
        }
        let words =
            generate(&[len], &Device::cpu(), |out: &mut Flat<u64>, Sequence { key, start }| {
                try_tensor_fn!(*out[i] = __random_bits(key, start + 2 * i as u64))
            })?;
        // Fisher and Yates's shuffle, inside out: each word gives way to the order that it decides.
        let mut order = Flat::<u64>::from_raw(words).into_vec();
        for next in 0..len {
            let place = ((u128::from(order[next]) * (next as u128 + 1)) >> 64) as usize;
            order[next] = order[place];
            order[place] = next as u64;
        }
        let order = order.into_iter().map(|place| T::from_number(Number::Int(place.into())));
        Self::from_vec((Dyn(len),), order.collect())?.to(device)
    }
}
