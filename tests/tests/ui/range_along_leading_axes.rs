use tensor_fn::prelude::*;

fn main() {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    tensor_fn!(y[..] = sum(|k in 0..x[.., 0] as i64| x[.., k]));
}
