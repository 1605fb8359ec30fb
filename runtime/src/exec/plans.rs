//! Keeps each thread's recent plans. Programs repeat their calls, and for small tensors a plan
//! costs more than its kernels.

use super::sliding::Blocks;
use super::{Call, Replay, refusal};
use crate::Result;
use crate::backend::Memo;
use rustc_hash::FxBuildHasher;
use std::cell::{Cell, OnceCell, RefCell};
use std::hash::BuildHasher;
use std::ptr;
use std::rc::Rc;
use tensor_fn_kernels::kernel::{BufferId, Instance};
use tensor_fn_kernels::plan::{Goal, OperandInfo, Plan, PlannedKernel, Request, Thresholds};
use tensor_fn_kernels::program::{Program, TensorId};

/// A request has one slot, by its hash, which holds the latest plans of those that have it.
const SLOTS: usize = 128;
const PLANS_IN_A_SLOT: usize = 4;

/// From the oldest, each with its request's hash.
type Slot = Vec<(u64, Rc<Planned>)>;

/// A kernel with fewer points than this finds its data in the cache anyway.
const LARGE_KERNEL: usize = 1 << 17;
/// The most steps that a device may interleave.
const MOST_FOLLOWERS: usize = 16;

thread_local! {
    static RECENT: RefCell<Vec<Slot>> = RefCell::new(vec![Vec::new(); SLOTS]);
}

/// A plan, with all that it depends on.
pub(crate) struct Planned {
    pub(crate) plan: Plan,
    /// One for each step.
    pub(super) memos: Vec<Memo>,
    /// For each step, whether it is a check that has passed, and depends on nothing that can change.
    pub(super) is_proved: Vec<Cell<bool>>,
    /// For each buffer, whether it only carries data from kernel to kernel.
    pub(super) is_temporary: Vec<bool>,
    pub(super) is_used: Vec<bool>,
    /// For each step, the temporaries that no later step uses.
    pub(super) last_uses: Vec<Vec<BufferId>>,
    /// For each step, whether it [follows](crate::backend::Task::follows) the one before.
    pub(super) follows: Vec<bool>,
    /// Its short cut, once that has been tried for.
    replay: OnceCell<Option<Rc<RefCell<Replay>>>>,
    pub(super) blocks: RefCell<Blocks>,
    /// The first step that writes a target, or the number of steps.
    pub(super) first_write: usize,
    program: &'static Program,
    instance: &'static Instance,
    operands: Vec<OperandInfo>,
    /// None of the last two for a forward pass.
    goal: [Option<Vec<TensorId>>; 3],
    limits: Thresholds,
}

fn lists_of(goal: Goal<'_>) -> [Option<&[TensorId]>; 3] {
    match goal {
        Goal::Results { tracked } => [Some(tracked), None, None],
        Goal::Gradients { tracked, at_hand, unrounded } => [tracked, at_hand, unrounded].map(Some),
    }
}

impl Planned {
    pub(crate) fn of(request: Request<'_>) -> Result<Rc<Self>> {
        let Request { program, instance, limits, .. } = request;
        let (call, goal) =
            ((ptr::from_ref(program), ptr::from_ref(instance)), lists_of(request.goal));
        let hash = FxBuildHasher.hash_one(request);
        let take = |recent: &RefCell<Vec<Slot>>| {
            let slot = &mut recent.borrow_mut()[hash as usize % SLOTS];
            Some(slot.remove(slot.iter().rposition(|held| held.0 == hash)?).1)
        };
        // The cache is gone while a thread's destructors run.
        let held = RECENT.try_with(take).ok().flatten();
        let is_alike = |held: &Rc<Self>| {
            (ptr::from_ref(held.program), ptr::from_ref(held.instance), held.limits)
                == (call.0, call.1, limits)
                && held.goal.each_ref().map(Option::as_deref) == goal
        };
        let planned =
            match held.filter(is_alike).and_then(|held| held.for_operands(request.operands)) {
                Some(planned) => planned,
                None => Rc::new(Self::new(request)?),
            };
        let _ = RECENT.try_with(|recent| {
            let slot = &mut recent.borrow_mut()[hash as usize % SLOTS];
            slot.drain(..usize::from(slot.len() == PLANS_IN_A_SLOT));
            slot.push((hash, planned.clone()));
        });
        Ok(planned)
    }

