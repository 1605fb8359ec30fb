use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0, 3.0];
    let mask = tensor![true, false, true];
    tensor_fn!(mask * x);
}
