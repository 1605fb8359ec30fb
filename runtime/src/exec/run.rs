//! Gives a plan its memory, and runs its kernels.

use super::plans::Planned;
use super::{Route, refusal};
use crate::backend::{Device, DeviceMemory};
use crate::explain::Recorder;
use crate::operand::Argument;
use crate::storage::out_of_memory;
use crate::tensor::RawTensor;
use crate::{DType, Result, scope};
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;
use tensor_fn_kernels::cpu::{self, Memo};
use tensor_fn_kernels::kernel::Instance;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Kernel};
use tensor_fn_kernels::plan::{Goal, Operand, Plan, Request, Step};
use tensor_fn_kernels::program::{Program, TensorId};

/// A forward or a backward pass of one program.
pub(crate) struct Call<'a> {
    pub(crate) program: &'static Program,
    pub(crate) instance: &'static Instance,
    pub(crate) operands: &'a [Operand],
    pub(crate) goal: Goal<'a>,
    /// The data of each operand, seed and saved tensor that the pass reads or writes.
    pub(crate) given: Vec<(TensorId, &'a Argument<'a>)>,
    pub(crate) route: &'a Route,
}

/// What a pass leaves behind.
pub(crate) struct Computed {
    /// The results, or the gradients.
    pub(crate) outputs: Vec<RawTensor>,
    /// For each update, its new elements, unless they were written in place.
    pub(crate) replacements: Vec<Option<RawTensor>>,
    pub(crate) saved: Vec<(TensorId, RawTensor)>,
}

impl<'a> Call<'a> {
    pub(crate) fn plan(&self) -> Result<Rc<Planned>> {
        let Self { program, instance, operands, goal, .. } = *self;
        Planned::of(Request { program, instance, operands, goal, limits: self.route.limits() })
    }

    pub(crate) fn argument(&self, tensor: TensorId) -> Option<&'a Argument<'a>> {
        self.given.iter().find(|given| given.0 == tensor).map(|given| given.1)
    }

    pub(crate) fn run(&self, planned: &Planned) -> Result<Computed> {
        let plan = &planned.plan;
        if let Some(executor) = &self.route.executor {
            return super::streamed::run(self, plan, executor);
        }
        let mut run = Run::new(self, planned)?;
        run.all_steps()?;
        let tensor = |buffer: BufferId| run.owned[buffer].clone();
        let kept = |buffer| tensor(buffer).expect("kept buffers are allocated");
        Ok(Computed {
            outputs: plan.outputs.iter().map(|&buffer| kept(buffer)).collect(),
            replacements: plan.updates.iter().map(|&buffer| tensor(buffer)).collect(),
            saved: plan.saved.iter().map(|&(tensor, buffer)| (tensor, kept(buffer))).collect(),
        })
    }
}

/// A plan under way. The lists are indexed by [`BufferId`].
struct Run<'a> {
    plan: &'a Plan,
    memos: &'a [RefCell<Memo>],
    device: &'a Device,
    given: Vec<Option<&'a Argument<'a>>>,
    owned: Vec<Option<RawTensor>>,
    buffers: Vec<Buffer>,
    recorder: Option<Arc<Recorder>>,
}

impl<'a> Run<'a> {
    fn new(call: &'a Call<'a>, planned: &'a Planned) -> Result<Self> {
        let Planned { plan, memos, .. } = planned;
        let given: Vec<_> = plan.slots.iter().map(|slot| call.argument(slot.given?)).collect();
        let buffers = plan.slots.iter().zip(&given).map(|(slot, given)| {
            let buffer = given.and_then(|argument| argument.buffer(slot.name));
            buffer.unwrap_or_else(|| Buffer::contiguous(slot.name, slot.dtype, 0, &slot.shape))
        });
        let mut run = Self {
            plan,
            memos,
            device: &call.route.device,
            buffers: buffers.collect(),
            owned: vec![None; given.len()],
            given,
            recorder: scope::current().recorder,
        };
        if run.device.is_cuda() {
            run.upload_arrays()?;
        }
        Ok(run)
    }

    /// Arrays go with any device.
    fn upload_arrays(&mut self) -> Result<()> {
        for buffer in 0..self.given.len() {
            let Some(array) = self.given[buffer].filter(|at| at.device_memory().is_none()) else {
                continue;
            };
            let view = array.view().cloned().or_else(|| Some(array.tensor()?.as_view()));
            let copy = view.expect("a plain number has no buffer").copy_to(self.device)?;
            self.hold(buffer, copy);
        }
        Ok(())
    }

