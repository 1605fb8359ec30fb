//! Positions as values, and the gathers and scatters that follow them.

use super::{Compiled, Level, Plane, Routine, Strided, baseline, by_size, pointer, vectorised};
use crate::cpu::{Folding, Lane, Stored};
use crate::{DType, Variant::*};
use half::{bf16, f16};
use std::cell::Cell;
use std::marker::PhantomData;

thread_local! {
    /// Set when a gather or a scatter on this thread meets a position out of range.
    pub(in crate::cpu) static HAS_SKIPPED: Cell<bool> = const { Cell::new(false) };
}

#[cold]
fn skip() {
    HAS_SKIPPED.set(true);
}

/// What a gather gives out of range.
fn skipped<T: Default>() -> T {
    skip();
    T::default()
}

/// Evaluates an expression with `$type` as the integer type of `$dtype`; a `bool` is a `u8`.
macro_rules! by_integer {
    ($dtype:expr, $type:ident => $value:expr) => {
        match $dtype.variant() {
            I8 => by_size!(@ i8, $type => $value),
            I16 => by_size!(@ i16, $type => $value),
            I32 => by_size!(@ i32, $type => $value),
            I64 => by_size!(@ i64, $type => $value),
            U8 | U16 | U32 | U64 | Bool => by_size!($dtype.size(), $type => $value),
            F16 | BF16 | F32 | F64 => unreachable!("a position is an integer"),
        }
    };
}

/// Writes each address of `from`, which is no memory but an affine position, as an `i64`.
pub(in crate::cpu) fn count() -> Compiled {
    vectorised::<Counting<i64>>()
}

/// As [`count`], as an `i128`, in which lookups are then added exactly.
pub(in crate::cpu) fn start_sum() -> Compiled {
    baseline::<Counting<i128>>()
}

/// Adds `factor` times these integers to the sums.
pub(in crate::cpu) fn add_to_sum(dtype: DType) -> Compiled {
    by_integer!(dtype, T => baseline::<AddScaled<T>>())
}

/// From the sums to `i64`, saturating.
pub(in crate::cpu) fn finish_sum() -> Compiled {
    baseline::<Saturate<i128>>()
}

/// From these integers to `i64`, saturating.
pub(in crate::cpu) fn widen(dtype: DType) -> Compiled {
    by_integer!(dtype, T => vectorised::<Saturate<T>>())
}

/// Adds `factor` times each position to an offset. One out of range makes it -1 for good.
pub(in crate::cpu) fn add_to_offset() -> Compiled {
    vectorised::<AddGuarded>()
}

/// Copies from `from` plus `factor` times the index, and gives 0 where that is out of range.
pub(in crate::cpu) fn gather(size: usize) -> Compiled {
    by_size!(size, T => baseline::<Gather<T>>())
}

/// Copies to `to` plus `factor` times the index, and skips where that is out of range.
pub(in crate::cpu) fn scatter(size: usize) -> Compiled {
    by_size!(size, T => baseline::<Scatter<T, T, Replace>>())
}

/// As [`scatter`], but adds, in the order of the plane. Floats of two types add in `f64`.
pub(in crate::cpu) fn scatter_add(value: DType, place: DType) -> Compiled {
    match (value.variant(), place.variant()) {
        (F32, F32) => vectorised::<Scatter<f32, f32, AddIn<f32>>>(),
        (F32, F64) => vectorised::<Scatter<f32, f64, AddIn<f64>>>(),
        (F64, F64) => vectorised::<Scatter<f64, f64, AddIn<f64>>>(),
        (F64, F32) => vectorised::<Scatter<f64, f32, AddIn<f64>>>(),
        (F64, F16) => vectorised::<Scatter<f64, f16, AddIn<f64>>>(),
        (F64, BF16) => vectorised::<Scatter<f64, bf16, AddIn<f64>>>(),
        (Bool, Bool) => baseline::<Scatter<bool, bool, AddIn<bool>>>(),
        (F16 | BF16 | F32 | F64 | Bool, _) => unreachable!("{value} is not added to {place}"),
        (I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64, _) => {
            assert_eq!(value, place, "only floats add across types");
            by_size!(value.size(), T => baseline::<Scatter<T, T, AddIn<T>>>())
        }
    }
}

