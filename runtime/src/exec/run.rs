//! Takes a plan's steps, each in one chunk or in many, and gives each buffer its memory for as long
//! as the steps need it.

mod positions;

use super::plans::Planned;
use super::stream::{Setting, Stream};
use super::{Route, agreement, refusal};
use crate::backend::{Bindings, Contents, Device, Task};
use crate::storage::{Array, DataFile, Location, RawView};
use crate::{ErrorKind, Result, explain};
use smallvec::SmallVec;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;
use tensor_fn_kernels::chunk::Home;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Instance};
use tensor_fn_kernels::plan::{Goal, OperandInfo, Plan, PlannedKernel, Request};
use tensor_fn_kernels::program::{Program, TensorId};

/// A forward or a backward pass of one program.
pub(crate) struct Call<'a> {
    pub(crate) program: &'static Program,
    pub(crate) instance: &'static Instance,
    pub(crate) operands: &'a [OperandInfo],
    pub(crate) goal: Goal<'a>,
    /// The elements of each operand, seed and saved tensor that the pass reads or writes.
    pub(crate) given: &'a dyn Fn(TensorId) -> Option<RawView<'a>>,
    pub(crate) route: &'a Route,
}

/// What a pass leaves behind.
pub(crate) struct Computed {
    /// The results, or the gradients.
    pub(crate) outputs: Vec<Array>,
    /// For each update, its new elements, unless they were written in place.
    pub(crate) replacements: Vec<Option<Array>>,
    pub(crate) saved: Vec<(TensorId, Array)>,
}

impl Call<'_> {
    pub(crate) fn plan(&self) -> Result<Rc<Planned>> {
        Planned::of(self.request())
    }

    pub(super) fn request(&self) -> Request<'_> {
        let Self { program, instance, operands, goal, .. } = *self;
        Request { program, instance, operands, goal, limits: self.route.limits() }
    }

    /// # Safety
    /// The plan is this call's, and the given elements are those that it describes. The targets
    /// that it may update in place are borrowed exclusively.
    pub(crate) unsafe fn run(&self, planned: &Planned) -> Result<Computed> {
        let (mut run, plan) = (Run::new(self, planned), &planned.plan);
        let outcome = run.prepare().and_then(|()| run.all_steps());
        // The stream goes first, since the results may need its memory.
        let written = run.stream.take().map(Stream::into_written);
        let outcome = outcome.and_then(|()| run.send_results_home());
        let is_refusal = |kind| matches!(kind, ErrorKind::Position | ErrorKind::Allocation);
        let is_whole = |error: &crate::Error| is_refusal(error.kind()) && !run.has_written;
        if outcome.as_ref().err().is_none_or(is_whole) {
            written.iter().flatten().for_each(DataFile::end_run);
        }
        // Parts allocate as they go, and a refusal would promise targets that are unchanged.
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Allocation if run.has_written && self.route.is_divided() => {
                crate::Error::new(ErrorKind::Io, error.to_string())
            }
            _ => error,
        })?;
        let array = |buffer: BufferId| run.owned[buffer].clone();
        let kept = |buffer| array(buffer).expect("kept buffers are allocated");
        Ok(Computed {
            outputs: plan.outputs.iter().map(|&buffer| kept(buffer)).collect(),
            replacements: plan.updates.iter().map(|&buffer| array(buffer)).collect(),
            saved: plan.saved.iter().map(|&(tensor, buffer)| (tensor, kept(buffer))).collect(),
        })
    }

    /// Lists in `explain` a call that has run with no plan, as the kernel that it amounts to.
    pub(crate) fn report(&self, time: Duration) -> Result<()> {
        let planned = self.plan()?;
        let run = Run::new(self, &planned);
        for at in 0..planned.plan.steps.len() {
            explain::record(&self.route.device, run.describe(at), time);
        }
        Ok(())
    }
}

