//! Replays that serve many values of a [pivot](Pivot), so that a loop over it need not plan each call.
//!
//! The values are cut into fixed blocks, and a block is planned at its ends and its middle. If those
//! plans differ only in sizes and offsets, one replay *slides* between them. Otherwise its smaller
//! blocks are tried. Which replay a call gets follows from that call alone, so its bits do too.

use super::{Call, Planned, Replay};
use std::cell::RefCell;
use std::rc::Rc;
use tensor_fn_kernels::cpu::Prepared;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Slide};
use tensor_fn_kernels::plan::{OperandInfo, Pivot, Plan, Request};
use tensor_fn_kernels::{Dims, Number};

const BLOCKS: [i64; 3] = [256, 64, 16];
/// Fewer values are cheaper to plan one by one.
const FEWEST_VALUES: i64 = 4;

/// The blocks that end at one plan's pivot, as far as they have been tried.
#[derive(Default)]
pub(super) struct Blocks {
    /// Those of the operands that they were tried with.
    strides: Vec<Dims<isize>>,
    replays: [Option<Option<Rc<RefCell<Replay>>>>; BLOCKS.len()],
}

/// The plans of a slide's samples.
pub(super) struct Samples<'a> {
    pub(super) slide: Slide,
    plans: [&'a Plan; 3],
}

impl Call<'_> {
    /// None if it has no pivot, or no block around it suits. The call is as for [`Replay::new`].
    pub(crate) fn sliding_replay(&self) -> Option<Rc<RefCell<Replay>>> {
        let Pivot { operand, value, end } = self.request().pivot()?;
        let given = (0..self.operands.len()).filter_map(self.given);
        let strides: Vec<_> = given.map(|view| view.layout.strides.clone()).collect();
        BLOCKS.iter().enumerate().find_map(|(level, len)| {
            let first = value - value % len;
            let last = first.saturating_add(*len).min(end) - 1;
            (last - first + 1 >= FEWEST_VALUES).then_some(())?;
            let slide = Slide { operand, samples: [first, first.midpoint(last), last] };
            let operands = &self.operands_at(&slide, 2);
            let planned = Planned::of(Request { operands, ..self.request() }).ok()?;
            let blocks = &mut *planned.blocks.borrow_mut();
            if blocks.strides != strides {
                *blocks = Blocks { strides: strides.clone(), ..Blocks::default() };
            }
            let new = || self.slide(slide, &planned).map(|replay| Rc::new(RefCell::new(replay)));
            blocks.replays[level].get_or_insert_with(new).clone()
        })
    }

    fn operands_at(&self, slide: &Slide, sample: usize) -> Vec<OperandInfo> {
        let mut operands = self.operands.to_vec();
        operands[slide.operand] = OperandInfo::Number(Number::Int(slide.samples[sample].into()));
        operands
    }

    fn slide(&self, slide: Slide, last: &Planned) -> Option<Replay> {
        let operands = [0, 1, 2].map(|sample| self.operands_at(&slide, sample));
        let requests = operands.each_ref().map(|operands| Request { operands, ..self.request() });
        Request::slide_evenly(requests, &slide).then_some(())?;
        let plan = |sample| Plan::new(requests[sample]).ok().filter(|it| are_alike(it, &last.plan));
        let plans = [&plan(0)?, &plan(1)?, &last.plan];
        Replay::of_samples(self, last, Some(&Samples { slide, plans }))
    }
}

/// Whether two plans have no checks, and differ at most in their kernels and their temporaries' sizes.
fn are_alike(a: &Plan, b: &Plan) -> bool {
    let are_slots_alike = || {
        a.slots
            .iter()
            .zip(&b.slots)
            .all(|(a, b)| (a.dtype, a.given, a.shape.len()) == (b.dtype, b.given, b.shape.len()))
    };
    (a.slots.len(), a.steps.len()) == (b.slots.len(), b.steps.len())
        && (&a.outputs, &a.updates) == (&b.outputs, &b.updates)
        && are_slots_alike()
        && a.kept().all(|buffer| a.slots[buffer].shape == b.slots[buffer].shape)
        && a.steps.iter().chain(&b.steps).all(|step| step.check.is_none())
}

impl Samples<'_> {
    /// A shape that holds a buffer at any value.
    pub(super) fn room_for(&self, buffer: BufferId) -> Option<Dims> {
        let shapes = self.plans.map(|plan| &plan.slots[buffer].shape);
        let greatest = |axis: usize| {
            self.slide.slope(shapes.map(|shape| shape[axis] as i64))?;
            Some(shapes[0][axis].max(shapes[2][axis]))
        };
        (0..shapes[0].len()).map(greatest).collect()
    }

    /// One step, over buffers that have such shapes.
    pub(super) fn prepare(&self, step: usize, buffers: &[Buffer]) -> Option<Prepared> {
        let own = self.plans.map(|plan| {
            let mut own = buffers.to_vec();
            own.iter_mut().zip(&plan.slots).for_each(|(it, slot)| it.shape = slot.shape.clone());
            own
        });
        let samples = [0, 1, 2].map(|at| (&self.plans[at].steps[step].kernel, &own[at][..]));
        Prepared::sliding(self.slide, samples)
    }
}
