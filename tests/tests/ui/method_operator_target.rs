use tensor_fn::prelude::*;

fn main() {
    let mut a = Tensor::<f32>::zeros(shape![4]);
    a += Tensor::<f32>::zeros(shape![3, 4]);
}
