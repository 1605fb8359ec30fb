//! Several steps over a grid in one call.

use super::*;

/// `step(old, at)` in the interior, and the old values around it.
fn stepped(old: &[f64], width: usize, step: impl Fn(&[f64], usize) -> f64) -> Vec<f64> {
    let is_inside = |at: usize| {
        (width..old.len() - width).contains(&at) && (1..width - 1).contains(&(at % width))
    };
    (0..old.len()).map(|at| if is_inside(at) { step(old, at) } else { old[at] }).collect()
}

#[test]
fn an_interior_that_reads_its_neighbours_keeps_its_frame() {
    for (h, w) in [(3, 3), (5, 40), (90, 70)] {
        let mut u = noise::<f64>(&[h, w], 1);
        let (first, mut want) = (u.clone(), u.to_vec());
        for _ in 0..3 {
            tensor_fn!(*u[i in 1..{ h - 1 }, j in 1..{ w - 1 }] = u[i - 1, j] - u[i, j + 1]);
            want = stepped(&want, w, |u, at| u[at - w] - u[at + 1]);
        }
        assert_eq!(u.to_vec(), want);
        assert_eq!(first.to_vec(), noise::<f64>(&[h, w], 1).to_vec());
    }
}

#[test]
fn large_steps_have_a_loop_s_bits_on_any_number_of_threads() {
    let (h, w) = (700, 400);
    let (start_a, start_b) = (noise::<f64>(&[h, w], 1).to_vec(), noise::<f64>(&[h, w], 2).to_vec());
    let want_b = stepped(&start_b, w, |b, at| b[at] + start_a[at - w] - start_a[at + w + 1]);
    let want_a = stepped(&start_a, w, |a, at| a[at] - want_b[at + w] + want_b[at - w - 1]);
    let mut totals = Vec::new();
    for threads in [1, 3] {
        let (mut a, mut b) = (noise::<f64>(&[h, w], 1), noise::<f64>(&[h, w], 2));
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            tensor_fn! {
                *b[i in 1..{ h - 1 }, j in 1..{ w - 1 }] = b[i, j] + a[i - 1, j] - a[i + 1, j + 1];
                *a[i in 1..{ h - 1 }, j in 1..{ w - 1 }] = a[i, j] - b[i + 1, j] + b[i - 1, j - 1];
            }
            assert!(a.to_vec() == want_a && b.to_vec() == want_b);
            tensor_fn! { let row[i] = sum(|j| a[i, j]); total[j] = a[i, j] * row[i]; }
            totals.push(total.to_vec());
        });
    }
    assert_eq!(totals[0], totals[1]);
    let rows: Vec<f64> = want_a.chunks(w).map(|row| row.iter().sum()).collect();
    assert_close(
        &totals[0],
        (0..w).map(|j| (0..h).map(|i| want_a[i * w + j] * rows[i]).sum()),
        1e-9,
    );
}

#[test]
fn a_stencil_of_a_stencil_and_its_gradient() {
    for n in [5, 300] {
        let u = noise::<f64>(&[n], 1).with_grad();
        tensor_fn! {
            let flux[i in 0..{ n - 1 }] = u[i + 1] * u[i];
            y[i in 0..{ n - 2 }] = flux[i + 1] - 3.0 * flux[i];
        }
        y.sum().backward();
        let (x, mut slope) = (u.to_vec(), vec![0.0; n]);
        for i in 0..n - 2 {
            slope[i] -= 3.0 * x[i + 1];
            slope[i + 1] += x[i + 2] - 3.0 * x[i];
            slope[i + 2] += x[i + 1];
        }
        assert_close(&y.to_vec(), x.windows(3).map(|x| x[2] * x[1] - 3.0 * x[1] * x[0]), 1e-12);
        assert_close(&u.grad().unwrap().to_vec(), slope, 1e-12);
    }
    let (u, n) = (noise::<f64>(&[9], 1), 8);
    let past_the_temporary = try_tensor_fn! {
        let flux[i in 0..{ n - 1 }] = u[i + 1] * u[i];
        y[i in 0..{ n - 1 }] = flux[i + 1] - flux[i];
    };
    assert_refused(past_the_temporary, ErrorKind::Position, &["`flux`"]);
}
