use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let mut row = Tensor::<f32>::zeros(shape![4]);
    tensor_fn!(*row = m * 2.0);
}
