//! Shares numbered pieces of work among the threads of rayon's current pool.
//!
//! Programs go over the same data again and again. So each thread starts on the same part of the
//! work each time, and from the end at which it last stopped, which is still in its cache.

mod board;

use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// A rough time on one core.
pub(super) type Cycles = f64;

/// A thread is woken only for at least this much work, which is a few times what waking it costs.
const WORTH_A_THREAD: Cycles = 100_000.0;
/// The same for one that is still waiting from the kernel before.
const WORTH_A_WAITING_THREAD: Cycles = 7_000.0;
/// A thread claims about this much work at a time, but cuts its part into so many claims.
const WORTH_A_CLAIM: Cycles = 20_000.0;
const CLAIMS: Range<usize> = 2..64;
/// Of more work for one thread, too little stays in its cache to be worth going backwards for.
const WORTH_A_TURN: Cycles = 2e6;
/// Of such a part, one in so many claims is left to the thread whose cache holds it.
const SPARED_SHARE: usize = 3;

thread_local! {
    static GOES_BACKWARDS: Cell<bool> = const { Cell::new(false) };
    /// When this thread last finished work that a waiting helper would have been worth.
    static LAST_END: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// How many threads so many pieces of this total cost get.
pub(super) fn threads(pieces: usize, cost: Cycles) -> usize {
    threads_at(pieces, cost / WORTH_A_THREAD)
}

fn threads_at(pieces: usize, worth: f64) -> usize {
    let wanted = pieces.min(worth as usize);
    if wanted < 2 { 1 } else { wanted.min(rayon::current_num_threads()) }
}

/// Whether the caller would do all of this work in one claim, and so need not share it.
pub(super) fn is_slight(cost: Cycles) -> bool {
    cost < 2.0 * WORTH_A_WAITING_THREAD
}

/// Into how many parts to cut work whose results depend on the cut. It must therefore ignore the
/// pool, and aims to fill a large one.
pub(super) fn parts(pieces: usize, cost: Cycles) -> usize {
    const ENOUGH_PIECES: usize = 64;
    ENOUGH_PIECES.min((cost / WORTH_A_THREAD) as usize) / pieces
}

/// One thread's claims. It has a cache line to itself.
#[repr(align(64))]
struct Part {
    claims: Range<usize>,
    /// Those that are left: the first in the low half, and the end in the high.
    left: AtomicU64,
}

impl Part {
    fn new(claims: Range<usize>) -> Self {
        Self { left: AtomicU64::new(claims.start as u64 | (claims.end as u64) << 32), claims }
    }

    /// Takes a claim from one end. Once the other end has been begun, it spares so many.
    fn take(&self, from_end: bool, spared: usize) -> Option<usize> {
        let range = |both: u64| both as u32 as usize..(both >> 32) as usize;
        let take = |both: u64| {
            let left = range(both);
            let is_begun =
                if from_end { left.start > self.claims.start } else { left.end < self.claims.end };
            let spared = if is_begun { spared } else { 0 };
            (left.len() > spared).then(|| if from_end { both - (1 << 32) } else { both + 1 })
        };
        let left = range(self.left.fetch_update(Relaxed, Relaxed, take).ok()?);
        Some(if from_end { left.end - 1 } else { left.start })
    }
}

/// The pieces that one thread gets to do.
pub(super) struct Claims<'a> {
    /// A number that no other thread has. Under [`share`], it is below [`threads`].
    pub thread: usize,
    parts: &'a [Part],
    /// How many parts it has seen the end of, its own first.
    finished: usize,
    goes_backwards: bool,
    /// How many claims it leaves to an owner who is at work.
    spared: usize,
    pieces: usize,
    claims: usize,
}

impl Iterator for Claims<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.finished < self.parts.len() {
            let part = &self.parts[(self.thread + self.finished) % self.parts.len()];
            // From another's part, it takes what the owner would reach last.
            let is_own = self.finished == 0;
            if let Some(claim) =
                part.take(self.goes_backwards == is_own, if is_own { 0 } else { self.spared })
            {
                let (each, extra) = (self.pieces / self.claims, self.pieces % self.claims);
                let start = |claim: usize| claim * each + claim * extra / self.claims;
                return Some(start(claim)..start(claim + 1));
            }
            self.finished += 1;
        }
        None
    }
}

/// Calls `work` on up to [`threads`] threads. The caller is one, and does what no other claims.
pub(super) fn share(pieces: usize, cost: Cycles, work: impl Fn(Claims<'_>) + Sync) {
    share_among(threads(pieces, cost), pieces, cost, &work);
}

/// As [`share`], with more threads if kernels are coming so fast that helpers need no waking.
pub(super) fn share_eagerly(pieces: usize, cost: Cycles, work: impl Fn(Claims<'_>) + Sync) {
    let eager = threads_at(pieces, cost / WORTH_A_WAITING_THREAD);
    if eager == 1 {
        return share_among(1, pieces, cost, &work);
    }
    let is_hurried = LAST_END.get().is_some_and(|end| end.elapsed() < board::PATIENCE / 2);
    share_among(if is_hurried { eager } else { threads(pieces, cost) }, pieces, cost, &work);
    LAST_END.set(Some(Instant::now()));
}

fn share_among(threads: usize, pieces: usize, cost: Cycles, work: &(dyn Fn(Claims<'_>) + Sync)) {
    let own = cost / threads as Cycles;
    let turns = (WORTH_A_CLAIM..WORTH_A_TURN).contains(&own);
    let goes_backwards = turns && !GOES_BACKWARDS.replace(!GOES_BACKWARDS.get());
    let each = match threads == 1 && !goes_backwards {
        true => 1,
        false => ((own / WORTH_A_CLAIM) as usize).clamp(CLAIMS.start, CLAIMS.end),
    };
    let claims = pieces.min(each * threads);
    let part =
        |thread: usize| Part::new(thread * claims / threads..(thread + 1) * claims / threads);
    // Data that is in its owner's cache would take longer to fetch than the owner to get to it.
    let spared = if own < WORTH_A_TURN { each.div_ceil(SPARED_SHARE) } else { 0 };
    let parts = &(0..threads).map(part).collect::<SmallVec<[Part; 4]>>()[..];
    let work = |thread| {
        work(Claims { thread, parts, finished: 0, goes_backwards, spared, pieces, claims })
    };
    if threads == 1 { work(0) } else { board::with_helpers(threads - 1, &work) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Mutex;

    #[test]
    fn each_piece_is_claimed_once_in_either_direction() {
        for threads in [1, 2, 3, 7] {
            for (pieces, cost) in [(7, 1e6), (7, 1e6), (1000, 3e5), (1000, 3e5), (12_345, 1e9)] {
                let claimed = Mutex::new(Vec::new());
                share_among(threads, pieces, cost, &|claims| {
                    claims.flatten().for_each(|piece| claimed.lock().unwrap().push(piece));
                });
                let mut claimed = claimed.into_inner().unwrap();
                claimed.sort_unstable();
                assert!(claimed.into_iter().eq(0..pieces), "{pieces} on {threads}");
            }
        }
    }
}
