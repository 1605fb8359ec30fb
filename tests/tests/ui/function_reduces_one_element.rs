use tensor_fn::prelude::*;

tensor_fn! {
    fn centre(x: f32[..]) -> f32[..] { x - mean(x) }
    fn totals(x: f32[.., D]) -> f32[..] { let y[..] = centre(sum(|d| x[.., d])); y }
}

fn main() {}
