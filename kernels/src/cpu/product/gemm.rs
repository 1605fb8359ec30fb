//! One matrix product, by the `gemm` crates. Their front crate is left out: it would compile the
//! complex types too, and it picks the orientation by the result's layout alone.

pub(super) use gemm_common::Parallelism;

/// A strided matrix, with steps in elements.
#[derive(Clone, Copy)]
pub(super) struct Operand<T> {
    pub first: *mut T,
    pub row_step: isize,
    pub column_step: isize,
}

impl<T> Operand<T> {
    fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, ..self }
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
    pub left: Operand<T>,
    pub right: Operand<T>,
    pub out: Operand<T>,
    pub adds: bool,
}

impl<T: Float> Gemm<T> {
    /// # Safety
    ///
    /// The factors are readable. The result is writable, apart from them, and readable if it adds.
    pub unsafe fn run(self, parallelism: Parallelism) {
        // SAFETY: it is the same product, of the same elements.
        unsafe { T::multiply(self.oriented(), parallelism) }
    }

    /// The part of the result that is up to `len` from `start` along its longer side.
    pub fn slab(mut self, start: usize, len: usize) -> Self {
        if self.columns > self.rows {
            return self.transposed().slab(start, len).transposed();
        }
        for side in [&mut self.left, &mut self.out] {
            side.first = side.first.wrapping_offset(start as isize * side.row_step);
        }
        Self { rows: len.min(self.rows - start), ..self }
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

    /// The library's vectors run down the columns of `left` and `out`.
    fn oriented(mut self) -> Self {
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
pub(super) trait Float: Copy {
    /// # Safety
    ///
    /// As for [`Gemm::run`].
    unsafe fn multiply(gemm: Gemm<Self>, parallelism: Parallelism);
}

macro_rules! floats {
    ($($type:ident $library:ident),*) => {$(
        impl Float for $type {
            unsafe fn multiply(gemm: Gemm<Self>, parallelism: Parallelism) {
                let Gemm { rows, columns, depth, left, right, out, adds } = gemm;
                let (weight, conjugates) = (1.0, false);
                // SAFETY: passed on.
                unsafe {
                    $library::gemm::$type::get_gemm_fn()(
                        rows, columns, depth,
                        out.first, out.column_step, out.row_step, adds,
                        left.first, left.column_step, left.row_step,
                        right.first, right.column_step, right.row_step,
                        weight, weight, conjugates, conjugates, conjugates, parallelism,
                    );
                }
            }
        }
    )*};
}

floats!(f32 gemm_f32, f64 gemm_f64);
