//! The part of cuBLAS's documented interface that tensor-fn calls, in plain loops on the host. It
//! rejects the arguments that the manual rejects, and touches only the elements that a call names.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

const SUCCESS: c_int = 0;
const INVALID_VALUE: c_int = 7;
const NOT_SUPPORTED: c_int = 15;
const R_32F: c_int = 0;
const R_64F: c_int = 1;
const R_16F: c_int = 2;
const R_16BF: c_int = 14;
const COMPUTE_32F: c_int = 68;
const COMPUTE_64F: c_int = 70;
const COMPUTE_32F_FAST_TF32: c_int = 77;

type Stream = *mut c_void;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Calls the driver, which must succeed.
macro_rules! driver {
    ($name:literal($($argument:expr => $type:ty),*)) => {
        // SAFETY: the types are those of the driver's header.
        unsafe {
            let symbol = dlsym(dlopen(c"libcuda.so.1".as_ptr(), 1), $name.as_ptr());
            let call: extern "C" fn($($type),*) -> c_int = std::mem::transmute(symbol);
            assert_eq!(call($($argument),*), 0);
        }
    };
}

#[unsafe(no_mangle)]
extern "C" fn cublasCreate_v2(handle: &mut *mut Stream) -> c_int {
    *handle = Box::into_raw(Box::new(std::ptr::null_mut()));
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cublasDestroy_v2(_handle: Box<Stream>) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetStream_v2(handle: &mut Stream, stream: Stream) -> c_int {
    *handle = stream;
    SUCCESS
}

/// Takes only the default mode, with or without the flag against reduced precision.
#[unsafe(no_mangle)]
extern "C" fn cublasSetMathMode(_handle: &Stream, mode: c_int) -> c_int {
    if mode & !16 == 0 { SUCCESS } else { INVALID_VALUE }
}

/// The next of the statuses that a test has listed, as the real library may decline any product.
fn planted_status() -> c_int {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let listed = std::env::var("SIM_GPU_CUBLAS_STATUSES").unwrap_or("0".into());
    let status = listed.split(',').cycle().nth(CALLS.fetch_add(1, Ordering::Relaxed));
    status.and_then(|status| status.parse().ok()).expect("a status is a number")
}

/// Rounds to 10 bits after the point.
fn as_tf32(value: f64) -> f64 {
    if value.is_nan() { value } else { f32::from_bits(((value as f32).to_bits() + 0x1000) & !0x1fff).into() }
}

/// One column-major matrix on the device.
struct Matrix {
    address: u64,
    dtype: c_int,
    leading: usize,
    stream: Stream,
}

impl Matrix {
    fn size(dtype: c_int) -> usize {
        match dtype {
            R_64F => 8,
            R_32F => 4,
            _ => 2,
        }
    }

    fn start(&self, column: usize) -> u64 {
        self.address + (column * self.leading * Self::size(self.dtype)) as u64
    }

    fn column(&self, column: usize, rows: usize) -> Vec<f64> {
        let mut bytes = vec![0u8; rows * Self::size(self.dtype)];
        driver!(c"cuMemcpyDtoHAsync_v2"(bytes.as_mut_ptr() => *mut u8, self.start(column) => u64,
            bytes.len() => usize, self.stream => Stream));
        driver!(c"cuStreamSynchronize"(self.stream => Stream));
        let value = |bytes: &[u8]| {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
            match self.dtype {
                R_64F => f64::from_bits(bits),
                R_32F => single(bits),
                R_16BF => single(bits << 16),
                _ => single((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 2f64.powi(112),
            }
        };
        bytes.chunks(Self::size(self.dtype)).map(value).collect()
    }

    fn set_column(&self, column: usize, values: &[f64]) {
        let rounded = |bits: u32, dropped: u32| {
            (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
        };
        let bits = |value: f64| match (self.dtype, (value as f32).to_bits()) {
            (R_64F, _) => value.to_bits(),
            (R_32F, single) => single.into(),
            (R_16BF, single) => rounded(single, 16).into(),
            (_, single) => {
                let scaled = (value.abs() * 2f64.powi(-112)) as f32;
                (single >> 16 & 0x8000 | rounded(scaled.to_bits(), 13)).into()
            }
        };
        let stored = |&value| bits(value).to_le_bytes().into_iter().take(Self::size(self.dtype));
        let bytes: Vec<u8> = values.iter().flat_map(stored).collect();
        driver!(c"cuMemcpyHtoDAsync_v2"(self.start(column) => u64, bytes.as_ptr() => *const u8,
            bytes.len() => usize, self.stream => Stream));
    }
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "C" fn cublasGemmStridedBatchedEx(
    handle: &Stream, op_a: c_int, op_b: c_int, m: c_int, n: c_int, k: c_int,
    alpha: *const c_void,
    a: u64, a_type: c_int, lda: c_int, a_stride: i64,
    b: u64, b_type: c_int, ldb: c_int, b_stride: i64,
    beta: *const c_void,
    c: u64, c_type: c_int, ldc: c_int, c_stride: i64,
    batch: c_int, compute: c_int, algorithm: c_int,
) -> c_int {
    let is_supported = match (compute, a_type, c_type) {
        (COMPUTE_64F, R_64F, R_64F) | (COMPUTE_32F, R_32F | R_16F | R_16BF, R_32F) => true,
        (COMPUTE_32F_FAST_TF32, R_32F, R_32F) => true,
        (COMPUTE_32F, R_16F | R_16BF, _) => c_type == a_type,
        _ => false,
    };
    if !is_supported || a_type != b_type || algorithm != -1 {
        return NOT_SUPPORTED;
    }
    let stored = |op, rows, columns| if op == 0 { (rows, columns) } else { (columns, rows) };
    let (a_shape, b_shape) = (stored(op_a, m, k), stored(op_b, k, n));
    let is_valid = [op_a, op_b].iter().all(|op| (0..=2).contains(op))
        && [m, n, k, batch].iter().all(|&size| size >= 0)
        && lda >= a_shape.0.max(1) && ldb >= b_shape.0.max(1) && ldc >= m.max(1);
    if !is_valid {
        return INVALID_VALUE;
    }
    if let status @ 1.. = planted_status() {
        return status;
    }
    // SAFETY: the manual gives both the compute type.
    let [alpha, beta] = [alpha, beta].map(|scalar| unsafe {
        if compute == COMPUTE_64F { *scalar.cast::<f64>() } else { (*scalar.cast::<f32>()).into() }
    });

    for member in 0..i64::from(batch) {
        let matrix = |base: u64, dtype, leading: c_int, stride: i64| Matrix {
            address: base.wrapping_add_signed(member * stride * Matrix::size(dtype) as i64),
            dtype, leading: leading as usize, stream: *handle,
        };
        let read = |matrix: Matrix, (rows, columns): (c_int, c_int)| -> Vec<Vec<f64>> {
            (0..columns as usize).map(|column| matrix.column(column, rows as usize)).collect()
        };
        let a = read(matrix(a, a_type, lda, a_stride), a_shape);
        let b = read(matrix(b, b_type, ldb, b_stride), b_shape);
        let at = |x: &[Vec<f64>], op, i: usize, j: usize| {
            let factor = if op == 0 { x[j][i] } else { x[i][j] };
            if compute == COMPUTE_32F_FAST_TF32 { as_tf32(factor) } else { factor }
        };
        let c = matrix(c, c_type, ldc, c_stride);
        for j in 0..n as usize {
            // With a `beta` of 0, C need not hold numbers.
            let mut column = if beta == 0.0 { vec![0.0; m as usize] } else { c.column(j, m as usize) };
            for (i, value) in column.iter_mut().enumerate() {
                let sum: f64 = (0..k as usize).map(|l| at(&a, op_a, i, l) * at(&b, op_b, l, j)).sum();
                *value = alpha * sum + beta * *value;
            }
            c.set_column(j, &column);
        }
    }
    SUCCESS
}