/// A plan under way. The lists are indexed by [`BufferId`].
struct Run<'a, 'call> {
    call: &'a Call<'call>,
    planned: &'a Planned,
    plan: &'a Plan,
    buffers: Vec<Buffer>,
    locations: Vec<Location>,
    owned: Vec<Option<Array>>,
    /// How the steps are cut. Without it, each is one chunk, on buffers that are on the device.
    stream: Option<Stream<'a>>,
    has_written: bool,
    /// What the ranks of a cluster have yet to compare of their tensors.
    elements: Vec<String>,
    /// The buffers of the check that the last screen has made needless.
    spared: Option<[BufferId; 2]>,
}

impl<'a, 'call> Run<'a, 'call> {
    fn new(call: &'a Call<'call>, planned: &'a Planned) -> Self {
        let plan = &planned.plan;
        let slots = plan.slots.iter().map(|slot| match slot.given.and_then(call.given) {
            Some(view) => view.into_buffer(slot.name),
            None => (Buffer::contiguous(slot.name, slot.dtype, 0, &slot.shape), Location::Host),
        });
        let (buffers, locations) = slots.unzip();
        let owned = vec![None; plan.slots.len()];
        Self {
            call,
            planned,
            plan,
            buffers,
            locations,
            owned,
            stream: None,
            has_written: false,
            elements: Vec::new(),
            spared: None,
        }
    }

    /// Makes the operands reachable for the device.
    fn prepare(&mut self) -> Result<()> {
        let route @ Route { device, executor, .. } = self.call.route;
        if route.is_divided() {
            self.copy_operands(&Device::cpu(), |location| location.handle().is_some())?;
        }
        if let Some(executor) = executor {
            let homes: Vec<_> = (0..self.buffers.len()).map(|buffer| self.home(buffer)).collect();
            let Self { plan, buffers, locations, .. } = self;
            let (homes, room_on_host) = (&homes[..], route.room_on_host());
            let stream =
                Stream::new(&Setting { executor, plan, buffers, locations, homes, room_on_host })?;
            self.buffers = stream.buffers().to_vec();
            self.locations.resize(self.buffers.len(), Location::Host);
            self.owned.resize(self.buffers.len(), None);
            let digest = self.stream.insert(stream).digest();
            self.agree(digest)?;
        } else if !device.is_host() {
            // Rust's arrays go with any device.
            self.copy_operands(device, |location| matches!(location, Location::Host))?;
        }
        Ok(())
    }

    fn copy_operands(&mut self, to: &Device, needs_copy: fn(&Location) -> bool) -> Result<()> {
        for (buffer, slot) in self.plan.slots.iter().enumerate() {
            if needs_copy(&self.locations[buffer])
                && let Some(array) = slot.given.and_then(self.call.given)
            {
                self.hold(buffer, array.copy_to(to)?);
            }
        }
        Ok(())
    }

    /// Fails unless all ranks of a cluster are about to run the same thing.
    fn agree(&mut self, digest: u64) -> Result<()> {
        let Some(peers) = self.call.route.peers() else { return Ok(()) };
        let plan = format!("a plan whose checksum, which follows the budget too, is {digest:x}");
        peers.meet(&[self.call.terms(self.plan), vec![plan]].concat())?;
        self.elements = agreement::elements(self.plan, |buffer| {
            let given = self.plan.slots[buffer].given.and_then(self.call.given)?;
            let view = self.owned[buffer].as_ref().map_or(given, Array::as_view);
            Some(view).filter(RawView::is_on_host)
        });
        Ok(())
    }

    /// Waits until every rank has the memory for the steps from this one on. They compare their
    /// elements only after the checks, since a bad position is the better message.
    fn meet_before(&mut self, step: usize) -> Result<()> {
        let Some(peers) = self.call.route.peers() else { return Ok(()) };
        let mut lines = vec![format!("step {step} of a formula")];
        if self.plan.steps[step..].iter().all(|step| step.check.is_none()) {
            lines.append(&mut self.elements);
        }
        peers.meet(&lines)
    }

