use tensor_fn::prelude::*;

fn main() {
    let a = Tensor::<f32>::zeros(shape![3]);
    let b = Tensor::<f64>::zeros(shape![3]);
    let _ = &a * &b;
}
