//! Hands matrix products to a library, with halves widened first.

mod gemm;

use super::parallel::{self, Cycles};
use super::planes::pointer;
use super::stages::Stages;
use super::strided;
use super::temporary::{OutOfMemory, Tables};
use super::tiles::{Schedule, TileOrder};
use crate::kernel::{Batch, Buffer, BufferId, Matrix, Nest, Product};
use crate::{DType, Dims, Merge, Variant::*};
use gemm::{Gemm, Multiplied, RawMatrix};

/// For smaller products, tiles with lanes along the batch or the sum are quicker.
pub(super) fn suits_library(product: &Product) -> bool {
    let area = product.rows.saturating_mul(product.columns);
    product.dtype.is_float() && area >= 32 && area.saturating_mul(product.depth) >= 1024
}

/// A product in a compute type, with the copies to and from that.
#[derive(Debug)]
pub(super) struct Multiplication {
    product: Product,
    tables: Tables,
    widen: Vec<Schedule>,
    narrow: Option<Schedule>,
    masking: Option<Masking>,
}

/// Masking changes only terms that would be NaN. So the plain product stands unless it holds one.
#[derive(Debug)]
struct Masking {
    /// Takes the greatest element, which passes NaN on, into the table.
    search: Stages,
    greatest: BufferId,
    /// The masked product, term by term.
    nest: Nest,
}

impl Multiplication {
    pub fn new(mut product: Product, nest: Nest, buffers: &[Buffer]) -> Self {
        let (mut tables, mut widen, mut narrow) = (Tables::after(buffers), Vec::new(), None);
        for role in [Role::Left, Role::Right, Role::Out] {
            let stored = role.matrix(&mut product).dtype;
            if stored != product.dtype {
                let half = role.layout(&mut product);
                let wide = half.packed(tables.buffers.len());
                tables.add(product.dtype, &[wide.len()]);
                role.move_to(&wide, &mut product);
                let (from, to) = if role == Role::Out { (&wide, &half) } else { (&half, &wide) };
                let copy = strided::copy(from, to, product.dtype);
                let copy = Schedule::new(&copy, &tables.buffers, TileOrder::of(&copy));
                if role == Role::Out { narrow = Some(copy) } else { widen.push(copy) }
            }
        }
        let masking = product.masked.then(|| {
            let (out, greatest) = (Role::Out.layout(&mut product), tables.add(product.dtype, &[]));
            let search = strided::reduce(Merge::Max, &out, greatest, product.dtype);
            Masking { search: Stages::new(&search, &tables.buffers), greatest, nest }
        });
        Self { product, tables, widen, narrow, masking }
    }

    /// Gives the bytes of its temporaries.
    ///
    /// # Safety
    ///
    /// As for [`run`](super::run). It was made for these layouts.
    pub unsafe fn run(&mut self, buffers: &[Buffer]) -> Result<usize, OutOfMemory> {
        let temporaries = self.tables.allocate(buffers)?;
        let (all, dtype) = (&self.tables.buffers, self.product.dtype);
        // SAFETY: each copy is between a matrix of the kernel and a table of its size.
        unsafe {
            self.widen.iter_mut().for_each(|copy| copy.run(all));
            match dtype.variant() {
                F32 => multiply::<f32>(&self.product, all),
                F64 => multiply::<f64>(&self.product, all),
                F16 | BF16 | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | Bool => {
                    unreachable!("the library multiplies only the floats' compute types")
                }
            }
            if let Some(Masking { search, greatest, nest }) = &mut self.masking {
                search.run(all)?;
                let address = all[*greatest].address as i64;
                let is_nan = match dtype {
                    DType::F32 => (*pointer::<f32>(address)).is_nan(),
                    _ => (*pointer::<f64>(address)).is_nan(),
                };
                if is_nan {
                    drop(temporaries);
                    return Stages::new(nest, buffers).run(buffers);
                }
            }
            self.narrow.iter_mut().for_each(|copy| copy.run(all));
        }
        Ok(temporaries.bytes)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Left,
    Right,
    Out,
}

impl Role {
    fn matrix(self, product: &mut Product) -> &mut Matrix {
        match self {
            Self::Left => &mut product.left,
            Self::Right => &mut product.right,
            Self::Out => &mut product.out,
        }
    }

