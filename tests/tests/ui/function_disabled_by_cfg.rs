use tensor_fn::prelude::*;

tensor_fn! {
    #[cfg(false)]
    fn act(x: f32[..]) -> f32[..] { x * 2.0 }

    fn layer(x: f32[..]) -> f32[..] { act(x) }
}

fn main() {
    layer(&[1.0f32]);
}
