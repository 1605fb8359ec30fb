//! Full memory, the caches and the streams, as the simulated driver sees them.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{env, fs};
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::keep_log;
use tensor_fn_tests::sim::{self, alone, measure};

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn full_memory_is_a_refusal_and_dropped_tensors_make_room_with_or_without_pools() {
    for pools in [("SIM_GPU_POOLS", "1"), ("SIM_GPU_POOLS", "0"), ("SIM_GPU_NEW_POOLS", "0")] {
        alone(&[("SIM_GPU_MEMORY", "1000000"), pools], || {
            let gpu = Cuda::new(0).unwrap();
            let x = Tensor::<f32>::zeros_on([100_000], &gpu).unwrap();
            let y = tensor_fn!(x + 1.0);
            let error = try_tensor_fn!(y + 1.0).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Allocation);
            assert!(error.to_string().contains("400000 bytes on cuda:0"), "{error}");
            drop(x);
            assert_eq!(tensor_fn!(y + 1.0).at([99_999]), 2.0);
            drop(y);
            gpu.release_unused_memory().unwrap();
            assert_eq!((sim::counters().device_bytes, gpu.free_memory().unwrap()), (0, 1_000_000));
        });
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn two_gpus_are_different_devices() {
    alone(&[("SIM_GPU_DEVICES", "2")], || {
        let [first, second] = [0, 1].map(|ordinal| Device::cuda(ordinal).unwrap());
        assert!(first != second && first == Device::cuda(0).unwrap());
        let a = tensor![1.0f32, 2.0].to(&first).unwrap();
        let b = a.to(&second).unwrap();
        assert_eq!(try_tensor_fn!(a + b).unwrap_err().kind(), ErrorKind::Device);
        let host = tensor![3.0f32, 4.0];
        let refused = Executor::new(&first).install(|| try_tensor_fn!(host + b)).unwrap_err();
        assert!(refused.to_string().contains("`b` is on cuda:1"), "{refused}");
        assert_eq!(Executor::new(&second).install(|| tensor_fn!(host + b)).to_vec(), [4.0, 6.0]);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn sizes_and_numbers_recompile_nothing_and_a_report_compiles_ahead() {
    alone(&[], || {
        let gpu = Device::cuda(0).unwrap();
        let scaled = |device: &Device, len: usize, k: f32| {
            let x = Tensor::<f32>::ones([len]).to(device).unwrap();
            assert_eq!(tensor_fn!(x * k + 1.0).at([0]), k + 1.0);
        };
        let ((), report) = explain(|| scaled(&Device::cpu(), 4096, 2.0));
        assert_eq!(measure(|| report.compile(&gpu).unwrap()).1.module_loads, 1);
        for (len, k) in [(4096, 2.0), (5001, -3.0), (70, 0.5)] {
            assert_eq!(measure(|| scaled(&gpu, len, k)).1.module_loads, 0, "{len}");
        }
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn the_disk_cache_saves_a_compilation_and_damage_only_costs_one() {
    // Each process must come to the same path.
    let folder = Path::new(&env::var("SIM_GPU_FINDINGS").unwrap()).with_file_name("disk-cache");
    let run = |step: &str, folder: &Path, compiles: bool| {
        alone(&[("TENSOR_FN_CACHE_DIR", folder.to_str().unwrap()), ("STEP", step)], || {
            let log = keep_log();
            if step == "damaged" {
                let entry = fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
                let mut bytes = fs::read(&entry).unwrap();
                *bytes.iter_mut().nth_back(100).unwrap() ^= 1;
                fs::write(entry, bytes).unwrap();
            }
            let x = tensor![1.0f32, 2.0].to(&Cuda::new(0).unwrap()).unwrap();
            assert_eq!(tensor_fn!(x + x).to_vec(), [2.0, 4.0]);
            assert_eq!(log().contains("compiling"), compiles, "{step}: {}", log());
        });
    };
    run("empty", &folder, true);
    run("filled", &folder, false);
    run("damaged", &folder, true);
    run("mended", &folder, false);
    run("cannot be written", &env::current_exe().unwrap().join("cache"), true);
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_full_disk_cache_drops_what_was_used_longest_ago_and_no_other_file() {
    let folder = Path::new(&env::var("SIM_GPU_FINDINGS").unwrap()).with_file_name("full-cache");
    let settings = |step| [("TENSOR_FN_CACHE_DIR", folder.to_str().unwrap()), ("STEP", step)];
    let x = || tensor![1.0f32, 2.0].to(&Device::cuda(0).unwrap()).unwrap();
    let double = |x: Tensor<f32, shape![2]>| assert_eq!(tensor_fn!(x + x).to_vec(), [2.0, 4.0]);
    alone(&settings("fill"), || double(x()));
    alone(&settings("overflow"), || {
        let aged = |path: &Path, days: u64| {
            let file = fs::File::options().create(true).append(true).open(path).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(86_400 * days)).unwrap();
            file
        };
        let reused = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        aged(&reused, 9);
        let [newer, older, foreign] =
            [("000000000000000a.kernel", 1), ("000000000000000b.kernel", 2), ("mine.kernel", 3)]
                .map(|(name, days)| {
                    aged(&folder.join(name), 0).set_len(200 << 20).unwrap();
                    aged(&folder.join(name), days);
                    folder.join(name)
                });
        let x = x();
        double(x.clone());
        assert_eq!(tensor_fn!(x * x).to_vec(), [1.0, 4.0]);
        assert_eq!(
            [reused, newer, older, foreign].map(|path| path.exists()),
            [true, true, false, true]
        );
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 4);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn independent_kernels_take_separate_streams_and_the_host_does_not_wait() {
    alone(&[], || {
        let gpu = Device::cuda(0).unwrap();
        let [a, b] = [[300], [500]].map(|shape| Tensor::<f32>::ones(shape).to(&gpu).unwrap());
        let ((p, q), counted) = measure(|| tensor_fn!((a + 1.0, b * 3.0)));
        assert_eq!((counted.launches, counted.kernel_streams, counted.host_waits), (2, 2, 0));
        assert_eq!((p.to_vec(), q.to_vec()), (vec![2.0; 300], vec![3.0; 500]));
        assert_eq!(sim::counters().pageable_copies, 0);
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn an_applications_stream_takes_the_work_with_no_copy_and_no_wait() {
    use cudarc::driver::{CudaContext, DevicePtr};
    alone(&[], || {
        let context = CudaContext::new(0).unwrap();
        let stream = context.new_stream().unwrap();
        let data = stream.clone_htod(&[1.0f32; 64]).unwrap();
        // SAFETY: the context, the stream and the 64 elements outlive the handle and the view.
        let (gpu, pointer) = unsafe {
            let gpu = Cuda::from_raw(context.cu_ctx().cast(), stream.cu_stream().cast()).unwrap();
            (gpu, data.device_ptr(&stream).0)
        };
        // SAFETY: as above.
        let mut x = unsafe { ViewMut::<f32>::from_device_ptr([64], pointer, &gpu) };
        let ((), counted) = measure(|| {
            tensor_fn!(x += 1.0);
            tensor_fn!(x /= sum(x));
        });
        assert_eq!((counted.copies, counted.host_waits, counted.kernel_streams), (0, 0, 1));
        assert_eq!(stream.clone_dtoh(&data).unwrap(), [1.0 / 64.0; 64]);
    });
}
