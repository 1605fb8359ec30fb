//! Checks positions on a device that works apart from the host, where each answer costs a wait.
//!
//! A check is settled on the host if bounds on its integers prove it, or if the host has copies of
//! all that it reads. The others run on the device, and share one download.

use super::{Run, runs_on_host};
use crate::backend::{Backend, Bindings, Cpu, Device, KnownIntegers, Task};
use crate::exec::refusal;
use crate::storage::{Array, Layout, RawView};
use crate::{DType, Error, Result};
use tensor_fn_kernels::kernel::{BufferId, Interval, Kernel, Node, NodeKind};
use tensor_fn_kernels::plan::{Check, PlannedKernel, Slot, reaches_each_element};

/// The host takes longer over more points than a wait for the device does.
const MOST_POINTS_ON_HOST: usize = 1 << 20;
/// The bytes between two measured values, which keeps each as aligned as an allocation.
const SPACING: usize = 16;

/// What is known of a run's integers, and what the device has to find out.
#[derive(Default)]
pub(super) struct Positions {
    /// For each buffer, bounds on its elements once the run has ended. Empty if it has no integers.
    intervals: Vec<Option<Interval>>,
    /// The checks that the device runs, in order.
    open: Vec<usize>,
    /// Their least and greatest values.
    ends: Option<Array>,
    /// That of a later check on the host. It waits, so that each device names the same position.
    refusal: Option<Error>,
}

