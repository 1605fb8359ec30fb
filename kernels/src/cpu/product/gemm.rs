//! One matrix product, on one thread, by the `gemm` crates. Their front crate is left out: it would
//! compile the complex types too, and it picks the orientation by the result's layout alone.

use crate::cpu::parallel::Cycles;
use gemm_common::Parallelism;

/// The most rows, in bytes, and columns that the library's innermost loop computes at once.
const STRIP_BYTES: usize = 256;
const STRIP_COLUMNS: usize = 6;

/// A strided matrix, with steps in elements.
#[derive(Clone, Copy)]
pub(super) struct RawMatrix<T> {
    pub first: *mut T,
    pub row_step: isize,
    pub column_step: isize,
}

impl<T> RawMatrix<T> {
    fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, ..self }
    }

    fn starting_at(self, row: usize, column: usize) -> Self {
        let offset = row as isize * self.row_step + column as isize * self.column_step;
        Self { first: self.first.wrapping_offset(offset), ..self }
    }

    fn flip_rows(&mut self, rows: usize) {
        self.first = self.first.wrapping_offset((rows as isize - 1) * self.row_step);
        self.row_step = -self.row_step;
    }

    fn flip_columns(&mut self, columns: usize) {
        self.first = self.first.wrapping_offset((columns as isize - 1) * self.column_step);
        self.column_step = -self.column_step;
    }
}

/// `out = left * right`, or `out += left * right`. No size is 0.
#[derive(Clone, Copy)]
pub(super) struct Gemm<T> {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: RawMatrix<T>,
    pub right: RawMatrix<T>,
    pub out: RawMatrix<T>,
    pub adds: bool,
}

impl<T: Multiplied> Gemm<T> {
    /// # Safety
    ///
    /// The factors are readable. The result is writable, apart from them, and readable if it adds.
    pub unsafe fn run(self) {
        // SAFETY: passed on.
        unsafe { T::multiply(self) }
    }

    /// The rows and columns of the blocks that let so many threads finish soonest, with one each.
    pub fn block_size(&self, threads: usize) -> [usize; 2] {
        let size = |down: usize| {
            let rows = self.rows.div_ceil(down).next_multiple_of(STRIP_BYTES / size_of::<T>());
            let columns = self.columns.div_ceil(threads / down).next_multiple_of(STRIP_COLUMNS);
            [rows.min(self.rows), columns.min(self.columns)]
        };
        // Each block packs its own part of both factors, and `left` slowly if it must be transposed.
        let per_row = if self.left.row_step.abs() == 1 { 0.5 } else { 1.5 };
        let cost = |size: &[usize; 2]| {
            let [rows, columns] = size.map(|len| len as Cycles);
            rows * columns * T::TERM_COST + rows * per_row + columns
        };
        (1..=threads).map(size).min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("a thread")
    }

    /// How many blocks of this size the result has.
    pub fn blocks(&self, [rows, columns]: [usize; 2]) -> usize {
        self.rows.div_ceil(rows) * self.columns.div_ceil(columns)
    }

    /// The product that gives one block of the result.
    pub fn block(self, [rows, columns]: [usize; 2], number: usize) -> Self {
        let down = self.rows.div_ceil(rows);
        let (row, column) = (number % down * rows, number / down * columns);
        Self {
            rows: rows.min(self.rows - row),
            columns: columns.min(self.columns - column),
            left: self.left.starting_at(row, 0),
            right: self.right.starting_at(0, column),
            out: self.out.starting_at(row, column),
            ..self
        }
    }

    fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            left: self.right.transposed(),
            right: self.left.transposed(),
            out: self.out.transposed(),
            ..self
        }
    }

    /// The same product, turned to suit the library, whose vectors run down `left` and `out`.
    pub fn oriented(mut self) -> Self {
        if self.out.column_step.abs() < self.out.row_step.abs() {
            self = self.transposed();
        }
        // It transposes `left` element by element, which only many columns pay for.
        let is_skinny = self.columns <= 128 && 2 * self.columns <= self.rows.min(self.depth);
        if is_skinny && self.left.row_step.abs() != 1 {
            self = self.transposed();
        }
        if self.out.row_step < 0 {
            self.out.flip_rows(self.rows);
            self.left.flip_rows(self.rows);
        }
        if self.out.column_step < 0 {
            self.out.flip_columns(self.columns);
            self.right.flip_columns(self.columns);
        }
        if self.left.column_step < 0 {
            self.left.flip_columns(self.depth);
            self.right.flip_rows(self.depth);
        }
        self
    }
}

/// A type that the library multiplies.
pub(super) trait Multiplied: Copy {
    /// The time of one multiplication and addition in a large product.
    const TERM_COST: Cycles = size_of::<Self>() as Cycles / 64.0;

    /// # Safety
    ///
    /// As for [`Gemm::run`].
    unsafe fn multiply(gemm: Gemm<Self>);
}

macro_rules! floats {
    ($($type:ident $library:ident),*) => {$(
        impl Multiplied for $type {
            unsafe fn multiply(gemm: Gemm<Self>) {
                let Gemm { rows, columns, depth, left, right, out, adds } = gemm;
                let (weight, conjugates) = (1.0, false);
                // SAFETY: passed on.
                unsafe {
                    $library::gemm::$type::get_gemm_fn()(
                        rows, columns, depth,
                        out.first, out.column_step, out.row_step, adds,
                        left.first, left.column_step, left.row_step,
                        right.first, right.column_step, right.row_step,
                        weight, weight, conjugates, conjugates, conjugates, Parallelism::None,
                    );
                }
            }
        }
    )*};
}

floats!(f32 gemm_f32, f64 gemm_f64);
