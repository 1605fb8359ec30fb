use tensor_fn::prelude::*;

fn main() {
    let (a, b) = (tensor![[0.5f32, 0.5]], tensor![1.0f32, 1.0]);
    tensor_fn!(y[i] = (a[i, k] * b[k]) as i32);
}
