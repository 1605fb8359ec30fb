//! Budgets, progress and logging.

use super::{Folder, executor};
use std::sync::mpsc;
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::{smallest_budget, wave};
use tensor_fn_tests::device;

#[test]
fn a_refusal_comes_before_any_work_and_names_the_smallest_budget() {
    let folder = Folder::new();
    let x = folder.file("x", &wave(&[40], 1));
    let (mut y, mut z) = (Tensor::<f32>::zeros([40]), Tensor::scalar(0f32));
    let mut run = |budget| {
        let (outcome, report) =
            explain(|| executor(budget).install(|| try_tensor_fn!(y += 1.0; *z = sum(x * y))));
        (outcome, report.bytes_read(), y.at([0]))
    };
    let smallest = smallest_budget(&run(0).0.unwrap_err());
    let (refused, read, first) = run(smallest - 1);
    assert_eq!((smallest_budget(&refused.unwrap_err()), read, first), (smallest, 0, 0.0));
    let (done, read, first) = run(smallest);
    assert_eq!((done.is_ok(), read, first), (true, 160, 1.0));
}

#[test]
fn host_data_on_the_cpu_is_never_refused() {
    let x = wave(&[100], 1);
    let y = Executor::new(&Cpu).memory_budget(1).install(|| tensor_fn!(x * 2.0));
    assert_eq!(y.to_vec(), tensor_fn!(x * 2.0).to_vec());
}

#[test]
fn progress_counts_every_chunk_once() {
    let (sender, calls) = mpsc::channel();
    let executor = executor(4000).on_progress(move |done, total| {
        // A formula here runs outside the executor.
        sender.send((tensor_fn!(done as i64 + 0).item() as usize, total)).unwrap();
    });
    let x = wave(&[3000], 1);
    let (_, report) = explain(|| executor.install(|| tensor_fn!(x * 2.0)));
    let total = report.chunks();
    assert!(total > 1);
    assert!(calls.try_iter().eq((1..=total).map(|done| (done, total))));
}

#[test]
fn borrowed_memory_beyond_the_budget_is_not_copied_onto_a_tape() {
    let (data, k) = (vec![1f32; 2000], Tensor::scalar(1f32).with_grad());
    let refused = executor(4000).install(|| try_tensor_fn!(sum(k * data))).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Budget);
    assert!(refused.to_string().contains("`data`"), "{refused}");
    executor(8000).install(|| tensor_fn!(sum(k * data))).backward();
    assert_eq!(k.grad().unwrap().item(), 2000.0);
}

#[test]
fn updates_stay_where_their_tensors_are() -> tensor_fn::Result<()> {
    let x = wave(&[3000], 1);
    let mut resident = Tensor::<f32>::zeros_on([3000], &device())?;
    let shared = resident.clone();
    executor(4000).install(|| tensor_fn!(resident += x));
    assert_eq!((resident.device(), resident.to_vec()), (device(), x.to_vec()));
    assert_eq!(shared.to_vec(), [0.0; 3000]);
    Ok(())
}

#[test]
fn verbose_logs_the_plan_the_chunks_and_the_bandwidth() {
    let Some(log) = tensor_fn_tests::sim::stderr_of(&[], || {
        let folder = Folder::new();
        let x = folder.file("x", &wave(&[3000], 1));
        executor(4096).verbose(true).install(|| tensor_fn!(x * 2.0));
    }) else {
        return;
    };
    for part in ["plan: [3000] in", "budget of 4.0 KiB", "reads `x`", "chunk ", "read 11.7 KiB ("] {
        assert!(log.contains(part), "no `{part}` in:\n{log}");
    }
}
