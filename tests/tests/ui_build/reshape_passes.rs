use tensor_fn::prelude::*;

fn main() {
    assert_eq!(Tensor::<f32>::zeros(shape![2, 3]).reshape(shape![dyn 2, 3, 1]).len(), 6);
}
