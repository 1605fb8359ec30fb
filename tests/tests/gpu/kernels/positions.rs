use super::{Layout, Matrix, assert_elements, gpu, small, sum, using};
use half::bf16;
use tensor_fn::prelude::*;

/// `len` positions below `size`, on the host and on the GPU.
fn positions(len: usize, size: usize) -> (Vec<usize>, Tensor<i32>) {
    let host: Vec<usize> = (0..len).map(|at| (at * at + 7 * at) / 3 % size).collect();
    let on_gpu = Tensor::from_fn([len], |at| host[at] as i32).to(&gpu()).unwrap();
    (host, on_gpu)
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_gather_copies_rows_in_packs() {
    for (columns, parts) in [(24, &["read_pack<4>"][..]), (7, &[])] {
        let (matrix, (rows, ids)) = (Matrix::<f32>::new([50, columns], 1), positions(333, 50));
        let table = &matrix.gpu;
        let out = using(parts, || {
            tensor_fn!(out[b, d] = table[ids[b], d]);
            out
        });
        assert_elements(&out, [333, columns], |b, d| matrix[[rows[b], d]]);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_stencil_reads_nothing_past_the_edges() {
    for [rows, columns] in [[9, 64], [10, 37]] {
        let matrix = Matrix::<f32>::new([rows, columns], 1);
        let u = &matrix.gpu;
        tensor_fn!(out[i, j] = (if i > 0 { u[i - 1, j] } else { 100.0 })
            + (if j + 1 < len(j) { u[i, j + 1] } else { 200.0 }) - u[i, j]);
        assert_elements(&out, [rows, columns], |i, j| {
            let above = if i > 0 { matrix[[i - 1, j]] } else { 100.0 };
            above + (if j + 1 < columns { matrix[[i, j + 1]] } else { 200.0 }) - matrix[[i, j]]
        });
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_position_that_overflows_does_not_wrap_into_range() {
    let matrix = Matrix::<f32>::new([1, 40], 1);
    let x = &matrix.gpu;
    let pair = |a: i64, b: i64| [a, b].map(|at| Tensor::from_fn([3], |_| at).to(&gpu()).unwrap());
    let [a, b] = pair(1 << 62, (1 << 62) - 5);
    tensor_fn!(out[i] = x[0, 4 * a[i] - 4 * b[i] + i]);
    assert_elements(&out, [1, 3], |_, i| matrix[[0, 20 + i]]);
    let [a, b] = pair(1 << 62, 0);
    assert!(try_tensor_fn!(wrapped[i] = x[0, 4 * a[i] - 4 * b[i] + i]).is_err());
}

#[test]
#[ignore = "needs a CUDA driver"]
fn scatters_add_in_every_width_whether_crowded_or_sparse() {
    macro_rules! check {
        ($dtype:ty, $points:expr, $size:expr, $part:literal) => {{
            let before = Matrix::<$dtype>::new([1, $size], 1);
            let values = Matrix::<$dtype>::new([1, $points], 2);
            let ((places, ids), w) = (positions($points, $size), &values.gpu);
            let mut totals = before.gpu.clone();
            using(&[$part], || tensor_fn!(totals[0, ids[i]] += w[0, i]));
            let mut want = before.values.clone();
            places.iter().zip(&values.values).for_each(|(&place, value)| want[place] += value);
            assert_elements(&totals, [1, $size], |_, j| want[j]);
        }};
    }
    check!(f32, 20_001, 100, "bins[");
    check!(f32, 500, 300, "tf::fold(");
    check!(f32, 300, 5000, "tf::take(tf::at");
    check!(i32, 5000, 10, "bins[");
    check!(i32, 500, 300, "tf::scatter(");
    check!(f64, 500, 300, "tf::scatter(");
    check!(bf16, 200, 301, "tf::fold(");
    check!(u8, 50, 301, "tf::take(tf::at");
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_scatter_does_not_stall_on_a_large_total() {
    let ((places, ids), large) = (positions(64, 8), 2f32.powi(24));
    let mut totals = Tensor::full([8], large).to(&gpu()).unwrap();
    tensor_fn!(totals[ids[i]] += 0.5);
    assert_elements(&totals, [1, 8], |_, j| {
        f64::from((f64::from(large) + sum(64, |i| if places[i] == j { 0.5 } else { 0.0 })) as f32)
    });
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_scatter_may_send_rows_and_the_results_of_reductions() {
    let (matrix, (places, ids)) = (Matrix::<f32>::new([200, 72], 1), positions(200, 5));
    let (x, sent) = (&matrix.gpu, |place: usize, i: usize| f64::from(places[i] == place));
    let before = Matrix::<f32>::laid_out([5, 72], 2, Layout::Transposed);
    let mut rows = Matrix::<f32>::laid_out([5, 72], 2, Layout::Transposed).gpu;
    tensor_fn!(rows[ids[i], j] += x[i, j]);
    assert_elements(&rows, [5, 72], |at, j| {
        before[[at, j]] + sum(200, |i| sent(at, i) * matrix[[i, j]])
    });

    let mut totals = Tensor::from_fn([5], |at| small(at, 3) as f32).to(&gpu()).unwrap();
    tensor_fn!(totals[ids[i]] += sum(|j| x[i, j]));
    assert_elements(&totals, [1, 5], |_, at| {
        small(at, 3) + sum(200, |i| sent(at, i) * sum(72, |j| matrix[[i, j]]))
    });
}
