use tensor_fn::prelude::*;

fn main() {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    let n = tensor![1i32, 2];
    tensor_fn!(grad(x * n as f32, n));
}