/// The same for floats at affine places, which needs no index; none for other types.
pub(in crate::cpu) fn add_in_place(value: DType, place: DType) -> Option<Compiled> {
    match (value, place) {
        (DType::F32, DType::F32) => Some(vectorised::<AddRows<f32, f32>>()),
        (DType::F32, DType::F64) => Some(vectorised::<AddRows<f32, f64>>()),
        (DType::F64, DType::F64) => Some(vectorised::<AddRows<f64, f64>>()),
        _ => None,
    }
}

/// As [`scatter`], but keeps the extreme. The values have the place's compute type.
pub(in crate::cpu) fn scatter_extreme<F: Folding>(place: DType) -> Compiled {
    fn of<Place: Stored, F: Folding>() -> Compiled {
        baseline::<Scatter<Place::Compute, Place, Keep<F>>>()
    }

    match place.variant() {
        F16 => of::<f16, F>(),
        BF16 => of::<bf16, F>(),
        F32 => of::<f32, F>(),
        F64 => of::<f64, F>(),
        I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | Bool => by_integer!(place, T => of::<T, F>()),
    }
}

struct Counting<T>(PhantomData<T>);

impl<T: From<i64>> Routine for Counting<T> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, .. } = *plane;
        for row in 0..rows {
            let (to, mut position) = (to.at::<T>(row, 0), from.address_of(row, 0));
            for column in 0..columns {
                // SAFETY: `to` is a block of scratch, contiguous along a row.
                unsafe { to.add(column).write(position.into()) };
                position = position.wrapping_add(from.column);
            }
        }
    }
}

struct AddScaled<T>(PhantomData<T>);

impl<T: Copy + Into<i128>> Routine for AddScaled<T> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let factor = i128::from(plane.factor);
        // SAFETY: the plane holds these types, and the sums have been started.
        unsafe {
            plane.map(|sum: *const i128, value: T| (*sum).saturating_add(factor * value.into()))
        }
    }
}

struct Saturate<T>(PhantomData<T>);

impl<T: Copy + TryInto<i64> + Default + Ord> Routine for Saturate<T> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let end = |value: T| if value < T::default() { i64::MIN } else { i64::MAX };
        // SAFETY: the plane holds these types.
        unsafe { plane.map(|_, value: T| value.try_into().unwrap_or(end(value))) }
    }
}

struct AddRows<Value, Place>(PhantomData<(Value, Place)>);

impl<Value: Lane, Place: Lane> Routine for AddRows<Value, Place> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { rows, columns, to, from, .. } = *plane;
        let is_contiguous =
            (to.column, from.column) == (size_of::<Place>() as i64, size_of::<Value>() as i64);
        // SAFETY: the plane holds these types. Each run lies within a row.
        unsafe {
            if !is_contiguous {
                return plane.map(|old: *const Place, value: Value| {
                    Place::add(*old, Value::convert(value))
                });
            }
            for row in 0..rows {
                let (to, from, mut done) = (to.at::<Place>(row, 0), from.at::<Value>(row, 0), 0);
                // Rows are often short, and a loop that the compiler unrolls would leave most to its scalar end.
                macro_rules! in_runs {
                    ($($len:literal)*) => {$(for _ in 0..(columns - done) / $len {
                        let (mut totals, values) = (*to.add(done).cast::<[Place; $len]>(), *from.add(done).cast::<[Value; $len]>());
                        for lane in 0..$len {
                            totals[lane] = Place::add(totals[lane], Value::convert(values[lane]));
                        }
                        *to.add(done).cast() = totals;
                        done += $len;
                        std::hint::black_box(());
                    })*};
                }
                in_runs!(16 8 4 1);
            }
        }
    }
}

struct AddGuarded;

impl Routine for AddGuarded {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let Plane { limit, factor, .. } = *plane;
        // SAFETY: both sides hold `i64`s, and the offsets have been started.
        unsafe {
            plane.map(|offset: *const i64, position: i64| {
                let is_inside = (*offset >= 0) & ((position as u64) < limit);
                if is_inside { (*offset).wrapping_add(position.wrapping_mul(factor)) } else { -1 }
            });
        }
    }
}

