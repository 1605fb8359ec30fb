//! What the host knows of integers on a device, so that they can serve as positions with no wait.

use super::{Array, RawView};
use crate::backend::{Backend, Contents, Cpu, KnownIntegers};
use tensor_fn_kernels::Variant;
use tensor_fn_kernels::kernel::Interval;

/// An upload up to this size leaves a copy on the host.
const LARGEST_COPY: usize = 1 << 20;
/// More single bytes than this are images or masks, whose upload a scan would only slow down.
const MOST_SCANNED_BYTES: usize = 16 << 20;

impl RawView<'_> {
    /// What is known of all elements of its memory, if that is on a device.
    fn known_integers(&self) -> Option<KnownIntegers> {
        (!self.dtype.is_float()).then_some(())?;
        self.location.handle()?.known_integers().filter(|known| known.dtype == self.dtype)
    }

    /// Notes that each of its elements is within `interval`, if they are all of a device's memory.
    pub(crate) fn note_interval_if_whole(&self, interval: Interval) {
        let is_noted = !self.dtype.is_float() && !self.layout.overlaps();
        if let Some(handle) = self.location.handle().filter(|_| is_noted) {
            handle.note_integers(
                self.bytes(),
                KnownIntegers { dtype: self.dtype, interval, copy: None },
            );
        }
    }

    /// The least and the greatest element of a contiguous view on the host; none for floats.
    fn scan(&self) -> Option<Interval> {
        fn ends<T: Copy + Ord + Into<i128>>(view: &RawView<'_>) -> Option<Interval> {
            // SAFETY: `T` is the element type, or `u8` for `bool`, and the view borrows the elements.
            let values = unsafe { view.as_slice::<T>() };
            let first = *values.first()?;
            let widen = |(least, greatest): (T, T), &value| (least.min(value), greatest.max(value));
            let (least, greatest) = values.iter().fold((first, first), widen);
            Some(Interval { least: least.into(), greatest: greatest.into() })
        }
        match self.dtype.variant() {
            Variant::F16 | Variant::BF16 | Variant::F32 | Variant::F64 => None,
            Variant::I8 => ends::<i8>(self),
            Variant::I16 => ends::<i16>(self),
            Variant::I32 => ends::<i32>(self),
            Variant::I64 => ends::<i64>(self),
            Variant::U8 | Variant::Bool => ends::<u8>(self),
            Variant::U16 => ends::<u16>(self),
            Variant::U32 => ends::<u32>(self),
            Variant::U64 => ends::<u64>(self),
        }
    }
}

impl Array {
    /// As [`RawView::note_interval_if_whole`].
    pub(super) fn note_interval(&self, interval: Interval) {
        if !self.is_on_host() {
            self.as_view().note_interval_if_whole(interval);
        }
    }

    /// Notes that its memory holds only elements of these views.
    pub(crate) fn note_copy_of<'a>(&self, sources: impl IntoIterator<Item = RawView<'a>>) {
        let intervals = sources.into_iter().filter(|source| source.bytes() > 0);
        let intervals = intervals.map(|source| Some(source.known_integers()?.interval));
        if !self.is_on_host()
            && let Some(Some(all)) = intervals.reduce(|all, next| Some(all?.union(next?)))
        {
            self.note_interval(all);
        }
    }

    /// Notes that its memory is an upload of `source`, which is contiguous.
    pub(super) fn note_upload_of(&self, source: &RawView<'_>) {
        let (dtype, bytes) = (self.dtype, source.bytes());
        let is_scanned = dtype.size() > 1 || bytes <= MOST_SCANNED_BYTES;
        let interval = is_scanned.then(|| source.scan()).flatten();
        let Some((handle, interval)) = self.memory.handle().zip(interval) else { return };
        // SAFETY: the view borrows its elements.
        let contents = Contents::CopyOf(unsafe { source.as_slice() });
        // Sharing the source's memory would make its next update copy it.
        let copy =
            (bytes <= LARGEST_COPY).then(|| Cpu.allocate(bytes, dtype.size(), contents).ok());
        handle.note_integers(bytes, KnownIntegers { dtype, interval, copy: copy.flatten() });
    }
}
