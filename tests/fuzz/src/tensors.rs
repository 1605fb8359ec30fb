//! Tensors of any dtype, made from the evaluator's arrays and read back as `f64`.

use std::any::Any;
use tensor_fn::Result;
use tensor_fn::prelude::*;
use tensor_fn_model::{self as model, Array};

/// A program's tensors, by number.
pub type Tensors = Vec<Option<Box<dyn AnyTensor>>>;

/// A tensor of any dtype.
pub trait AnyTensor: Any {
    /// The size of each axis.
    fn shape(&self) -> &[usize];
    /// Gradients flow through it.
    fn widened(&self) -> Tensor<f64>;
}

impl<T: Element> AnyTensor for Tensor<T> {
    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn widened(&self) -> Tensor<f64> {
        self.cast()
    }
}

/// Takes an operand out, for the formula to use.
pub fn take<T: Element>(tensors: &mut Tensors, at: usize) -> Tensor<T> {
    let tensor: Box<dyn Any> = tensors[at].take().expect("it is an operand");
    *tensor.downcast().expect("it has the program's dtype")
}

/// Puts an operand back, or a result in its place.
pub fn put<T: Element>(tensors: &mut Tensors, at: usize, tensor: Tensor<T>) {
    tensors[at] = Some(Box::new(tensor));
}

/// The elements of `leaf` in another dtype and one of several layouts.
pub fn operand(leaf: &Tensor<f64>, dtype: model::DType, layout: usize) -> Box<dyn AnyTensor> {
    fn arranged<T: Element>(x: Tensor<T>, layout: usize) -> Box<dyn AnyTensor> {
        Box::new(match (layout, x.ndim()) {
            (0, 2..) => x.transpose(0, -1).contiguous().transpose(0, -1),
            (1, 1..) => x.slice(Step(.., -1)).contiguous().slice(Step(.., -1)),
            (2, 1..) => stack(&[&x, &x], 1).slice((.., 1)),
            _ => x,
        })
    }
    // A new tensor, since a leaf may not be updated and a shared one is never updated in place.
    match dtype {
        model::DType::F16 => arranged(tensor_fn!(leaf as f16), layout),
        model::DType::BF16 => arranged(tensor_fn!(leaf as bf16), layout),
        model::DType::F32 => arranged(tensor_fn!(leaf as f32), layout),
        model::DType::F64 => arranged(tensor_fn!(leaf * 1.0), layout),
        model::DType::I32 => arranged(tensor_fn!(leaf as i32), layout),
        model::DType::I64 => arranged(tensor_fn!(leaf as i64), layout),
        model::DType::U8 => arranged(tensor_fn!(leaf as u8), layout),
        model::DType::Bool => arranged(tensor_fn!(leaf != 0.0), layout),
    }
}

pub fn from_array(array: &Array, device: &Device) -> Result<Tensor<f64>> {
    let values = array.values.iter().map(|value| value.real().value).collect();
    Tensor::from_vec(&array.shape[..], values)?.to(device)
}
