//! The element-wise kernels that the library needs below the macro: fills, strided copies, and the
//! sums of gradients.

use super::copy::SERIAL_BYTES;
use super::{Array, Location, RawView};
use crate::backend::{Bindings, Contents, Device, Task};
use crate::{DType, Element, Result, explain};
use std::mem::MaybeUninit;
use std::ops::Add;
use tensor_fn_kernels::cpu::library;
use tensor_fn_kernels::kernel::{AxisSet, Buffer, Input, Interval, Kernel, Node, NodeKind};
use tensor_fn_kernels::{Number, Op};

/// What to store in each element of a view. Other views have its shape and device.
#[derive(Clone, Copy)]
pub(super) enum NewElements<'a> {
    /// An element, as the unsigned integer of its size.
    Bits(u64),
    CopyOf(&'a RawView<'a>),
    /// One or two terms of the view's compute type. The first of two may be the view itself.
    SumOf(&'a [&'a RawView<'a>]),
}

impl Array {
    pub(crate) fn full<T: Element>(shape: &[usize], value: T, device: &Device) -> Result<Self> {
        // SAFETY: each branch writes every element, and the new array has no other owner.
        let array = unsafe {
            let bytes = std::slice::from_raw_parts((&raw const value).cast(), size_of::<T>());
            // One number, such as the seed of `backward`, is not worth a kernel.
            let is_one = shape.iter().all(|&size| size == 1);
            let contents = if is_one { Contents::CopyOf(bytes) } else { Contents::Uninit };
            let array = Self::new(T::DTYPE, shape, device, contents)?;
            if array.is_on_host() && array.bytes() <= SERIAL_BYTES {
                array.as_view().as_mut_slice().fill(MaybeUninit::new(value));
            } else if !is_one {
                array.as_view().store(NewElements::Bits(unsigned(bytes)))?;
            }
            array
        };
        if let Number::Int(value) = value.to_number() {
            array.note_interval(Interval::only(value));
        }
        Ok(array)
    }

