//! Finds the first ranks of a row.
//!
//! A value and its position become one integer, an *entry*, whose order is that of a stable sort.

#[cfg(target_arch = "x86_64")]
mod network;

use super::planes::pointer;
use super::simd::at_best_level;
use crate::{DType, Variant};
use std::ops::Range;

/// So many values are tested at once against the last one that is kept.
const BATCH: usize = 64;
/// From this length on, a sort by digits beats one by comparisons.
const LONG_ROW: usize = 192;

/// A dtype whose values have the order of unsigned integers, their *keys*.
trait Keyed: Copy + PartialOrd {
    /// The key, and whether the value is -0, whose key is that of 0.
    fn key(self) -> (u64, bool);
    fn of_key(key: u64, is_minus_zero: bool) -> Self;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Keyed for $type {
            fn key(self) -> (u64, bool) {
                (self.abs_diff(Self::MIN).into(), false)
            }

            fn of_key(key: u64, _: bool) -> Self {
                (key as Self).wrapping_add(Self::MIN)
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 i8 i16 i32 i64);

macro_rules! floats {
    ($($type:ty: $bits:ty),*) => {$(
        impl Keyed for $type {
            fn key(self) -> (u64, bool) {
                let sign = !(<$bits>::MAX >> 1);
                let bits = if self.is_nan() { Self::NAN.abs() } else { self + 0.0 }.to_bits();
                ((if bits & sign == 0 { bits | sign } else { !bits }).into(), self.to_bits() == sign)
            }

            fn of_key(key: u64, is_minus_zero: bool) -> Self {
                let (key, sign) = (key as $bits, !(<$bits>::MAX >> 1));
                Self::from_bits(if is_minus_zero { sign } else if key & sign == 0 { !key } else { key ^ sign })
            }
        }
    )*};
}

floats!(f32: u32, f64: u64);

/// A key in its high half; in the low one, a position and then the bit that tells -0.
trait Entry: Copy + Ord {
    fn new(key: u64, low: u64) -> Self;
    fn halves(self) -> (u64, u64);
    fn list(candidates: &mut Candidates) -> &mut Vec<Self>;
    /// The size of a key is given if the entries are in the order of their positions.
    fn sort(list: &mut Vec<Self>, key_bytes: Option<usize>);
}

macro_rules! entries {
    ($($type:ty: $half:ty, $list:ident, $sort:expr;)*) => {$(
        impl Entry for $type {
            fn new(key: u64, low: u64) -> Self {
                Self::from(key) << <$half>::BITS | Self::from(low)
            }

            fn halves(self) -> (u64, u64) {
                ((self >> <$half>::BITS) as u64, self as $half as u64)
            }

            fn list(candidates: &mut Candidates) -> &mut Vec<Self> {
                &mut candidates.$list
            }

            fn sort(list: &mut Vec<Self>, key_bytes: Option<usize>) {
                $sort(list, key_bytes);
            }
        }
    )*};
}

entries! {
    u64: u32, narrow, sort_narrow;
    u128: u64, wide, |list: &mut Vec<u128>, _| list.sort_unstable();
}

/// The entries of one row that may still have a wanted rank.
#[derive(Debug, Default)]
pub(super) struct Candidates {
    narrow: Vec<u64>,
    wide: Vec<u128>,
    /// Whether they start with as many as are kept, the last of which no later value gets behind.
    is_pruned: bool,
}

/// Where the ranks go, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Output {
    pub address: i64,
    pub step: i64,
}

/// The sort of rows of one dtype and length.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sorter {
    kept: usize,
    /// All ones if the greatest comes first.
    flip: u64,
    offer: unsafe fn(&Self, &mut Candidates, i64, Range<usize>),
    finish: unsafe fn(&Self, &mut Candidates, [Option<Output>; 2]),
}

