use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let row = Tensor::<f32>::zeros(shape![1, 4]);
    tensor_fn!(y[i, j] = m[i, j] + row[i, j]);
}
