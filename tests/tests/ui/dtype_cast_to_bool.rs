use tensor_fn::prelude::*;

fn main() {
    let n = tensor![1i32, 2, 3];
    tensor_fn!(n as bool);
}
