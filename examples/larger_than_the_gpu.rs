//! Multiplies and divides tensors of unequal shapes in chunks, within a budget of device memory.
//!
//! With `--full`, the large operand and the result take 5.2 GB each.

use tensor_fn::padded;
use tensor_fn::prelude::*;

fn main() -> tensor_fn::Result<()> {
    let is_full = std::env::args().any(|argument| argument == "--full");
    let (large, cube, mebibyte) = match is_full {
        true => ([160, 12800, 640], [100, 200, 300], 1 << 20),
        false => ([3, 640, 32], [10, 20, 30], 1 << 10),
    };
    let device = Device::best();

    let a = Tensor::from_fn([500, 10], |i| (i % 7) as f32 + 1.0);
    let b = Tensor::from_fn(large, |i| (i % 1000) as f32);
    let executor = Executor::new(&device).memory_budget(128 * mebibyte).progress_bar();
    let (product, report) = explain(|| executor.install(|| padded::multiply(&a, &b)));
    let product = product?;
    // `a` stretches along the first axis, and is padded with zeros along the other two.
    assert_eq!(product.at([-1, 499, 9]), a.at([499, 9]) * b.at([-1, 499, 9]));
    assert_eq!((product.at([-1, 500, 9]), product.at([-1, 499, 10])), (0.0, 0.0));
    println!("{:?} * {:?} on {device}\n{report}", a.shape(), b.shape());
    drop((b, product));

    let a = Tensor::from_fn(cube, |i| i as f32);
    let b = Tensor::from_fn(cube, |i| (i % 3) as f32);
    let executor = Executor::new(&device).memory_budget(64 * mebibyte).verbose(true);
    let quotient = executor.install(|| padded::divide(&a, &b))?;
    assert_eq!(quotient.slice((0, 0, 3..6)).to_vec(), [0.0, 4.0, 2.5]);
    println!("{:?} / {:?}, with 0 where the divisor is 0", a.shape(), b.shape());
    Ok(())
}

#[test]
fn padding_gives_zeros() -> tensor_fn::Result<()> {
    main()
}
