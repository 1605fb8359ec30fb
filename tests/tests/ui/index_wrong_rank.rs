use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0, 3.0];
    let y = Tensor::<f32>::zeros(shape![3, 1]);
    tensor_fn!(d[i] = x[i] - y[i]);
}
