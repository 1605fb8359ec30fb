use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0, 3.0];
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    tensor_fn!(y[i, j] = m[i, j] * x);
}