    /// Moves the updates and gradients of a divided run to their tensors' devices.
    fn send_results_home(&mut self) -> Result<()> {
        for buffer in self.plan.kept().filter(|_| self.call.route.is_divided()) {
            let home = self.destination(buffer);
            self.owned[buffer] =
                self.owned[buffer].take().map(|it| it.to_device(&home)).transpose()?;
        }
        Ok(())
    }

    /// Where a streamed formula's buffer is, or will be. None for a temporary, which the stream
    /// may put in a file.
    fn home(&self, buffer: BufferId) -> Option<Home> {
        match self.locations[buffer] {
            Location::Device(_) => Some(Home::Device),
            Location::File(_) => Some(Home::File),
            Location::Host if self.planned.is_temporary[buffer] => None,
            Location::Host if self.device_for(buffer).is_host() => Some(Home::Host),
            Location::Host => Some(Home::Device),
        }
    }

    fn device_for(&self, buffer: BufferId) -> Device {
        if self.call.route.is_divided() { Device::cpu() } else { self.destination(buffer) }
    }

    /// Under an executor, an update or a gradient lives where its tensor does, and the rest on the
    /// host.
    fn destination(&self, buffer: BufferId) -> Device {
        let Call { program, goal, route, .. } = self.call;
        if route.executor.is_none() {
            return route.device.clone();
        }
        let place = |buffers: &[BufferId]| buffers.iter().position(|&at| at == buffer);
        let operand = match goal {
            Goal::Results { .. } => place(&self.plan.updates).map(|at| program.updates[at].0),
            Goal::Gradients { tracked, .. } => place(&self.plan.outputs).map(|at| tracked[at]),
        };
        operand.map_or(Device::cpu(), |operand| route.device_of(operand))
    }

    fn hold(&mut self, buffer: BufferId, array: Array) {
        let name = self.buffers[buffer].name;
        (self.buffers[buffer], self.locations[buffer]) = array.as_view().into_buffer(name);
        self.owned[buffer] = Some(array);
    }

    /// Gives a buffer memory on a device, or a file if the stream wants that, unless it has either.
    fn allocate(&mut self, buffer: BufferId, device: Option<Device>) -> Result<()> {
        let is_given = self.plan.slots.get(buffer).is_some_and(|slot| slot.given.is_some());
        if is_given || self.owned[buffer].is_some() || self.locations[buffer].file().is_some() {
            return Ok(());
        }
        if let Some(file) = self.stream.as_ref().and_then(|stream| stream.file_for(buffer)) {
            self.locations[buffer] = Location::File(file?);
            return Ok(());
        }
        let device = device.unwrap_or_else(|| self.device_for(buffer));
        let Buffer { dtype, shape, .. } = &self.buffers[buffer];
        // Ranks send whole boxes, which may have elements that no step has written yet.
        let contents =
            if self.call.route.peers().is_some() { Contents::Zeros } else { Contents::Uninit };
        // SAFETY: a plan fills a buffer before reading it, and a failed run hands nothing out.
        self.hold(buffer, unsafe { Array::new(*dtype, shape, &device, contents)? });
        Ok(())
    }

    /// The buffers that cutting a step into chunks has added.
    fn added_buffers(&self, at: usize) -> Vec<BufferId> {
        self.stream.as_ref().map_or_else(Vec::new, |stream| stream.added_buffers(at))
    }

