//! Shares numbered pieces of work among the threads of rayon's current pool.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

/// A rough time on one core.
pub(super) type Cycles = f64;

/// A thread is woken only for at least this much work, which is a few times what waking it costs.
const WORTH_A_THREAD: Cycles = 100_000.0;
/// A thread claims at least this much work at a time.
const WORTH_A_CLAIM: Cycles = 20_000.0;

/// How many threads so many pieces of this total cost get.
pub(super) fn threads(pieces: usize, cost: Cycles) -> usize {
    let wanted = pieces.min((cost / WORTH_A_THREAD) as usize);
    if wanted < 2 { 1 } else { wanted.min(rayon::current_num_threads()) }
}

/// Into how many parts to cut work whose results depend on the cut. It must therefore ignore the
/// pool, and aims to fill a large one.
pub(super) fn parts(pieces: usize, cost: Cycles) -> usize {
    const ENOUGH_PIECES: usize = 64;
    ENOUGH_PIECES.min((cost / WORTH_A_THREAD) as usize) / pieces
}

/// The pieces that one thread gets to do.
pub(super) struct Claims<'a> {
    /// A number below [`threads`] that no other thread has.
    pub thread: usize,
    next: &'a AtomicUsize,
    pieces: usize,
    threads: usize,
    least: usize,
}

impl Iterator for Claims<'_> {
    type Item = Range<usize>;

    /// Claims shrink as the work runs out, so that threads stream long runs yet finish together.
    fn next(&mut self) -> Option<Self::Item> {
        let end = |start: usize| {
            let left = self.pieces - start;
            start + (left / (2 * self.threads)).max(self.least).min(left)
        };
        let claim = |start| (start < self.pieces).then(|| end(start));
        let start = self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).ok()?;
        Some(start..end(start))
    }
}

/// Calls `work` on up to [`threads`] threads. The caller is one, and does what no other claims.
pub(super) fn share(pieces: usize, cost: Cycles, work: impl Fn(Claims<'_>) + Sync) {
    let threads = threads(pieces, cost);
    let least = if threads == 1 { pieces } else { (pieces as f64 * WORTH_A_CLAIM / cost) as usize };
    let next = &AtomicUsize::new(0);
    let work = |thread| work(Claims { thread, next, pieces, threads, least: least.max(1) });
    if threads == 1 { work(0) } else { with_helpers(threads - 1, &work) }
}

/// Where a thread offers its work to helpers from the pool.
///
/// `rayon::scope` would not do, since a thread that waits in one runs the pool's other jobs. Those
/// are the user's, and may take a lock that this thread holds, or reseed its random numbers. Here
/// it waits only for helpers that are at work already, so a pool that is blocked cannot block it.
#[derive(Default)]
struct Board {
    /// A helper holds the read lock while it works, so taking the offer down waits for it.
    offer: RwLock<Option<&'static Work<'static>>>,
    /// How many more helpers may join. Each takes its thread number from this count.
    vacancies: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// It takes the number of the thread that runs it.
type Work<'a> = dyn Fn(usize) + Sync + 'a;

thread_local! {
    /// It is kept, so that a helper that comes too late for one offer can take the next.
    static BOARD: Cell<Option<Arc<Board>>> = const { Cell::new(None) };
}

/// Runs `work` here, and on as many of `helpers` threads as come before it ends.
fn with_helpers(helpers: usize, work: &Work<'_>) {
    let board = BOARD.try_with(Cell::take).ok().flatten().unwrap_or_default();
    // SAFETY: helpers use it only under the read lock, and it is taken down below, panic or not.
    let offer = unsafe { std::mem::transmute::<&Work<'_>, &'static Work<'static>>(work) };
    *board.offer.write().unwrap_or_else(PoisonError::into_inner) = Some(offer);
    board.vacancies.store(helpers, Ordering::Relaxed);
    board.catching_panic(|| {
        // Jobs that a busy pool has not started still hold the board, and must not pile up.
        let queued = Arc::strong_count(&board) - 1;
        for _ in 0..helpers.min((2 * helpers).saturating_sub(queued)) {
            let board = Arc::clone(&board);
            rayon::spawn(move || board.help());
        }
        work(0);
    });
    board.take_down();
    let panic = board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    let _ = BOARD.try_with(|kept| kept.set(Some(board)));
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

impl Board {
    fn help(&self) {
        let fill = |vacancies: usize| vacancies.checked_sub(1);
        if let Ok(Some(work)) = self.offer.try_read().as_deref()
            && let Ok(thread) =
                self.vacancies.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fill)
        {
            self.catching_panic(|| work(thread));
        }
    }

    fn catching_panic(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }

    fn take_down(&self) {
        /// Helpers mostly finish within so many yields, which cost less than being woken.
        const YIELDS: usize = 32;
        self.vacancies.store(0, Ordering::Relaxed);
        for _ in (0..YIELDS).take_while(|_| self.offer.try_write().is_err()) {
            std::thread::yield_now();
        }
        *self.offer.write().unwrap_or_else(PoisonError::into_inner) = None;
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
            assert_eq!(Arc::strong_count(&BOARD.take().unwrap()), 1 + 2 * 3);
        });
    }
}
