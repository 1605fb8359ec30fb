use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0, 3.0];
    try_tensor_fn!(y = x * 2.0; y + 1.0).unwrap();
}
