use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    let _: Tensor<f32, shape![4, 3]> = tensor_fn!(m + 1.0);
}
