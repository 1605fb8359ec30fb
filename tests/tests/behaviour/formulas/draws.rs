//! Random numbers inside formulas.

use super::*;
use std::collections::HashSet;

fn distinct(values: Vec<f32>) -> usize {
    values.into_iter().map(f32::to_bits).collect::<HashSet<_>>().len()
}

#[test]
fn draws_have_their_distributions_and_are_independent() {
    tensor_fn::seed(1);
    let x = on(Tensor::<f64>::zeros([200, 200]));
    tensor_fn! {
        u = x + rand_like(x);
        z[i, j] = x[i, j] + randn(i, j);
    }
    let (mut u, mut z) = (u.to_vec(), z.to_vec());
    // Each bound is about four standard errors.
    let mean = |terms: &mut dyn Iterator<Item = f64>| terms.sum::<f64>() / 40_000.0;
    assert!(mean(&mut u.iter().zip(&z).map(|(u, z)| (u - 0.5) * z)).abs() < 0.006);
    for lag in [1, 200] {
        assert!(mean(&mut z.iter().zip(&z[lag..]).map(|(a, b)| a * b)).abs() < 0.02);
    }
    [&mut u, &mut z].into_iter().for_each(|values| values.sort_by(f64::total_cmp));
    assert!(u[0] >= 0.0 && u[39_999] < 1.0);
    for (rank, (u, z)) in u.into_iter().zip(z).enumerate() {
        let normal = 0.5 * pxfm::f_erfc(-z * std::f64::consts::FRAC_1_SQRT_2);
        assert_close(&[u, normal], [rank as f64 / 40_000.0; 2], 0.01);
    }
}

#[test]
fn each_named_index_and_each_element_has_its_own_number() {
    tensor_fn::seed(2);
    let (column, row) = (noise::<f32>(&[5, 1], 1), noise::<f32>(&[7], 2));
    tensor_fn! {
        by_row[i in 0..5, j in 0..7] = rand(i);
        by_both[i in 0..5, j in 0..7] = randn(i, j);
        once[j] = rand() + 0.0 * row[j];
        stretched = rand_like(column) + 0.0 * row;
        let repeated[i in 0..5, j] = row[j];
        of_elements[i in 0..5, j] = rand_like(repeated[i, j]) + 0.0 * row[j];
        of_leading[.., j] = rand_like(column[.., 0]) + 0.0 * row[j];
    }
    let counts = [
        by_row.to_vec(),
        by_both.to_vec(),
        once.to_vec(),
        stretched.to_vec(),
        of_elements.to_vec(),
        of_leading.to_vec(),
    ];
    assert_eq!(counts.map(distinct), [5, 35, 1, 5, 35, 5]);
    assert_eq!(
        (stretched.at([1, 0]), by_row.at([1, 0])),
        (stretched.at([1, 6]), by_row.at([1, 6]))
    );
}

#[test]
fn each_place_in_the_text_and_each_call_draws_anew() {
    tensor_fn! {
        fn jitter(x: f32[..]) -> f32[..] { x + rand_like(x) }

        fn differences(x: f32[N]) -> (f32[N], f32[N], f32[N], f32[N], f32[N]) {
            let noisy = |v| v + randn_like(v);
            let less_itself = |v| v - if x > 0.0 { v } else { v };
            let per_element[i] = jitter(x[i]) - jitter(x[i]);
            (rand_like(x) - rand_like(x), noisy(x) - noisy(x), jitter(x) - jitter(x), per_element, less_itself(rand_like(x)))
        }
    }
    tensor_fn::seed(3);
    let x = noise::<f32>(&[50], 1);
    let results = <[_; 5]>::from(differences(&x));
    assert_eq!(results.map(|result| distinct(result.to_vec())), [50, 50, 50, 50, 1]);
    assert_ne!(jitter(&x).to_vec(), jitter(&x).to_vec());
}

#[test]
fn a_seed_gives_the_same_numbers_on_any_device_in_any_chunks_and_to_the_gradient() {
    let dropout = |x: &Tensor<f32>| {
        tensor_fn::seed(7);
        tensor_fn!(if rand_like(x) < 0.25 { 0.0 } else { x / 0.75 })
    };
    let host = Tensor::<f32>::ones([90, 111]).into_any_shape();
    let x = on(host.t().contiguous()).with_grad();
    let (y, want) = (dropout(&x.t()), dropout(&host).to_vec());
    assert_eq!(y.to_vec(), want);
    tensor_fn!(sum(y)).backward();
    assert_eq!(x.grad().unwrap().t().to_vec(), want);
    let executor = Executor::new(&device()).memory_budget(16 << 10);
    assert_eq!(executor.install(|| dropout(&host)).to_vec(), want);
}

#[test]
fn the_dtype_follows_the_tensors_beside_it_and_never_reaches_one() {
    tensor_fn::seed(4);
    let (halves, ids, p) =
        (on(Tensor::<bf16>::zeros([5000])), on(Tensor::<u8>::zeros([5000])), 0.5f64);
    tensor_fn! { narrow = halves + rand_like(halves); plain = rand_like(ids) * p; }
    let (narrow, plain): (Vec<bf16>, Vec<f32>) = (narrow.to_vec(), plain.to_vec());
    assert_eq!(narrow.into_iter().map(bf16::to_f32).fold(0.0, f32::max), 1.0 - 1.0 / 256.0);
    assert!(distinct(plain) > 4990);
}
