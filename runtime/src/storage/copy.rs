//! Moves elements between layouts and devices, bit for bit. Nothing here takes part in autograd.

use super::{Layout, RawTensor, RawView};
use crate::backend::{Device, DeviceMemory};
use crate::explain::Recorder;
use crate::launch::run_on_cpu;
use crate::shape::element_count;
use crate::storage::Storage;
use crate::{DType, Element, Result, scope};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Instant;
use std::{ptr, slice};
use tensor_fn_kernels::Number;
use tensor_fn_kernels::kernel::{Access, Affine, AxisSet, Buffer, Kernel, Node, NodeKind, Sink};

/// Up to this size a plain copy or fill is over before other threads could help.
const SERIAL_BYTES: usize = 1 << 20;

impl RawTensor {
    /// Zeros of any dtype.
    pub(crate) fn zeros(dtype: DType, shape: &[usize], device: &Device) -> Result<Self> {
        let len = element_count(shape, dtype)?;
        let storage = match device.as_cuda() {
            Some(gpu) => Arc::new(Storage::Device(DeviceMemory::zeroed(gpu, len * dtype.size())?)),
            None => Storage::zeroed(len, dtype)?,
        };
        Ok(Self { storage, dtype, layout: Layout::contiguous(shape), history: None })
    }

    pub(crate) fn full<T: Element>(shape: &[usize], value: T, device: &Device) -> Result<Self> {
        // SAFETY: either branch writes every element, and the new tensor has no other owner.
        unsafe {
            let tensor = Self::uninit(T::DTYPE, shape, device)?;
            if tensor.is_on_host() && tensor.len() * size_of::<T>() <= SERIAL_BYTES {
                tensor.as_view().host_elements_mut().fill(MaybeUninit::new(value));
            } else {
                tensor.as_view().fill(bits(value))?;
            }
            Ok(tensor)
        }
    }

    /// The same elements in row-major order, with no history. They are copied only if need be.
    pub(crate) fn to_contiguous(&self) -> Result<Self> {
        match self.layout.is_contiguous() {
            true => Ok(self.with_layout(self.layout.clone())),
            false => self.as_view().copy_to(&self.device()),
        }
    }

    /// A row-major copy with no history, which `explain` lists.
    pub(super) fn rearranged(&self) -> Result<Self> {
        // SAFETY: the copy writes every element of the new tensor, which has no other owner.
        unsafe {
            let copy = Self::uninit(self.dtype, self.shape(), &self.device())?;
            copy.as_view().rearrange_from(&self.as_view())?;
            Ok(copy)
        }
    }

    /// The same elements in row-major order on the host, copied only if need be.
    pub(crate) fn to_contiguous_host(&self) -> Result<Self> {
        if self.is_on_host() {
            self.to_contiguous()
        } else {
            self.as_view().copy_to(&Device::cpu())
        }
    }

    /// Copies the elements, if need be, so that they may be written in place.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        if !self.is_writable() {
            self.replace_data(self.as_view().copy_to(&self.device())?);
        }
        Ok(())
    }

    /// The bytes of a contiguous tensor on the host.
    pub(crate) fn host_bytes(&self) -> &[u8] {
        assert!(self.is_on_host() && self.layout.is_contiguous());
        // SAFETY: elements have no padding, and no one writes while we borrow the tensor.
        unsafe { host_slice(self.address(), self.len() * self.dtype.size()) }
    }
}

