//! `NpyFile`: layouts, and what is left after a fault.

use super::{Folder, assert_near, executor};
use std::fs;
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;

#[test]
fn each_file_is_read_once() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let (raw, dark) =
        (folder.file("raw", &wave(&[6, 40, 50], 1)), folder.file("dark", &wave(&[40, 50], 2)));
    let (_, report) = explain(|| executor(16_000).install(|| tensor_fn!(raw - dark)));
    assert!(report.chunks() > 6);
    assert_eq!(report.bytes_read(), 4 * 7 * 2000);

    let (_, report) = explain(|| {
        executor(16_000)
            .install(|| tensor_fn!(let y[t, i, j] = raw[t, i, j] - mean(|k| raw[t, i, k]); y))
    });
    assert_eq!(report.bytes_read(), 4 * 6 * 2000);

    let rgb = folder.file("rgb", &wave(&[2000, 3], 3));
    let (_, report) =
        explain(|| executor(16_000).install(|| try_tensor_fn!(y[i] = rgb[i, 0] - rgb[i, 2])));
    assert_eq!(report.bytes_read(), 4 * 3 * 2000);
    Ok(())
}

#[test]
fn fortran_order_and_big_endian_stream() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let header =
        format!("{:117}\n", "{'descr': '>i4', 'fortran_order': True, 'shape': (30, 40), }");
    let elements = (0..1200i32).flat_map(|at| (at % 30 * 40 + at / 30).to_be_bytes());
    let bytes = b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(elements);
    fs::write(folder.path("x"), bytes.collect::<Vec<u8>>()).unwrap();

    let x = NpyFile::<i32>::open(folder.path("x"))?.into_shaped::<shape![30, 40]>()?;
    let (y, report) = explain(|| executor(4000).install(|| tensor_fn!(x + 0)));
    assert_eq!(y.to_vec(), (0..1200).collect::<Vec<_>>());
    assert!(report.chunks() > 1);
    Ok(())
}

#[test]
fn slices_are_operands_and_targets() -> tensor_fn::Result<()> {
    let (folder, x) = (Folder::new(), wave(&[30, 200], 1));
    let part = folder.file("x", &x).slice((Step(.., -3), Step(5.., 2)));
    let out = NpyFile::<f32>::create(folder.path("out"), [10, 196])?;
    let mut odd = out.slice((.., Step(1.., 2)));
    executor(3000).install(|| try_tensor_fn!(*odd = part))?;
    out.finish()?;

    let out = Tensor::<f32>::load_npy(folder.path("out"))?;
    assert_eq!(
        out.slice((.., Step(1.., 2))).to_vec(),
        x.slice((Step(.., -3), Step(5.., 2))).to_vec()
    );
    assert_eq!(out.slice((.., Step(.., 2))).to_vec(), [0.0; 980]);
    assert_eq!(try_tensor_fn!(*odd = 1.0).unwrap_err().kind(), ErrorKind::ReadOnly);
    Ok(())
}

#[test]
fn empty_and_single_files() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let (empty, single) =
        (folder.file("empty", &wave(&[0, 3], 1)), folder.file("single", &wave(&[], 0)));
    assert_eq!(tensor_fn!(empty * single).shape(), [0, 3]);
    assert_eq!(tensor_fn!(sum(empty) + single).item(), 0.5);
    Ok(())
}

#[test]
fn misuse_is_refused() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let mut opened = folder.file("x", &wave(&[4], 1));
    let error = try_tensor_fn!(*opened = 1.0).unwrap_err();
    assert!(error.to_string().contains("NpyFile::create"), "{error}");
    assert!(opened.finish().is_err());
    assert_eq!(NpyFile::<f64>::open(folder.path("x")).unwrap_err().kind(), ErrorKind::DType);
    assert_eq!(
        NpyFile::<f32>::create(folder.path("no/x"), [1]).unwrap_err().kind(),
        ErrorKind::NotFound
    );

    let mut created = NpyFile::<f32>::create(folder.path("y"), [4])?;
    let reversed = created.slice(Step(.., -1));
    let error = try_tensor_fn!(*created = reversed).unwrap_err();
    assert!(error.to_string().contains("`reversed` may share"), "{error}");

    let k = Tensor::scalar(1f32).with_grad();
    let loss = tensor_fn!(sum(k * created));
    tensor_fn!(*created = 1.0);
    assert_eq!(loss.try_backward().unwrap_err().kind(), ErrorKind::Gradient);
    Ok(())
}

/// A folder with an earlier `out`, and a check that it is still whole.
fn with_earlier_file() -> (Folder, impl Fn(&Folder)) {
    let folder = Folder::new();
    folder.file("out", &wave(&[5], 9));
    let earlier = fs::read(folder.path("out")).unwrap();
    (folder, move |folder: &Folder| assert_eq!(fs::read(folder.path("out")).unwrap(), earlier))
}

