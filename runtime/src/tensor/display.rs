//! Printing, laid out as NumPy's `repr`.

use super::{Tensor, View, ViewMut};
use crate::storage::{Layout, RawView};
use crate::{Element, Result};
use std::fmt;
use tensor_fn_kernels::Number;

/// A tensor with more elements shows only the ends of its long axes.
const ELIDE_ABOVE: usize = 1000;
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;
const DEFAULT_PRECISION: usize = 8;

/// Long axes are elided, as in NumPy. `{:.3}` sets the most decimals, and `{:#}` prints everything.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// assert_eq!(tensor![[1.0f32, 2.5], [-3.0, 4.0]].to_string(), "[[ 1. ,  2.5],\n [-3. ,  4. ]]");
/// ```
impl<T: Element, S, D> fmt::Display for Tensor<T, S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&render(&self.raw.as_view(), numbers::<T>, !f.alternate(), f.precision()))
    }
}

macro_rules! debug {
    ($($name:ident $(<$lifetime:lifetime>)? by $view:ident;)*) => {$(
        impl<T: Element, S, D> fmt::Debug for $name<$($lifetime,)? T, S, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (name, shape, device) = (stringify!($name), self.shape(), self.device());
                writeln!(f, "{name} {} {shape:?} on {device}", T::DTYPE)?;
                // `{:#?}` asks for pretty output, not for a million numbers.
                f.write_str(&render(&self.raw.$view(), numbers::<T>, true, f.precision()))
            }
        }
    )*};
}

debug!(Tensor by as_view; View<'_> by clone; ViewMut<'_> by clone;);

type ReadNumbers = fn(&RawView<'_>) -> Result<Vec<Number>>;

fn numbers<T: Element>(view: &RawView<'_>) -> Result<Vec<Number>> {
    Ok(view.to_vec()?.into_iter().map(T::to_number).collect())
}

fn render(
    view: &RawView<'_>,
    read: ReadNumbers,
    may_elide: bool,
    precision: Option<usize>,
) -> String {
    let Layout { offset, shape, strides } = &view.layout;
    if view.layout.len() == 0 {
        return "[]".to_owned();
    }
    let elides = may_elide && view.layout.len() > ELIDE_ABOVE;
    let elided: Vec<bool> = shape.iter().map(|&size| elides && size > 2 * EDGE).collect();

    // An elided axis is read as two: which end, and which place at that end.
    let mut shown = Layout { offset: *offset, ..Layout::contiguous(&[]) };
    for ((&size, &stride), &elided) in shape.iter().zip(strides).zip(&elided) {
        if elided {
            shown.shape.extend([2, EDGE]);
            shown.strides.extend([stride * (size - EDGE) as isize, stride]);
        } else {
            shown.shape.push(size);
            shown.strides.push(stride);
        }
    }
    // SAFETY: these are the two ends of each of the view's axes.
    let numbers = match read(&unsafe { view.with_layout(shown) }) {
        Ok(numbers) => numbers,
        Err(error) => return format!("<{error}>"),
    };
    let mut words =
        super::digits::words(&numbers, view.dtype, precision.unwrap_or(DEFAULT_PRECISION));
    if shape.is_empty() {
        return words.remove(0).trim().to_owned();
    }
    let mut page = Page { text: String::new(), shape, elided: &elided, words: words.into_iter() };
    page.block(0);
    page.text
}

struct Page<'a> {
    text: String,
    shape: &'a [usize],
    elided: &'a [bool],
    words: std::vec::IntoIter<String>,
}

impl Page<'_> {
    /// Writes the next block that spans the axes from `axis` on.
    fn block(&mut self, axis: usize) {
        let (rank, indent) = (self.shape.len(), " ".repeat(axis + 1));
        let count = if self.elided[axis] { 2 * EDGE + 1 } else { self.shape[axis] };
        self.text.push('[');
        for place in 0..count {
            let is_gap = self.elided[axis] && place == EDGE;
            let word = if is_gap {
                Some("...".to_owned())
            } else if axis + 1 == rank {
                self.words.next()
            } else {
                None
            };
            if place > 0 {
                self.text.push(',');
                let column = self.text.len() - self.text.rfind('\n').map_or(0, |end| end + 1);
                // A row leaves room for the bracket that closes each axis.
                let overflows = column + 1 + word.as_ref().map_or(0, String::len)
                    > LINE_WIDTH.saturating_sub(rank);
                match (rank - axis - 1).max(usize::from(overflows)) {
                    0 => self.text.push(' '),
                    breaks => self.text.extend(["\n".repeat(breaks), indent.clone()]),
                }
            }
            match word {
                Some(word) => self.text.push_str(&word),
                None => self.block(axis + 1),
            }
        }
        self.text.push(']');
    }
}
