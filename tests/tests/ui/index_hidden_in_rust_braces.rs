use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0];
    tensor_fn!(y[i] = { let d = x[i] - 1.0; d * d });
}
