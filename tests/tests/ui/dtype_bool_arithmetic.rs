use tensor_fn::prelude::*;

fn main() {
    let mask = tensor![true, false, true];
    tensor_fn!(mask + mask);
}
