use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let row = Tensor::<f32>::zeros(shape![4]);
    let x = tensor![1.0f32, 2.0, 3.0];
    tensor_fn!(m * row / x);
}
