//! A plan made ready for the host and for operands of certain layouts, so that a repeated call only
//! fills in addresses and numbers. It keeps its temporaries, and so suits only plans with small ones.

use super::run::runs_on_host;
use super::{Call, Planned};
use crate::backend::out_of_memory;
use crate::shape::element_count;
use crate::storage::{Array, Layout};
use crate::{DType, Result};
use std::ops::RangeInclusive;
use std::ptr;
use tensor_fn_kernels::Number;
use tensor_fn_kernels::cpu::Prepared;
use tensor_fn_kernels::kernel::{Buffer, BufferId, Instance};
use tensor_fn_kernels::plan::{Check, OperandInfo, PlannedKernel, Update};
use tensor_fn_kernels::program::{Program, TensorId};

/// The most bytes of temporaries that one keeps.
const MOST_KEPT_BYTES: usize = 8 << 10;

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
    _temporaries: Vec<u64>,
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
        let (&Call { program, instance, .. }, plan) = (call, &planned.plan);
        // It makes every check, and runs each step alone, which would cost a large call too much.
        let is_large = plan.slots.iter().any(|slot| {
            !element_count(&slot.shape, slot.dtype).is_ok_and(|len| len <= MOST_KEPT_BYTES)
        });
        if planned.follows.contains(&true) || (is_large && plan.provable_checks.is_some()) {
            return None;
        }
        let buffers = plan.slots.iter().map(|slot| match slot.given.and_then(call.given) {
            Some(view) => view.into_buffer(slot.name).0,
            None => Buffer::contiguous(slot.name, slot.dtype, 0, &slot.shape),
        });
        let mut buffers: Vec<Buffer> = buffers.collect();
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
        let words = |buffer: &Buffer| buffer.bytes().div_ceil(size_of::<u64>());
        let kept: Vec<_> =
            (0..buffers.len()).filter(|&id| is_own(id) && planned.is_used[id]).collect();
        let len = kept.iter().map(|&id| words(&buffers[id])).fold(0, usize::saturating_add);
        let are_outputs_new = plan.outputs.iter().enumerate().all(|(at, id)| {
            plan.slots[*id].given.is_none()
                && !plan.outputs[..at].contains(id)
                && !plan.updates.contains(id)
        });
        (len <= MOST_KEPT_BYTES / size_of::<u64>() && are_outputs_new).then_some(())?;
        let mut temporaries = vec![0u64; len];
        let mut address = temporaries.as_mut_ptr().expose_provenance();
        for id in kept {
            buffers[id].address = address as u64;
            address += words(&buffers[id]) * size_of::<u64>();
        }

        let expected = |(id, operand): (TensorId, &OperandInfo)| match *operand {
            OperandInfo::Number(number) => Some(Expected::Number(number, plan.served[id].clone())),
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
        let step = |step: &PlannedKernel| Step {
            kernel: Prepared::new(&step.kernel, &buffers),
            check: step.check.clone(),
            is_settled: runs_on_host(step) && !step.kernel.has_loose_numbers(),
        };
        let output = |&id: &BufferId| {
            let Buffer { shape, dtype, .. } = &buffers[id];
            element_count(shape, *dtype).ok().map(|_| (id, Layout::contiguous(shape)))
        };
        let outputs = plan.outputs.iter().map(output).collect::<Option<_>>()?;
        let steps = plan.steps.iter().map(step).collect();
        Some(Self {
            program,
            instance,
            operands,
            has_new_numbers: false,
            buffers,
            steps,
            has_run: false,
            outputs,
            copies_back,
            _temporaries: temporaries,
        })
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
