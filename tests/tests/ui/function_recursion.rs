use tensor_fn::prelude::*;

tensor_fn! {
    fn ping(x: f32[..]) -> f32[..] {
        pong(x)
    }

    fn pong(x: f32[..]) -> f32[..] {
        ping(x) + 1.0
    }
}

fn main() {}
