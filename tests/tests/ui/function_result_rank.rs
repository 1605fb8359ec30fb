use tensor_fn::prelude::*;

tensor_fn! {
    fn row_sums(x: f32[B, D]) -> f32[B] {
        sum(x)
    }
}

fn main() {}
