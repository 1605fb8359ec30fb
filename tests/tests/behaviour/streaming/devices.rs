//! `Executor::over`, with the CPU in each place. `tests/gpu` has it on several GPUs.

use super::Folder;
use super::divided::Checker;
use std::sync::mpsc;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::{smallest_budget, wave};

fn over_three(budget: usize) -> Executor {
    Executor::over(&[Device::cpu(), Device::cpu(), Device::cpu()]).memory_budget(budget)
}

#[test]
fn every_kind_of_formula_gives_one_device_s_result_and_repeats_its_bits() {
    let (executor, folder) = (over_three(4000), Folder::new());
    let [first, second] = [(); 2].map(|()| {
        let mut checker =
            Checker { executor: &executor, folder: folder.0.path(), bits: Vec::new() };
        checker.everything();
        checker.bits
    });
    assert!(first == second);
}

#[test]
fn progress_rises_to_its_total_on_the_formula_s_thread() {
    let (sender, reports) = mpsc::channel();
    let report =
        move |done, total| sender.send((done, total, std::thread::current().id())).unwrap();
    let x = wave(&[20_000], 1);
    over_three(4000).on_progress(report).install(|| tensor_fn!(x / sum(x)));
    let reports: Vec<_> = reports.iter().collect();
    let total = reports[0].1;
    assert!(total > 40 && reports.iter().map(|report| report.0).eq(1..=total), "{reports:?}");
    assert!(reports.iter().all(|report| report.2 == std::thread::current().id()));
}

#[test]
fn a_refusal_changes_nothing_and_names_a_budget_that_will_do() -> tensor_fn::Result<()> {
    let (folder, x) = (Folder::new(), wave(&[50, 60], 1));
    let file = folder.file("x", &x);
    let mut y = Tensor::<f32>::zeros([50, 60]);
    let refusal = over_three(8).install(|| try_tensor_fn!(y += file)).unwrap_err();
    over_three(smallest_budget(&refusal)).install(|| try_tensor_fn!(y += file))?;
    assert_eq!(y, x);

    let ids = Tensor::from_fn([3000], |i| if i == 2999 { 4 } else { 1i64 });
    let mut counts = Tensor::<i64>::zeros([4]);
    let refusal = over_three(4000).install(|| try_tensor_fn!(counts[ids[i]] += 1)).unwrap_err();
    assert_eq!((refusal.kind(), counts.to_vec()), (ErrorKind::Position, vec![0; 4]));
    Ok(())
}

#[test]
fn a_file_that_fails_on_one_device_fails_the_formula_and_its_target() -> tensor_fn::Result<()> {
    let folder = Folder::new();
    let x = folder.file("x", &wave(&[9000], 1));
    std::fs::File::options().write(true).open(folder.path("x"))?.set_len(30_000)?;
    let mut out = NpyFile::<f32>::create(folder.path("out"), [9000])?;
    let error = over_three(4000).install(|| try_tensor_fn!(*out = x)).unwrap_err();
    assert!(error.to_string().contains("cut short"), "{error}");
    assert_eq!(out.finish().unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(folder.names(), ["x"]);
    Ok(())
}

#[test]
#[should_panic(expected = "at least one device")]
fn an_executor_needs_a_device() {
    let _ = Executor::over(&[]);
}
