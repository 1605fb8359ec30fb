use tensor_fn::prelude::*;

fn main() {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]];
    tensor_fn!(y[t in 0..1] = sum(|k in t..t + 2| softmax(|t| x[t, k])));
}
