use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let b = Tensor::<f32>::zeros(shape![5, 2]);
    tensor_fn!(c[i, j] = m[i, k] * b[k, j]);
}
