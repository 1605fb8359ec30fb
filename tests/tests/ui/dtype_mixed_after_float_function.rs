use tensor_fn::prelude::*;

fn main() {
    let wide = tensor![1.0f64, 2.0, 3.0];
    let n = tensor![1i32, 2, 3];
    tensor_fn! {
        e = exp(wide);
        y = wide * n as f32;
    }
}
