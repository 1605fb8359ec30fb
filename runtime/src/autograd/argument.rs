//! An operand as the launch sees it: borrowed, and free of types.

use super::Whole;
use crate::Shape;
use crate::backend::{Device, DeviceMemory};
use crate::streaming::FileView;
use crate::tensor::{RawTensor, RawView};
use tensor_fn_kernels::Number;
use tensor_fn_kernels::kernel::Buffer;

/// One operand of one launch.
pub struct Argument<'a> {
    pub(crate) data: Data<'a>,
    /// A bit for each axis that never stretches; the lowest is for the last axis.
    pub(crate) rigid: u8,
    /// Whether it goes with any device, as plain numbers and arrays do.
    pub(crate) anywhere: bool,
    /// Its shape, if that is larger than its data's. It reads as zeros past the data.
    pub(crate) padded: Option<&'a [usize]>,
    /// The tensor that the view is a part of, if it came from `slice_mut`.
    pub(crate) whole: Option<Whole<'a>>,
}

/// Where an argument's elements are.
pub(crate) enum Data<'a> {
    Number(Number),
    Tensor(&'a RawTensor),
    /// It may be written in place only if it [is writable](RawTensor::is_writable).
    TensorMut(&'a mut RawTensor),
    /// Memory that is borrowed for `'a`.
    View(RawView<'a>),
    /// Memory that is borrowed exclusively for `'a`. No two positions share an element.
    ViewMut(RawView<'a>),
    /// Only an executor reads and writes it, on any device.
    File(&'a FileView),
}

impl<'a> Argument<'a> {
    /// An argument whose axes may all stretch, and which lives on one device.
    #[inline]
    pub(crate) fn new(data: Data<'a>) -> Self {
        Self { data, rigid: 0, anywhere: false, padded: None, whole: None }
    }

    #[inline]
    pub(crate) fn shaped<S: Shape>(data: Data<'a>) -> Self {
        Self { rigid: S::RIGID, ..Self::new(data) }
    }

    /// A plain number.
    #[inline]
    pub fn number(number: Number) -> Self {
        Self { anywhere: true, ..Self::new(Data::Number(number)) }
    }

    /// The same argument for a shorter time, as a view of no whole.
    pub(super) fn reborrow(&mut self) -> Argument<'_> {
        let data = match &mut self.data {
            Data::Number(number) => Data::Number(*number),
            Data::Tensor(tensor) => Data::Tensor(tensor),
            Data::TensorMut(tensor) => Data::TensorMut(tensor),
            Data::View(view) => Data::View(view.clone()),
            Data::ViewMut(view) => Data::ViewMut(view.clone()),
            Data::File(file) => Data::File(file),
        };
        Argument {
            data,
            rigid: self.rigid,
            anywhere: self.anywhere,
            padded: self.padded,
            whole: None,
        }
    }

    /// The tensor, if the argument is one.
    #[inline]
    pub(crate) fn tensor(&self) -> Option<&RawTensor> {
        match &self.data {
            Data::Tensor(tensor) => Some(tensor),
            Data::TensorMut(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The borrowed memory, if the argument is that.
    #[inline]
    pub(crate) fn view(&self) -> Option<&RawView<'a>> {
        match &self.data {
            Data::View(view) | Data::ViewMut(view) => Some(view),
            _ => None,
        }
    }

    /// The file, if the argument is one.
    #[inline]
    pub(crate) fn file(&self) -> Option<&'a FileView> {
        if let Data::File(file) = self.data { Some(file) } else { None }
    }

    /// A plain number has no axes.
    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.padded.unwrap_or_else(|| self.stored_shape())
    }

    /// The shape without any padding.
    #[inline]
    pub(crate) fn stored_shape(&self) -> &[usize] {
        match &self.data {
            Data::Number(_) => &[],
            Data::File(file) => &file.layout.shape,
            Data::Tensor(tensor) => tensor.shape(),
            Data::TensorMut(tensor) => tensor.shape(),
            Data::View(view) | Data::ViewMut(view) => &view.layout.shape,
        }
    }

    /// Where the elements are; none for a plain number or a file. An array is on the CPU.
    #[inline]
    pub(crate) fn device(&self) -> Option<Device> {
        self.tensor().map(RawTensor::device).or_else(|| Some(self.view()?.device()))
    }

    /// The allocation on a GPU that holds the elements, if there is one.
    #[inline]
    pub(crate) fn device_memory(&self) -> Option<&DeviceMemory> {
        match self.tensor() {
            Some(tensor) => tensor.storage.device_memory(),
            None => self.view()?.device_memory(),
        }
    }

    /// The stored elements; none for a plain number.
    #[inline]
    pub(crate) fn buffer(&self, name: &'static str) -> Option<Buffer> {
        self.tensor()
            .map(|tensor| tensor.buffer(name))
            .or_else(|| Some(self.view()?.buffer(name)))
            .or_else(|| Some(self.file()?.buffer(name)))
    }
}
