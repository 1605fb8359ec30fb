//! The short cut for a call that has been planned before: on the host, with no gradient to record.

use super::{Formula, Results};
use crate::autograd::{Argument, Data};
use crate::exec::{Call, Replay};
use crate::{Result, explain};
use std::cell::RefCell;
use std::rc::Rc;

/// A formula has one slot, by its address, which holds the latest replays of those that have it.
const SLOTS: usize = 256;
const REPLAYS_IN_A_SLOT: usize = 4;

type Slot = Vec<Rc<RefCell<Replay>>>;

thread_local! {
    static RECENT: RefCell<Vec<Slot>> = RefCell::new(vec![Vec::new(); SLOTS]);
}

fn slot_of(formula: Formula) -> usize {
    std::ptr::from_ref(formula.program).addr() / align_of::<u128>() % (SLOTS - 1)
}

/// Runs the call if a recent one was like it, and tells whether it did.
#[inline]
pub(super) fn run(
    formula: Formula,
    arguments: &[Argument<'_>],
    results: Results<'_>,
) -> Result<bool> {
    let search = |recent: &RefCell<Vec<Slot>>| {
        for replay in &recent.borrow()[slot_of(formula)] {
            let replay = &mut *replay.borrow_mut();
            if replay.is_of(formula.program, formula.instance) && take(replay, arguments) {
                // SAFETY: it has taken the arguments.
                return unsafe { finish(replay, results) };
            }
        }
        Ok(false)
    };
    // The slots are gone while a thread's destructors run.
    RECENT.try_with(search).unwrap_or(Ok(false))
}

/// The same by a replay that `find` gives, which later calls can then do without.
pub(super) fn run_new(
    call: &Call<'_>,
    find: impl FnOnce() -> Option<Rc<RefCell<Replay>>>,
    arguments: &[Argument<'_>],
    results: Results<'_>,
) -> Result<bool> {
    let is_plain = |argument: &Argument<'_>| {
        matches!(argument.data, Data::Number(_)) || argument.plain_elements().is_some()
    };
    if explain::is_watching() || !call.route.is_plain() || !arguments.iter().all(is_plain) {
        return Ok(false);
    }
    let Some(shared) = &find() else { return Ok(false) };
    let replay = &mut *shared.borrow_mut();
    if !take(replay, arguments) {
        return Ok(false);
    }
    let _ = RECENT.try_with(|recent| {
        let formula = Formula { program: call.program, instance: call.instance };
        let slot = &mut recent.borrow_mut()[slot_of(formula)];
        slot.retain(|other| !Rc::ptr_eq(other, shared));
        slot.truncate(REPLAYS_IN_A_SLOT - 1);
        slot.insert(0, shared.clone());
    });
    // SAFETY: it has taken the arguments.
    unsafe { finish(replay, results) }
}

#[inline(always)]
fn take(replay: &mut Replay, arguments: &[Argument<'_>]) -> bool {
    arguments.iter().enumerate().all(|(at, argument)| match argument.data {
        Data::Number(number) => replay.take_number(at, number),
        _ => argument.plain_elements().is_some_and(|(layout, address)| {
            replay.take_array(at, layout, argument.const_axes, address)
        }),
    })
}

/// A failed check is left to the general path, which finds it again and words the error.
///
/// # Safety
/// The replay has taken the call's arguments.
#[inline(always)]
unsafe fn finish(replay: &mut Replay, results: Results<'_>) -> Result<bool> {
    // SAFETY: passed on. The results are replaced or dropped unless it gives true.
    unsafe { replay.run(|at, array| results[at] = Some(array.into())) }
}
