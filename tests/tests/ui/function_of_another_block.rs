use tensor_fn::prelude::*;

tensor_fn! {
    fn lin(x: f32[..]) -> f32[..] { x * 2.0 }
}

fn main() {
    let x = tensor![1.0f32, 2.0];
    tensor_fn!(y = lin(x));
}
