use tensor_fn::prelude::*;

#[test]
fn unannotated_numbers_take_the_tensors_type() {
    let (k, n) = (0.1, 3);
    let single: Tensor<f32, shape![1]> = tensor_fn!({ tensor![1.0f32] } * k);
    let double = tensor_fn!({ tensor![1.0f64] } * k);
    let byte = tensor_fn!({ tensor![100u8] } * n);
    assert_eq!((single.item(), double.item(), byte.item()), (0.1, 0.1, 44));
}

#[test]
fn literals_that_meet_nothing_have_rusts_default_types() {
    let x = tensor![1.0f32, -1.0];
    tensor_fn! {
        let sign = if x > 0.0 { 1 } else { -1 };
        whole = sign;
        fraction = if x > 0.0 { 0.5 } else { 0.0 };
        single = 1.5f32;
        wide = x as i64 + sign * 3_000_000_000;
    }
    assert_eq!(whole.to_vec(), [1i32, -1]);
    assert_eq!(fraction.to_vec(), [0.5f64, 0.0]);
    assert_eq!(single.item(), 1.5f32);
    assert_eq!(wide.to_vec(), [3_000_000_001, -3_000_000_001]);
}

#[test]
fn plain_numbers_compute_in_their_tensors_type() {
    let (x, big, small) = (tensor![0i64], 2_000_000_000i32, 2u8);
    assert_eq!(tensor_fn!(x + big * small).item(), 4_000_000_000);
    let (y, third, three) = (tensor![1.0f64], 1.0f64 / 3.0, 3.0f32);
    assert_eq!(tensor_fn!(let t = three * third * third; y * t).item(), 3.0 * third * third);
}

#[test]
fn casts_follow_rust() {
    let x = tensor![f32::NAN, -1.5, 300.7, f32::NEG_INFINITY];
    assert_eq!(tensor_fn!(x as u8).to_vec(), [0, 0, 255, 0]);
    let (n, flag) = (7usize, true);
    assert_eq!(tensor_fn!(n as f32 + flag as f32 + -1 as u8 as f32).item(), 263.0);
    assert_eq!(tensor_fn!(2049.0 as f16 as f32 + 0.5).item(), 2048.5);
}

#[test]
fn reductions_widen_integers() {
    let (bytes, mask) = (tensor![200u8, 200], tensor![true, true, false]);
    tensor_fn!(total = sum(bytes); average = mean(bytes); count = sum(mask); top = max(bytes));
    assert_eq!(
        (total.item(), average.item(), count.item(), top.item()),
        (400u64, 200.0f64, 2i64, 200u8)
    );
}

#[test]
fn generic_code_keeps_its_types() {
    fn norm<T: Float, S: Shape, D: Placement>(x: &Tensor<T, S, D>, floor: T) -> Tensor<T, S, D> {
        tensor_fn! {
            let y[.., d] = x[.., d] / max(sum(|k| x[.., k].abs()), floor) + d as T * 0.0;
            y
        }
    }
    fn total<T: Element, S: Shape>(x: &Tensor<T, S>) -> Tensor<T::Sum, ()> {
        tensor_fn!(sum(|i| x[i] + x[i]))
    }
    fn product<B: Dim, K: Dim, const N: usize>(
        a: &Tensor<f32, (B, K)>,
        b: &Tensor<f32, (K, Const<N>)>,
    ) -> Tensor<f32, (B, Const<N>)> {
        tensor_fn!(c[i, j] = a[i, k] * b[k, j]);
        c
    }
    fn outer<A: Shape + Broadcast<B>, B: Shape>(
        a: &Tensor<f32, A>,
        b: &Tensor<f32, B>,
    ) -> Tensor<f32, <A as Broadcast<B>>::Out> {
        tensor_fn!(let t = a * b; t + a - b * 0.0)
    }
    let x = tensor![[1.0f32, 3.0]];
    assert_eq!(norm(&x.to(&Cpu).unwrap(), 0.0).to_vec(), [0.25, 0.75]);
    assert_eq!(total(&tensor![1u8, 2]).item(), 6);
    assert_eq!(product(&x, &tensor![[1.0, 0.0], [1.0, 2.0]]).to_vec(), [4.0, 6.0]);
    assert_eq!(outer(&x, &tensor![[1.0], [2.0]]).to_vec(), [2.0, 6.0, 3.0, 9.0]);
}

#[test]
fn indices_give_the_most_exact_axes() {
    let (any, rows) = (Tensor::<f32>::ones([2, 3]), Tensor::<f32>::ones(shape![dyn 2, 3]));
    let n = 2;
    tensor_fn! {
        turned[j, i] = any[i, j];
        exact[i, j] = any[i, j] + rows[i, j];
        ranged[i in 0..1, j in 0..=1, k in 0..n] = rows[i, j + k];
        kept[..] = sum(|j| rows[.., j]);
    }
    let _: Tensor<f32, shape![dyn, dyn]> = turned;
    let _: Tensor<f32, shape![dyn, 3]> = exact;
    let ranged: Tensor<f32, shape![1, 2, dyn]> = ranged;
    let kept: Tensor<f32, shape![dyn]> = kept;
    assert_eq!((ranged.shape(), kept.to_vec()), (&[1, 2, 2][..], vec![3.0, 3.0]));
}
