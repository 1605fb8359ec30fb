//! Missing libraries, full memory, the caches and the streams, as the simulated driver sees them.

use std::path::Path;
use std::{env, fs};
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::sim::{self, alone, measure};

/// The search path for libraries, less the folders that hold a file whose name starts so.
fn without_library(name: &str) -> String {
    let holds = |folder: &Path| {
        let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with(name))
    };
    let path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let kept = env::split_paths(&path).filter(|folder| !holds(folder));
    env::join_paths(kept).unwrap().into_string().unwrap()
}

struct Logged(std::sync::Mutex<String>);

impl log::Log for Logged {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        *self.0.lock().unwrap() += &format!("{}\n", record.args());
    }

    fn flush(&self) {}
}

/// Starts to keep the log of this process, and gives a way to read it.
fn keep_log() -> impl Fn() -> String {
    static LOGGED: Logged = Logged(std::sync::Mutex::new(String::new()));
    log::set_logger(&LOGGED).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    || LOGGED.0.lock().unwrap().clone()
}

/// Asserts that every call of `Device::best` panics, naming the variable and the reason.
fn assert_best_panics(reason: &str) {
    for _ in 0..2 {
        let message =
            *std::panic::catch_unwind(Device::best).unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains("TENSOR_FN_DEVICE") && message.contains(reason), "{message}");
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn the_variable_picks_the_best_device_or_says_why_it_cannot() {
    let naming = |name| [("SIM_GPU_DEVICES", "2"), ("TENSOR_FN_DEVICE", name)];
    for (name, want) in [("cpu", "cpu"), ("cuda", "cuda:0"), ("cuda:1", "cuda:1"), ("", "cuda:0")] {
        alone(&naming(name), || assert_eq!(Device::best().to_string(), want));
    }
    for (name, reason) in [
        ("cuda:2", "there is no GPU 2"),
        ("wgpu", "no wgpu back end"),
        ("wgpu:1", "no wgpu back end"),
        ("gpu", "names no device"),
        ("cuda:", "names no device"),
        ("cuda:-1", "names no device"),
        ("cpu:1", "names no device"),
    ] {
        alone(&naming(name), || assert_best_panics(reason));
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn what_is_missing_is_named_and_the_cpu_takes_over_unless_a_gpu_was_asked_for() {
    let (no_driver, no_nvrtc) = (without_library("libcuda."), without_library("libnvrtc."));
    for (setting, advice) in [
        (("LD_LIBRARY_PATH", &no_driver[..]), "(libcuda) was not found: install NVIDIA's driver"),
        (("LD_LIBRARY_PATH", &no_nvrtc), "pip install nvidia-cuda-nvrtc"),
        (("SIM_GPU_DRIVER_VERSION", "11080"), "version 525 or later"),
        (("SIM_GPU_DEVICES", "0"), "GPU"),
    ] {
        alone(&[setting, ("TENSOR_FN_DEVICE", "cuda")], || assert_best_panics(advice));
        alone(&[setting, ("TENSOR_FN_DEVICE", "")], || {
            let log = keep_log();
            let error = Device::cuda(0).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Device);
            assert!(error.to_string().contains(advice), "{error}");
            assert_eq!(Device::best(), Device::cpu());
            assert!(log().contains(advice), "{}", log());
        });
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_bad_ordinal_is_an_error() {
    let error = Cuda::new(usize::MAX).unwrap_err();
    assert!(error.to_string().contains("the driver sees 1"), "{error}");
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_cuda_12_driver_gets_nvrtc_12_when_both_are_installed() {
    let folders = ["SIM_GPU_NVRTC_13", "SIM_GPU_NVRTC_12"].map(|name| env::var(name).unwrap());
    let path = format!("{}:{}", folders.join(":"), without_library("libnvrtc."));
    alone(&[("LD_LIBRARY_PATH", &path), ("SIM_GPU_DRIVER_VERSION", "12040")], || {
        let x = tensor![1.0f32, 2.0].to(&Cuda::new(0).unwrap()).unwrap();
        assert_eq!(tensor_fn!(x * x).to_vec(), [1.0, 4.0]);
        let loaded = fs::read_to_string("/proc/self/maps").unwrap();
        assert!(loaded.contains("libnvrtc.so.12") && !loaded.contains("libnvrtc.so.13"));
    });
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn full_memory_is_a_refusal_and_dropped_tensors_make_room() {
    for pools in ["1", "0"] {
        alone(&[("SIM_GPU_MEMORY", "1000000"), ("SIM_GPU_POOLS", pools)], || {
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
