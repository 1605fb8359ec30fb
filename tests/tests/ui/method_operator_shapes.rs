use tensor_fn::prelude::*;

fn main() {
    let a = Tensor::<f32>::zeros(shape![3, 4]);
    let b = Tensor::<f32>::zeros(shape![5]);
    let _ = &a + &b;
}
