use tensor_fn::prelude::*;

tensor_fn! {
    fn shifted(x: f32[B, D], bias: f32[B]) -> f32[B, D] {
        x + bias
    }
}

fn main() {}
