use tensor_fn::prelude::*;

const N: usize = 2;

fn main() {
    let mut p = Tensor::<f32>::ones([3, N]);
    tensor_fn!(*p[i, N - 1] = 0.0);
}
