use tensor_fn::prelude::*;

fn main() {
    let host = tensor![1.0f32].to(&Cpu).unwrap();
    let card = host.to(&Cuda::new(0).unwrap()).unwrap();
    tensor_fn!(host + card);
}
