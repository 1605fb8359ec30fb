//! Which device and which of NVIDIA's libraries are chosen, and what is said when one is missing.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};
use tensor_fn::ErrorKind;
use tensor_fn::prelude::*;
use tensor_fn_tests::keep_log;
use tensor_fn_tests::sim::alone;

const NO_TOOLKIT: (&str, &str) = ("CUDA_HOME", "/nonexistent");
const NO_PYTHON: (&str, &str) = ("PATH", "/nonexistent");

/// A folder of this run, with a link at `inside` to the folder that the variable `library` names.
/// Each process comes to the same path.
fn installation(name: &str, inside: &str, library: &str) -> String {
    let root = PathBuf::from(env::var("SIM_GPU_FINDINGS").unwrap()).with_file_name(name);
    let link = root.join(inside);
    if !link.exists() {
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(env::var(library).unwrap(), link).unwrap();
    }
    root.into_os_string().into_string().unwrap()
}

/// Runs a matrix product on the GPU, and gives the list of the files that this process has loaded.
fn loaded_by_a_product() -> String {
    let a = Tensor::<f32>::ones([40, 40]).to(&Cuda::new(0).unwrap()).unwrap();
    tensor_fn!(c[i, j] = a[i, k] * a[k, j]);
    assert_eq!(c.to_vec(), [40.0; 1600]);
    fs::read_to_string("/proc/self/maps").unwrap()
}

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
        ("wgpu:1000", " wgpu:1000"),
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
        alone(&[setting, NO_TOOLKIT, NO_PYTHON, ("TENSOR_FN_DEVICE", "cuda")], || {
            assert_best_panics(advice)
        });
        alone(&[setting, NO_TOOLKIT, NO_PYTHON, ("TENSOR_FN_DEVICE", "")], || {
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
fn libraries_are_found_in_the_toolkit_and_among_pips_packages() {
    let toolkit = installation("toolkit", "lib64", "SIM_GPU_NVRTC_13");
    installation("toolkit", "lib", "SIM_GPU_CUBLAS");
    let [pip_13, pip_12] = [("13", "cu13"), ("12", "cuda_nvrtc")].map(|(major, package)| {
        let name = format!("pip-{major}");
        installation(&name, "nvidia/cublas/lib", "SIM_GPU_CUBLAS");
        installation(&name, &format!("nvidia/{package}/lib"), &format!("SIM_GPU_NVRTC_{major}"))
    });
    let no_nvrtc = without_library("libnvrtc.");
    for settings in [
        [("CUDA_HOME", &toolkit[..]), NO_PYTHON],
        [("CUDA_HOME", ""), ("CUDA_PATH", &toolkit)],
        [NO_TOOLKIT, ("PYTHONPATH", &pip_13)],
        [NO_TOOLKIT, ("PYTHONPATH", &pip_12)],
    ] {
        alone(&[settings[0], settings[1], ("LD_LIBRARY_PATH", &no_nvrtc)], || {
            let loaded = loaded_by_a_product();
            assert!(loaded.contains("libnvrtc.so") && loaded.contains("libcublas.so"), "{loaded}");
        });
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn a_card_that_cuda_13_dropped_gets_cublas_12() {
    let both = PathBuf::from(env::var("SIM_GPU_FINDINGS").unwrap()).with_file_name("both-cublas");
    if fs::create_dir(&both).is_ok() {
        let reference = Path::new(&env::var("SIM_GPU_CUBLAS").unwrap()).join("libcublas.so.12");
        for major in [12, 13] {
            fs::copy(&reference, both.join(format!("libcublas.so.{major}"))).unwrap();
        }
    }
    let nvrtc = env::var("SIM_GPU_NVRTC_12").unwrap();
    let path = format!("{}:{nvrtc}:{}", both.display(), env::var("SIM_GPU_DRIVER").unwrap());
    for (capability, want) in [("70", [true, false]), ("75", [false, true])] {
        alone(&[("LD_LIBRARY_PATH", &path), ("SIM_GPU_CAPABILITY", capability)], || {
            let loaded = loaded_by_a_product();
            assert_eq!(
                ["libcublas.so.12", "libcublas.so.13"].map(|file| loaded.contains(file)),
                want
            );
        });
    }
}

#[test]
#[ignore = "needs the simulated CUDA driver"]
fn cudarcs_buffer_in_a_formula_is_an_error_without_nvrtc() {
    alone(&[("LD_LIBRARY_PATH", &without_library("libnvrtc.")), NO_TOOLKIT, NO_PYTHON], || {
        let stream = cudarc::driver::CudaContext::new(0).unwrap().default_stream();
        let mut x = stream.alloc_zeros::<f32>(4).unwrap();
        let error = try_tensor_fn!(x += 1.0).unwrap_err();
        assert!(error.to_string().contains("pip install nvidia-cuda-nvrtc"), "{error}");
    });
}
