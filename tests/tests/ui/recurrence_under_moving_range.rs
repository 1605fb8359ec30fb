use tensor_fn::prelude::*;

fn main() {
    let (x, ends) = (tensor![[1.0f32, 2.0], [3.0, 4.0]], tensor![1i32, 2]);
    tensor_fn!(y[t] = sum(|k in 0..ends[t]| scan(0.0, |s, t| s + x[t, k])));
}
