use tensor_fn::prelude::*;

fn main() {
    const N: usize = 1;
    let one = Tensor::<f32>::zeros(shape![N]);
    let x = tensor![1.0f32, 2.0, 3.0];
    tensor_fn!(x + one);
}
