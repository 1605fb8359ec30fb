//! What a nest's loads and sinks ask of memory, from which a layout is chosen.

use crate::kernel::{Address, Axis, AxisSet, Buffer, Nest};
use smallvec::SmallVec;

/// The widest access that a thread can make.
const PACK_BYTES: usize = 16;
/// What a step that depends on data is taken to be.
const SCATTERED_STEP: u64 = 1 << 20;

/// Axes, from the outermost.
pub type AxisOrder = SmallVec<[Axis; 4]>;

/// One load or sink.
pub struct MemoryUse<'a> {
    pub address: &'a Address,
    buffer: &'a Buffer,
    /// The axes along which its guarded positions vary.
    guarded_axes: AxisSet,
    axes: AxisSet,
    /// About how many elements it touches. A sink's count twice, as a scattered store costs more.
    weight: f64,
}

impl<'a> MemoryUse<'a> {
    pub fn new(nest: &Nest, address: &'a Address, buffers: &'a [Buffer]) -> Self {
        let guards = address.guarded.iter().map(|guarded| guarded.position.axes(&nest.nodes));
        let guarded_axes = guards.fold(AxisSet::EMPTY, |all, axes| all | axes);
        let axes = guarded_axes | address.offset.axes();
        let weight = axes.points(&nest.sizes) as f64;
        Self { address, buffer: &buffers[address.buffer], guarded_axes, axes, weight }
    }

    /// The distance between neighbours along `axis`, if it varies along it.
    fn step(&self, axis: Axis) -> Option<u64> {
        let step = self.address.guarded.iter().fold(self.address.offset.step(axis), |sum, at| {
            sum.saturating_add(at.stride.saturating_mul(at.position.affine.step(axis)))
        });
        let step = if step == 0 { SCATTERED_STEP } else { step.unsigned_abs() };
        self.axes.contains(axis).then_some(step)
    }

    /// The elements in the widest access that a pack of `width` makes.
    fn grain(&self, width: usize) -> i64 {
        width.min(PACK_BYTES / self.buffer.dtype.size()) as i64
    }

    fn starts_aligned(&self, width: usize) -> bool {
        let first = self.buffer.address / self.buffer.dtype.size() as u64;
        let first = first.wrapping_add_signed(self.address.offset.constant);
        first.is_multiple_of(self.grain(width) as u64)
    }

    /// The axis along which every pack of `width` is contiguous and aligned.
    pub fn packs_along(&self, width: usize) -> Option<Axis> {
        let (steps, grain) = (&self.address.offset.steps, self.grain(width));
        let (axis, _) = *steps.iter().find(|step| step.1 == 1)?;
        let packs = width > 1
            && self.starts_aligned(width)
            && !self.guarded_axes.contains(axis)
            && steps.iter().all(|step| step.0 == axis || step.1 % grain == 0)
            && self.address.guarded.iter().all(|guarded| guarded.stride % grain == 0);
        packs.then_some(axis)
    }

    /// Whether the same holds of packs that run on from row to row.
    pub fn packs_across(&self, order: &[Axis], sizes: &[usize], width: usize) -> bool {
        let mut next = 1i64;
        let dense = order.iter().rev().all(|&axis| {
            let step = next;
            next = next.saturating_mul(sizes[axis] as i64);
            self.address.offset.step(axis) == step
        });
        dense && self.address.guarded.is_empty() && self.starts_aligned(width)
    }

    /// Whether it is contiguous along `across` and strided along `along`.
    pub fn is_transposed(&self, across: Axis, along: Axis) -> bool {
        self.address.guarded.is_empty()
            && self.step(across) == Some(1)
            && self.step(along).is_some_and(|step| step > 1)
    }
}

/// All of a nest's streams: loads, then sinks.
pub struct Traffic<'a> {
    sizes: &'a [usize],
    streams: Vec<MemoryUse<'a>>,
    loads: usize,
}

impl<'a> Traffic<'a> {
    pub fn new(nest: &'a Nest, buffers: &'a [Buffer]) -> Self {
        let mut streams: Vec<_> =
            nest.loads().map(|at| MemoryUse::new(nest, at, buffers)).collect();
        let loads = streams.len();
        for sink in &nest.sinks {
            let stream = MemoryUse::new(nest, &sink.place, buffers);
            streams.push(MemoryUse { weight: 2.0 * stream.weight, ..stream });
        }
        Self { sizes: &nest.sizes, streams, loads }
    }

    pub fn loads(&self) -> &[MemoryUse<'a>] {
        &self.streams[..self.loads]
    }

    /// Sorts axes so that the innermost has the shortest steps in the heaviest streams.
    pub fn order(&self, axes: AxisSet) -> AxisOrder {
        if axes.len() < 2 {
            return axes.iter().collect();
        }
        let mut keyed: SmallVec<[_; 4]> =
            axes.iter().map(|axis| (self.mean_step_bits(axis), axis)).collect();
        keyed.sort_by(|a, b| b.0.total_cmp(&a.0).then(self.sizes[a.1].cmp(&self.sizes[b.1])));
        keyed.into_iter().map(|keyed| keyed.1).collect()
    }

    fn mean_step_bits(&self, axis: Axis) -> f64 {
        let (mut bits, mut weight) = (0.0, 0.0);
        for stream in &self.streams {
            if let Some(step) = stream.step(axis) {
                bits += stream.weight * (step as f64).log2();
                weight += stream.weight;
            }
        }
        if weight == 0.0 { f64::INFINITY } else { bits / weight }
    }

    /// The innermost of `axes` in the first sink.
    pub fn innermost_stored(&self, axes: AxisSet) -> Option<Axis> {
        axes.iter().min_by_key(|&axis| self.streams[self.loads].step(axis).unwrap_or(u64::MAX))
    }

    /// The streams along `axis` that are not small beside the others.
    fn heavy(&self, axis: Axis) -> impl Iterator<Item = &MemoryUse<'a>> {
        let along = move || self.streams.iter().filter(move |stream| stream.axes.contains(axis));
        let heaviest = along().map(|stream| stream.weight).fold(0.0, f64::max);
        along().filter(move |stream| 2.0 * stream.weight >= heaviest)
    }

    /// The width at which the widest heavy stream along `axis` moves 16 bytes a pack.
    pub fn width(&self, axis: Axis) -> usize {
        let widest = self.heavy(axis).map(|stream| stream.buffer.dtype.size()).max();
        widest.map_or(1, |size| PACK_BYTES / size)
    }

    /// Whether packs along `axis` pay. Without them, neighbouring threads take neighbouring
    /// elements, which coalesces at any alignment.
    pub fn favours(&self, axis: Axis, packs: impl Fn(&MemoryUse) -> bool) -> bool {
        let vote = |stream: &MemoryUse| if packs(stream) { stream.weight } else { -stream.weight };
        self.heavy(axis).map(vote).sum::<f64>() >= 0.0
    }
}
