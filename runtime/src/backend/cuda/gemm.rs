//! Describes a matrix product as calls of cuBLAS's strided batched GEMM, where its layout allows.

use tensor_fn_kernels::DType;
use tensor_fn_kernels::kernel::{Batch, Buffer, Matrix, Product};

/// With more calls than this, one generated kernel is the better choice.
const MOST_CALLS: usize = 64;

/// `c = op(a) op(b)` or `c += op(a) op(b)`, in column-major order, for each member of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    pub m: i32,
    pub n: i32,
    pub k: i32,
    pub batch: i32,
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
    pub adds: bool,
    /// Whether `a` is the product's right factor, because the result is row-major.
    pub swapped: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub address: u64,
    pub dtype: DType,
    pub transposed: bool,
    /// The distance between the stored matrix's columns.
    pub leading: i32,
    /// The distance between members of the batch.
    pub stride: i64,
}

impl Operand {
    fn new(matrix: Matrix, [rows, columns]: [usize; 2], stride: i64, base: u64) -> Option<Self> {
        // The step along an axis of size 1 is free.
        let leading = |(len, step): (usize, i64), (count, gap): (usize, i64)| {
            let gap = if count == 1 { len as i64 } else { gap };
            ((step == 1 || len == 1) && gap >= len as i64).then(|| i32::try_from(gap).ok())?
        };
        let (down, across) = ((rows, matrix.row_step), (columns, matrix.column_step));
        let plain = leading(down, across).map(|leading| (false, leading));
        let (transposed, leading) = plain.or_else(|| Some((true, leading(across, down)?)))?;
        let operand = Self { address: base, dtype: matrix.dtype, transposed, leading, stride };
        (stride >= 0).then(|| operand.shifted(matrix.offset))
    }

    fn shifted(self, elements: i64) -> Self {
        let address = self.address.wrapping_add_signed(elements * self.dtype.size() as i64);
        Self { address, ..self }
    }

    /// The distances between the rows and between the columns of `op(self)`.
    pub fn steps(self) -> [i64; 2] {
        if self.transposed { [self.leading.into(), 1] } else { [1, self.leading.into()] }
    }
}

/// The calls that compute `product`, in order; none if cuBLAS cannot.
pub fn calls(product: &Product, buffers: &[Buffer]) -> Option<Vec<Gemm>> {
    let Product { left, right, out, .. } = *product;
    let is_whole_float = out.dtype == product.dtype;
    let has_types = product.dtype.is_float()
        && left.dtype == right.dtype
        && (out.dtype == left.dtype || is_whole_float);
    // Adding into a half would round at every call. A masked product is repaired afterwards, from
    // one call's factors.
    let can_add = is_whole_float && !product.masked;
    if !has_types || (!product.sums.is_empty() && !can_add) {
        return None;
    }

    let mut batches = product.batches.clone();
    batches.sort_by_key(|batch| batch.size);
    let batch = batches.pop().unwrap_or(Batch { size: 1, left: 0, right: 0, out: 0 });
    let first = [false, true].into_iter().find_map(|swap| call(product, batch, buffers, swap))?;

    let mut calls = vec![first];
    let sums = product.sums.iter().map(|axis| (axis, true));
    for (axis, is_sum) in sums.chain(batches.iter().map(|axis| (axis, false))) {
        if calls.len().saturating_mul(axis.size) > MOST_CALLS {
            return None;
        }
        let (a, b) = if first.swapped { (axis.right, axis.left) } else { (axis.left, axis.right) };
        let moved = |call: &Gemm, at: i64| Gemm {
            a: call.a.shifted(at * a),
            b: call.b.shifted(at * b),
            c: call.c.shifted(at * axis.out),
            adds: call.adds || (is_sum && at > 0),
            ..*call
        };
        let places = 0..axis.size as i64;
        calls = places.flat_map(|at| calls.iter().map(move |call| moved(call, at))).collect();
    }
    Some(calls)
}

/// One call for the product or, if `swapped`, for its transpose: `outᵀ = rightᵀ leftᵀ`.
fn call(product: &Product, batch: Batch, buffers: &[Buffer], swapped: bool) -> Option<Gemm> {
    let operand = |matrix: Matrix, [rows, columns]: [usize; 2], stride| {
        let base = buffers[matrix.buffer].address;
        let flipped =
            Matrix { row_step: matrix.column_step, column_step: matrix.row_step, ..matrix };
        match swapped {
            true => Operand::new(flipped, [columns, rows], stride, base),
            false => Operand::new(matrix, [rows, columns], stride, base),
        }
    };
    let Product { rows, columns, depth, .. } = *product;
    let left = operand(product.left, [rows, depth], batch.left)?;
    let right = operand(product.right, [depth, columns], batch.right)?;
    let c = operand(product.out, [rows, columns], batch.out).filter(|c| !c.transposed)?;
    let (a, b, m, n) =
        if swapped { (right, left, columns, rows) } else { (left, right, rows, columns) };
    let [m, n, k, batch] = [m, n, depth, batch.size].map(|size| i32::try_from(size).ok());
    Some(Gemm { m: m?, n: n?, k: k?, batch: batch?, a, b, c, adds: false, swapped })
}
