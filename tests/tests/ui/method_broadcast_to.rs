use tensor_fn::prelude::*;

fn main() {
    Tensor::<f32>::zeros(shape![2, 3]).broadcast_to(shape![4, 3]);
}
