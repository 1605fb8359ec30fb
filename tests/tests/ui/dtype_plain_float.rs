use tensor_fn::prelude::*;

fn main() {
    let n = tensor![1i32, 2, 3];
    let k = 0.5f32;
    tensor_fn!(k * n);
}
