//! A plan made ready for the host and for operands of certain layouts, so that a repeated call only
//! fills in addresses and numbers. Its temporaries share one block, and so it suits only plans with small ones.

use super::run::runs_on_host;
use super::sliding::Samples;
use super::{Call, Planned};
use crate::backend::{empty_vec, out_of_memory};
use crate::shape::element_count;
use crate::storage::{Array, Layout};
use crate::{DType, Result};
use std::ops::RangeInclusive;
use std::ptr;
use tensor_fn_kernels::Number;
use tensor_fn_kernels::cpu::Prepared;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Instance};
use tensor_fn_kernels::plan::{Check, OperandInfo, PlannedKernel, Slot, Update};
use tensor_fn_kernels::program::{Program, TensorId};

/// The most bytes of temporaries that one keeps between runs.
const MOST_KEPT_BYTES: usize = 8 << 10;
/// The most that it has at all. It copies a target's new version back, where a plan swaps the two.
const MOST_BYTES: usize = 64 << 10;
/// The same if it slides, and so spares a plan too.
const MOST_SLIDING_BYTES: usize = 512 << 10;
/// The words in a line of the cache.
const LINE: usize = 8;

pub(crate) struct Replay {
    program: &'static Program,
    instance: &'static Instance,
    operands: Vec<Expected>,
    has_new_numbers: bool,
    buffers: Vec<Buffer>,
    steps: Vec<Step>,
    /// Whether the settled checks have passed, and are gone.
    has_run: bool,
    /// The buffer and the layout of each result.
    outputs: Vec<(BufferId, Layout)>,
    /// Each new version of a target that is computed aside, with the target.
    copies_back: Vec<(BufferId, BufferId)>,
    /// The temporaries that each run must find memory for, with their words.
    temporaries: Vec<(BufferId, usize)>,
    _kept_memory: Vec<u64>,
}

struct Step {
    kernel: Prepared,
    check: Option<Check>,
    /// Whether it is a check that depends on nothing that can change.
    is_settled: bool,
}

/// What an operand must be like.
enum Expected {
    /// The latest value, and the integers that the plan serves.
    Number(Number, RangeInclusive<i128>),
    Array {
        buffer: BufferId,
        const_axes: u8,
    },
}

impl Replay {
    /// None if the plan does not suit. The call is a forward pass on a plain route, and each of
    /// its targets may be written in place.
    pub(crate) fn new(call: &Call<'_>, planned: &Planned) -> Option<Self> {
        Self::of_samples(call, planned, None)
    }

