//! What `explain` calls things, and that it changes nothing.

use super::*;

fn formulas(report: &Report) -> String {
    report.kernels().iter().map(|kernel| kernel.formula() + "\n").collect()
}

#[test]
fn stored_temporaries_have_the_user_s_names() {
    let x = noise::<f32>(&[20, 30], 1);
    let (_, report) = explain(|| {
        tensor_fn! {
            let rows[i] = sum(|j| x[i, j]);
            let columns[j] = sum(|i| x[i, j]);
            let spread[j] = sum(|i| x[i, j] * x[i, j]) - sum(|i| abs(x[i, j]));
            let y[i in 0..19, j in 0..29] = rows[i + 1] * columns[j + 1] / spread[j + 1];
            y
        }
    });
    let text = formulas(&report);
    let last = text.lines().last().unwrap();
    for name in ["rows[", "columns[", "spread_sum[", "spread_sum_2["] {
        assert!(last.contains(name) && text.matches(name).count() == 2, "{name}\n{text}");
    }
}

#[test]
fn fused_temporaries_have_names_of_their_own() {
    let t0 = noise::<f32>(&[20, 30], 1);
    let (_, report) = explain(|| {
        tensor_fn! {
            let top[i] = max(|j| t0[i, j]);
            let y[i, j] = (t0[i, j] - top[i]) * top[i] + sum(|k| t0[i, k] * top[i]);
            y
        }
    });
    assert!(formulas(&report).starts_with("let top[i] = max("), "{report}");
    let (_, report) = explain(|| tensor_fn!(exp(t0) * exp(t0)));
    assert!(formulas(&report).starts_with("let t0_2[i, j] = exp(t0[i, j])"), "{report}");
}

#[test]
fn a_small_call_is_listed_and_runs_once() {
    let (mut x, y) = (on(tensor![1.0f32, 2.0]), on(tensor![10.0f32, 20.0]));
    let (z, report) = explain(|| {
        tensor_fn!(x += y);
        tensor_fn!(x * y)
    });
    assert_eq!((x.to_vec(), z.to_vec()), (vec![11.0, 22.0], vec![110.0, 440.0]));
    assert_eq!(formulas(&report), "x[i] = x[i] + y[i]\nresult[i] = x[i] * y[i]\n");
    assert_eq!((report.chunks(), report.temporary_bytes()), (2, 0));
}

#[test]
fn a_histogram_is_the_same_and_refused_the_same() {
    let ids = on(Tensor::from_fn([5000], |at| (at % 7) as i32));
    let count = |bins: usize| {
        let mut counts = on(Tensor::<i32>::zeros([bins]));
        let outcome = try_tensor_fn!(counts[ids[p]] += 1).map_err(|error| error.kind());
        (outcome, counts.to_vec())
    };
    let (counted, report) = explain(|| count(7));
    assert_eq!(counted, (Ok(()), vec![715, 715, 714, 714, 714, 714, 714]));
    assert_eq!(report.kernels().len(), 1);
    let (refused, report) = explain(|| count(6));
    assert_eq!(refused, (Err(ErrorKind::Position), vec![0; 6]));
    assert_eq!(report.kernels().len(), 0);
}
