use tensor_fn::prelude::*;

fn main() {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    tensor_fn!(y[i] = fold((0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, x[i, 0]), |s, _ in 0..2| s).0);
}
