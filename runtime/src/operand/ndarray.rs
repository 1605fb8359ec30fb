//! ndarray's arrays and views as operands.

use super::{Argument, Data, Operand, Strong, Target, references};
use crate::backend::Device;
use crate::storage::{Layout, RawView};
use crate::{AnyShape, Dyn, Element, Shape};
use ndarray::{ArrayBase, ArrayRef, Dimension};

/// One of ndarray's dimension types.
pub trait ArrayRank: Dimension {
    /// A `dyn` axis for each of its axes.
    type Shape: Shape;
}

macro_rules! ranks {
    ($($rank:ident: $shape:ty,)*) => {$(
        impl ArrayRank for ndarray::$rank {
            type Shape = $shape;
        }
    )*};
}

ranks! {
    Ix0: (),
    Ix1: (Dyn,),
    Ix2: (Dyn, Dyn),
    Ix3: (Dyn, Dyn, Dyn),
    Ix4: (Dyn, Dyn, Dyn, Dyn),
    Ix5: (Dyn, Dyn, Dyn, Dyn, Dyn),
    Ix6: (Dyn, Dyn, Dyn, Dyn, Dyn, Dyn),
    IxDyn: AnyShape,
}

fn layout_of<T, R: Dimension>(array: &ArrayRef<T, R>) -> Layout {
    Layout { offset: 0, shape: array.shape().into(), strides: array.strides().into() }
}

references!([T, R] ArrayRef<T, R>);
references!([M: ndarray::RawData<Elem = T>, R, T] ArrayBase<M, R, T>);

impl<T: Element, R: ArrayRank> Operand for ArrayRef<T, R> {
    type Kind = Strong<T>;
    type Shape = R::Shape;
    type Device = Device;

    fn __argument(&self) -> Argument<'_> {
        // SAFETY: the argument borrows the array.
        Argument::new(Data::View(unsafe {
            RawView::on_host(T::DTYPE, self.as_ptr(), layout_of(self))
        }))
    }
}

impl<T: Element, R: ArrayRank> Target for ArrayRef<T, R> {
    fn __target(&mut self) -> Argument<'_> {
        // SAFETY: the argument borrows the array.
        Argument::new(Data::ViewMut(unsafe {
            RawView::on_host(T::DTYPE, self.as_mut_ptr(), layout_of(self))
        }))
    }
}

impl<M: ndarray::Data<Elem = T>, R: ArrayRank, T: Element> Operand for ArrayBase<M, R, T> {
    type Kind = Strong<T>;
    type Shape = R::Shape;
    type Device = Device;

    fn __argument(&self) -> Argument<'_> {
        ArrayRef::__argument(self)
    }
}

impl<M: ndarray::DataMut<Elem = T>, R: ArrayRank, T: Element> Target for ArrayBase<M, R, T> {
    fn __target(&mut self) -> Argument<'_> {
        ArrayRef::__target(self)
    }
}