    fn hold(&mut self, buffer: BufferId, tensor: RawTensor) {
        self.buffers[buffer] = tensor.buffer(self.plan.slots[buffer].name);
        self.owned[buffer] = Some(tensor);
    }

    fn all_steps(&mut self) -> Result<()> {
        let plan = self.plan;
        // From the first write to a target on, nothing may be refused, so the rest goes as one.
        let writes_target = |step: &Step| {
            step.kernel.sinks.iter().any(|sink| plan.slots[sink.place.buffer].given.is_some())
        };
        let last_batch = plan.steps.iter().position(writes_target).unwrap_or(plan.steps.len());
        plan.kept().try_for_each(|buffer| self.allocate(buffer))?;

        let implied = plan.implied.filter(|_| !self.device.is_cuda() && self.recorder.is_none());
        let mut next = 0;
        while next < plan.steps.len() {
            let rest = &plan.steps[next..];
            let count = match self.device.is_cuda() {
                // A GPU overlaps the kernels that it is given together.
                true => rest.iter().take_while(|step| step.check.is_none()).count().max(1),
                false if next < last_batch => 1,
                false => rest.len(),
            };
            let steps = next..next + count;
            match implied {
                Some((check, _)) if check == next => {}
                Some((check, scatter)) if scatter == next => self.scatter_first(steps, check)?,
                _ if rest[0].check.is_some() => self.check(next)?,
                _ => self.batch(steps)?,
            }
            next += count;
            if next < plan.steps.len() {
                self.release_all_but(&plan.steps[next..]);
            }
        }
        Ok(())
    }

    fn allocate(&mut self, buffer: BufferId) -> Result<()> {
        self.allocate_on(buffer, self.device)
    }

    fn allocate_on(&mut self, buffer: BufferId, device: &Device) -> Result<()> {
        let slot = &self.plan.slots[buffer];
        if slot.given.is_none() && self.owned[buffer].is_none() {
            // SAFETY: a plan fills a buffer before reading it, and a failed run hands nothing out.
            self.hold(buffer, unsafe { RawTensor::uninit(slot.dtype, &slot.shape, device)? });
        }
        Ok(())
    }

    fn is_temporary(&self, buffer: BufferId) -> bool {
        self.plan.slots[buffer].given.is_none() && self.plan.kept().all(|kept| kept != buffer)
    }

    fn release_all_but(&mut self, later: &[Step]) {
        for buffer in 0..self.owned.len() {
            let is_used = |step: &Step| step.kernel.reads(buffer) || step.kernel.writes(buffer);
            if self.is_temporary(buffer) && !later.iter().any(is_used) {
                self.owned[buffer] = None;
            }
        }
    }

    /// Runs a batch that starts with a scatter, and its `check` only if the scatter cannot prove it.
    fn scatter_first(&mut self, steps: Range<usize>, check: usize) -> Result<()> {
        self.allocate_sinks(steps.clone())?;
        let kernel = &self.plan.steps[steps.start].kernel;
        // SAFETY: as in `steps`.
        let has_run = scope::suspended(|| unsafe { cpu::try_scatter(kernel, &self.buffers) })
            .map_err(|refused| out_of_memory(refused.bytes))?;
        if !has_run {
            self.check(check)?;
        }
        self.batch(steps.start + usize::from(has_run)..steps.end)
    }

    fn check(&mut self, at: usize) -> Result<()> {
        let Step { kernel, check } = &self.plan.steps[at];
        let Some(check) = check else { return Ok(()) };
        // One that reads no tensor runs on the host, so that a GPU need not be waited for.
        if kernel.loads().next().is_some() {
            check.buffers.iter().try_for_each(|&buffer| self.allocate(buffer))?;
            self.steps(at..at + 1)?;
        } else {
            check
                .buffers
                .iter()
                .try_for_each(|&buffer| self.allocate_on(buffer, &Device::cpu()))?;
            // SAFETY: the kernel's only buffers were just allocated on the host.
            unsafe { self.step_on_cpu(at)? };
        }
        let [least, greatest] = check
            .buffers
            .map(|buffer| read_integer(self.owned[buffer].as_ref().expect("the kernel wrote it")));
        check.verify([least?, greatest?]).map_err(refusal)
    }

    fn allocate_sinks(&mut self, steps: Range<usize>) -> Result<()> {
        let mut sinks = self.plan.steps[steps].iter().flat_map(|step| &step.kernel.sinks);
        sinks.try_for_each(|sink| self.allocate(sink.place.buffer))
    }

