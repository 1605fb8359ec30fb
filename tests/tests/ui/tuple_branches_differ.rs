use tensor_fn::prelude::*;

fn main() {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    tensor_fn!(y[i] = fold((0.0, 1.0), |(a, b), t| if a < b { (x[i, t], a) } else { b }).0);
}
