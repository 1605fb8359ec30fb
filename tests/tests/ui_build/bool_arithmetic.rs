use tensor_fn::prelude::*;

fn main() {
    let mask = tensor![true, false];
    let _ = &mask + &mask;
}
