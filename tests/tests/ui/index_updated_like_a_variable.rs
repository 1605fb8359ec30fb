use tensor_fn::prelude::*;

fn main() {
    let (mut a, n) = (tensor![[1.0f32, 2.0], [3.0, 4.0]], 2);
    for k in 0..n {
        tensor_fn!(a[i in {k + 1}..n, k] /= a[k, k]);
    }
}
