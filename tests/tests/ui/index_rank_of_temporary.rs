use tensor_fn::prelude::*;

fn main() {
    let m = Tensor::<f32>::zeros(shape![3, 4]);
    tensor_fn! {
        let top[i] = max(|j| m[i, j]);
        y[i, j] = m[i, j] - top[i, j];
    }
}