impl Sorter {
    pub fn new(dtype: DType, len: usize, kept: usize, is_falling: bool) -> Self {
        fn typed<T: Keyed>(len: usize, kept: usize, flip: u64) -> Sorter {
            match size_of::<T>() <= 4 && len <= 1 << 31 {
                true => Sorter {
                    kept,
                    flip,
                    offer: Sorter::take::<T, u64>,
                    finish: Sorter::store::<T, u64>,
                },
                false => Sorter {
                    kept,
                    flip,
                    offer: Sorter::take::<T, u128>,
                    finish: Sorter::store::<T, u128>,
                },
            }
        }
        let typed = match dtype.variant() {
            Variant::F16 | Variant::BF16 | Variant::F32 => typed::<f32>,
            Variant::F64 => typed::<f64>,
            Variant::I8 => typed::<i8>,
            Variant::I16 => typed::<i16>,
            Variant::I32 => typed::<i32>,
            Variant::I64 => typed::<i64>,
            Variant::U8 | Variant::Bool => typed::<u8>,
            Variant::U16 => typed::<u16>,
            Variant::U32 => typed::<u32>,
            Variant::U64 => typed::<u64>,
        };
        typed(len, kept, if is_falling { u64::MAX >> (64 - 8 * dtype.size()) } else { 0 })
    }

    /// Takes the next values of a row.
    ///
    /// # Safety
    ///
    /// There is a value at `address` for each position.
    pub unsafe fn offer(&self, row: &mut Candidates, address: i64, positions: Range<usize>) {
        // SAFETY: passed on.
        unsafe { (self.offer)(self, row, address, positions) }
    }

    /// Stores the values and the positions of the ranks that are kept, and empties the row.
    ///
    /// # Safety
    ///
    /// The outputs have room for those.
    pub unsafe fn finish(&self, row: &mut Candidates, outputs: [Option<Output>; 2]) {
        // SAFETY: passed on.
        unsafe { (self.finish)(self, row, outputs) }
    }

    fn value<T: Keyed>(&self, entry: impl Entry) -> T {
        let (key, low) = entry.halves();
        T::of_key(key ^ self.flip, low & 1 == 1)
    }

    /// With so many entries, those behind the last rank are dropped.
    fn room(&self) -> usize {
        2 * self.kept
    }

    unsafe fn take<T: Keyed, E: Entry>(
        &self,
        row: &mut Candidates,
        address: i64,
        positions: Range<usize>,
    ) {
        // SAFETY: passed on.
        let values = unsafe { std::slice::from_raw_parts(pointer::<T>(address), positions.len()) };
        let (mut is_pruned, list, is_falling) = (row.is_pruned, E::list(row), self.flip != 0);
        let flip = self.flip;
        let entry = move |(&value, position): (&T, usize)| {
            let (key, is_minus_zero) = value.key();
            E::new(key ^ flip, (position as u64) << 1 | u64::from(is_minus_zero))
        };
        let mut done = 0;
        if !is_pruned {
            done = values.len().min(self.room() - list.len());
            let (start, entries) = (list.len(), values[..done].iter().zip(positions.clone()));
            list.resize(start + done, E::new(0, 0));
            at_best_level(
                #[inline(always)]
                || {
                    for (place, item) in list[start..].iter_mut().zip(entries) {
                        *place = entry(item);
                    }
                },
            );
        }
        loop {
            if list.len() >= self.room() {
                list.select_nth_unstable(self.kept - 1);
                list.truncate(self.kept);
                is_pruned = true;
            }
            if done == values.len() {
                break;
            }
            let last = self.value(list[self.kept - 1]);
            let (skipped, mut rivals) = first_rivals(&values[done..], is_falling, last);
            done += skipped;
            while rivals != 0 {
                let at = done + rivals.trailing_zeros() as usize;
                list.push(entry((&values[at], positions.start + at)));
                rivals &= rivals - 1;
            }
            done = values.len().min(done + BATCH);
        }
        row.is_pruned = is_pruned;
    }

