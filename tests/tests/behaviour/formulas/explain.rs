//! Reports, and the reach of `explain` and `no_grad`.

use super::*;
use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn a_report_shows_the_optimised_formula() {
    let (x, gain) = (noise::<f32>(&[4, 6], 1), noise::<f32>(&[6], 2));
    let (_, report) = explain(|| {
        tensor_fn! {
            let unused = cos(x);
            exp(x) * (2.0 + 1.5) + exp(x) * gain
        }
    });
    let formula = report.kernels()[0].formula();
    assert_eq!(formula.matches("exp(x[i, j])").count(), 1, "{formula}");
    assert!(formula.contains("3.5") && formula.contains("gain[j]") && !formula.contains("cos"));
    assert_eq!(report.kernels()[0].bytes(), 4 * (24 + 6 + 24));
    assert!(report.to_string().contains(formula.lines().next().unwrap()));
    assert!(report.to_dot().contains("gain[j]"));
}

#[test]
fn scopes_nest_and_end_on_a_panic() {
    let x = noise::<f32>(&[3], 1).with_grad();
    let double = || tensor_fn!(x * 2.0);
    let (inner, outer) = explain(|| {
        double();
        let escape = || no_grad(|| explain(|| std::panic::resume_unwind(Box::new(()))));
        assert!(std::panic::catch_unwind(escape).is_err());
        assert!(double().requires_grad());
        explain(double).1
    });
    assert_eq!((inner.kernels().len(), outer.kernels().len()), (1, 3));
}

#[test]
fn scopes_do_not_reach_jobs_that_a_waiting_thread_takes() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (large, w) = (Tensor::full([1 << 18], 0.5f32), tensor![1.0f32].with_grad());
    let has_leaked = AtomicBool::new(false);
    pool.scope(|jobs| {
        let ((), report) = explain(|| {
            no_grad(|| {
                for _ in 0..50 {
                    jobs.spawn_broadcast(|_, _| {
                        has_leaked
                            .fetch_or(!tensor_fn!(w * 2.0).requires_grad(), Ordering::Relaxed);
                    });
                    tensor_fn!(exp(large));
                }
            })
        });
        assert_eq!(report.kernels().len(), 50);
    });
    assert!(!has_leaked.into_inner());
}