    fn all_steps(&mut self) -> Result<()> {
        let Planned { plan, first_write, last_uses, .. } = self.planned;
        plan.kept().try_for_each(|buffer| self.allocate(buffer, None))?;
        let is_queued = self.stream.is_none() && !self.call.route.device.is_host();
        let mut positions = is_queued.then(|| self.settle_positions()).transpose()?;
        let mut batch = 0..0;
        while batch.end < plan.steps.len() {
            let (next, rest) = (batch.end, &plan.steps[batch.end..]);
            let together = self.together(next);
            let count = match rest.iter().take_while(|step| step.check.is_none()).count() {
                // A device overlaps the kernels that it is given together. And from the first write
                // to a target on, nothing may be refused, so all memory is taken before.
                kernels @ 1.. if is_queued || next + together > *first_write => kernels,
                _ => together,
            };
            batch = next..next + count;
            if rest[0].check.is_none() {
                self.kernels(batch.clone())?;
            } else if let Some(positions) = &mut positions {
                self.measure(next, positions)?;
            } else if self.deferred_checks().is_none_or(|(checks, _)| !checks.contains(&next)) {
                self.check(next)?;
            }
            for at in batch.clone() {
                for &buffer in last_uses[at].iter().chain(&self.added_buffers(at)) {
                    (self.owned[buffer], self.locations[buffer]) = (None, Location::Host);
                }
            }
        }
        positions.inspect(|positions| self.note_intervals(positions));
        self.stream.as_ref().map_or(Ok(()), Stream::end)
    }

    /// How many steps from this one on go to the device as one group.
    fn together(&self, first: usize) -> usize {
        let follows = self.planned.follows[first + 1..].iter().take_while(|&&follows| follows);
        1 + if self.call.route.is_plain() { follows.count() } else { 0 }
    }

