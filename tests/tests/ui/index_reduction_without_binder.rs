use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    tensor_fn!(y[i, j] = m[i, j] / sum(m[i, j]));
}
