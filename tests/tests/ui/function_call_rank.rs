use tensor_fn::prelude::*;

tensor_fn! {
    fn total(a: f32[N]) -> f32[] {
        sum(a)
    }
}

fn main() {
    total(&tensor![[1.0f32, 2.0]]);
}
