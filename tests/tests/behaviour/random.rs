//! Random tensors. Each statistic must lie within five standard errors of its expected value.

use std::collections::HashSet;
use tensor_fn::prelude::*;
use tensor_fn::{ErrorKind, seed};
use tensor_fn_tests::device;

const SAMPLES: usize = 200_000;

/// Asserts that the mean of some independent values agrees with their distribution's.
#[track_caller]
fn assert_mean(values: impl Iterator<Item = f64>, mean: f64, variance: f64) {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
    let allowed = 5.0 * f64::sqrt(variance / count);
    assert!((sum / count - mean).abs() < allowed, "{} is not {mean} ± {allowed}", sum / count);
}

#[track_caller]
fn assert_share(events: impl Iterator<Item = bool>, chance: f64) {
    assert_mean(events.map(f64::from), chance, chance * (1.0 - chance));
}

fn widened<T: Float, S>(x: Tensor<T, S>) -> Vec<f64> {
    x.to_vec().into_iter().map(T::to_f64).collect()
}

#[test]
fn randn_has_normal_moments_and_tails() {
    seed(1);
    for x in [widened(Tensor::<f32>::randn([SAMPLES])), widened(Tensor::<f64>::randn([SAMPLES]))] {
        // A power's mean and variance follow from the even moments 1, 3, 15 and 105.
        for (power, mean, variance) in
            [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)]
        {
            assert_mean(x.iter().map(|x| x.powi(power)), mean, variance);
        }
        for (bound, chance) in [
            (0.5, 0.308538),
            (1.0, 0.158655),
            (2.0, 0.0227501),
            (3.0, 1.3499e-3),
            (3.5, 2.32629e-4),
        ] {
            assert_share(x.iter().map(|&x| x > bound), chance);
            assert_share(x.iter().map(|&x| x < -bound), chance);
        }
        for lag in [1, 2, 16] {
            assert_mean(x.iter().zip(&x[lag..]).map(|(a, b)| a * b), 0.0, 1.0);
            assert_mean(
                x.iter().zip(&x[lag..]).map(|(a, b)| (a * a - 1.0) * (b * b - 1.0)),
                0.0,
                4.0,
            );
        }
    }
}

#[test]
fn rand_is_uniform_and_never_one() {
    fn check<T: Float>() {
        let x = widened(Tensor::<T>::rand([SAMPLES / 4]));
        assert!(x.iter().all(|x| (0.0..1.0).contains(x)));
        for sixteenth in 0..16 {
            assert_share(x.iter().map(|x| (x * 16.0) as u32 == sixteenth), 1.0 / 16.0);
        }
    }
    seed(2);
    check::<bf16>();
    check::<f16>();
    check::<f32>();
    check::<f64>();
}

#[test]
fn the_first_word_is_that_of_philox() {
    seed(0);
    // Random123's known answer for a zero key and counter.
    let expected = (0xe169_c58d_6627_e8d5_u64 >> 11) as f64 / (1u64 << 53) as f64;
    assert_eq!(Tensor::<f64>::rand_on([1], &device()).unwrap().item(), expected);
}

#[test]
fn randint_is_uniform_over_any_range() {
    seed(3);
    let small = Tensor::<i8>::randint(-3, 4, [SAMPLES / 10]).to_vec();
    assert!(small.iter().all(|x| (-3..4).contains(x)));
    (-3..4).for_each(|value| assert_share(small.iter().map(|&x| x == value), 1.0 / 7.0));

    // With 64 bits an element, a third of these would be twice as likely as the others.
    let huge = Tensor::<i64>::randint(i64::MIN, 1 << 62, [SAMPLES / 10]).to_vec();
    assert!(huge.iter().all(|&x| x < 1 << 62));
    assert_share(huge.iter().map(|&x| x >= 0), 1.0 / 3.0);
    (0..3).for_each(|rest| assert_share(huge.iter().map(|x| x.rem_euclid(3) == rest), 1.0 / 3.0));
}

#[test]
fn each_permutation_is_as_likely() {
    seed(4);
    let orders: Vec<_> = (0..1200).map(|_| Tensor::<i64>::permutation(3).to_vec()).collect();
    let distinct: HashSet<_> = orders.iter().collect();
    assert_eq!(distinct.len(), 6);
    for seen in distinct {
        assert_share(orders.iter().map(|order| order == seen), 1.0 / 6.0);
    }

    let mut order = Tensor::<u8>::permutation_on(256, &device()).unwrap().to_vec();
    assert!(!order.is_sorted());
    order.sort();
    assert!(order.into_iter().eq(0..=255));
}

#[test]
fn values_do_not_depend_on_the_thread_count() {
    let [one, several] = [1, 5].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            seed(5);
            Tensor::<f32>::randn([SAMPLES]).to_vec()
        })
    });
    assert_eq!(one, several);
}

#[test]
fn values_do_not_depend_on_the_device() {
    let [host, other] = [Device::cpu(), device()].map(|device| {
        seed(6);
        let single = Tensor::<f32>::randn_on(shape![7, 43], &device).unwrap();
        assert_eq!(single.device(), device);
        assert_eq!(single.randn_like().device(), device);
        (
            widened(single.rand_like()),
            Tensor::<i64>::randint_on(-5, i64::MAX, [301], &device).unwrap().to_vec(),
            widened(single),
            widened(Tensor::<f64>::randn_on([301], &device).unwrap()),
        )
    });
    assert_eq!((host.0, host.1), (other.0, other.1));
    assert!(host.2.iter().zip(other.2).all(|(a, b)| (a - b).abs() < 1e-5));
    assert!(host.3.iter().zip(other.3).all(|(a, b)| (a - b).abs() < 1e-13));
}

#[test]
fn a_seed_belongs_to_its_thread_and_fixes_a_sequence() {
    let draw = |len| Tensor::<f64>::randn([len]).to_vec();
    seed(7);
    let whole = draw(10);
    seed(7);
    let first = draw(4);
    let unseeded = [(); 2].map(|()| std::thread::spawn(move || draw(10)).join().unwrap());
    assert_eq!([first, draw(6)].concat(), whole);
    assert_ne!(unseeded[0], unseeded[1]);
    seed(8);
    assert_ne!(draw(10), whole);
}

#[test]
fn empty_and_rank_zero_shapes_work() {
    assert_eq!(Tensor::<f32>::randn_on([3, 0], &device()).unwrap().shape(), [3, 0]);
    assert_eq!(Tensor::<i8>::randint_on(5, 6, shape![], &device()).unwrap().item(), 5);
    assert!(Tensor::<i64>::permutation(0).is_empty());
}

#[test]
fn impossible_requests_are_refused() {
    let empty_range = Tensor::<i8>::randint_on(3, 3, [2], &device()).unwrap_err();
    assert!(empty_range.to_string().contains("from 3 up to 3"), "{empty_range}");
    assert_eq!(Tensor::<u8>::permutation_on(257, &device()).unwrap_err().kind(), ErrorKind::DType);
}