    /// With samples, it serves their slide, and the plan is the last one's.
    pub(super) fn of_samples(
        call: &Call<'_>,
        planned: &Planned,
        samples: Option<&Samples<'_>>,
    ) -> Option<Self> {
        let (&Call { program, instance, .. }, plan) = (call, &planned.plan);
        // It makes every check, and runs each step alone, which would cost a large call too much.
        let is_large = plan.slots.iter().any(|slot| {
            !element_count(&slot.shape, slot.dtype).is_ok_and(|len| len <= MOST_KEPT_BYTES)
        });
        if planned.follows.contains(&true) || (is_large && plan.provable_checks.is_some()) {
            return None;
        }
        let buffer = |(id, slot): (BufferId, &Slot)| match slot.given.and_then(call.given) {
            Some(view) => Some(view.into_buffer(slot.name).0),
            None => {
                let shape = samples.map_or(Some(slot.shape.clone()), |it| it.room_for(id))?;
                Some(Buffer::contiguous(slot.name, slot.dtype, 0, &shape))
            }
        };
        let buffers: Vec<_> = plan.slots.iter().enumerate().map(buffer).collect::<Option<_>>()?;
        let buffer_of = |operand| plan.slots.iter().position(|slot| slot.given == Some(operand));

        let mut copies_back = Vec::new();
        for (&(target, _), &last) in program.updates.iter().zip(&plan.updates) {
            let target = buffer_of(target).filter(|&target| target != last);
            if let Some(target) = target {
                let Buffer { shape, strides, .. } = buffers[target].clone();
                Layout { offset: 0, shape, strides }.is_contiguous().then_some(())?;
                copies_back.push((last, target));
            }
        }
        let is_own = |id: BufferId| plan.slots[id].given.is_none() && !plan.outputs.contains(&id);
        let words = |id: BufferId| buffers[id].bytes().div_ceil(size_of::<u64>());
        let temporaries = (0..buffers.len()).filter(|&id| is_own(id) && planned.is_used[id]);
        let temporaries: Vec<_> =
            temporaries.map(|id| (id, words(id).next_multiple_of(LINE))).collect();
        let len = temporaries.iter().map(|it| it.1).fold(0, usize::saturating_add);
        let are_outputs_new = plan.outputs.iter().enumerate().all(|(at, id)| {
            plan.slots[*id].given.is_none()
                && !plan.outputs[..at].contains(id)
                && !plan.updates.contains(id)
        });
        let most = if samples.is_some() { MOST_SLIDING_BYTES } else { MOST_BYTES };
        (len <= most / size_of::<u64>() && are_outputs_new).then_some(())?;

        let expected = |(id, operand): (TensorId, &OperandInfo)| match *operand {
            OperandInfo::Number(number) => {
                let slide = samples.map(|it| it.slide).filter(|slide| slide.operand == id);
                let values = slide.map(|it| it.samples[0].into()..=it.samples[2].into());
                Some(Expected::Number(number, values.unwrap_or(plan.served[id].clone())))
            }
            OperandInfo::Tensor { update: Update::Replace, .. }
                if program.updates.iter().any(|update| update.0 == id) =>
            {
                None
            }
            OperandInfo::Tensor { const_axes, .. } => {
                Some(Expected::Array { buffer: buffer_of(id)?, const_axes })
            }
        };
        let operands = call.operands.iter().enumerate().map(expected).collect::<Option<_>>()?;
        let step = |(at, step): (usize, &PlannedKernel)| {
            let kernel = match samples {
                Some(samples) => samples.prepare(at, &buffers)?,
                None => Prepared::new(&step.kernel, &buffers),
            };
            let is_settled = runs_on_host(step) && !step.kernel.has_loose_numbers();
            Some(Step { kernel, check: step.check.clone(), is_settled })
        };
        let output = |&id: &BufferId| {
            let Buffer { shape, dtype, .. } = &buffers[id];
            element_count(shape, *dtype).ok().map(|_| (id, Layout::contiguous(shape)))
        };
        let outputs = plan.outputs.iter().map(output).collect::<Option<_>>()?;
        let steps = plan.steps.iter().enumerate().map(step).collect::<Option<_>>()?;
        let mut replay = Self {
            program,
            instance,
            operands,
            has_new_numbers: samples.is_some(),
            buffers,
            steps,
            has_run: false,
            outputs,
            copies_back,
            temporaries,
            _kept_memory: Vec::new(),
        };
        if len <= MOST_KEPT_BYTES / size_of::<u64>() {
            replay._kept_memory = replay.place_temporaries().ok()?;
            replay.temporaries.clear();
        }
        Some(replay)
    }

    /// Gives the memory in which they lie.
    fn place_temporaries(&mut self) -> Result<Vec<u64>> {
        let mut memory =
            empty_vec::<u64>(self.temporaries.iter().fold(LINE, |all, it| all + it.1))?;
        let line = LINE * size_of::<u64>();
        let mut address = memory.as_mut_ptr().expose_provenance().next_multiple_of(line);
        for &(id, words) in &self.temporaries {
            self.buffers[id].address = address as u64;
            address += words * size_of::<u64>();
        }
        Ok(memory)
    }

