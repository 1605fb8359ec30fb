//! Runs a kernel for every value of a [`Slide`], from one schedule.
//!
//! The schedule is built for the greatest sizes. A new value shortens its sweeps, and moves the
//! *views* through which it sees the buffers.

use super::parallel::{self, Cycles};
use super::strategy::Numbers;
use super::tiles::{Schedule, TileOrder, has_products};
use crate::Number;
use crate::kernel::{Address, AxisSet, Buffer, BufferId, Kernel, Nest, NodeKind, Slide};

/// Beside more work than this, a plan of its own costs little, and may be better.
const WORTH_A_PLAN: Cycles = 2e6;

#[derive(Debug)]
pub(super) struct Sliding {
    slide: Slide,
    /// How far the integer is past the slide's first value.
    steps: i64,
    /// Of each axis: its size at that value, and its slope.
    growth: Vec<(i64, i64)>,
    sizes: Vec<usize>,
    /// Of each view: its buffer, and the elements that it moves by in a step.
    views: Vec<(BufferId, i64)>,
    buffers: Vec<Buffer>,
    schedule: Schedule,
    cost_of_point: Cycles,
}

impl Sliding {
    /// None unless the samples are plain loops that differ only in sizes and offsets, and evenly.
    pub fn new(slide: Slide, samples: [(&Kernel, &[Buffer]); 3]) -> Option<Self> {
        let nests = samples.map(|(kernel, buffers)| kernel.nest(buffers));
        (is_plain(&nests[0]) && nests.iter().all(|it| are_alike(it, &nests[0]))).then_some(())?;
        let mut nest = nests[0].clone();
        let mut growth = Vec::new();
        for (axis, size) in nest.sizes.iter_mut().enumerate() {
            let sizes = nests.each_ref().map(|it| it.sizes[axis] as i64);
            growth.push((sizes[0], slide.slope(sizes)?));
            *size = sizes[0].max(sizes[2]) as usize;
        }

        let offsets = nests.each_ref().map(|it| it.places().map(|place| place.offset.constant));
        let offsets = offsets.map(Vec::from_iter);
        let mut views = Vec::new();
        for (at, place) in nest.places_mut().enumerate() {
            let view = (place.buffer, slide.slope(offsets.each_ref().map(|it| it[at]))?);
            place.buffer = views.iter().position(|&known| known == view).unwrap_or(views.len());
            views.extend((place.buffer == views.len()).then_some(view));
        }
        // What a kernel stores to must be known as one buffer, also to what reads it.
        let is_alone = |view: usize| views.iter().filter(|it| it.0 == views[view].0).count() == 1;
        nest.sinks.iter().all(|sink| is_alone(sink.place.buffer)).then_some(())?;
        let buffers: Vec<_> = views.iter().map(|view| samples[2].1[view.0].clone()).collect();
        (!has_products(&nest, &buffers)).then_some(())?;

        let windowed: AxisSet = (0..growth.len()).filter(|&axis| growth[axis].1 != 0).collect();
        // The size of merged axes that change is no line, though three samples may lie on one.
        let sizes = samples[0].0.sizes.iter().zip(&samples[2].0.sizes);
        (sizes.filter(|(first, last)| first != last).count() == windowed.len()).then_some(())?;
        let schedule =
            Schedule::new(&nest, &buffers, TileOrder { windowed, ..TileOrder::of(&nest) });
        (schedule.cost < WORTH_A_PLAN && parallel::parts(schedule.tiles, schedule.cost) < 2)
            .then_some(())?;
        let cost_of_point = schedule.cost / points(&nest.sizes);
        let sizes = nest.sizes;
        Some(Self { slide, steps: 0, growth, sizes, views, buffers, schedule, cost_of_point })
    }

    /// The integer's value lies in the slide.
    pub fn renumber(&mut self, numbers: Numbers<'_>) {
        if let Some(Number::Int(value)) = numbers(self.slide.operand) {
            self.steps = value as i64 - self.slide.samples[0];
        }
        self.schedule.renumber(numbers);
    }

    /// # Safety
    ///
    /// As for [`run`](super::run) of the kernel that the integer's value gives. It was made for
    /// these layouts.
    pub unsafe fn run(&mut self, buffers: &[Buffer]) {
        for (view, &(buffer, slope)) in self.buffers.iter_mut().zip(&self.views) {
            let bytes = self.steps * slope * view.dtype.size() as i64;
            view.address = buffers[buffer].address.wrapping_add_signed(bytes);
        }
        for (size, &(first, slope)) in self.sizes.iter_mut().zip(&self.growth) {
            *size = (first + self.steps * slope) as usize;
        }
        self.schedule.shorten(&self.sizes, self.cost_of_point * points(&self.sizes));
        // SAFETY: passed on. Each position is in range at both ends of the slide, and so between.
        unsafe { self.schedule.run(&self.buffers) };
    }
}

fn points(sizes: &[usize]) -> Cycles {
    AxisSet::from_iter(0..sizes.len()).points(sizes) as Cycles
}

/// Whether its sizes and offsets are all that it knows of its ranges.
fn is_plain(nest: &Nest) -> bool {
    !nest.has_own_loops()
        && nest.sinks.iter().all(|sink| sink.scatter.is_none())
        && nest.reductions().all(|it| !it.1.in_fixed_order)
}

/// Whether two nests differ at most in sizes, offsets and plain operands, and test no position.
fn are_alike(a: &Nest, b: &Nest) -> bool {
    let places = |a: &Address, b: &Address| {
        (a.buffer, &a.offset.steps) == (b.buffer, &b.offset.steps) && a.guarded.is_empty()
    };
    let kinds = |a: &NodeKind<Address>, b: &NodeKind<Address>| match (a, b) {
        (NodeKind::Number(a, own), NodeKind::Number(b, other)) => {
            own == other && (own.is_some() || a == b)
        }
        (NodeKind::Load(a), NodeKind::Load(b)) => places(a, b),
        (NodeKind::Apply(f, a), NodeKind::Apply(g, b)) => (f, a) == (g, b),
        (NodeKind::Reduce(a), NodeKind::Reduce(b)) => a == b,
        _ => false,
    };
    let outline = |it: &Nest| (it.axes, it.rows, it.sizes.len(), it.nodes.len(), it.sinks.len());
    outline(a) == outline(b)
        && (a.nodes.iter().zip(&b.nodes))
            .all(|(a, b)| (a.dtype, a.axes) == (b.dtype, b.axes) && kinds(&a.kind, &b.kind))
        && (a.sinks.iter().zip(&b.sinks)).all(|(a, b)| {
            (a.axes, a.value, a.scatter) == (b.axes, b.value, b.scatter)
                && places(&a.place, &b.place)
        })
}
