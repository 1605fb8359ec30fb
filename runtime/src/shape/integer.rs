//! Axes, positions and sizes as arguments: any integer type, and negative where that has a meaning.

use crate::{Error, ErrorKind, Result};
use tensor_fn_kernels::Dims;

/// Any primitive integer. One blanket impl over this lets a bare `-1` resolve at once.
pub trait PrimitiveInt: Copy {
    /// Saturating, which keeps a value that is out of range so.
    fn to_isize(self) -> isize;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl PrimitiveInt for $type {
            #[inline]
            fn to_isize(self) -> isize {
                (self as i128).clamp(isize::MIN as i128, isize::MAX as i128) as isize
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

/// An array, slice or `Vec` of any integer type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of integers",
    note = "write an array, as in `[0, -1]`, or pass a slice or a `Vec`"
)]
pub trait IntegerList {
    /// The list.
    fn to_list(&self) -> Dims<isize>;
}

// The empty array has one impl, so that `[]` needs no type.
impl IntegerList for [usize; 0] {
    fn to_list(&self) -> Dims<isize> {
        Dims::new()
    }
}

macro_rules! lists {
    ($($len:literal)*) => {
        lists!(@types &[I], Vec<I>, &Vec<I> $(, [I; $len], &[I; $len])*);
    };
    (@types $($list:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<I: PrimitiveInt> IntegerList for $list {
            fn to_list(&self) -> Dims<isize> {
                self.iter().map(|value| value.to_isize()).collect()
            }
        }
    )*};
}

lists!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

/// A place below `len`; a negative one counts from the end.
pub(crate) fn wrap(place: isize, len: usize) -> Option<usize> {
    let place = if place < 0 { len.checked_add_signed(place)? } else { place as usize };
    (place < len).then_some(place)
}

/// The place of `axis` among `count`: the axes of `shape`, or the gaps between them.
pub(crate) fn find_axis(call: &str, axis: isize, count: usize, shape: &[usize]) -> Result<usize> {
    wrap(axis, count).ok_or_else(|| {
        let valid = match count {
            0 => "it has no axes".to_owned(),
            _ => format!("use -{count} to {}", count - 1),
        };
        let message = format!("`{call}`: axis {axis} is out of range for shape {shape:?}: {valid}");
        Error::new(ErrorKind::Shape, message)
    })
}

/// The place of `position` along one axis of `shape`.
pub(crate) fn find_position(position: isize, axis: usize, shape: &[usize]) -> Result<usize> {
    wrap(position, shape[axis]).ok_or_else(|| {
        let message =
            format!("position {position} is out of range for axis {axis} of shape {shape:?}");
        Error::new(ErrorKind::Position, message)
    })
}
