use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let b = Tensor::<f32>::zeros(shape![5]);
    tensor_fn!(out = m * b / m);
    out.to_vec();
}
