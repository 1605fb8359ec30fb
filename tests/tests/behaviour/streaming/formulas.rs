//! Every kind of formula gives in chunks what it gives whole.

use super::{Folder, assert_near, executor};
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::{Cases, wave};
use tensor_fn_tests::device;

/// Compiling a kernel for each layout takes most of a GPU's run, so it gets fewer cases.
fn rounds(on_cpu: usize) -> usize {
    if device().is_cuda() { on_cpu.div_ceil(20) } else { on_cpu }
}

#[test]
fn random_shapes_layouts_and_budgets() -> tensor_fn::Result<()> {
    let (folder, mut cases) = (Folder::new(), Cases(1));
    for round in 0..rounds(40) {
        let (shape, budget) = (cases.shape(), cases.budget());
        let (a, b, c) = (wave(&shape, 1), cases.operand(&shape, 2), cases.operand(&shape, 3));
        let case = format!("{round}: {shape:?}, {:?}, {:?}, {budget}", b.shape(), c.shape());
        let want = tensor_fn!(a * b / c);
        let (a, mut out) =
            (folder.file("a", &a), NpyFile::<f32>::create(folder.path("out"), &shape[..])?);
        let (total, report) =
            explain(|| executor(budget).install(|| try_tensor_fn!(*out = a * b / c; sum(out * b))));
        assert!(report.peak_device_bytes() <= budget, "{case}");
        assert_near(&total?.into_any_shape(), &tensor_fn!(sum(want * b)).into_any_shape(), &case);
        out.finish()?;
        assert_eq!(Tensor::<f32>::load_npy(folder.path("out"))?.to_vec(), want.to_vec(), "{case}");
    }
    Ok(())
}

/// Runs a formula whole, then in chunks: from files, and on the CPU also from memory.
macro_rules! streams {
    ($($name:ident: $($operand:ident = $value:expr),* => { $($formula:tt)* })*) => {$(
        #[test]
        fn $name() -> tensor_fn::Result<()> {
            $(let $operand = $value;)*
            let run = || try_tensor_fn!($($formula)*).map(Tensor::into_any_shape);
            let (want, folder) = (run()?, Folder::new());
            let budgets = [3000, 700, 12_000];
            for budget in budgets.into_iter().filter(|_| !device().is_cuda()) {
                assert_near(&executor(budget).install(run)?, &want, &format!("host, {budget}"));
            }
            $(let $operand = folder.file(stringify!($operand), &$operand);)*
            for budget in budgets.into_iter().take(rounds(budgets.len())) {
                let (got, report) = explain(|| executor(budget).install(|| try_tensor_fn!($($formula)*)));
                assert_near(&got?.into_any_shape(), &want, &format!("files, {budget}"));
                assert!(report.chunks() > report.kernels().len(), "{budget}: {report}");
                assert!(report.peak_device_bytes() <= budget, "{budget}: {report}");
            }
            Ok(())
        }
    )*};
}

fn positions(len: usize, end: usize) -> Tensor<i64> {
    Tensor::from_fn([len], |i| (i * 7919 % end) as i64)
}

streams! {
    column_means: x = wave(&[70, 90], 1) => { y[j] = mean(|i| x[i, j]) }
    softmax_over_rows_beyond_the_budget: x = wave(&[2, 3300], 1) => {
        let top[b] = max(|d| x[b, d]);
        let total[b] = sum(|d| exp(x[b, d] - top[b]));
        y[b, d] = 1000.0 * exp(x[b, d] - top[b]) / total[b]
    }
    a_reduction_inside_a_reduction: x = wave(&[3, 2000], 1) => {
        y[] = sum(|b| max(|d| x[b, d] * d as f32))
    }
    all_pairs: p = wave(&[600, 3], 1), q = wave(&[500, 3], 2) => {
        y[i] = sum(|j| 1.0 / (1.0 + sum(|d| (p[i, d] - q[j, d]).powi(2))))
    }
    matrix_product: a = wave(&[50, 50], 1), b = wave(&[50, 50], 2) => {
        y[i, j] = relu(sum(|k| a[i, k] * b[k, j]) - 112.0) * 0.01
    }
    transpose_and_diagonal: a = wave(&[60, 60], 1) => { y[i, j] = a[j, i] + a[i, i] * j as f32 }
    stencil_with_a_border: u = wave(&[60, 70], 1) => {
        y[i, j] = u[i, j] + if i > 0 && j < 69 { u[i - 1, j] - u[i, j + 1] } else { 0.0 }
    }
    strided_convolution: x = wave(&[4005], 1), w = wave(&[7], 2) => {
        y[i in 0..2000] = sum(|k| x[2 * i + k] * w[k])
    }
    gather_from_a_table_beyond_the_budget: table = wave(&[3500], 1), ids = positions(60, 3500) => {
        y[b] = table[ids[b]] * 2.0
    }
    overlapping_scatter: a = wave(&[50, 70], 1) => {
        let mut diagonals[k in 0..119] = 0.0;
        diagonals[i + j] += a[i, j];
        y[k] = diagonals[k]
    }
    argmax_across_chunks: x = wave(&[3, 2100], 1) => { y[b] = argmax(|d| x[b, d]) as f32 }
}