impl RawView<'_> {
    /// A new row-major tensor of these elements on `device`. An upload may still be under way.
    pub(crate) fn copy_to(&self, device: &Device) -> Result<RawTensor> {
        let (dtype, shape) = (self.dtype, &self.layout.shape[..]);
        match device.as_cuda() {
            Some(gpu) if *device != self.device() => {
                let staged;
                let bytes = if self.device_memory().is_none() && self.layout.is_contiguous() {
                    // SAFETY: the view borrows these bytes.
                    unsafe { host_slice(self.address(), self.bytes()) }
                } else {
                    staged = self.copy_to(&Device::cpu())?;
                    staged.host_bytes()
                };
                let storage = Arc::new(Storage::Device(DeviceMemory::from_host(gpu, bytes)?));
                Ok(RawTensor { storage, dtype, layout: Layout::contiguous(shape), history: None })
            }
            // SAFETY: the copy writes every element of the new tensor, which has no other owner.
            _ => unsafe {
                let copy = RawTensor::uninit(dtype, shape, device)?;
                copy.as_view().copy_from(self)?;
                Ok(copy)
            },
        }
    }

    /// Overwrites these elements with those of `source`, which has the same dtype and shape. It is
    /// on the same device, or else this view is contiguous and on the host.
    ///
    /// # Safety
    /// The caller must have exclusive access to these elements, which need not be initialised.
    pub(crate) unsafe fn copy_from(&self, source: &RawView<'_>) -> Result<()> {
        assert!(self.dtype == source.dtype && self.layout.shape == source.layout.shape);
        let bytes = self.bytes();
        if bytes == 0 {
            return Ok(());
        }
        let flat = self.layout.is_contiguous() && source.layout.is_contiguous();
        // SAFETY: both views are valid for their layouts, and the caller lends us the target.
        unsafe {
            match (self.device_memory(), source.device_memory()) {
                (None, None) if flat && bytes <= SERIAL_BYTES => {
                    self.host_elements_mut()
                        .copy_from_slice(host_slice::<MaybeUninit<u8>>(source.address(), bytes));
                    Ok(())
                }
                (None, Some(from)) if flat => {
                    from.download(source.place_in(from), self.host_elements_mut())
                }
                (None, Some(_)) => {
                    assert!(self.layout.is_contiguous(), "a download fills contiguous memory");
                    self.copy_from(&source.copy_to(&source.device())?.as_view())
                }
                (Some(to), Some(from)) if flat => {
                    to.copy_from(self.place_in(to), from, source.place_in(from), bytes)
                }
                _ => self.store(NodeKind::Load(self.every_position(1)), Some(source), None),
            }
        }
    }

    /// As [`copy_from`](Self::copy_from) on one device, for a method whose work `explain` lists.
    pub(super) unsafe fn rearrange_from(&self, source: &RawView<'_>) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            match scope::current().recorder.filter(|_| self.bytes() > 0) {
                None => self.copy_from(source),
                Some(recorder) => self.store(
                    NodeKind::Load(self.every_position(1)),
                    Some(source),
                    Some(&recorder),
                ),
            }
        }
    }

    /// Gives every element these bits.
    ///
    /// # Safety
    /// As for [`copy_from`](Self::copy_from), and the bits must be a value of the dtype.
    pub(crate) unsafe fn fill(&self, bits: u64) -> Result<()> {
        if self.bytes() == 0 {
            return Ok(());
        }
        // SAFETY: passed on to the caller.
        unsafe { self.store(NodeKind::Number(Number::Int(bits.into()), "bits"), None, None) }
    }

    /// The memory of a contiguous view on the host, as `T`s.
    ///
    /// # Safety
    /// The caller must have exclusive access to it for `'a`. `T` is the element type or `u8`.
    pub(crate) unsafe fn host_elements_mut<'a, T>(&self) -> &'a mut [MaybeUninit<T>] {
        assert!(self.device_memory().is_none() && self.layout.is_contiguous());
        let first = ptr::with_exposed_provenance_mut(self.address() as usize);
        match self.bytes() {
            0 => &mut [],
            // SAFETY: the view is valid for its layout; the caller vouches for the rest.
            bytes => unsafe { slice::from_raw_parts_mut(first, bytes / size_of::<T>()) },
        }
    }

    fn bytes(&self) -> usize {
        self.layout.len() * self.dtype.size()
    }

    /// The first element's distance in bytes from the start of `memory`.
    fn place_in(&self, memory: &DeviceMemory) -> usize {
        (self.address() - memory.address()) as usize
    }

    fn every_position(&self, buffer: usize) -> Access {
        let positions = (0..self.layout.shape.len()).map(|axis| Affine::axis(axis).into());
        Access { buffer, positions: positions.collect() }
    }

    /// Runs the kernel that stores one node to every element. It treats elements as unsigned
    /// integers, so that no half is widened and no NaN loses its payload.
    unsafe fn store(
        &self,
        kind: NodeKind,
        source: Option<&RawView<'_>>,
        recorder: Option<&Recorder>,
    ) -> Result<()> {
        let dtype = match self.dtype.size() {
            1 => DType::U8,
            2 => DType::U16,
            4 => DType::U32,
            _ => DType::U64,
        };
        let axes: AxisSet = (0..self.layout.shape.len()).collect();
        let kernel = Kernel {
            sizes: self.layout.shape.to_vec(),
            axes,
            rows: axes,
            nodes: vec![Node { dtype, axes: source.map_or(AxisSet::EMPTY, |_| axes), kind }],
            sinks: vec![Sink { axes, place: self.every_position(0), value: 0, adds: false }],
        };
        let mut buffers = vec![Buffer { dtype, ..self.buffer("target") }];
        let mut memories = vec![self.device_memory()];
        if let Some(source) = source {
            assert!(source.device() == self.device(), "a kernel runs on one device");
            buffers.push(Buffer { dtype, ..source.buffer("source") });
            memories.push(source.device_memory());
        }
        // SAFETY: the kernel touches only the views' elements, and the caller lends us the target.
        let run = || unsafe {
            match self.device_memory() {
                Some(memory) => {
                    memory.cuda().run(slice::from_ref(&kernel), &buffers, &memories).map(drop)
                }
                None => run_on_cpu(&kernel, &buffers).map(drop),
            }
        };
        let Some(recorder) = recorder else { return run() };
        let device = self.device();
        device.synchronize()?;
        let start = Instant::now();
        run().and_then(|()| device.synchronize())?;
        recorder.kernel(&kernel, buffers, &device, start.elapsed());
        recorder.count(|counts| counts.chunks += 1);
        Ok(())
    }
}

/// # Safety
/// Unless `len` is 0, `address` must point to that many values, which stay unchanged for `'a`.
pub(super) unsafe fn host_slice<'a, T>(address: u64, len: usize) -> &'a [T] {
    match len {
        0 => &[],
        // SAFETY: passed on to the caller.
        _ => unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address as usize), len) },
    }
}

/// An element as the unsigned integer of its size.
fn bits<T: Element>(value: T) -> u64 {
    // SAFETY: each arm reads exactly the bytes of `value`, which has no padding.
    unsafe {
        match size_of::<T>() {
            1 => std::mem::transmute_copy::<T, u8>(&value).into(),
            2 => std::mem::transmute_copy::<T, u16>(&value).into(),
            4 => std::mem::transmute_copy::<T, u32>(&value).into(),
            _ => std::mem::transmute_copy::<T, u64>(&value),
        }
    }
}
