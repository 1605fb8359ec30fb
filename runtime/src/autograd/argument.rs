//! An operand as the launch sees it: borrowed, and free of types.

use super::{History, Part, RawTensor, is_recording};
use crate::backend::Device;
use crate::storage::{Array, Layout, RawView};
use crate::{Error, Result, Shape};
use tensor_fn_kernels::Number;
use tensor_fn_kernels::plan::{Backing, OperandInfo, Update};

/// One operand of one launch.
pub struct Argument<'a> {
    pub(crate) data: Data<'a>,
    /// A bit for each axis that never stretches; the lowest is for the last axis.
    pub(crate) const_axes: u8,
    /// Whether it goes with any device, as plain numbers and arrays do.
    pub(crate) anywhere: bool,
    /// Its shape, if that is larger than its data's. It reads as zeros past the data.
    pub(crate) padded: Option<&'a [usize]>,
    /// The tensor that the view is a part of, if it came from `slice_mut`.
    pub(crate) whole: Option<Whole<'a>>,
}

/// Where an argument's elements are.
#[repr(u8)] // A tag of its own is read faster than one hidden in a view's fields.
pub(crate) enum Data<'a> {
    Number(Number),
    Tensor(&'a RawTensor),
    /// It may be written in place only if it [is writable](crate::storage::Array::is_writable).
    TensorMut(&'a mut RawTensor),
    /// Memory or a file that is borrowed for `'a`.
    View(RawView<'a>),
    /// The same, to be written. No two positions share an element.
    ViewMut(RawView<'a>),
    /// Another library's memory, on a device that cannot be used for this reason.
    #[cfg_attr(not(feature = "cudarc"), allow(dead_code, reason = "no other operand can fail"))]
    Refused(Error),
}

/// The history of the tensor that a view is a part of, and where in it the view lies.
pub(crate) enum Whole<'a> {
    Read(&'a Option<History>, &'a Part),
    Updated(&'a mut Option<History>, &'a Part),
}

impl Whole<'_> {
    pub(crate) fn get(&self) -> (Option<&History>, &Part) {
        match self {
            Self::Read(history, part) => (history.as_ref(), part),
            Self::Updated(history, part) => (history.as_ref(), part),
        }
    }
}

impl<'a> Argument<'a> {
    /// An argument whose axes may all stretch, and which lives on one device.
    #[inline]
    pub(crate) fn new(data: Data<'a>) -> Self {
        Self { data, const_axes: 0, anywhere: false, padded: None, whole: None }
    }

    #[inline]
    pub(crate) fn shaped<S: Shape>(data: Data<'a>) -> Self {
        Self { const_axes: S::CONST_AXES, ..Self::new(data) }
    }

    /// A plain number.
    #[inline]
    pub fn number(number: Number) -> Self {
        Self { anywhere: true, ..Self::new(Data::Number(number)) }
    }

    /// The same argument for a shorter time, as a view of no whole.
    pub(crate) fn reborrow(&mut self) -> Argument<'_> {
        let data = match &mut self.data {
            Data::Number(number) => Data::Number(*number),
            Data::Tensor(tensor) => Data::Tensor(tensor),
            Data::TensorMut(tensor) => Data::TensorMut(tensor),
            Data::View(view) => Data::View(view.clone()),
            Data::ViewMut(view) => Data::ViewMut(view.clone()),
            Data::Refused(error) => Data::Refused(error.clone()),
        };
        Argument {
            data,
            const_axes: self.const_axes,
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

    /// The stored elements; none for a plain number.
    #[inline]
    pub(crate) fn view(&self) -> Option<RawView<'_>> {
        match &self.data {
            Data::View(view) | Data::ViewMut(view) => Some(view.clone()),
            _ => Some(self.tensor()?.as_view()),
        }
    }

    /// The layout and the address of its elements, if a loop can use them with nothing more to do:
    /// they are on the host, no gradient is recorded for them, and a target can be written in place.
    #[inline(always)]
    pub(crate) fn plain_elements(&self) -> Option<(&Layout, u64)> {
        let array: &Array = match &self.data {
            _ if self.padded.is_some() => return None,
            Data::Number(_) | Data::Refused(_) => return None,
            Data::Tensor(tensor) if tensor.history.is_none() || !is_recording() => tensor,
            Data::TensorMut(tensor)
                if (tensor.history.is_none() || (!is_recording() && tensor.leaf().is_some()))
                    && tensor.is_writable() =>
            {
                tensor
            }
            Data::Tensor(_) | Data::TensorMut(_) => return None,
            Data::View(view) | Data::ViewMut(view) => {
                return view.is_on_host().then(|| (&view.layout, view.address()));
            }
        };
        array.is_on_host().then(|| (&array.layout, array.address()))
    }

    /// Fails if its elements could not be borrowed.
    pub(crate) fn check(&self) -> Result<()> {
        if let Data::Refused(error) = &self.data { Err(error.clone()) } else { Ok(()) }
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(&self.data, Data::View(view) | Data::ViewMut(view) if view.location.file().is_some())
    }

    /// Whether it is a tensor that requires a gradient, or a part of one.
    pub(crate) fn requires_grad(&self) -> bool {
        match &self.whole {
            Some(whole) => whole.get().0.is_some(),
            None => self.tensor().is_some_and(RawTensor::requires_grad),
        }
    }

    /// A plain number has no axes.
    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.padded.unwrap_or_else(|| self.stored_shape())
    }

    #[inline]
    fn stored_shape(&self) -> &[usize] {
        match &self.data {
            Data::View(view) | Data::ViewMut(view) => &view.layout.shape,
            _ => self.tensor().map_or(&[], |tensor| tensor.shape()),
        }
    }

    /// The device that a formula on it must run on; none if it goes with any.
    #[inline]
    pub(crate) fn device(&self) -> Option<Device> {
        match &self.data {
            _ if self.anywhere || self.is_file() => None,
            Data::View(view) | Data::ViewMut(view) => Some(view.device()),
            _ => Some(self.tensor()?.device()),
        }
    }

    /// What the planner needs to know.
    pub(crate) fn describe(&self) -> OperandInfo {
        let update = match &self.data {
            Data::Number(number) => return OperandInfo::Number(*number),
            Data::TensorMut(tensor) if tensor.is_writable() => Update::Either,
            Data::Tensor(_) | Data::TensorMut(_) | Data::View(_) => Update::Replace,
            Data::ViewMut(_) | Data::Refused(_) => Update::InPlace,
        };
        let backing = match self.padded {
            Some(_) => Backing::Padded(self.stored_shape().into()),
            None if self.is_file() => Backing::File,
            None => Backing::Memory,
        };
        OperandInfo::Tensor {
            shape: self.shape().into(),
            const_axes: self.const_axes,
            update,
            backing,
        }
    }
}
