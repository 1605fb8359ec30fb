use tensor_fn::prelude::*;

const WIDTH: usize = 3;

tensor_fn! {
    fn total(a: f32[{WIDTH}]) -> f32[] {
        sum(a)
    }
}

fn main() {
    total(&tensor![1.0f32, 2.0]);
}
