//! cudarc's buffers as operands, each a vector on its own stream.

use super::{Argument, Data, Operand, Strong, Target, references};
use crate::backend::Cuda;
use crate::tensor::cudarc::{to_read, to_write};
use crate::{Dyn, Element};
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};

macro_rules! buffers {
    ($([$($generics:tt)*] $buffer:ty;)*) => {$(
        references!([$($generics)*] $buffer);

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Operand for $buffer
        where
            T: Element,
        {
            type Kind = Strong<T>;
            type Shape = (Dyn,);
            type Device = Cuda;

            fn __argument(&self) -> Argument<'_> {
                Argument::new(to_read(self, &[self.len()]).map_or_else(Data::Refused, Data::View))
            }
        }
    )*};
}

buffers! {
    [T] CudaSlice<T>;
    ['v, T] CudaView<'v, T>;
    ['v, T] CudaViewMut<'v, T>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> Target for CudaSlice<T> {
    fn __target(&mut self) -> Argument<'_> {
        let shape = [self.len()];
        Argument::new(to_write(self, &shape).map_or_else(Data::Refused, Data::ViewMut))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> Target for CudaViewMut<'_, T> {
    fn __target(&mut self) -> Argument<'_> {
        let shape = [self.len()];
        Argument::new(to_write(self, &shape).map_or_else(Data::Refused, Data::ViewMut))
    }
}
