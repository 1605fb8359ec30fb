//! Formulas inside the user's own rayon jobs.

use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, Mutex};
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Runs each kind of kernel that is shared among threads, and checks its result.
fn run_large_kernels() {
    let (side, device) = (256, device());
    let x = Tensor::<f32>::ones([side, side]).to(&device).unwrap();
    let ids = Tensor::from_fn([side], |i| i as i64 % 2).to(&device).unwrap();
    let mut bins = Tensor::<f32>::zeros([2, side]).to(&device).unwrap();
    tensor_fn! {
        map = exp(tanh(x - 1.0));
        product[i, j] = x[i, k] * x[k, j];
        total[] = sum(|i, j| cos(x[i, j] - 1.0));
        bins[ids[i], j] += cos(x[i, j] - 1.0);
    }
    assert_eq!((map.at([5, 7]), product.at([255, 255])), (1.0, 256.0));
    assert_eq!((total.item(), bins.at([1, 9])), (65536.0, 128.0));
}

#[test]
fn a_thread_that_waits_for_a_kernel_runs_no_other_job() {
    for threads in [1, 2, 8] {
        let (is_inside, has_intruded) = (AtomicBool::new(false), AtomicBool::new(false));
        pool(threads).scope(|jobs| {
            let (own, is_inside, has_intruded) =
                (rayon::current_thread_index(), &is_inside, &has_intruded);
            // No other thread can take this thread's share of a broadcast.
            jobs.spawn_broadcast(move |_, job| {
                if Some(job.index()) == own {
                    has_intruded.store(is_inside.load(Ordering::Relaxed), Ordering::Relaxed);
                }
            });
            is_inside.store(true, Ordering::Relaxed);
            (0..3).for_each(|_| run_large_kernels());
            is_inside.store(false, Ordering::Relaxed);
        });
        assert!(!has_intruded.into_inner(), "with {threads} threads");
    }
}

#[test]
fn kernels_end_while_the_rest_of_the_pool_waits_for_a_lock() {
    let (all, turns) = (Barrier::new(4), Mutex::new(0));
    pool(4).broadcast(|_| {
        all.wait();
        let mut turns = turns.lock().unwrap();
        run_large_kernels();
        *turns += 1;
    });
    assert_eq!(turns.into_inner().unwrap(), 4);
}

#[test]
fn jobs_can_add_to_one_tensor_under_a_lock() {
    let x = Tensor::<f32>::full([1 << 17], 20.0).to(&device()).unwrap();
    let total = Mutex::new(x.zeros_like());
    pool(8).install(|| (0..24).into_par_iter().for_each(|_| *total.lock().unwrap() += x.tanh()));
    assert_eq!(total.into_inner().unwrap().to_vec(), vec![24.0; 1 << 17]);
}

#[test]
fn a_job_keeps_its_seed_across_kernels() {
    let x = Tensor::<f32>::ones([1 << 17]).to(&device()).unwrap();
    let draw = |seed: u64| {
        tensor_fn::seed(seed);
        let _ = (x.tanh(), x.exp());
        Tensor::<f32>::rand_on([4], &device()).unwrap().to_vec()
    };
    let together: Vec<_> = pool(8).install(|| (0..32).into_par_iter().map(draw).collect());
    assert_eq!(together, (0..32).map(draw).collect::<Vec<_>>());
}

#[test]
fn a_product_is_the_same_however_threads_cut_it() {
    for (rows, depth, columns) in [(130, 200, 77), (7, 900, 401), (1000, 130, 13)] {
        let left = |i: usize| (i * 7 % 11) as f32 - 5.0;
        let right = |i: usize| (i * 5 % 13) as f32 - 6.0;
        let a = Tensor::from_fn([rows, depth], left).to(&device()).unwrap();
        let b = Tensor::from_fn([depth, columns], right).to(&device()).unwrap();
        let entry = |i, j| (0..depth).map(|k| left(i * depth + k) * right(k * columns + j)).sum();
        let want: Vec<f32> = (0..rows * columns).map(|n| entry(n / columns, n % columns)).collect();
        for threads in [3, 4, 16] {
            pool(threads).install(|| {
                tensor_fn!(c[i, j] = a[i, k] * b[k, j]);
                tensor_fn!(turned[j, i] = a[i, k] * b[k, j]);
                assert_eq!(c.to_vec(), want);
                assert_eq!(turned.t().to_vec(), want);
            });
        }
    }
}
