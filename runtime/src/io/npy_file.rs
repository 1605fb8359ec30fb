//! `.npy` files as operands and targets.

mod system;
mod view;

pub(crate) use view::FileView;

use crate::backend::Device;
use crate::error::or_panic;
use crate::operand::{Argument, Data, Operand, Strong, Target, references};
use crate::shape::{Selection, check_sizes};
use crate::{AnyShape, Element, IntoShape, Result, Shape};
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

/// A `.npy` file that formulas read or write chunk by chunk, so it may be larger than memory.
///
/// ```
/// use tensor_fn::prelude::*;
///
/// let path = std::env::temp_dir().join(format!("squares-{}.npy", std::process::id()));
/// let mut squares = NpyFile::<i64>::create(&path, [1000])?;
/// tensor_fn!(*squares[i] = i * i);
/// squares.finish()?;
///
/// let first = NpyFile::<i64>::open(&path)?.slice(..4);
/// assert_eq!(try_tensor_fn!(sum(first))?.item(), 14);
/// # std::fs::remove_file(path).unwrap();
/// # tensor_fn::Result::Ok(())
/// ```
pub struct NpyFile<T, S = AnyShape> {
    view: FileView,
    types: PhantomData<fn() -> (T, S)>,
}

impl<T: Element, S: Shape> NpyFile<T, S> {
    /// Opens a file of any version, byte order or axis order for reading.
    ///
    /// # Errors
    /// If the file is missing or damaged, or holds another dtype than `T` or a shape other than `S`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_view(FileView::open(path.as_ref(), T::DTYPE)?).into_shaped()
    }
}

impl<T: Element> NpyFile<T> {
    /// Begins a file of zeros for formulas to update. It appears under its name, in place of any
    /// earlier file, at [`finish`](Self::finish). If it is dropped before, nothing is left of it.
    ///
    /// # Errors
    /// If the folder cannot be written, or the disk has no room.
    pub fn create<S: IntoShape>(path: impl AsRef<Path>, shape: S) -> Result<NpyFile<T, S::Shape>> {
        FileView::create(path.as_ref(), T::DTYPE, &shape.into_sizes()).map(NpyFile::from_view)
    }
}

impl<T: Element, S> NpyFile<T, S> {
    fn from_view(view: FileView) -> Self {
        Self { view, types: PhantomData }
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.layout.len()
    }

    /// Whether some axis has size 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A part of the same file, as [`Tensor::slice`](crate::Tensor::slice) selects it. A part of a
    /// file that is being created is a target too.
    #[track_caller]
    pub fn slice<P: Selection<S>>(&self, part: P) -> NpyFile<T, P::Out> {
        or_panic(self.try_slice(part))
    }

    /// As [`slice`](Self::slice), with a position out of range as an error.
    pub fn try_slice<P: Selection<S>>(&self, part: P) -> Result<NpyFile<T, P::Out>> {
        let mut view = self.view.clone();
        view.layout = view.layout.select(&part.selectors())?;
        view.is_slice = true;
        Ok(NpyFile::from_view(view))
    }

    /// The same file with another shape type, so that formulas on it are checked at compile time.
    ///
    /// # Errors
    /// If its shape is not of that type.
    pub fn into_shaped<R: Shape>(self) -> Result<NpyFile<T, R>> {
        check_sizes::<R>(self.shape(), &format_args!("`{}`", self.view.path().display()))?;
        Ok(NpyFile::from_view(self.view))
    }

    /// Flushes a created file to the disk, and gives it its name.
    ///
    /// # Errors
    /// If writing fails, a formula that updates the file failed, or this is a slice or is not being
    /// created. Any earlier file of that name is then unchanged.
    pub fn finish(self) -> Result<()> {
        self.view.finish()
    }
}

impl<T: Element, S> fmt::Debug for NpyFile<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NpyFile({:?}, {} {:?})", self.view.path(), T::DTYPE, self.shape())
    }
}

references!([T, S] NpyFile<T, S>);

impl<T: Element, S: Shape> Operand for NpyFile<T, S> {
    type Kind = Strong<T>;
    type Shape = S;
    type Device = Device;

    fn __argument(&self) -> Argument<'_> {
        Argument::shaped::<S>(Data::File(&self.view))
    }
}

impl<T: Element, S: Shape> Target for NpyFile<T, S> {
    fn __target(&mut self) -> Argument<'_> {
        Self::__argument(self)
    }
}