#[test]
fn updates_in_place_see_the_old_values() -> tensor_fn::Result<()> {
    let (folder, start) = (Folder::new(), wave(&[2, 1500], 1));
    let mut want = start.clone();
    tensor_fn!(*want[b, d] = 1000.0 * want[b, d] / sum(|k| want[b, k]));
    tensor_fn!(*want[b, d in 1..1500] = want[b, d - 1]);

    let mut x = NpyFile::<f32>::create(folder.path("x"), [2, 1500])?;
    executor(2000).install(|| {
        tensor_fn!(x += start);
        tensor_fn!(*x[b, d] = 1000.0 * x[b, d] / sum(|k| x[b, k]));
        tensor_fn!(*x[b, d in 1..1500] = x[b, d - 1]);
    });
    assert_near(&tensor_fn!(x), &want, "a file");
    Ok(())
}

#[test]
fn scatters_reach_targets_of_any_size() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    for bins in [5, 1500] {
        let (ids, weights) = (positions(900, bins), wave(&[900], 1));
        let mut want = vec![0f32; bins];
        ids.to_vec().iter().zip(weights.to_vec()).for_each(|(&id, w)| want[id as usize] += w);
        let mut counts = NpyFile::<f32>::create(folder.path("counts"), [bins])?;
        executor(6000).install(|| try_tensor_fn!(counts[ids[i]] += weights[i]))?;
        assert_near(&tensor_fn!(counts), &Tensor::from_vec([bins], want)?, "scatter");
    }
    Ok(())
}

#[test]
fn a_position_out_of_range_in_a_late_chunk_changes_nothing() {
    let ids = Tensor::from_fn([3000], |i| if i == 2999 { 4 } else { 1i64 });
    let mut counts = Tensor::<i64>::zeros([4]);
    let refused = executor(4000).install(|| try_tensor_fn!(counts[ids[i]] += 1)).unwrap_err();
    assert_eq!(refused.kind(), tensor_fn::ErrorKind::Position);
    assert_eq!(counts.to_vec(), [0; 4]);
}

#[test]
fn sums_keep_their_accuracy_over_many_chunks() {
    let len = 40_000;
    let (x, ids) = (Tensor::full([len], 0.1f32), Tensor::<u8>::zeros([len]));
    let mut bin = Tensor::<f32>::zeros([1]);
    let (total, report) = explain(|| executor(1000).install(|| tensor_fn!(sum(x))));
    assert!(report.chunks() > 256, "{report}");
    executor(1000).install(|| tensor_fn!(bin[ids[i]] += x[i]));
    for got in [total.item(), bin.at([0])] {
        assert!((f64::from(got) / (f64::from(0.1f32) * len as f64) - 1.0).abs() < 4e-7, "{got}");
    }
}

#[test]
fn a_gather_in_pieces_keeps_every_bit() {
    let table = Tensor::from_fn([2000], |i| [-0.0, f32::INFINITY, 1e-42, -3.5][i % 4]);
    let ids = positions(40, 2000);
    let want = ids.to_vec().into_iter().map(|id| table.at([id]).to_bits()).collect::<Vec<_>>();
    let folder = Folder::new();
    let table = folder.file("table", &table);
    let got = executor(3000).install(|| tensor_fn!(let y[b] = table[ids[b]]; y));
    assert_eq!(got.to_vec().into_iter().map(f32::to_bits).collect::<Vec<_>>(), want);
}

#[test]
fn gradients_stream_from_a_file_and_live_with_their_tensors() -> tensor_fn::Result<()> {
    let (folder, x, w) = (Folder::new(), wave(&[1200], 1), wave(&[5], 2));
    let (whole_x, whole_w) = (x.with_grad(), w.with_grad());
    tensor_fn!(let y[i in 0..1196] = sum(|k| whole_x[i + k] * whole_w[k]); sum(y * y)).backward();

    let (file, w) = (folder.file("x", &x), w.to(&device())?.with_grad());
    let loss = executor(2500)
        .install(|| tensor_fn!(let y[i in 0..1196] = sum(|k| file[i + k] * w[k]); sum(y * y)));
    let ((), report) = explain(|| loss.backward());
    assert!(report.bytes_read() >= 4800 && report.peak_device_bytes() <= 2500, "{report}");
    assert_eq!(w.grad().unwrap().device(), device());
    assert_near(&w.grad().unwrap(), &whole_w.grad().unwrap(), "weights");

    let x = x.with_grad();
    executor(2500)
        .install(|| tensor_fn!(let y[i in 0..1196] = sum(|k| x[i + k] * w[k]); sum(y * y)))
        .backward();
    assert_eq!(x.grad().unwrap().device(), Device::cpu());
    assert_near(&x.grad().unwrap(), &whole_x.grad().unwrap(), "signal");
    Ok(())
}

#[test]
fn a_scatter_into_halves_rounds_once() {
    let (ids, w) = (Tensor::<u8>::zeros([8000]), Tensor::full([8000], bf16::from_f32(1.0 / 512.0)));
    let mut total = Tensor::full([1], bf16::from_f32(512.0));
    executor(4000).install(|| tensor_fn!(total[ids[i]] += w[i]));
    assert_eq!(total.to_vec(), [bf16::from_f32(528.0)]);
}