    fn batch(&mut self, steps: Range<usize>) -> Result<()> {
        self.allocate_sinks(steps.clone())?;
        let Some(recorder) = &self.recorder else { return self.steps(steps).map(drop) };
        let bytes = |buffer: BufferId| {
            self.owned[buffer].as_ref().map_or(0, |tensor| tensor.len() * tensor.dtype.size())
        };
        let is_output = |buffer| self.plan.outputs.contains(&buffer);
        let intermediate = (0..self.owned.len()).filter(|&buffer| !is_output(buffer));
        let temporary_bytes: usize = intermediate.map(bytes).sum();
        for at in steps {
            self.device.synchronize()?;
            let start = Instant::now();
            let scratch = self.steps(at..at + 1)?;
            self.device.synchronize()?;
            let kernel = &self.plan.steps[at].kernel;
            recorder.kernel(kernel, self.reported_buffers(), self.device, start.elapsed());
            recorder.count(|counts| {
                counts.chunks += 1;
                counts.reach_temporary_bytes(temporary_bytes + scratch);
                if self.device.is_cuda() {
                    counts.reach_device_bytes(
                        (0..self.owned.len()).map(bytes).sum::<usize>() + scratch,
                    );
                }
            });
        }
        Ok(())
    }

    /// The buffers, aligned as they would be in a GPU's allocations.
    fn reported_buffers(&self) -> Vec<Buffer> {
        let mut buffers = self.buffers.clone();
        if !self.device.is_cuda() {
            for (buffer, given) in buffers.iter_mut().zip(&self.given) {
                let offset = given.and_then(Argument::tensor).map_or(0, |at| at.layout.offset);
                buffer.address = offset as u64 * buffer.dtype.size() as u64;
            }
        }
        buffers
    }

    /// Gives the peak bytes that the device took for itself.
    fn steps(&self, mut steps: Range<usize>) -> Result<usize> {
        let Some(gpu) = self.device.as_cuda() else {
            return steps.try_fold(0, |peak: usize, at| {
                // SAFETY: the kernel was planned for these buffers, which are alive and on the
                // host. It writes only new buffers and targets that are borrowed exclusively.
                Ok(peak.max(unsafe { self.step_on_cpu(at)? }))
            });
        };
        let memory = |buffer: BufferId| match &self.owned[buffer] {
            Some(tensor) => tensor.storage.device_memory(),
            None => self.given[buffer]?.device_memory(),
        };
        let memories: Vec<Option<&DeviceMemory>> = (0..self.buffers.len()).map(memory).collect();
        let kernels: Vec<Kernel> = steps.map(|at| self.plan.steps[at].kernel.clone()).collect();
        // SAFETY: as above, with each buffer inside its memory on this GPU.
        unsafe { gpu.run(&kernels, &self.buffers, &memories) }
    }

    /// # Safety
    /// As for [`cpu::run`], with this step's kernel and the run's buffers.
    unsafe fn step_on_cpu(&self, at: usize) -> Result<usize> {
        let kernel = &self.plan.steps[at].kernel;
        // While this thread waits for rayon, it may take on a job that runs the same plan.
        let Ok(mut memo) = self.memos[at].try_borrow_mut() else {
            // SAFETY: passed on to the caller.
            return unsafe { run_on_cpu(kernel, &self.buffers) };
        };
        // SAFETY: passed on to the caller, and the memo is this kernel's.
        scope::suspended(|| unsafe { cpu::run_again(kernel, &self.buffers, &mut memo) })
            .map_err(|refused| out_of_memory(refused.bytes))
    }
}

/// The one element of an integer tensor.
pub(super) fn read_integer(tensor: &RawTensor) -> Result<i128> {
    let mut bytes = tensor.to_contiguous_host()?.host_bytes().to_vec();
    if cfg!(target_endian = "little") {
        bytes.reverse();
    }
    let is_signed = matches!(tensor.dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
    let sign = if is_signed && bytes[0] >= 0x80 { -1 } else { 0 };
    Ok(bytes.into_iter().fold(sign, |high, byte| high << 8 | i128::from(byte)))
}

/// Runs a kernel on host memory, and gives the peak bytes of its partial results.
///
/// # Safety
/// As for [`cpu::run`].
pub(crate) unsafe fn run_on_cpu(kernel: &Kernel, buffers: &[Buffer]) -> Result<usize> {
    // SAFETY: passed on to the caller.
    scope::suspended(|| unsafe { cpu::run(kernel, buffers) })
        .map_err(|refused| out_of_memory(refused.bytes))
}
