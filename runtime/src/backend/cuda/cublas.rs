//! cuBLAS, for matrix products, where it is installed.

use super::compile::Source;
use super::driver::{Card, Stream};
use super::gemm::Gemm;
use super::library::{self, entry_points};
use super::lock;
use crate::{DType, Error, ErrorKind, Result};
use std::ffi::{c_int, c_void};
use std::sync::Mutex;

/// A `cublasHandle_t`.
type Handle = usize;
type Scalar = *const c_void;

entry_points!(Api {
    cublasCreate_v2(*mut Handle);
    cublasDestroy_v2(Handle);
    cublasSetStream_v2(Handle, Stream);
    cublasSetMathMode(Handle, c_int);
    cublasGemmStridedBatchedEx(
        Handle, c_int, c_int, c_int, c_int, c_int,
        Scalar, u64, c_int, c_int, i64, u64, c_int, c_int, i64,
        Scalar, u64, c_int, c_int, i64,
        c_int, c_int, c_int,
    );
});

/// The default mode, which uses TF32 only if a call asks for it, and no partial sums in a half.
const DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;
const COMPUTE_32F: c_int = 68;
const COMPUTE_64F: c_int = 70;
const COMPUTE_32F_FAST_TF32: c_int = 77;
const DEFAULT_ALGORITHM: c_int = -1;
/// The statuses `ALLOC_FAILED`, `ARCH_MISMATCH` and `NOT_SUPPORTED`, which leave the GPU sound.
const DECLINED: [c_int; 3] = [3, 8, 15];

/// The library's state in one context, which must be current for every call here.
pub struct Cublas {
    api: Api,
    /// A handle owns a workspace, so results repeat only if each stream has its own.
    handles: Mutex<Vec<(Stream, Handle)>>,
}

impl Cublas {
    pub fn load(card: &Card) -> Option<Self> {
        let api = library::installed("cublas", card.newest_cuda()).find_map(Api::find);
        if api.is_none() {
            log::info!("cuBLAS was not found: matrix products use a generated kernel");
        }
        Some(Self { api: api?, handles: Mutex::default() })
    }

    /// The handle for `stream`; none if cuBLAS cannot start, for want of memory or of this card.
    pub fn handle(&self, stream: Stream) -> Option<Handle> {
        let mut handles = lock(&self.handles);
        if let Some(&(_, handle)) = handles.iter().find(|known| known.0 == stream) {
            return Some(handle);
        }
        let mut handle = 0;
        // SAFETY: the stream is live, and the handle is used only if it was created.
        unsafe {
            if (self.api.cublasCreate_v2)(&mut handle) != 0 {
                log::debug!("cuBLAS cannot start: the product uses a generated kernel");
                return None;
            }
            if (self.api.cublasSetStream_v2)(handle, stream) != 0
                || (self.api.cublasSetMathMode)(handle, DISALLOW_REDUCED_PRECISION_REDUCTION) != 0
            {
                (self.api.cublasDestroy_v2)(handle);
                return None;
            }
        }
        handles.push((stream, handle));
        Some(handle)
    }

    /// Queues the call and gives true, or gives false if cuBLAS declines it.
    ///
    /// # Safety
    /// The three operands are allocated, and no other thread uses `handle`.
    pub unsafe fn gemm(&self, handle: Handle, call: &Gemm, allows_tf32: bool) -> Result<bool> {
        static SINGLES: [f32; 2] = [0.0, 1.0];
        static DOUBLES: [f64; 2] = [0.0, 1.0];
        let Gemm { m, n, k, batch, a, b, c, .. } = *call;
        let is_double = c.dtype == DType::F64;
        let compute = match is_double {
            true => COMPUTE_64F,
            false if allows_tf32 && a.dtype == DType::F32 => COMPUTE_32F_FAST_TF32,
            false => COMPUTE_32F,
        };
        let scalar = |one: bool| match is_double {
            true => (&raw const DOUBLES[usize::from(one)]).cast(),
            false => (&raw const SINGLES[usize::from(one)]).cast(),
        };
        #[rustfmt::skip]
        // SAFETY: the caller vouches for the operands, and the scalars have the compute type.
        let status = unsafe {
            (self.api.cublasGemmStridedBatchedEx)(
                handle, a.transposed.into(), b.transposed.into(), m, n, k,
                scalar(true),
                a.address, data_type(a.dtype), a.leading, a.stride,
                b.address, data_type(b.dtype), b.leading, b.stride,
                scalar(call.adds),
                c.address, data_type(c.dtype), c.leading, c.stride,
                batch, compute, DEFAULT_ALGORITHM,
            )
        };
        if DECLINED.contains(&status) {
            log::debug!(
                "cuBLAS declined with status {status}: the product uses a generated kernel"
            );
        } else if status != 0 {
            let message = format!("cuBLAS failed with status {status} in {call:?}");
            return Err(Error::new(ErrorKind::Driver, message));
        }
        Ok(status == 0)
    }

    pub fn destroy(&self) {
        for (_, handle) in lock(&self.handles).drain(..) {
            // SAFETY: the handle is live, and is forgotten here.
            unsafe { (self.api.cublasDestroy_v2)(handle) };
        }
    }
}

/// The `cudaDataType` of a float.
fn data_type(dtype: DType) -> c_int {
    let codes = [(DType::F32, 0), (DType::F64, 1), (DType::F16, 2), (DType::BF16, 14)];
    codes.iter().find(|code| code.0 == dtype).expect("`gemm::calls` takes only these floats").1
}

/// The kernel that follows a masked product.
pub fn repair_source(call: &Gemm) -> Source {
    let entry = match (call.a.dtype, call.c.dtype) {
        (DType::F64, _) => "repair_f64_f64",
        (DType::F16, DType::F16) => "repair_f16_f16",
        (DType::F16, _) => "repair_f16_f32",
        (DType::BF16, DType::BF16) => "repair_bf16_bf16",
        (DType::BF16, _) => "repair_bf16_f32",
        _ => "repair_f32_f32",
    };
    Source::Fixed { text: include_str!("repair.cu"), entry }
}

pub fn repair_arguments(call: &Gemm) -> Vec<u64> {
    let Gemm { m, n, k, batch, a, b, c, swapped, .. } = *call;
    let sizes = [m, n, k, batch, c.leading].map(i64::from);
    let numbers = [&sizes[..], &[c.stride], &a.steps(), &[a.stride], &b.steps(), &[b.stride]];
    let numbers = numbers.concat().into_iter().map(|number| number as u64);
    [c.address, a.address, b.address].into_iter().chain(numbers).chain([swapped.into()]).collect()
}
