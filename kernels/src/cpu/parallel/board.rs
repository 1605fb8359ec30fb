//! Where a thread offers its work to helpers from the pool.
//!
//! `rayon::scope` would not do, since a thread that waits in one runs the pool's other jobs. Those
//! are the user's, and may take a lock that this thread holds, or reseed its random numbers. Here
//! it waits only for helpers that are at work already, so a pool that is blocked cannot block it.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// How long a helper waits for the next offer. Waking it again would take about as long.
pub(super) const PATIENCE: Duration = Duration::from_micros(50);
/// After this, a helper goes back to the pool between two offers, so that other jobs get a turn.
const LONGEST_STAY: Duration = Duration::from_millis(2);

struct Board {
    /// The work, and for how many helpers. Each holds the read lock while it works, so taking the
    /// offer down waits for them.
    offer: RwLock<Option<(&'static Work<'static>, usize)>>,
    /// How many offers there have been.
    round: AtomicUsize,
    /// For each helper's number, from 1 on, whether a job has it: queued, at work or waiting.
    seats: Box<[AtomicBool]>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// It takes the number of the thread that runs it.
type Work<'a> = dyn Fn(usize) + Sync + 'a;

thread_local! {
    static BOARD: Cell<Option<Arc<Board>>> = const { Cell::new(None) };
}

/// Runs `work` here, and on as many of `helpers` threads as come before it ends.
pub(super) fn with_helpers(helpers: usize, work: &Work<'_>) {
    let kept = BOARD.try_with(Cell::take).ok().flatten();
    let board = kept.filter(|board| board.seats.len() >= helpers).unwrap_or_else(|| {
        let seats = (0..helpers).map(|_| AtomicBool::new(false)).collect();
        Arc::new(Board { offer: None.into(), round: 0.into(), seats, panic: None.into() })
    });
    // SAFETY: helpers use it only under the read lock, and it is taken down below, panic or not.
    let offer = unsafe { std::mem::transmute::<&Work<'_>, &'static Work<'static>>(work) };
    board.post(Some((offer, helpers)));
    board.round.fetch_add(1, SeqCst);
    board.catching_panic(|| {
        for (seat, is_taken) in board.seats[..helpers].iter().enumerate() {
            if !is_taken.load(SeqCst) && !is_taken.swap(true, SeqCst) {
                let board = Arc::clone(&board);
                rayon::spawn(move || board.help(seat));
            }
        }
        work(0);
    });
    board.post(None);
    let panic = board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    let _ = BOARD.try_with(|kept| kept.set(Some(board)));
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

/// Asks until the answer is yes, for up to [`PATIENCE`].
fn wait_for(mut is_ready: impl FnMut() -> bool) -> bool {
    const SPINS: usize = 64;
    let mut start = None;
    while !(0..SPINS).inspect(|_| std::hint::spin_loop()).any(|_| is_ready()) {
        if start.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

impl Board {
    fn post(&self, offer: Option<(&'static Work<'static>, usize)>) {
        // Helpers mostly finish sooner than this thread could be woken.
        if !wait_for(|| self.offer.try_write().map(|mut posted| *posted = offer).is_ok()) {
            *self.offer.write().unwrap_or_else(PoisonError::into_inner) = offer;
        }
    }

    fn help(&self, seat: usize) {
        // The board's own thread gets here only once it has stopped offering.
        let is_own = |kept: &Cell<Option<Arc<Self>>>| {
            let board = kept.take();
            let is_own = board.as_deref().is_some_and(|board| std::ptr::eq(board, self));
            kept.set(board);
            is_own
        };
        if BOARD.try_with(is_own) != Ok(false) {
            return self.seats[seat].store(false, SeqCst);
        }
        let start = Instant::now();
        loop {
            let round = self.round.load(SeqCst);
            if let Ok(Some((work, helpers))) = self.offer.try_read().as_deref()
                && seat < *helpers
            {
                self.catching_panic(|| work(1 + seat));
            }
            let is_offered = || self.round.load(SeqCst) != round;
            if start.elapsed() > LONGEST_STAY || !wait_for(is_offered) {
                self.seats[seat].store(false, SeqCst);
                // An offer that came meanwhile may have found the seat taken, and sent for no one.
                if !is_offered() || self.seats[seat].swap(true, SeqCst) {
                    return;
                }
            }
        }
    }

    fn catching_panic(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn idle_threads_help_and_their_panics_reach_the_caller() {
        pool(3).install(|| {
            let all = Barrier::new(3);
            let work = |thread| {
                all.wait();
                assert_ne!(thread, 2);
            };
            assert!(catch_unwind(|| with_helpers(2, &work)).is_err());
            with_helpers(2, &|_| _ = all.wait());
        });
    }

    #[test]
    fn jobs_do_not_pile_up_in_a_busy_pool() {
        pool(1).install(|| {
            (0..100).for_each(|_| with_helpers(3, &|thread| assert_eq!(thread, 0)));
            assert_eq!(Arc::strong_count(&BOARD.take().unwrap()), 1 + 3);
        });
    }
}
