use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let mut total = Tensor::<f32>::zeros(shape![1, 4]);
    tensor_fn!(total += m);
}
