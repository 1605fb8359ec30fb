//! Streaming, by the simulated driver's own counts and timeline.

use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::cases::{Cases, wave};
use tensor_fn_tests::sim::{self, alone, measure};

fn executor(budget: usize) -> Executor {
    Executor::new(&Cuda::new(0).unwrap()).memory_budget(budget)
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn random_runs_give_the_unchunked_bits_within_the_budget() {
    alone(&[], || {
        let (gpu, mut cases) = (Device::cuda(0).unwrap(), Cases(3));
        for round in 0..8 {
            let (shape, budget) = (cases.shape(), cases.budget());
            let (a, b) = (wave(&shape, 1), cases.operand(&shape, 2));
            let case = format!("{round}: {shape:?}, {:?}, {budget}", b.shape());
            let formula = |a: &Tensor<f32>, b: &Tensor<f32>| {
                let (map, total) = tensor_fn!((exp(a) / b, sum(a * b)));
                (map.to_vec(), total.item())
            };
            let (map, total) = formula(&a.to(&gpu).unwrap(), &b.to(&gpu).unwrap());
            // The driver counts what is kept for new tensors as allocated.
            gpu.as_cuda().unwrap().release_unused_memory().unwrap();
            let kept_pinned = sim::counters().pinned_bytes;
            let (got, counted) = measure(|| executor(budget).install(|| formula(&a, &b)));
            assert_eq!(got.0, map, "{case}");
            assert!((got.1 / total - 1.0).abs() < 1e-6, "{case}: {} is not {total}", got.1);
            assert!(counted.peak_device_bytes <= budget as u64, "{case}: {counted:?}");
            assert!(
                counted.peak_pinned_bytes - kept_pinned <= budget as u64,
                "{case}: {counted:?}"
            );
            assert_eq!((counted.allocations, counted.pinned_allocations), (1, 1), "{case}");
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn uploads_kernels_and_downloads_overlap() {
    alone(&[], || {
        let [a, b, c] = [1, 2, 3].map(|salt| wave(&[32 << 15], salt));
        // Three slots for each of four windows, and a little scratch.
        let executor = executor((12 << 17) + 64);
        let (_, report) = explain(|| executor.install(|| tensor_fn!(a * b / c)));
        assert_eq!(report.chunks(), 32);
        for (name, counted) in [
            ("three uploads a download", measure(|| executor.install(|| tensor_fn!(a * b / c))).1),
            (
                "one of each",
                measure(|| executor.clone().memory_budget(6 << 17).install(|| tensor_fn!(a * 2.0)))
                    .1,
            ),
        ] {
            let time = counted.timeline;
            let busiest = time.upload.max(time.compute).max(time.download);
            assert!(time.total as f64 <= 1.15 * busiest as f64, "{name}: {time:?}");
            assert_eq!(counted.pageable_copies, 0);
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn chunks_shrink_when_the_device_has_less_than_it_says() {
    alone(&[], || {
        let x = wave(&[100_000], 1);
        let unbounded = Executor::new(&Cuda::new(0).unwrap());
        sim::set_hidden_cap(50_000);
        let (y, report) = explain(|| unbounded.install(|| tensor_fn!(x * 2.0)));
        assert_eq!(y.to_vec(), tensor_fn!(x * 2.0).to_vec());
        assert!(report.chunks() > 1 && report.peak_device_bytes() <= 50_000, "{report}");

        sim::set_hidden_cap(20);
        let refused = unbounded.install(|| try_tensor_fn!(x * 2.0)).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Allocation);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn with_no_budget_chunks_follow_the_free_memory() {
    alone(&[("SIM_GPU_MEMORY", "100000")], || {
        let (gpu, x) = (Cuda::new(0).unwrap(), wave(&[40, 2000], 1));
        let gain = wave(&[2000], 2);
        let resident = gain.to(&Device::from(gpu.clone())).unwrap();
        let (y, counted) = measure(|| Executor::new(&gpu).install(|| tensor_fn!(x * resident)));
        assert_eq!((y.device(), y.to_vec()), (Device::cpu(), tensor_fn!(x * gain).to_vec()));
        assert_eq!((counted.bytes_uploaded, counted.allocations), (4 * 80_000, 1));
    });
}
