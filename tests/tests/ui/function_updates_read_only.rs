use tensor_fn::prelude::*;

tensor_fn! {
    fn decay(p: f32[N], rate: f32) {
        p *= rate;
    }
}

fn main() {}