impl<'a> Run<'a, '_> {
    fn check_at(&self, at: usize) -> &'a Check {
        self.plan.steps[at].check.as_ref().expect("the step is a check")
    }

    fn known(&self, buffer: BufferId) -> Option<KnownIntegers> {
        let known = self.locations[buffer].handle()?.known_integers();
        known.filter(|known| known.dtype == self.buffers[buffer].dtype)
    }

    /// Settles the checks that need no device, and gives the others their memory.
    pub(super) fn settle_positions(&mut self) -> Result<Positions> {
        let plan = self.plan;
        let stores_integers = |kernel: &Kernel| {
            kernel.sinks.iter().any(|sink| !plan.slots[sink.place.buffer].dtype.is_float())
        };
        if !plan.steps.iter().any(|step| stores_integers(&step.kernel)) {
            return Ok(Positions::default());
        }
        // None until a buffer is first written.
        let at_first = |(id, slot): (BufferId, &Slot)| {
            slot.given
                .and_then(|_| self.known(id).map(|it| it.interval).or(Interval::of(slot.dtype)))
        };
        let intervals = plan.slots.iter().enumerate().map(at_first).collect();
        let mut positions = Positions { intervals, ..Positions::default() };
        let mut spared = None;
        for (at, PlannedKernel { kernel, check, .. }) in plan.steps.iter().enumerate() {
            if !stores_integers(kernel) || self.planned.is_proved[at].get() {
                continue;
            }
            let intervals = &mut positions.intervals;
            let stored = kernel.stored_intervals(|id| (&self.buffers[id].shape[..], intervals[id]));
            for (sink, new) in kernel.sinks.iter().zip(stored) {
                let all = &mut intervals[sink.place.buffer];
                *all = new.map(|new| all.map_or(new, |old| old.union(new)));
            }
            let Some(check) = check.as_ref().filter(|check| spared != Some(check.buffers)) else {
                continue;
            };
            let [least, greatest] =
                check.buffers.map(|id| intervals[id].expect("it is an integer"));
            let verdict = match check.verify([least.least, greatest.greatest]) {
                Ok(()) => Some(Ok(())),
                Err(_) => self.measure_on_host(at)?.map(|ends| check.verify(ends)),
            };
            match verdict {
                None => positions.open.push(at),
                Some(Ok(())) => {
                    spared = check.screens;
                    self.planned.is_proved[at]
                        .set(runs_on_host(&plan.steps[at]) && !kernel.has_loose_numbers());
                }
                Some(Err(_)) if check.screens.is_some() => {}
                Some(Err(why)) if positions.open.is_empty() => return Err(refusal(why)),
                Some(Err(why)) => {
                    positions.refusal = Some(refusal(why));
                    break;
                }
            }
        }
        if !positions.open.is_empty() {
            // Zeros, since the download takes the gaps too.
            let bytes = 2 * SPACING * positions.open.len();
            let ends = Array::zeros(DType::U8, &[bytes], &self.call.route.device)?;
            let checks = positions.open.iter().flat_map(|&at| &plan.steps[at].check);
            for (place, buffer) in checks.flat_map(|check| check.buffers).enumerate() {
                self.hold(buffer, end_at(&ends, place, self.buffers[buffer].dtype));
            }
            positions.ends = Some(ends);
        }
        Ok(positions)
    }

    /// A check's least and greatest value, if it is small and the host has all that it reads.
    fn measure_on_host(&self, at: usize) -> Result<Option<[i128; 2]>> {
        let step @ PlannedKernel { kernel, .. } = &self.plan.steps[at];
        let ragged = kernel.ragged_axes();
        let suits = |node: &Node| {
            // A function such as `exp` may round in another way on the device.
            !matches!(&node.kind, NodeKind::Apply(function, _) if function.is_costly())
                && (node.axes - ragged).points(&kernel.sizes) <= MOST_POINTS_ON_HOST
        };
        if !runs_on_host(step) && !kernel.nodes.iter().all(suits) {
            return Ok(None);
        }
        let (mut buffers, mut copies) = (self.buffers.clone(), Vec::new());
        for id in kernel.loads().map(|load| load.buffer) {
            let copy = self.plan.slots[id].given.and_then(|_| self.known(id)?.copy);
            let Some((copy, handle)) = copy.zip(self.locations[id].handle()) else {
                return Ok(None);
            };
            let offset = self.buffers[id].address.wrapping_sub(handle.address());
            buffers[id].address = copy.address().wrapping_add(offset);
            copies.push(copy);
        }
        let [least, greatest] = self.check_at(at).buffers.map(|id| {
            let end = Array::zeros(buffers[id].dtype, &[], &Device::cpu());
            end.inspect(|end| buffers[id].address = end.address())
        });
        let ends = [least?, greatest?];
        let task = Task { kernel, memo: None, follows: false };
        // SAFETY: each copy has the bytes of its buffer's memory, and the kernel writes only `ends`.
        unsafe {
            Cpu.submit(&[task], Bindings { buffers: &buffers, memory: &|_| None, scratch: None })
        }?;
        Ok(Some([ends[0].integer()?, ends[1].integer()?]))
    }

    /// Queues a check, if it is open. After the last, it waits for all, and may refuse the call.
    pub(super) fn measure(&mut self, at: usize, positions: &mut Positions) -> Result<()> {
        if positions.open.contains(&at) {
            self.submit(at..at + 1)?;
        }
        let Some(ends) = positions.ends.take_if(|_| positions.open.last() == Some(&at)) else {
            return Ok(());
        };
        let ends = ends.to_contiguous_host()?;
        for (place, &at) in positions.open.iter().enumerate() {
            let check = self.check_at(at);
            let end = |side: usize| {
                end_at(&ends, 2 * place + side, self.buffers[check.buffers[side]].dtype)
            };
            let [least, greatest] = [end(0).integer()?, end(1).integer()?];
            self.learn(&self.plan.steps[at].kernel, Interval { least, greatest });
            if check.screens.is_none() {
                check.verify([least, greatest]).map_err(refusal)?;
            }
        }
        positions.refusal.take().map_or(Ok(()), Err)
    }

    /// If a check has measured all of an operand's memory, later calls need not.
    fn learn(&self, check: &Kernel, interval: Interval) {
        let NodeKind::Reduce(least) = &check.nodes[check.sinks[0].value].kind else { return };
        let NodeKind::Load(place) = &check.nodes[least.input].kind else { return };
        let is_whole = |shape: &[usize]| {
            check.limits().next().is_none()
                && reaches_each_element(&place.positions, shape, &check.sizes)
        };
        let view = self.plan.slots[place.buffer].given.and_then(self.call.given);
        if let Some(view) = view.filter(|view| is_whole(&view.layout.shape)) {
            view.note_interval_if_whole(interval);
        }
    }

    /// Has the integer results and targets remember their bounds.
    pub(super) fn note_intervals(&self, positions: &Positions) {
        for id in self.plan.kept() {
            let Some(&Some(interval)) = positions.intervals.get(id) else { continue };
            let given = || self.plan.slots[id].given.and_then(self.call.given);
            let view: Option<RawView> = self.owned[id].as_ref().map(Array::as_view).or_else(given);
            view.inspect(|view| view.note_interval_if_whole(interval));
        }
    }
}

/// One of the measured values.
fn end_at(ends: &Array, place: usize, dtype: DType) -> Array {
    let offset = (place * SPACING / dtype.size()) as isize;
    Array { dtype, layout: Layout { offset, ..Layout::contiguous(&[]) }, ..ends.clone() }
}