    /// Each of its axes, as a size and a step.
    fn axes(self, product: &mut Product) -> impl Iterator<Item = (usize, &mut i64)> {
        let Product { rows, columns, depth, left, right, out, batches, sums, .. } = product;
        let (matrix, rows, columns) = match self {
            Self::Left => (left, *rows, *depth),
            Self::Right => (right, *depth, *columns),
            Self::Out => (out, *rows, *columns),
        };
        let repeats = batches.iter_mut().chain(sums).map(move |batch| match self {
            Self::Left => (batch.size, &mut batch.left),
            Self::Right => (batch.size, &mut batch.right),
            Self::Out => (batch.size, &mut batch.out),
        });
        [(rows, &mut matrix.row_step), (columns, &mut matrix.column_step)]
            .into_iter()
            .chain(repeats)
    }

    fn layout(self, product: &mut Product) -> strided::StridedPart {
        let Matrix { buffer, offset, .. } = *self.matrix(product);
        let axes: Dims<_> = self.axes(product).map(|(size, step)| (size, *step)).collect();
        strided::StridedPart { buffer, offset, axes }
    }

    fn move_to(self, layout: &strided::StridedPart, product: &mut Product) {
        self.axes(product).zip(&layout.axes).for_each(|((_, step), axis)| *step = axis.1);
        let dtype = product.dtype;
        let matrix = self.matrix(product);
        *matrix = Matrix { buffer: layout.buffer, dtype, offset: layout.offset, ..*matrix };
    }
}

fn count(axes: &[Batch]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

/// Adds to the offsets of `left`, `right` and `out` those of the point with this number.
fn advance(mut offsets: [i64; 3], axes: &[Batch], mut point: usize) -> [i64; 3] {
    for axis in axes.iter().rev() {
        let position = (point % axis.size) as i64;
        point /= axis.size;
        for (offset, step) in offsets.iter_mut().zip([axis.left, axis.right, axis.out]) {
            *offset += position * step;
        }
    }
    offsets
}

/// # Safety
///
/// All three matrices hold `T`, and are valid in their buffers.
unsafe fn multiply<T: Multiplied>(product: &Product, buffers: &[Buffer]) {
    let Product { rows, columns, depth, left, right, out, .. } = *product;
    let (batches, sums) = (count(&product.batches), count(&product.sums));
    let terms = rows as Cycles * columns as Cycles * depth as Cycles;
    let one_cost = 200.0 + terms * T::TERM_COST;
    let cost = one_cost * sums as Cycles * batches as Cycles;
    let operand = |matrix: Matrix, offset: i64| RawMatrix {
        first: pointer::<T>(buffers[matrix.buffer].address as i64).wrapping_offset(offset as isize),
        row_step: matrix.row_step as isize,
        column_step: matrix.column_step as isize,
    };
    let gemm = |batch: usize, term: usize| {
        let at = advance([left.offset, right.offset, out.offset], &product.batches, batch);
        let at = advance(at, &product.sums, term);
        let (left, right, out) = (operand(left, at[0]), operand(right, at[1]), operand(out, at[2]));
        Gemm { rows, columns, depth, left, right, out, adds: term > 0 }.oriented()
    };

    // Whole products share out better than blocks of one, when there are enough to go round.
    let threads = parallel::threads(usize::MAX, one_cost);
    let splits_each = batches < 4 * threads && !batches.is_multiple_of(threads);
    let first = gemm(0, 0);
    let size = first.block_size(if splits_each { threads } else { 1 });
    let blocks = first.blocks(size);
    parallel::share(batches * blocks, cost, |claims| {
        for piece in claims.flatten() {
            for term in 0..sums {
                // SAFETY: the matrices are valid, `out` is apart from the others, and only this
                // thread has this block.
                unsafe { gemm(piece / blocks, term).block(size, piece % blocks).run() };
            }
        }
    });
}