#[test]
fn a_file_cut_short_during_the_run_is_an_error_and_nothing_appears() -> tensor_fn::Result<()> {
    let (folder, assert_whole) = with_earlier_file();
    let x = folder.file("x", &wave(&[5000], 1));
    let mut out = NpyFile::<f32>::create(folder.path("out"), [5000])?;
    let source = fs::File::options().write(true).open(folder.path("x")).unwrap();
    let executor = executor(4000).on_progress(move |_, _| source.set_len(10_000).unwrap());
    let error = executor.install(|| try_tensor_fn!(*out = x * 2.0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.to_string().contains("cut short"), "{error}");
    assert!(out.finish().is_err());
    assert_whole(&folder);
    assert_eq!(folder.names().len(), 2);
    Ok(())
}

/// The limit on a file's size stands in for a full disk, which a test cannot make.
#[test]
#[cfg(target_os = "linux")]
fn a_disk_without_room_is_an_error() {
    fn limit_files_to(bytes: u64) {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the limit is a local, and this process runs one test.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
    }
    tensor_fn_tests::sim::alone(
        &[("TENSOR_FN_CACHE_DIR", ""), ("MESA_SHADER_CACHE_DISABLE", "true")],
        || {
            let (folder, assert_whole) = with_earlier_file();
            let mut out = NpyFile::<f32>::create(folder.path("out"), [5000]).unwrap();
            // lavapipe's memory is a file too, so the device takes what it needs before the limit.
            executor(4000).install(|| tensor_fn!(*out = 1.0));
            limit_files_to(10_000);
            let refused = NpyFile::<f32>::create(folder.path("out"), [5000]).unwrap_err();
            assert_eq!(refused.kind(), ErrorKind::Io);

            // SAFETY: ignoring a signal runs no code. A full disk raises none.
            unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
            let error = executor(4000).install(|| try_tensor_fn!(*out = 2.0)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Io);
            assert!(out.finish().is_err());
            assert_whole(&folder);
            assert_eq!(folder.names(), ["out"]);
        },
    );
}

#[test]
#[cfg(unix)]
fn a_killed_process_leaves_the_earlier_file() {
    const TARGET: &str = "STREAMING_TEST_TARGET";
    if let Ok(target) = std::env::var(TARGET) {
        let mut out = NpyFile::<f32>::create(target, [5000]).unwrap();
        let executor = executor(4000).on_progress(|done, _| {
            if done == 4 {
                // SAFETY: it ends this process, which runs one test.
                unsafe { libc::raise(libc::SIGKILL) };
            }
        });
        executor.install(|| tensor_fn!(*out = 2.0));
        return out.finish().unwrap();
    }
    let (folder, assert_whole) = with_earlier_file();
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact"])
        .env(TARGET, folder.path("out"))
        .output();
    let signal = std::os::unix::process::ExitStatusExt::signal(&child.unwrap().status);
    assert_eq!(signal, Some(libc::SIGKILL));
    assert_whole(&folder);
}

#[test]
fn a_fault_before_the_first_write_also_keeps_the_file_from_appearing() -> tensor_fn::Result<()> {
    let (folder, assert_whole) = with_earlier_file();
    let x = folder.file("x", &wave(&[100_000], 1));
    let mut out = NpyFile::<f32>::create(folder.path("out"), [100_000])?;
    fs::File::options().write(true).open(folder.path("x"))?.set_len(1000)?;
    assert_eq!(try_tensor_fn!(*out = x / sum(x)).unwrap_err().kind(), ErrorKind::Io);
    assert!(out.finish().is_err());
    assert_whole(&folder);
    Ok(())
}

#[test]
fn a_refusal_leaves_a_file_fit_to_finish() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let (table, ids) = (tensor![5.0f32], tensor![0, 1]);
    let mut out = NpyFile::<f32>::create(folder.path("out"), [2])?;
    assert_eq!(try_tensor_fn!(*out[i] = table[ids[i]]).unwrap_err().kind(), ErrorKind::Position);
    assert!(out.slice(0).finish().unwrap_err().to_string().contains("a slice"));
    assert!(!folder.path("out").exists());
    try_tensor_fn!(*out = 2.0)?;
    out.finish()?;
    assert_eq!(Tensor::<f32>::load_npy(folder.path("out"))?.to_vec(), [2.0; 2]);
    Ok(())
}

#[test]
fn a_write_protected_file_is_not_replaced() -> tensor_fn::Result<()> {
    let (folder, assert_whole) = with_earlier_file();
    let mut permissions = fs::metadata(folder.path("out"))?.permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path("out"), permissions)?;
    assert_eq!(tensor![2f32].save_npy(folder.path("out")).unwrap_err().kind(), ErrorKind::ReadOnly);
    assert_whole(&folder);
    Ok(())
}

#[test]
fn a_layer_from_file_to_file_stores_no_more_than_the_budget() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let (rows, w) = (wave(&[600, 16], 1), wave(&[16, 16], 2));
    let x = folder.file("x", &rows);
    let mut out = NpyFile::<f32>::create(folder.path("out"), [600, 16])?;
    let layer = || try_tensor_fn!(*out[b, o] = relu(sum(|k| abs(x[b, k]) * w[k, o]) + 1.0));
    let (result, report) = explain(|| executor(16_000).install(layer));
    result?;
    assert!(report.temporary_bytes() <= 16_000, "{report}");
    assert_near(&try_tensor_fn!(out)?, &(rows.abs().matmul(&w) + 1.0).relu(), "a layer");
    Ok(())
}
