//! The inner loops that move, convert and fold values. Each works on one strided rectangle.

pub(super) mod convert;
pub(super) mod copy;
pub(super) mod fold;
pub(super) mod lookup;
pub(super) mod stream;
mod transpose;

use super::simd::Level;
#[cfg(target_arch = "x86_64")]
use super::simd::at_level;

/// The bytes in a cache line, and in the widest vector.
pub(super) const LINE: usize = 64;

/// The memory at an address whose provenance was exposed.
#[inline(always)]
pub(super) fn pointer<T>(address: i64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// One operand of a [`Plane`], in bytes. Addresses wrap, since a guarded one may start far outside
/// its buffer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Strided {
    pub address: i64,
    pub row: i64,
    pub column: i64,
}

impl Strided {
    #[inline(always)]
    fn address_of(self, row: usize, column: usize) -> i64 {
        let down = self.row.wrapping_mul(row as i64);
        self.address.wrapping_add(down).wrapping_add(self.column.wrapping_mul(column as i64))
    }

    #[inline(always)]
    pub fn at<T>(self, row: usize, column: usize) -> *mut T {
        pointer(self.address_of(row, column))
    }

    #[inline(always)]
    pub fn starting_at(self, row: usize, column: usize) -> Self {
        Self { address: self.address_of(row, column), ..self }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }

    /// The same elements, with the last of these columns first.
    #[inline(always)]
    fn mirrored(self, columns: usize) -> Self {
        Self { address: self.address_of(0, columns - 1), column: -self.column, ..self }
    }
}

/// The arguments of a [`Routine`]. It has at least one row and one column.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Plane {
    pub rows: usize,
    pub columns: usize,
    pub to: Strided,
    pub from: Strided,
    /// The positions of a gather or a scatter, read as `u64`s.
    pub index: Strided,
    /// Whether they are `u32`s instead.
    pub is_index_narrow: bool,
    /// Positions are in range below this.
    pub limit: u64,
    /// What a position is multiplied by.
    pub factor: i64,
    /// Whether a fold merges into what `to` holds.
    pub accumulates: bool,
    /// Whether a fold takes its values one by one, in runs, whichever way they lie.
    pub in_fixed_order: bool,
}

impl Plane {
    /// Moves its start along the rows.
    #[inline(always)]
    pub fn skip(&mut self, columns: usize) {
        for operand in [&mut self.to, &mut self.from, &mut self.index] {
            operand.address = operand.address_of(0, columns);
        }
    }

    #[inline(always)]
    fn transposed(&self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            to: self.to.transposed(),
            from: self.from.transposed(),
            index: self.index.transposed(),
            ..*self
        }
    }

    /// The same pairs of elements, with the columns of `to` and `from` in reverse.
    #[inline(always)]
    fn mirrored(&self) -> Self {
        Self { to: self.to.mirrored(self.columns), from: self.from.mirrored(self.columns), ..*self }
    }

    /// Sets each element of `to` from its old place and the element of `from`.
    ///
    /// # Safety
    ///
    /// As for [`Routine::run`], with elements of these types.
    #[inline(always)]
    unsafe fn map<From: Copy, To>(&self, function: impl Fn(*const To, From) -> To) {
        let Self { rows, columns, to, from, .. } = *self;
        let is_contiguous =
            to.column == size_of::<To>() as i64 && from.column == size_of::<From>() as i64;
        // SAFETY: these are the plane's elements.
        unsafe {
            for row in 0..rows {
                if is_contiguous {
                    let (to, from) = (to.at::<To>(row, 0), from.at::<From>(row, 0));
                    for column in 0..columns {
                        to.add(column).write(function(to.add(column), *from.add(column)));
                    }
                } else {
                    for column in 0..columns {
                        let to = to.at::<To>(row, column);
                        to.write(function(to, *from.at(row, column)));
                    }
                }
            }
        }
    }
}

/// An inner loop.
trait Routine {
    /// It and all but its smallest closures must be `#[inline(always)]`: whatever is not inlined is
    /// compiled for the baseline.
    ///
    /// # Safety
    ///
    /// The plane has the layout that the routine asks for. Its elements are aligned, those of
    /// `from` and `index` readable, and those of `to` writable and apart from the others. The
    /// processor has `level`.
    unsafe fn run(plane: &Plane, level: Level);
}

/// A [`Routine`] that this processor can run.
pub(super) type Compiled = unsafe fn(&Plane);

/// For a routine that wider vectors would not help.
fn baseline<R: Routine>() -> Compiled {
    // SAFETY: the caller of a `Compiled` keeps the contract of `run`.
    |plane| unsafe { R::run(plane, Level::Baseline) }
}

fn vectorised<R: Routine>() -> Compiled {
    by_level::<R, R, R>()
}

/// The routine for this processor's level.
fn by_level<Baseline: Routine, Avx2: Routine, Avx512: Routine>() -> Compiled {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! compiled_for {
            ($level:ident) => {{
                at_level!(
                    $level,
                    unsafe fn run<R: Routine>(plane: &Plane) {
                        // SAFETY: as in `baseline`, and this is chosen only at its level.
                        unsafe { R::run(plane, Level::$level) }
                    }
                );
                run::<$level>
            }};
        }
        match Level::current() {
            Level::Avx512 => return compiled_for!(Avx512),
            Level::Avx2 => return compiled_for!(Avx2),
            Level::Baseline => {}
        }
    }
    baseline::<Baseline>()
}

/// Evaluates an expression with `$type` as the unsigned integer of `$size` bytes, and `$lanes` as
/// how many of those fill `$bytes`.
macro_rules! by_size {
    ($size:expr, $type:ident $(, $lanes:ident in $bytes:expr)? => $value:expr) => {
        match $size {
            1 => by_size!(@ u8, $type $(, $lanes in $bytes)? => $value),
            2 => by_size!(@ u16, $type $(, $lanes in $bytes)? => $value),
            4 => by_size!(@ u32, $type $(, $lanes in $bytes)? => $value),
            8 => by_size!(@ u64, $type $(, $lanes in $bytes)? => $value),
            size => unreachable!("no element has {size} bytes"),
        }
    };
    (@ $actual:ty, $type:ident $(, $lanes:ident in $bytes:expr)? => $value:expr) => {{
        type $type = $actual;
        $(const $lanes: usize = $bytes / size_of::<$type>();)?
        $value
    }};
}
pub(super) use by_size;
