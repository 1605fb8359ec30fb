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
use tensor_fn_kernels::plan::{Goal, Limits, Operand, Plan, Request};
use tensor_fn_kernels::program::{Instance, Program, TensorId};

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
            Goal::Gradients { tracked, at_hand } => (tracked, Some(at_hand)),
        };
        let call = (ptr::from_ref(program), ptr::from_ref(instance));
        let slot = FxBuildHasher.hash_one((call, operands, tracked, at_hand)) as usize % SLOTS;
        // The cache is gone while a thread's destructors run.
        let held = RECENT.try_with(|recent| recent.borrow()[slot].clone()).ok().flatten();
        if let Some(held) = held
            && (ptr::from_ref(held.program), ptr::from_ref(held.instance)) == call
            && (&held.operands[..], held.limits) == (operands, limits)
            && (&held.tracked[..], held.at_hand.as_deref()) == (tracked, at_hand)
        {
            return Ok(held);
        }
        let plan = Plan::new(request).map_err(refusal)?;
        let planned = Rc::new(Self {
            memos: plan.steps.iter().map(|_| RefCell::default()).collect(),
            plan,
            program,
            instance,
            operands: operands.to_vec(),
            tracked: tracked.to_vec(),
            at_hand: at_hand.map(<[_]>::to_vec),
            limits,
        });
        let _ = RECENT.try_with(|recent| recent.borrow_mut()[slot] = Some(planned.clone()));
        Ok(planned)
    }
}
