//! Where an index gets its size, and how it is told from a Rust variable.

use tensor_fn::Result;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

#[test]
fn an_offset_that_cancels_gives_way_to_another_size() -> Result<()> {
    let u = tensor![0.0f32, 1.0, 4.0, 9.0, 16.0].to(&device())?.with_grad();
    let w = tensor![1.0f32, 2.0, 3.0].to(&device())?;
    tensor_fn! {
        let laplacian = |v, p| v[p - 1] - 2.0 * v[p] + v[p + 1];
        let doubled[i] = u[i] * 2.0;
        y[i] = laplacian(u, i + 1) * w[i];
        dot[] = w[k] * doubled[k + 1 - 1];
    }
    let y: Tensor<f32, shape![3]> = y;
    assert_eq!((y.to_vec(), dot.item()), (vec![2.0, 4.0, 6.0], 28.0));
    dot.backward();
    assert_eq!(u.grad().unwrap().to_vec(), [2.0, 4.0, 6.0, 0.0, 0.0]);

    let mut long = Tensor::<f32>::ones([5]).to(&device())?;
    tensor_fn!(*long[i + 0] = w[i]);
    assert_eq!(long.to_vec(), [1.0, 2.0, 3.0, 1.0, 1.0]);
    assert!(try_tensor_fn!(y[i] = long[i] * w[i + 1 - 1]).is_err());
    Ok(())
}

#[test]
fn an_offset_that_cancels_gives_a_size_if_nothing_else_does() -> Result<()> {
    let mut x = tensor![1, 2, 3].to(&device())?;
    tensor_fn!(y[i] = x[i + 1 - 1]; total[] = sum(|k| x[2 * k - k]); x[i + 0] *= 2);
    let y: Tensor<i32, shape![3]> = y;
    assert_eq!((y.to_vec(), total.item(), x.to_vec()), (vec![1, 2, 3], 6, vec![2, 4, 6]));
    Ok(())
}

#[test]
fn a_variable_in_braces_is_no_index() -> Result<()> {
    let mut a = tensor![[1.0f32, 2.0], [3.0, 4.0]].to(&device())?;
    let n = 2;
    for k in 0..n {
        tensor_fn!(a[i in k + 1..n, j in k + 1..n] -= a[i, {k}] * a[{k}, j]);
    }
    assert_eq!(a.to_vec(), [1.0, 2.0, 3.0, -2.0]);

    // An index that is declared, or named like a tensor, leaves no doubt.
    let (k, row) = (&a, 1);
    tensor_fn! {
        declared[] = sum(|row| a[{row}, row]);
        counted[n in 0..n] = a[0, n];
        keyed[i in 0..{k.len() / 2}] = a[0, k] * k[k, i];
    }
    assert_eq!((declared.item(), counted.to_vec()), (1.0, vec![1.0, 2.0]));
    assert_eq!(keyed.to_vec(), [7.0, -2.0]);
    Ok(())
}
