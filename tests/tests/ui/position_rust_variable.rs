use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let row = 1;
    tensor_fn!(y[j] = m[row, j]);
}
