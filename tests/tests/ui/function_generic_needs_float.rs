use tensor_fn::prelude::*;

tensor_fn! {
    fn root<T: Element>(x: T[..]) -> T[..] {
        sqrt(x)
    }
}

fn main() {}
