use tensor_fn::prelude::*;

fn main() {
    let data = [1.0f32, 2.0];
    let mut view = View::new(shape![2], &data).unwrap();
    tensor_fn!(view += 1.0);
}