    /// None if it does not suit one. The call is as for [`Replay::new`].
    pub(crate) fn replay(&self, call: &Call<'_>) -> Option<Rc<RefCell<Replay>>> {
        let new = || Replay::new(call, self).map(|replay| Rc::new(RefCell::new(replay)));
        self.replay.get_or_init(new).clone()
    }

    /// A learning rate or a time may change at every call, and needs no new plan.
    fn for_operands(mut self: Rc<Self>, operands: &[OperandInfo]) -> Option<Rc<Self>> {
        if self.operands != operands {
            let own = Rc::get_mut(&mut self)?;
            own.plan.renumber(&own.operands, operands).then_some(())?;
            own.operands.clone_from_slice(operands);
        }
        Some(self)
    }

    fn new(request: Request<'_>) -> Result<Self> {
        let Request { program, instance, operands, goal, limits } = request;
        let plan = Plan::new(request).map_err(refusal)?;
        let mut is_temporary: Vec<_> = plan.slots.iter().map(|slot| slot.given.is_none()).collect();
        let checks = plan.steps.iter().filter_map(|step| step.check.as_ref());
        let needed_later = plan.kept().chain(checks.flat_map(|check| check.buffers));
        needed_later.for_each(|buffer| is_temporary[buffer] = false);

        let mut is_used = vec![false; plan.slots.len()];
        let ends_at = |PlannedKernel { kernel, .. }: &PlannedKernel| {
            let used = kernel.places().map(|place| place.buffer);
            used.filter(|&buffer| {
                !std::mem::replace(&mut is_used[buffer], true) && is_temporary[buffer]
            })
            .collect()
        };
        let mut last_uses: Vec<Vec<_>> = plan.steps.iter().rev().map(ends_at).collect();
        last_uses.reverse();
        let writes_target = |step: &PlannedKernel| {
            step.kernel.sinks.iter().any(|sink| plan.slots[sink.place.buffer].given.is_some())
        };
        Ok(Self {
            memos: plan.steps.iter().map(|_| Memo::default()).collect(),
            is_proved: vec![Cell::new(false); plan.steps.len()],
            follows: followers(&plan, &is_temporary, &last_uses),
            replay: OnceCell::new(),
            blocks: RefCell::default(),
            is_temporary,
            is_used,
            last_uses,
            first_write: plan.steps.iter().position(writes_target).unwrap_or(plan.steps.len()),
            plan,
            program,
            instance,
            operands: operands.to_vec(),
            goal: lists_of(goal).map(|list| list.map(<[_]>::to_vec)),
            limits,
        })
    }
}

/// Large steps go to the device together, unless that would hold more temporaries at once.
fn followers(plan: &Plan, is_temporary: &[bool], last_uses: &[Vec<BufferId>]) -> Vec<bool> {
    let is_large = |PlannedKernel { kernel, check, .. }: &PlannedKernel| {
        let mut points = kernel.nodes.iter().map(|node| node.axes.points(&kernel.sizes));
        check.is_none()
            && kernel.sinks[0].scatter.is_none()
            && points.any(|points| points >= LARGE_KERNEL)
    };
    let (mut follows, mut first) = (vec![false; plan.steps.len()], 0);
    for (at, step) in plan.steps.iter().enumerate().skip(1) {
        let has_freed = last_uses[first..at].iter().any(|buffers| !buffers.is_empty());
        let allocates = step.kernel.sinks.iter().any(|sink| is_temporary[sink.place.buffer]);
        follows[at] = is_large(&plan.steps[at - 1])
            && is_large(step)
            && !(has_freed && allocates)
            && at - first < MOST_FOLLOWERS;
        first = if follows[at] { first } else { at };
    }
    follows
}
