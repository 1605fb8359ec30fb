//! `.npy` files as operands and targets.

use super::{Attempt, Fault, PendingFile, npy};
use crate::backend::Device;
use crate::error::or_panic;
use crate::operand::{Argument, Data, Operand, Strong, Target, references};
use crate::shape::{Selection, check_sizes, element_count};
use crate::storage::{DataFile, Layout, RawView};
use crate::{AnyShape, Element, ErrorKind, IntoShape, Result, Shape};
use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;

pub(crate) type Finish =
    dyn FnOnce(&DataFile) -> Result<()> + Send + Sync + UnwindSafe + RefUnwindSafe;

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
    raw: RawView<'static>,
    /// In the handle that `create` gave, what closes the file and gives it its name.
    pending: Option<Box<Finish>>,
    is_slice: bool,
    types: PhantomData<fn() -> (T, S)>,
}

impl<T: Element, S: Shape> NpyFile<T, S> {
    /// Opens a file of any version, byte order or axis order for reading.
    #[doc = example!(opened!(), "assert_eq!(try_tensor_fn!(sum(x))?.item(), 21.0);")]
    /// # Errors
    /// If the file is missing or damaged, or holds another dtype than `T` or a shape other than `S`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (file, header) = npy::open(path.as_ref(), T::DTYPE)?;
        let (layout, start) = (header.layout(), header.start);
        let decode = Box::new(move |bytes: &mut [u8]| header.decode(bytes));
        let file = DataFile::open(file, path.as_ref(), start, decode);
        Self::new(file.view(T::DTYPE, layout), None).into_shaped()
    }
}

impl<T: Element> NpyFile<T> {
    /// Begins a file of zeros for formulas to update. It appears under its name, in place of any
    /// earlier file, at [`finish`](Self::finish). If it is dropped before, nothing is left of it.
    #[doc = example!(opened!(), "let mut out = NpyFile::<f32>::create(&path, [2, 3])?;",
        "tensor_fn!(out += x);", "assert_eq!(tensor_fn!(max(out)).item(), 6.0);")]
    /// # Errors
    /// If the folder cannot be written, or the disk has no room.
    pub fn create<S: IntoShape>(path: impl AsRef<Path>, shape: S) -> Result<NpyFile<T, S::Shape>> {
        let (path, shape) = (path.as_ref(), shape.into_sizes());
        let bytes = element_count(&shape, T::DTYPE)? * size_of::<T>();
        let begin = || -> Attempt<_> {
            let (header, pending) = (npy::header(T::DTYPE, &shape)?, PendingFile::create(path)?);
            let file = DataFile::create(pending.file().try_clone()?, path, &header, bytes)?;
            let finish = Box::new(|file: &DataFile| {
                file.close()?;
                pending.finish().map_err(|fault| fault.writing(file.path()))
            });
            Ok(NpyFile::new(file.view(T::DTYPE, Layout::contiguous(&shape)), Some(finish)))
        };
        begin().map_err(|fault| fault.writing(path))
    }
}

impl<T: Element, S> NpyFile<T, S> {
    pub(crate) fn new(raw: RawView<'static>, pending: Option<Box<Finish>>) -> Self {
        Self { raw, pending, is_slice: false, types: PhantomData }
    }

    fn file(&self) -> &DataFile {
        self.raw.location.file().expect("its view is of a file")
    }

    crate::tensor::shape_methods!(opened!());

    /// A part of the same file, as [`Tensor::slice`](crate::Tensor::slice) selects it. A part of a
    /// file that is being created is a target too.
    #[doc = example!(opened!(), "assert_eq!(tensor_fn!(sum({ x.slice(1) })).item(), 15.0);")]
    #[track_caller]
    pub fn slice<P: Selection<S>>(&self, part: P) -> NpyFile<T, P::Out> {
        or_panic(self.try_slice(part))
    }

    /// As [`slice`](Self::slice), with a position out of range as an error.
    #[doc = example!(opened!(), "assert!(x.try_slice(2).is_err());")]
    pub fn try_slice<P: Selection<S>>(&self, part: P) -> Result<NpyFile<T, P::Out>> {
        Ok(NpyFile { is_slice: true, ..NpyFile::new(self.raw.select(&part.selectors())?, None) })
    }

    /// The same file with another shape type, so that formulas on it are checked at compile time.
    #[doc = example!(opened!(), "assert!(x.into_shaped::<shape![dyn, 3]>().is_ok());")]
    /// # Errors
    /// If its shape is not of that type.
    pub fn into_shaped<R: Shape>(self) -> Result<NpyFile<T, R>> {
        check_sizes::<R>(self.shape(), &format_args!("`{}`", self.file().path().display()))?;
        Ok(NpyFile { is_slice: self.is_slice, ..NpyFile::new(self.raw, self.pending) })
    }

    /// Flushes a created file to the disk, and gives it its name.
    #[doc = example!(opened!(), "NpyFile::<f32>::create(&path, [1])?.finish()?;",
        "assert_eq!(Tensor::<f32>::load_npy(&path)?.to_vec(), [0.0]);")]
    /// # Errors
    /// If writing fails, a formula that updates the file failed, or this is a slice or is not being
    /// created. Any earlier file of that name is then unchanged.
    pub fn finish(mut self) -> Result<()> {
        if self.is_slice {
            let why = "this is a slice of it: call `finish` on what `create` gave";
            return Err(Fault::new(ErrorKind::Shape, why).writing(self.file().path()));
        }
        match self.pending.take() {
            Some(finish) => finish(self.file()),
            None => self.file().close(),
        }
    }
}

impl<T: Element, S> fmt::Debug for NpyFile<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NpyFile({:?}, {} {:?})", self.file().path(), T::DTYPE, self.shape())
    }
}

references!([T, S] NpyFile<T, S>);

impl<T: Element, S: Shape> Operand for NpyFile<T, S> {
    type Kind = Strong<T>;
    type Shape = S;
    type Device = Device;

    fn __argument(&self) -> Argument<'_> {
        Argument::shaped::<S>(Data::View(self.raw.clone()))
    }
}

impl<T: Element, S: Shape> Target for NpyFile<T, S> {
    fn __target(&mut self) -> Argument<'_> {
        Argument::shaped::<S>(Data::ViewMut(self.raw.clone()))
    }
}
