//! What a streamed formula stores between its kernels.

use super::*;
use tensor_fn_tests::cases::wave;

const LEN: usize = 20_000;
const BUDGET: usize = 16_000;

fn smoothed(values: &[f32]) -> Vec<f32> {
    values.windows(2).map(|pair| pair[0] + pair[1]).collect()
}

#[test]
fn stencils_of_a_file_keep_their_temporaries_in_files() -> tensor_fn::Result<()> {
    let (folder, data) = (Folder::new(), wave(&[LEN], 1));
    let x = folder.file("x", &data);
    let mut out = NpyFile::<f32>::create(folder.path("out"), [LEN - 4])?;
    // With a shift that it could see, the macro would write all four steps as one.
    let shift = 1;
    let smooth = || {
        try_tensor_fn! {
            let a[i in 0..LEN - 1] = x[i] + x[i + 1];
            let b[i in 0..LEN - 2] = a[i] + a[i + {shift}];
            let c[i in 0..LEN - 3] = b[i] + b[i + {shift}];
            *out[i in 0..LEN - 4] = c[i] + c[i + {shift}];
        }
    };
    let (result, report) = explain(|| executor(BUDGET).install(smooth));
    result?;
    assert!(report.kernels().len() > 1 && report.temporary_bytes() <= BUDGET, "{report}");
    out.finish()?;
    let want = (0..4).fold(data.to_vec(), |values, _| smoothed(&values));
    assert_eq!(Tensor::<f32>::load_npy(folder.path("out"))?.to_vec(), want);
    assert_eq!(folder.names().len(), 2, "no temporary is left");
    Ok(())
}

#[test]
fn what_the_cutting_stores_goes_to_a_file_too() -> tensor_fn::Result<()> {
    let (folder, table) = (Folder::new(), wave(&[LEN], 1));
    let order = Tensor::from_fn([LEN], |at| (at * 7919 % LEN) as i32).into_any_shape();
    let (x, ids) = (folder.file("x", &table), folder.file("ids", &order));
    let gather = || try_tensor_fn!(sum(|p| x[ids[p]] * x[p]));
    let (total, report) = explain(|| executor(BUDGET).install(gather));
    let table = table.to_vec();
    let want: f64 = (0..LEN).map(|at| f64::from(table[at * 7919 % LEN] * table[at])).sum();
    assert!((f64::from(total?.item()) / want - 1.0).abs() < 1e-5);
    assert!(report.temporary_bytes() <= BUDGET, "{report}");
    Ok(())
}

#[test]
fn a_temporary_is_freed_after_its_last_reader() {
    let x = wave(&[LEN], 1);
    let smooth = || {
        tensor_fn! {
            let a[i in 0..LEN - 2] = x[i + 1] + x[i + 2];
            let b[i in 0..LEN - 4] = a[i + 1] + a[i + 2];
            let c[i in 0..LEN - 6] = b[i + 1] + b[i + 2];
            let d[i in 0..LEN - 8] = c[i + 1] + c[i + 2];
            let e[i in 0..LEN - 10] = d[i + 1] + d[i + 2];
            let f[i in 0..LEN - 12] = e[i + 1] + e[i + 2];
            let g[i in 0..LEN - 14] = f[i + 1] + f[i + 2];
            let y[i in 0..LEN - 16] = g[i + 1] + g[i + 2];
            y
        }
    };
    let (y, report) = explain(|| executor(BUDGET).install(smooth));
    assert_eq!(y.to_vec(), (0..8).fold(x.to_vec(), |values, _| smoothed(&values[1..])));
    assert!(report.kernels().len() > 3 && report.temporary_bytes() <= 2 * 4 * LEN, "{report}");
}
