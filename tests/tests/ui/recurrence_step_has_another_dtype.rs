use tensor_fn::prelude::*;

fn main() {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    tensor_fn!(y[i] = fold(x[i, 0], |s, t| s > x[i, t]));
}
