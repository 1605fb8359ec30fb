use tensor_fn::prelude::*;

tensor_fn! {
    fn transposed(x: f32[B, D]) -> f32[D, B] {
        let y[b, d] = x[b, d];
        y
    }
}

fn main() {
    transposed(&tensor![[1.0f32]]).to_vec();
}
