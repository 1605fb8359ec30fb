use tensor_fn::prelude::*;

fn main() {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    tensor_fn!(y[] = nth(0, |i, j in 0..=i| x[i, j]));
}