    /// The sum of arrays of one shape, device and compute type, rounded to `dtype`.
    pub(crate) fn sum_of(terms: &[&RawView<'_>], dtype: DType) -> Result<Self> {
        // SAFETY: the kernel writes every element of the new array, which has no other owner.
        unsafe {
            let sum = Self::uninit(dtype, &terms[0].layout.shape, &terms[0].device())?;
            let (view, value) = (sum.as_view(), NewElements::SumOf(terms));
            view.listed(value, || view.store(value))?;
            Ok(sum)
        }
    }

    /// The same floats in another dtype of their compute type, copied only if need be.
    pub(crate) fn into_dtype(self, dtype: DType) -> Result<Self> {
        if self.dtype == dtype { Ok(self) } else { Self::sum_of(&[&self.as_view()], dtype) }
    }

    /// The one element of an array of integers.
    pub(crate) fn integer(&self) -> Result<i128> {
        let bits = i128::from(unsigned(self.to_contiguous_host()?.host_bytes()));
        let (least, greatest) = self.dtype.integer_range().expect("it holds integers");
        Ok(if bits > greatest { bits + 2 * least } else { bits })
    }
}

/// The integer of up to 8 bytes in this machine's order.
fn unsigned(bytes: &[u8]) -> u64 {
    let push = |high: u64, &byte: &u8| high << 8 | u64::from(byte);
    if cfg!(target_endian = "big") {
        bytes.iter().fold(0, push)
    } else {
        bytes.iter().rfold(0, push)
    }
}

impl RawView<'_> {
    /// # Safety
    /// The caller must have exclusive access to these elements.
    pub(crate) unsafe fn clear(&self) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.store(NewElements::Bits(0)) }
    }

    /// Adds floats of this view's shape, device and compute type.
    ///
    /// # Safety
    /// The caller must have exclusive access to these elements.
    pub(crate) unsafe fn add(&self, term: &RawView<'_>) -> Result<()> {
        unsafe fn in_a_loop<T: Copy + Add<Output = T>>(total: &RawView<'_>, term: &RawView<'_>) {
            // SAFETY: passed on to the caller, who has checked the dtype.
            unsafe {
                let pairs = total.as_mut_slice::<T>().iter_mut().zip(term.as_slice::<T>());
                pairs.for_each(|(total, &term)| _ = total.write(total.assume_init() + term));
            }
        }
        let is_plain = |view: &RawView<'_>| view.is_on_host() && view.layout.is_contiguous();
        let is_small = is_plain(self) && is_plain(term) && self.bytes() <= SERIAL_BYTES / 4;
        let are_all = |dtype| is_small && [self.dtype, term.dtype] == [dtype; 2];
        let value = NewElements::SumOf(&[self, term]);
        // SAFETY: passed on to the caller.
        self.listed(value, || unsafe {
            if are_all(DType::F32) {
                in_a_loop::<f32>(self, term);
            } else if are_all(DType::F64) {
                in_a_loop::<f64>(self, term);
            } else {
                self.store(value)?;
            }
            Ok(())
        })
    }

    /// Runs `work`, which stores `value`, as a kernel that `explain` lists.
    pub(super) fn listed(
        &self,
        value: NewElements<'_>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if self.bytes() == 0 {
            return Ok(());
        }
        let describe = || {
            let (kernel, buffers, _) = self.kernel(value);
            explain::Listing { kernel, buffers, names: Vec::new(), is_whole: true }
        };
        explain::watch(&self.device(), || vec![describe()], work)
    }

    /// # Safety
    /// The caller must have exclusive access to these elements, and bits must be a valid one.
    pub(super) unsafe fn store(&self, value: NewElements<'_>) -> Result<()> {
        if self.bytes() == 0 {
            return Ok(());
        }
        let (kernel, buffers, locations) = self.kernel(value);
        let memory = &|buffer: usize| locations[buffer].handle();
        let bindings = Bindings { buffers: &buffers, memory, scratch: None };
        let task = Task { kernel: &kernel, memo: None, follows: false };
        // SAFETY: the kernel touches only the views' elements, and the caller lends us the target.
        unsafe { self.device().backend().submit(&[task], bindings) }.map(drop)
    }

    fn kernel(&self, value: NewElements<'_>) -> (Kernel, Vec<Buffer>, Vec<Location>) {
        let (sources, is_sum) = match &value {
            NewElements::Bits(_) => (&[][..], false),
            NewElements::CopyOf(source) => (std::slice::from_ref(source), false),
            NewElements::SumOf(terms) => (*terms, true),
        };
        // Only a sum computes. The rest moves integers, so that no NaN loses its payload.
        let dtype = if is_sum { self.dtype.compute() } else { self.dtype.of_raw_bits() };
        let others = sources.iter().copied().filter(|&source| !std::ptr::eq(source, self));
        let views = [self].into_iter().chain(others).zip(["target", "source", "term"]);
        let buffers = views.map(|(view, name)| {
            assert!(view.location.file().is_none() && view.device() == self.device());
            assert!(view.layout.shape == self.layout.shape);
            let (buffer, location) = view.clone().into_buffer(name);
            let stored = if is_sum { buffer.dtype } else { buffer.dtype.of_raw_bits() };
            assert!(stored.compute() == dtype);
            (Buffer { dtype: stored, ..buffer }, location)
        });
        let (buffers, locations): (Vec<_>, Vec<_>) = buffers.unzip();

        let copy = |from: usize| Kernel::copy(from, 0, &self.layout.shape, dtype);
        let mut kernel: Kernel = copy(buffers.len() - 1);
        if let NewElements::Bits(bits) = value {
            let kind = NodeKind::Number(Number::Int(bits.into()), None);
            kernel.nodes[0] = Node { dtype, axes: AxisSet::EMPTY, kind };
        } else if sources.len() == 2 {
            let inputs = [1, 0].map(|node| Input { node, uniform: false }).into_iter().collect();
            let kind = NodeKind::Apply(library::function(Op::Add, dtype), inputs);
            kernel.nodes.append(&mut copy(buffers.len() - 2).nodes);
            kernel.nodes.push(Node { dtype, axes: kernel.axes, kind });
            kernel.sinks[0].value = 2;
        }
        (kernel, buffers, locations)
    }
}
