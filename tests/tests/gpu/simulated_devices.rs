//! `Executor::over` on several simulated GPUs.

use tensor_fn::prelude::*;
use tensor_fn_tests::cases::wave;
use tensor_fn_tests::sim::{self, alone};

const BUDGET: usize = 8192;

fn gpus(count: usize) -> Vec<Device> {
    (0..count).map(|ordinal| Device::cuda(ordinal).unwrap()).collect()
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn two_and_four_gpus_share_formulas_within_their_budgets() {
    alone(&[("SIM_GPU_DEVICES", "4")], || {
        let (x, ids) = (wave(&[8192], 1), Tensor::from_fn([8192], |i| (i * 31 % 5) as i32));
        let (doubled, mut bins): (Vec<_>, _) =
            (x.to_vec().iter().map(|x| x * 2.0).collect(), [0.0; 5]);
        ids.to_vec().iter().zip(x.to_vec()).for_each(|(&id, x)| bins[id as usize] += f64::from(x));
        let is_near = |got: f32, want: f64| (f64::from(got) / want - 1.0).abs() < 1e-6;
        // A device that took more than its budget would fail.
        sim::set_memory(BUDGET);
        for devices in [2, 4].map(gpus) {
            let executor = Executor::over(&devices).memory_budget(BUDGET);
            let (y, report) = explain(|| executor.install(|| tensor_fn!(x * 2.0)));
            assert_eq!((y.device(), &y.to_vec()), (Device::cpu(), &doubled));
            assert!(devices.iter().all(|device| report.chunks_on(device) > 0), "{report}");
            assert_eq!((report.bytes_uploaded(), report.bytes_downloaded()), (32_768, 32_768));
            assert!(report.peak_device_bytes() <= BUDGET, "{report}");

            let totals = [(); 3].map(|()| executor.install(|| tensor_fn!(sum(x))).item());
            assert!(
                is_near(totals[0], bins.iter().sum()) && totals == [totals[0]; 3],
                "{totals:?}"
            );
            let mut got = Tensor::<f32>::zeros([5]);
            executor.install(|| tensor_fn!(got[ids[i]] += x[i]));
            assert!(
                got.to_vec().into_iter().zip(bins).all(|(got, want)| is_near(got, want)),
                "{got}"
            );
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_tensor_on_one_gpu_joins_and_keeps_its_gradient_and_updates_there() {
    alone(&[("SIM_GPU_DEVICES", "3")], || {
        let (devices, x) = (gpus(3), wave(&[512, 16], 1));
        let executor = Executor::over(&devices[..2]).memory_budget(BUDGET);
        let sums = (0..16).map(|d| (0..512).map(|b| f64::from(x.at([b, d]))).sum::<f64>());
        let mut w = Tensor::<f32>::ones([16]).to(&devices[1]).unwrap().with_grad();
        executor.install(|| tensor_fn!(sum(x * w))).backward();
        no_grad(|| executor.install(|| tensor_fn!(w[d] += sum(|b| x[b, d]))));
        let gradient = w.grad().unwrap();
        assert_eq!([w.device(), gradient.device()], [devices[1].clone(), devices[1].clone()]);
        for ((w, gradient), want) in w.to_vec().into_iter().zip(gradient.to_vec()).zip(sums) {
            assert!([w - 1.0, gradient].iter().all(|&got| (f64::from(got) - want).abs() < 1e-3));
        }

        let elsewhere = w.to(&devices[2]).unwrap();
        let refusal = executor.install(|| try_tensor_fn!(x * elsewhere)).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Device);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn the_cpu_takes_more_than_a_gpu_that_is_interpreted() {
    alone(&[], || {
        let (devices, x) = ([Device::cuda(0).unwrap(), Device::cpu()], wave(&[1 << 16], 1));
        let executor = Executor::over(&devices).memory_budget(BUDGET);
        let (y, report) = explain(|| executor.install(|| tensor_fn!(x * 3.0)));
        assert!(y.to_vec().into_iter().eq(x.to_vec().into_iter().map(|x| x * 3.0)));
        assert!((1..y.len() * 4 / 2).contains(&report.bytes_downloaded()), "{report}");

        // The gradient of `max` finds its place by `==`, which holds only on one kind of device.
        let rows = wave(&[256, 16], 1).with_grad();
        let top = || tensor_fn!(sum(|b| max(|d| sin(rows[b, d])))).backward();
        let ((), report) = explain(|| executor.install(top));
        assert_eq!(report.chunks_on(&Cpu), 0, "{report}");
        assert_eq!(rows.grad().unwrap().to_vec().iter().filter(|it| it.abs() > 0.0).count(), 256);
        let x = x.slice(..4000);
        let count = || no_grad(|| tensor_fn!(sum((sin(x) == max(sin(x))) as i32))).item();
        let (count, report) = explain(|| executor.install(count));
        assert!(count > 0 && report.chunks_on(&Cpu) == 0, "{count}: {report}");
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn no_room_for_an_update_on_its_gpu_is_no_refusal_once_a_target_has_changed() {
    alone(&[("SIM_GPU_DEVICES", "2")], || {
        let (devices, mut steps) = (gpus(2), Tensor::<f32>::zeros([1]));
        let mut w = Tensor::<f32>::ones([BUDGET]).to(&devices[1]).unwrap();
        // There is room for `w` and the chunks, but not for a second `w`.
        sim::set_memory(6 * BUDGET);
        let outcome = Executor::over(&devices).memory_budget(BUDGET).install(|| {
            try_tensor_fn! {
                steps += 1.0;
                w += 1.0;
            }
        });
        assert_eq!((outcome.unwrap_err().kind(), steps.to_vec()), (ErrorKind::Io, vec![1.0]));
    });
}
