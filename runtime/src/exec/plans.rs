//! Keeps each thread's recent plans. Programs repeat their calls, and for small tensors a plan
//! costs more than its kernels.

use super::refusal;
use crate::Result;
use rustc_hash::FxBuildHasher;
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ptr;
use std::rc::Rc;
use tensor_fn_kernels::cpu::Memo;
use tensor_fn_kernels::kernel::Instance;
use tensor_fn_kernels::plan::{Goal, Limits, Operand, Plan, Request};
use tensor_fn_kernels::program::{Program, TensorId};

/// A request has one slot, by its hash, and takes it from whichever plan was there.
const SLOTS: usize = 512;

thread_local! {
    static RECENT: RefCell<Vec<Option<Rc<Planned>>>> = RefCell::new(vec![None; SLOTS]);
}

/// A plan, with all that it depends on.
pub(crate) struct Planned {
    pub(crate) plan: Plan,
    /// For each step, how the CPU last ran it.
    pub(super) memos: Vec<RefCell<Memo>>,
    program: &'static Program,
    instance: &'static Instance,
    operands: Vec<Operand>,
    tracked: Vec<TensorId>,
    /// None for a forward pass.
    at_hand: Option<Vec<TensorId>>,
    limits: Limits,
}

impl Planned {
    pub(crate) fn of(request: Request<'_>) -> Result<Rc<Self>> {
        let Request { program, instance, operands, limits, .. } = request;
        let (tracked, at_hand) = match request.goal {
            Goal::Results { tracked } => (tracked, None),
            Goal::Gradients { tracked, at_hand, .. } => (tracked, Some(at_hand)),
        };
        let call = (ptr::from_ref(program), ptr::from_ref(instance));
        let slot = FxBuildHasher.hash_one((call, operands, tracked, at_hand)) as usize % SLOTS;
        // The cache is gone while a thread's destructors run.
        let held = RECENT.try_with(|recent| recent.borrow_mut()[slot].take()).ok().flatten();
        let is_alike = |held: &Rc<Self>| {
            (ptr::from_ref(held.program), ptr::from_ref(held.instance), held.limits)
                == (call.0, call.1, limits)
                && (&held.tracked[..], held.at_hand.as_deref()) == (tracked, at_hand)
        };
        let planned = match held.filter(is_alike).and_then(|held| held.for_operands(operands)) {
            Some(planned) => planned,
            None => Rc::new(Self::new(request, tracked, at_hand)?),
        };
        let _ = RECENT.try_with(|recent| recent.borrow_mut()[slot] = Some(planned.clone()));
        Ok(planned)
    }

    /// A learning rate or a time may change at every call, and needs no new plan.
    fn for_operands(mut self: Rc<Self>, operands: &[Operand]) -> Option<Rc<Self>> {
        if self.operands != operands {
            let own = Rc::get_mut(&mut self)?;
            own.plan.renumber(own.program, &own.operands, operands).then_some(())?;
            own.operands.clone_from_slice(operands);
        }
        Some(self)
    }

    fn new(
        request: Request<'_>,
        tracked: &[TensorId],
        at_hand: Option<&[TensorId]>,
    ) -> Result<Self> {
        let Request { program, instance, operands, limits, .. } = request;
        let plan = Plan::new(request).map_err(refusal)?;
        Ok(Self {
            memos: plan.steps.iter().map(|_| RefCell::default()).collect(),
            plan,
            program,
            instance,
            operands: operands.to_vec(),
            tracked: tracked.to_vec(),
            at_hand: at_hand.map(<[_]>::to_vec),
            limits,
        })
    }
}
