use tensor_fn::prelude::*;

tensor_fn! {
    fn best(x: f32[B, D]) -> f32[B] {
        let which[b] = argmax(|d| x[b, d]);
        which
    }
}

fn main() {}