    /// The checks that wait for a later scatter, which may prove them at no cost; and that scatter.
    fn deferred_checks(&self) -> Option<&'a (Vec<usize>, usize)> {
        self.plan.provable_checks.as_ref().filter(|_| self.call.route.is_plain())
    }

    fn allocate_writes(&mut self, at: usize, device: Option<Device>) -> Result<()> {
        let sinks = self.plan.steps[at].kernel.sinks.iter().map(|sink| sink.place.buffer);
        sinks.chain(self.added_buffers(at)).try_for_each(|at| self.allocate(at, device.clone()))
    }

    /// Runs a step that measures positions, and refuses the call if one is out of range.
    fn check(&mut self, at: usize) -> Result<()> {
        let step @ PlannedKernel { check: Some(check), .. } = &self.plan.steps[at] else {
            return Ok(());
        };
        if self.planned.is_proved[at].get() || self.spared == Some(check.buffers) {
            return Ok(());
        }
        self.allocate_writes(at, runs_on_host(step).then(Device::cpu))?;
        self.submit(at..at + 1)?;
        if check.screens.is_none() && self.stream.as_ref().is_some_and(|it| !it.takes_part(at)) {
            return Ok(());
        }
        let integer = |at: BufferId| self.owned[at].as_ref().expect("it is written").integer();
        let [least, greatest] = check.buffers.map(integer);
        let verdict = check.verify([least?, greatest?]);
        if check.screens.is_some() {
            self.spared = check.screens.filter(|_| verdict.is_ok());
            return Ok(());
        }
        verdict.map_err(refusal)?;
        self.planned.is_proved[at].set(runs_on_host(step) && !step.kernel.has_loose_numbers());
        Ok(())
    }

    /// Runs steps that are no checks.
    fn kernels(&mut self, mut steps: Range<usize>) -> Result<()> {
        steps.clone().try_for_each(|at| self.allocate_writes(at, None))?;
        self.meet_before(steps.start)?;
        self.has_written = steps.end > self.planned.first_write;
        if !explain::is_watching() {
            return self.submit_kernels(steps).map(drop);
        }
        let (device, size) = (&self.call.route.device, |array: &Array| array.bytes());
        let held: usize = self.owned.iter().flatten().map(size).sum();
        let outputs = self.plan.outputs.iter().filter_map(|&at| self.owned[at].as_ref());
        let temporaries = held.saturating_sub(outputs.map(size).sum());
        let is_on_device = self.stream.is_none() && !device.is_host();
        // Each kernel is timed, and so goes alone if it can.
        while let Some(at) = steps.clone().next() {
            let group = self.plan.steps[at..at + self.together(at)].iter().map(|step| &step.kernel);
            let end = at + device.backend().interleaved(&group.collect::<Vec<_>>(), &self.buffers);
            let listings = (at..end).map(|at| self.describe(at)).collect();
            let scratch = explain::watch(device, || listings, || self.submit_kernels(at..end))?;
            explain::count(|counts| {
                counts.reach_temporary_bytes(temporaries + scratch);
                counts.reach_device_bytes(if is_on_device { held + scratch } else { 0 });
            });
            steps.start = end;
        }
        Ok(())
    }

    /// As [`submit`](Self::submit), with the checks that wait for the first of these steps.
    fn submit_kernels(&mut self, mut steps: Range<usize>) -> Result<usize> {
        if let Some((checks, scatter)) = self.deferred_checks().filter(|at| at.1 == steps.start) {
            let bindings = Bindings { buffers: &self.buffers, memory: &|_| None, scratch: None };
            let (task, device) = (self.task(*scatter, &steps), &self.call.route.device);
            // SAFETY: as in `submit`.
            match unsafe { device.backend().try_scatter(task, bindings) }? {
                true => steps.start += 1,
                false => checks.iter().try_for_each(|&check| self.check(check))?,
            }
        }
        self.submit(steps)
    }

    /// One of some steps that are submitted together.
    fn task(&self, at: usize, steps: &Range<usize>) -> Task<'a> {
        let follows = at > steps.start && self.together(at - 1) > 1;
        // A group has one memo, which does not serve a part of it.
        let is_whole = at + self.together(at) <= steps.end;
        Task {
            kernel: &self.plan.steps[at].kernel,
            memo: is_whole.then(|| &self.planned.memos[at]),
            follows,
        }
    }

    /// Gives the peak bytes that the device took for itself.
    fn submit(&mut self, steps: Range<usize>) -> Result<usize> {
        let tasks: SmallVec<[Task; 4]> = steps.clone().map(|at| self.task(at, &steps)).collect();
        let Self { buffers, locations, planned, .. } = self;
        let is_host = planned.plan.steps[steps.clone()].iter().all(runs_on_host);
        let device = if is_host { &Device::cpu() } else { &self.call.route.device };
        // SAFETY: the kernels were planned for these buffers, which are alive, and they run in
        // order. They write only new buffers and targets that are borrowed exclusively.
        unsafe {
            if let Some(stream) = self.stream.as_mut().filter(|_| !is_host) {
                return stream.run(steps, buffers, locations).map(|()| 0);
            }
            let memory = &|buffer: BufferId| locations[buffer].handle();
            device.backend().submit(&tasks, Bindings { buffers, memory, scratch: None })
        }
    }

    /// A step as `explain` lists it.
    fn describe(&self, at: usize) -> explain::Listing {
        let mut buffers = self.buffers[..self.plan.slots.len()].to_vec();
        for (id, (buffer, slot)) in buffers.iter_mut().zip(&self.plan.slots).enumerate() {
            // A buffer that no step uses leaves its name to others.
            buffer.name = if self.planned.is_used[id] { slot.name } else { "" };
            // The report's CUDA source follows alignments, so they are made those of a GPU's memory.
            if self.stream.is_some() {
                // A rank stores only a box of a temporary.
                if slot.given.is_none() {
                    *buffer = Buffer::contiguous(buffer.name, slot.dtype, 0, &slot.shape);
                }
                buffer.address = 0;
            } else if self.call.route.device.is_host() {
                let given = slot.given.and_then(self.call.given);
                buffer.address = given.map_or(0, |view| view.layout.address(0, view.dtype));
            }
        }
        let PlannedKernel { kernel, names, .. } = self.plan.steps[at].clone();
        explain::Listing { kernel, buffers, names, is_whole: self.stream.is_none() }
    }
}

/// Whether it is a check that reads no tensor, so that a device need not be waited for.
pub(super) fn runs_on_host(step: &PlannedKernel) -> bool {
    step.check.is_some() && step.kernel.loads().next().is_none()
}
