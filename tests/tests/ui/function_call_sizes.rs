use tensor_fn::prelude::*;

tensor_fn! {
    fn dot(a: f32[N], b: f32[N]) -> f32[] {
        sum(a * b)
    }
}

fn main() {
    dot(&tensor![1.0f32, 2.0], &tensor![1.0f32, 2.0, 3.0]);
}