impl Plane {
    /// The element of `side`, moved by its position; none if that is out of range.
    #[inline(always)]
    unsafe fn follow<T>(&self, side: Strided, row: usize, column: usize) -> Option<*mut T> {
        // SAFETY: the caller gives a row and a column of the plane.
        let position = unsafe {
            match self.is_index_narrow {
                true => u64::from(*self.index.at::<u32>(row, column)),
                false => *self.index.at::<u64>(row, column),
            }
        };
        let shift = (position as i64).wrapping_mul(self.factor);
        (position < self.limit).then(|| pointer(side.address_of(row, column).wrapping_add(shift)))
    }
}

struct Gather<T>(PhantomData<T>);

impl<T: Copy + Default> Routine for Gather<T> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let plane @ Plane { rows, columns, to, from, index, .. } = *plane;
        let size = size_of::<T>() as i64;
        // SAFETY: `from` is read only at positions in range.
        unsafe {
            let index_size = if plane.is_index_narrow { 4 } else { 8 };
            if (to.column, from.column, index.column) == (size, 0, index_size)
                && plane.factor == size
            {
                for row in 0..rows {
                    let (to, table) = (to.at(row, 0), from.at(row, 0));
                    match plane.is_index_narrow {
                        true => {
                            Self::look_up::<u32>(to, table, plane.limit, index.at(row, 0), columns)
                        }
                        false => {
                            Self::look_up::<u64>(to, table, plane.limit, index.at(row, 0), columns)
                        }
                    }
                }
                return;
            }
            if (to.column, from.column, index.column) != (size, size, 0) {
                for row in 0..rows {
                    for column in 0..columns {
                        let source = plane.follow::<T>(from, row, column);
                        to.at::<T>(row, column).write(source.map_or_else(skipped, |at| *at));
                    }
                }
                return;
            }
            for row in 0..rows {
                match plane.follow::<T>(from, row, 0) {
                    Some(source) => to.at::<T>(row, 0).copy_from_nonoverlapping(source, columns),
                    None => to.at::<T>(row, 0).write_bytes(skipped(), columns),
                }
            }
        }
    }
}

impl<T: Copy + Default> Gather<T> {
    /// A lookup in a contiguous table.
    #[inline(never)]
    unsafe fn look_up<I: Copy + Into<u64>>(
        to: *mut T,
        table: *const T,
        limit: u64,
        index: *const I,
        len: usize,
    ) {
        // SAFETY: the caller gives `len` positions and room for as many values, and a table up to
        // the limit.
        unrolled(len, |at| unsafe {
            let position: u64 = (*index.add(at)).into();
            let is_inside = position < limit;
            to.add(at).write(if is_inside {
                *table.wrapping_add(position as usize)
            } else {
                skipped()
            });
        });
    }
}

/// For a loop that is so short that counting its rounds would be much of it.
#[inline(always)]
fn unrolled(len: usize, step: impl Fn(usize)) {
    const UNROLLED: usize = 8;
    for round in 0..len / UNROLLED {
        for at in 0..UNROLLED {
            step(round * UNROLLED + at);
        }
    }
    (len - len % UNROLLED..len).for_each(step);
}

/// What a scatter does to a place.
trait Delivery<Value, Place> {
    /// Whether each update of a place must wait for the one before.
    const ADDS: bool;

    /// # Safety
    ///
    /// `place` is writable, and readable unless the update replaces it.
    unsafe fn update(place: *mut Place, value: Value);
}

struct Replace;

impl<T> Delivery<T, T> for Replace {
    const ADDS: bool = false;

    #[inline(always)]
    unsafe fn update(place: *mut T, value: T) {
        // SAFETY: it is writable.
        unsafe { place.write(value) }
    }
}

struct AddIn<Sum>(PhantomData<Sum>);

impl<Value: Lane, Place: Stored, Sum: Lane> Delivery<Value, Place> for AddIn<Sum> {
    const ADDS: bool = true;

