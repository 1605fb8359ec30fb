use tensor_fn::Result;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

#[test]
fn a_call_gives_its_last_expression_or_its_outputs() -> Result<()> {
    let mut x = tensor![1.0f32, 2.0].to(&device())?;
    let (low, high) = tensor_fn!(let t = x * 2.0; (min(t), max(t)));
    let (copy,) = tensor_fn!((x,));
    let (): () = try_tensor_fn!(x += 1.0)?;
    let before = try_tensor_fn!(mut old = x; *x = 0.0)?;
    assert_eq!((low.item(), high.item()), (2.0, 4.0));
    assert_eq!([copy, before, x].map(|t| t.to_vec()), [[1.0, 2.0], [2.0, 3.0], [0.0, 0.0]]);
    Ok(())
}

#[test]
fn a_helper_takes_indices_tensors_and_other_helpers() -> Result<()> {
    let x = tensor![[0.0f32, 0.0], [3.0, 4.0]].to(&device())?;
    let gain = tensor![1.0f32, 10.0].to(&device())?;
    tensor_fn! {
        let distance = |p, a, b| sqrt(sum(|k| (p[a, k] - p[b, k]).powi(2)));
        let twice = |f, v| f(f(v));
        let scaled = |v| v * gain[j];
        table[k, j] = twice(scaled, distance(x, k, j));
    }
    assert_eq!(table.to_vec(), [0.0, 500.0, 5.0, 0.0]);
    Ok(())
}

#[test]
fn temporaries_and_outputs_can_be_updated() -> Result<()> {
    let ids = tensor![2u8, 0, 2].to(&device())?;
    let weights = tensor![1.0f32, 2.0, 4.0].to(&device())?;
    tensor_fn! {
        let mut bins[k in 0..4] = 0.0;
        bins[ids[i]] += weights[i];
        shares = bins / sum(bins);
        *shares[3] = -1.0;
        shares *= 7.0;
    }
    let shares: Tensor<f32, shape![4]> = shares;
    assert_eq!(shares.to_vec(), [2.0f32 / 7.0 * 7.0, 0.0, 5.0f32 / 7.0 * 7.0, -7.0]);
    Ok(())
}

#[test]
fn leading_axes_can_be_reduced_and_scattered() -> Result<()> {
    let x = Tensor::from_fn([2, 2, 3], |at| at as i64).to(&device())?;
    let mut counts = Tensor::<i64>::zeros([4]).to(&device())?;
    tensor_fn! {
        columns[j] = sum(x[.., j]);
        centred[j] = x[0, 0, j] - max(x);
        counts[x[..] / 4] += 1;
    }
    assert_eq!(columns.to_vec(), [18, 22, 26]);
    assert_eq!(centred.to_vec(), [-11, -10, -9]);
    assert_eq!(counts.to_vec(), [4, 4, 4, 0]);
    Ok(())
}

#[test]
fn positions_mix_integer_types_and_plain_numbers() -> Result<()> {
    let x = tensor![0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0].to(&device())?;
    let (ids, stride, back) = (tensor![200u8, 201].to(&device())?, 2usize, -1isize);
    tensor_fn! {
        reversed[i] = x[len(i) - 1 - i] + x[i] * 0.0;
        strided[i in 0..3] = x[{stride} * i + ({stride} - 3) / {back}];
        shifted[i] = x[ids[i] * 2 - 400];
        clamped[i in 0..4] = x[clamp(3 * i - 2, 0, 5)];
        pooled[i in 0..2] = argmax(|k in 1..3| x[3 * i + k]);
    }
    assert_eq!(reversed.to_vec(), [5.0, 4.0, 3.0, 2.0, 1.0, 0.0]);
    assert_eq!(strided.to_vec(), [1.0, 3.0, 5.0]);
    assert_eq!(shifted.to_vec(), [0.0, 2.0]);
    assert_eq!(clamped.to_vec(), [0.0, 1.0, 4.0, 5.0]);
    assert_eq!(pooled.to_vec(), [2, 2]);
    Ok(())
}

#[test]
fn a_branch_guards_the_reductions_inside_it() -> Result<()> {
    let x = tensor![[1.0f32, 2.0], [3.0, 4.0]].to(&device())?;
    let run = |use_it: Tensor<bool, shape![2]>| {
        let use_it = use_it.to(&device())?;
        try_tensor_fn!(if use_it { sum(x[.., 2]) } else { 0.0 })
    };
    assert_eq!(run(tensor![false, false])?.to_vec(), [0.0, 0.0]);
    assert!(run(tensor![false, true]).is_err());
    Ok(())
}

#[test]
fn library_functions_take_plain_numbers_and_literals() -> Result<()> {
    let x = Tensor::full([3000], 2.0f32).to(&device())?;
    let (k, n) = (3.0, -3);
    let y = tensor_fn!(pow(x, k) + pow(k, x) + x.powi(n) + pow(x, 5) + pow(x, -2.0) + sin(k - k));
    assert!(y.to_vec().iter().all(|y| (y - 49.375).abs() < 1e-4));
    Ok(())
}
