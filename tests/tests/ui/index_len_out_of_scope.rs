use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0];
    tensor_fn!(y[] = sum(|k| x[k]) / len(k) as f32);
}
