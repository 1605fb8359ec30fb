//! What ranks compare before they share a formula, as lines for a meeting.

use super::Call;
use super::peers::checksum;
use crate::storage::RawView;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ptr;
use tensor_fn_kernels::cpu::simd::{BASELINE_HAS_FMA, Level};
use tensor_fn_kernels::plan::{Goal, OperandInfo, Plan};
use tensor_fn_kernels::program::Program;

/// Of a larger tensor, only so many elements are compared, since reading all would not get faster
/// with more ranks.
const MOST_COMPARED: usize = 4096;

thread_local! {
    static PROGRAMS: RefCell<FxHashMap<*const Program, u64>> = RefCell::default();
}

impl Call<'_> {
    /// The formula, and each operand but for its elements.
    pub(super) fn terms(&self, plan: &Plan) -> Vec<String> {
        let Self { program, instance, operands, goal, .. } = *self;
        let compute = || checksum(format!("{program:?}"));
        let kept = PROGRAMS.try_with(|known| {
            *known.borrow_mut().entry(ptr::from_ref(program)).or_insert_with(compute)
        });
        let formula = kept.unwrap_or_else(|_| compute());
        let name = |operand: usize| format!("`{}`", program.tensors[operand].name);
        let names = |operands: &[usize]| operands.iter().map(|&it| name(it)).collect::<Vec<_>>();
        let all = names(&(0..operands.len()).collect::<Vec<_>>()).join(", ");
        let (pass, tracked) = match goal {
            Goal::Results { tracked } => ("a formula", tracked),
            Goal::Gradients { tracked, .. } => ("the gradient of a formula", tracked),
        };
        let mut lines = vec![format!("{pass} on ({all}) whose checksum is {formula:x}")];
        lines.extend(operands.iter().enumerate().map(|(at, operand)| match operand {
            OperandInfo::Number(number) => format!("a formula with {} = {number}", name(at)),
            OperandInfo::Tensor { shape, .. } => {
                let dtype = instance.dtypes[program.tensors[at].ty];
                let file = (self.given)(at).filter(|view| view.location.file().is_some());
                let place = file.map_or_else(String::new, |RawView { layout, .. }| {
                    format!(", in a file from element {} by {:?}", layout.offset, layout.strides)
                });
                format!("a formula with {} of {dtype} and shape {shape:?}{place}", name(at))
            }
        }));
        lines.push(format!("a formula with gradients for [{}]", names(tracked).join(", ")));
        let kind = checksum(self.route.device.kind());
        lines.push(format!("a formula on a device of kind {kind:x}"));
        if plan.needs_same_bits() && self.route.device.is_host() {
            // The maths functions round differently with it.
            let has_fma = BASELINE_HAS_FMA || Level::current() > Level::Baseline;
            lines.push(format!(
                "a formula that needs the same bits everywhere, on a CPU {} fused multiply-add \
                 (`TENSOR_FN_SIMD=baseline` turns that off on x86-64)",
                if has_fma { "with" } else { "without" }
            ));
        }
        lines.push(format!("a formula in the dtypes {:?}", instance.dtypes));
        lines
    }
}

/// The elements of each given tensor in memory that a plan reads.
pub(super) fn elements<'a>(
    plan: &Plan,
    on_host: impl Fn(usize) -> Option<RawView<'a>>,
) -> Vec<String> {
    let is_read = |&buffer: &usize| {
        plan.steps.iter().map(|step| &step.kernel).any(|kernel| {
            kernel.reads(buffer) || (kernel.writes(buffer) && kernel.sinks[0].scatter.is_some())
        })
    };
    let line = |buffer: usize| {
        let sum = checksum(on_host(buffer)?.sample(MOST_COMPARED));
        Some(format!("elements of `{}` whose checksum is {sum:x}", plan.slots[buffer].name))
    };
    (0..plan.slots.len()).filter(is_read).filter_map(line).collect()
}