    #[inline(always)]
    unsafe fn update(place: *mut Place, value: Value) {
        // SAFETY: it is readable and writable.
        let place = unsafe { &mut *place };
        let old: Sum = Lane::convert(Place::to_lane(*place));
        *place = Place::cast_from_lane(Sum::add(old, Value::convert(value)));
    }
}

struct Keep<F>(PhantomData<F>);

impl<Place: Stored, F: Folding> Delivery<Place::Compute, Place> for Keep<F> {
    // No store waits for a sum, so runs of one position need no loop of their own.
    const ADDS: bool = false;

    #[inline(always)]
    unsafe fn update(place: *mut Place, value: Place::Compute) {
        // SAFETY: it is readable and writable.
        unsafe { *place = Place::from_lane(F::merge(Place::to_lane(*place), value)) }
    }
}

struct Scatter<Value, Place, U>(PhantomData<(Value, Place, U)>);

impl<Value: Copy, Place: Copy, U: Delivery<Value, Place>> Routine for Scatter<Value, Place, U> {
    #[inline(always)]
    unsafe fn run(plane: &Plane, _: Level) {
        let plane @ Plane { rows, columns, to, from, index, limit, factor, .. } = *plane;
        let (place_size, value_size) = (size_of::<Place>() as i64, size_of::<Value>() as i64);
        let index_size = if plane.is_index_narrow { 4 } else { 8 };
        let steps = (to.column, from.column, index.column);
        for row in 0..rows {
            let values = from.at::<Value>(row, 0);
            // SAFETY: `to` is touched only at positions in range.
            unsafe {
                if steps == (place_size, value_size, 0) {
                    let Some(places) = plane.follow::<Place>(to, row, 0) else {
                        skip();
                        continue;
                    };
                    for column in 0..columns {
                        U::update(places.add(column), *values.add(column));
                    }
                } else if (steps.0, steps.2, factor) == (0, index_size, place_size) {
                    let (bins, values) =
                        (to.at(row, 0), (values.cast_const(), from.column as isize));
                    match plane.is_index_narrow {
                        true => {
                            Self::fill_bins::<u32>(bins, limit, index.at(row, 0), values, columns)
                        }
                        false => {
                            Self::fill_bins::<u64>(bins, limit, index.at(row, 0), values, columns)
                        }
                    }
                } else {
                    for column in 0..columns {
                        match plane.follow(to, row, column) {
                            Some(place) => U::update(place, *from.at(row, column)),
                            None => skip(),
                        }
                    }
                }
            }
        }
    }
}

impl<Value: Copy, Place: Copy, U: Delivery<Value, Place>> Scatter<Value, Place, U> {
    /// A histogram's loop. The values come with their step in bytes.
    #[inline(never)]
    unsafe fn fill_bins<I: Copy + Into<u64>>(
        bins: *mut Place,
        limit: u64,
        index: *const I,
        (values, step): (*const Value, isize),
        len: usize,
    ) {
        const SAMPLES: usize = 8;
        // SAFETY: the caller gives `len` positions and values, and bins up to the limit.
        unsafe {
            let position = |at: usize| -> u64 { (*index.add(at)).into() };
            let value = |at: usize| *values.byte_offset(at as isize * step);
            let repeats = |sample: &usize| {
                position(sample * len / SAMPLES) == position(sample * len / SAMPLES + 1)
            };
            if !U::ADDS || len < 2 * SAMPLES || (0..SAMPLES).filter(repeats).count() < SAMPLES - 2 {
                return unrolled(len, |at| match position(at) {
                    bin if bin < limit => U::update(bins.wrapping_add(bin as usize), value(at)),
                    _ => skip(),
                });
            }
            // Where positions come in runs, as sorted ones do, each sum would wait for its last store.
            let mut at = 0;
            while at < len {
                let bin = position(at);
                if bin >= limit {
                    skip();
                    at += 1;
                    continue;
                }
                let mut total = *bins.wrapping_add(bin as usize);
                while at < len && position(at) == bin {
                    U::update(&raw mut total, value(at));
                    at += 1;
                }
                *bins.wrapping_add(bin as usize) = total;
            }
        }
    }
}
