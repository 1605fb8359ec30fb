use tensor_fn::prelude::*;

fn main() {
    let a = Tensor::<f32>::zeros(shape![2, 3, 3]);
    a.matmul(&Tensor::<f32>::zeros(shape![4, 3, 3]));
}
