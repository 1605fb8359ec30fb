//! Shares numbered pieces of work among the threads of rayon's current pool.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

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

/// Calls `work` on each of [`threads`] threads. The caller is one, so it starts with no delay.
pub(super) fn share(pieces: usize, cost: Cycles, work: impl Fn(Claims<'_>) + Sync) {
    let threads = threads(pieces, cost);
    let least = if threads == 1 { pieces } else { (pieces as f64 * WORTH_A_CLAIM / cost) as usize };
    let next = &AtomicUsize::new(0);
    let work = |thread| work(Claims { thread, next, pieces, threads, least: least.max(1) });
    if threads == 1 { work(0) } else { on_threads(threads, &work) }
}

fn on_threads(threads: usize, work: &(dyn Fn(usize) + Sync)) {
    rayon::in_place_scope(|scope| {
        for thread in 1..threads {
            scope.spawn(move |_| work(thread));
        }
        work(0);
    });
}