    unsafe fn store<T: Keyed, E: Entry>(
        &self,
        row: &mut Candidates,
        [values, positions]: [Option<Output>; 2],
    ) {
        let is_in_order = !std::mem::take(&mut row.is_pruned);
        let list = E::list(row);
        E::sort(list, is_in_order.then_some(size_of::<T>()));
        list.truncate(self.kept);
        let sorter = *self;
        // SAFETY: passed on.
        unsafe {
            values.inspect(|it| it.fill(list, move |entry| sorter.value::<T>(entry)));
            positions.inspect(|it| it.fill(list, |entry| (entry.halves().1 >> 1) as i64));
        }
        list.clear();
    }
}

impl Output {
    /// # Safety
    ///
    /// It has room for a `T` for each entry.
    unsafe fn fill<E: Copy, T>(self, entries: &[E], of: impl Fn(E) -> T) {
        if self.step != size_of::<T>() as i64 {
            let places = (0..).map(|rank| pointer::<T>(self.address + self.step * rank));
            // SAFETY: passed on.
            return places
                .zip(entries)
                .for_each(|(place, &entry)| unsafe { place.write(of(entry)) });
        }
        at_best_level(
            #[inline(always)]
            move || {
                for (rank, &entry) in entries.iter().enumerate() {
                    // SAFETY: passed on.
                    unsafe { pointer::<T>(self.address).add(rank).write(of(entry)) };
                }
            },
        );
    }
}

/// The start of the first batch with values that may come before `last`, and a bit for each of those.
/// Beside a NaN, any may.
#[allow(clippy::neg_cmp_op_on_partial_ord, reason = "it holds for NaN")]
fn first_rivals<T: Keyed>(values: &[T], is_falling: bool, last: T) -> (usize, u64) {
    #[inline(always)]
    fn search<T: Keyed>(values: &[T], may_beat: impl Fn(T) -> bool) -> (usize, u64) {
        let bit = |(at, &value): (usize, &T)| u64::from(may_beat(value)) << at;
        let (batches, rest) = values.as_chunks::<BATCH>();
        for (at, batch) in batches.iter().enumerate() {
            if batch.iter().fold(false, |any, &value| any | may_beat(value)) {
                return (at * BATCH, batch.iter().enumerate().map(bit).fold(0, |all, it| all | it));
            }
        }
        (values.len() - rest.len(), rest.iter().enumerate().map(bit).fold(0, |all, it| all | it))
    }

    at_best_level(
        #[inline(always)]
        || match is_falling {
            true => search(values, |value| !(value <= last)),
            false => search(values, |value| !(value >= last)),
        },
    )
}

/// Sorts entries whose keys have at most four bytes: see [`Entry::sort`].
fn sort_narrow(list: &mut Vec<u64>, key_bytes: Option<usize>) {
    #[cfg(target_arch = "x86_64")]
    if network::sort(list) {
        return;
    }
    match key_bytes {
        Some(bytes) if list.len() >= LONG_ROW => by_digits(list, bytes),
        _ => list.sort_unstable(),
    }
}

/// A stable sort by the keys alone, which have so many bytes: a pass for each, from the lowest.
fn by_digits(list: &mut Vec<u64>, bytes: usize) {
    let (len, mut starts) = (list.len(), [[0usize; 256]; 4]);
    let digit = |entry: &u64, byte: usize| usize::from((entry.halves().0 >> (8 * byte)) as u8);
    list.iter().for_each(|entry| (0..4).for_each(|byte| starts[byte][digit(entry, byte)] += 1));
    list.extend_from_within(..);
    let (mut from, mut to) = list.split_at_mut(len);
    for (byte, starts) in starts.iter_mut().enumerate().take(bytes) {
        starts.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
        for entry in &*from {
            let start = &mut starts[digit(entry, byte)];
            to[*start] = *entry;
            *start += 1;
        }
        (from, to) = (to, from);
    }
    if bytes % 2 == 1 {
        to.copy_from_slice(from);
    }
    list.truncate(len);
}
