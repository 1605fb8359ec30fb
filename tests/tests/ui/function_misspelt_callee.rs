use tensor_fn::prelude::*;

tensor_fn! {
    fn double(x: f32[..]) -> f32[..] { x * 2.0 }

    fn layer(x: f32[..]) -> f32[..] { duoble(x) }
}

fn main() {
    layer(&double(&[1.0f32]));
}
