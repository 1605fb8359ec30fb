use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0, 3.0];
    let end = Tensor::scalar(2i64);
    tensor_fn!(y[i in 0..end] = x[i]);
}
