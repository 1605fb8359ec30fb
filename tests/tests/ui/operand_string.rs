use tensor_fn::prelude::*;

fn main() {
    let x = tensor![1.0f32, 2.0, 3.0];
    let name = String::from("x");
    tensor_fn!(x * name);
}