    #[inline]
    pub(crate) fn is_of(&self, program: &Program, instance: &Instance) -> bool {
        ptr::eq(self.program, program) && ptr::eq(self.instance, instance)
    }

    /// Takes a plain operand's value for the next run; false if the plan does not serve it.
    #[inline]
    pub(crate) fn take_number(&mut self, operand: TensorId, new: Number) -> bool {
        let Expected::Number(number, values) = &mut self.operands[operand] else { return false };
        if *number != new {
            if matches!(new, Number::Int(integer) if !values.contains(&integer)) {
                return false;
            }
            (*number, self.has_new_numbers) = (new, true);
        }
        true
    }

    /// The same for any other operand.
    #[inline]
    pub(crate) fn take_array(
        &mut self,
        operand: TensorId,
        layout: &Layout,
        axes: u8,
        address: u64,
    ) -> bool {
        let Expected::Array { buffer, const_axes } = self.operands[operand] else { return false };
        let buffer = &mut self.buffers[buffer];
        buffer.address = address;
        // Comparing slices would call `memcmp`, which costs more than their few items.
        const_axes == axes
            && buffer.shape.iter().eq(&layout.shape)
            && buffer.strides.iter().eq(&layout.strides)
    }

    /// Runs the steps, and hands out each result. It gives false if a check fails, and has then
    /// changed no target.
    ///
    /// # Safety
    /// Each operand has just been taken, and is on the host. The targets may be written in place.
    /// A result is used only if this gives true.
    #[inline]
    pub(crate) unsafe fn run(&mut self, mut hand_out: impl FnMut(usize, Array)) -> Result<bool> {
        if std::mem::take(&mut self.has_new_numbers) {
            let number = |operand: TensorId| match self.operands[operand] {
                Expected::Number(number, _) => Some(number),
                Expected::Array { .. } => None,
            };
            self.steps.iter_mut().for_each(|step| step.kernel.renumber(&number));
        }
        let _memory =
            (!self.temporaries.is_empty()).then(|| self.place_temporaries()).transpose()?;
        for (at, (output, layout)) in self.outputs.iter().enumerate() {
            let buffer = &mut self.buffers[*output];
            // SAFETY: the steps fill it.
            let array = unsafe { Array::uninit_on_host(buffer.dtype, layout)? };
            buffer.address = array.address();
            hand_out(at, array);
        }
        // SAFETY: the kernels were prepared for these layouts, and run in order. A check's two
        // integers have been written, and a target has the layout of its new version.
        unsafe {
            let mut spared = None;
            for Step { kernel, check, .. } in &mut self.steps {
                if check.as_ref().is_some_and(|check| spared == Some(check.buffers)) {
                    continue;
                }
                kernel.run(&self.buffers).map_err(|refused| out_of_memory(refused.bytes))?;
                let Some(check) = check else { continue };
                if check.verify(check.buffers.map(|at| integer(&self.buffers[at]))).is_ok() {
                    spared = check.screens;
                } else if check.screens.is_none() {
                    return Ok(false);
                }
            }
            for (from, to) in
                self.copies_back.iter().map(|it| (&self.buffers[it.0], &self.buffers[it.1]))
            {
                ptr::copy_nonoverlapping(
                    from.address as *const u8,
                    to.address as *mut u8,
                    from.bytes(),
                );
            }
        }
        if !std::mem::replace(&mut self.has_run, true) {
            self.steps.retain(|step| !step.is_settled);
        }
        Ok(true)
    }
}

/// # Safety
/// The buffer holds one integer, in a word of the temporaries.
unsafe fn integer(buffer: &Buffer) -> i128 {
    macro_rules! read {
        ($($dtype:ident $type:ty),*) => {
            match buffer.dtype {
                // SAFETY: passed on to the caller.
                $(DType::$dtype => unsafe { *(buffer.address as *const $type) }.into(),)*
                dtype => unreachable!("a position is no {dtype}"),
            }
        };
    }
    read!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, Bool u8)
}
