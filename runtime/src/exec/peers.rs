//! Keeps the ranks of a cluster in step, so that an error on one is an error on all.
//!
//! Ranks talk only after a *meeting*, at which each tells the others in a message of one size where
//! it is, or that it has failed or is leaving. So whatever goes wrong on a rank, its next message
//! is one that the others are waiting for.
#![cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `cluster` makes peers"))]

use crate::{Error, ErrorKind, Result, explain};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::panic::{self, AssertUnwindSafe, RefUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

/// What carries bytes between ranks. Each message is shorter than 2^31 bytes.
pub(crate) trait Link: Send + Sync + RefUnwindSafe {
    /// Fills `all` with each rank's bytes, in order.
    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()>;

    /// Sends bytes to some ranks while it receives from some.
    fn exchange(&self, sends: &[(usize, &[u8])], receives: Vec<(usize, &mut [u8])>) -> Result<()>;
}

/// This rank's view of the others.
pub(crate) struct Peers {
    pub(crate) rank: usize,
    pub(crate) size: usize,
    /// Tells it from the other worlds of this process.
    pub(crate) id: u64,
    pub(super) link: Arc<dyn Link>,
    /// Held during a call.
    turn: Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many calls have begun. It tells a rank that has skipped one from a rank that is in step.
    calls: u64,
    /// What all ranks have been told in this call.
    failure: Option<Error>,
    /// Why no further call can work.
    end: Option<Error>,
}

/// What a rank brings to a meeting.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Token {
    stance: Stance,
    calls: u64,
    /// A checksum of its lines, or the kind of its error.
    detail: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stance {
    Going,
    Failed,
    Leaving,
}

/// The same in every process of one program.
pub(crate) fn checksum(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Peers {
    pub(crate) fn new(rank: usize, size: usize, link: Arc<dyn Link>) -> Self {
        static WORLDS: AtomicU64 = AtomicU64::new(0);
        let id = WORLDS.fetch_add(1, Relaxed);
        Self { rank, size, id, link, turn: Mutex::default(), state: Mutex::default() }
    }

    /// Runs a call that all ranks make. It fails on all, with one message, or on none.
    ///
    /// `work` may fail at any time, but not between a meeting and the messages that follow it.
    pub(crate) fn together<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let _turn = match self.turn.try_lock() {
            Ok(turn) => turn,
            Err(TryLockError::Poisoned(turn)) => turn.into_inner(),
            Err(TryLockError::WouldBlock) => {
                let why = "is in a call on this `World` already: make them one after another";
                return Err(Error::new(ErrorKind::Cluster, format!("rank {} {why}", self.rank)));
            }
        };
        {
            let mut state = self.state();
            state.end.clone().map_or(Ok(()), Err)?;
            (state.calls, state.failure) = (state.calls + 1, None);
        }
        // The caller may catch a panic and go on, so the others must hear of it now.
        let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            let _ = self
                .conclude(Some(&Error::new(ErrorKind::Cluster, format!("it panicked: {text}"))));
            panic::resume_unwind(panic)
        });
        self.conclude(outcome.as_ref().err())?;
        crate::error::take_latest();
        outcome
    }

    /// The last meeting of a call, unless one has failed already.
    fn conclude(&self, own: Option<&Error>) -> Result<()> {
        self.state().failure.take().map_or(Ok(()), Err)?;
        match own {
            None => self.meet(&["the end of a call".into()]),
            Some(error) => self.attend(Stance::Failed, error.kind() as u64, &error.to_string()),
        }
    }

    /// Waits for all ranks. It fails unless each has come with these lines, which follow "is at".
    pub(crate) fn meet(&self, lines: &[String]) -> Result<()> {
        self.attend(Stance::Going, checksum(lines), &lines.join("\0"))
    }

    /// Each rank's bytes, which may differ in number. It comes after a meeting.
    pub(crate) fn gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let lens = self.gather_words([own.len() as u64])?;
        let longest = lens.iter().map(|&[len]| len as usize).fold(1, usize::max);
        let (mut padded, mut all) = (own.to_vec(), vec![0; longest * self.size]);
        padded.resize(longest, 0);
        self.link.all_gather(&padded, &mut all)?;
        Ok(all.chunks(longest).zip(lens).map(|(it, [len])| it[..len as usize].to_vec()).collect())
    }

    /// Ends this rank's calls. Any rank that is still making one gets an error with this cause, and
    /// so does the caller.
    pub(crate) fn leave(&self, cause: &str) -> Result<()> {
        let _turn = self.turn.lock();
        let is_over = self.state().end.is_some();
        let outcome = if is_over { Ok(()) } else { self.attend(Stance::Leaving, 0, cause) };
        let why = "the `World` has been dropped: keep it while its executors and files are in use";
        self.state().end = Some(Error::new(ErrorKind::Cluster, why));
        outcome
    }

    /// Counts messages for `explain`.
    pub(crate) fn count_sent(messages: usize, bytes: usize) {
        explain::count(|counts| {
            counts.messages_sent += messages;
            counts.bytes_sent += bytes;
        });
    }

    fn attend(&self, stance: Stance, detail: u64, text: &str) -> Result<()> {
        let calls = if stance == Stance::Leaving { 0 } else { self.state().calls };
        let token = |[stance, calls, detail]: [u64; 3]| {
            let stance = [Stance::Going, Stance::Failed, Stance::Leaving][stance as usize];
            Token { stance, calls, detail }
        };
        let words = self.gather_words([stance as u64, calls, detail])?;
        let tokens: Vec<_> = words.into_iter().map(token).collect();
        if stance != Stance::Failed && tokens.iter().all(|token| *token == tokens[0]) {
            return Ok(());
        }
        let texts = self.gather(text.as_bytes())?;
        let texts: Vec<_> = texts.iter().map(|text| String::from_utf8_lossy(text)).collect();
        let error = verdict(&tokens, |rank| &texts[rank]);
        let mut state = self.state();
        if tokens.iter().any(|token| token.stance == Stance::Leaving) {
            state.end = Some(error.clone());
        }
        Err(state.failure.insert(error).clone())
    }

    /// The same for so many words from each.
    pub(crate) fn gather_words<const N: usize>(&self, own: [u64; N]) -> Result<Vec<[u64; N]>> {
        let mut all = vec![[[0; 8]; N]; self.size];
        let own = own.map(u64::to_le_bytes);
        self.link.all_gather(own.as_flattened(), all.as_flattened_mut().as_flattened_mut())?;
        Ok(all.into_iter().map(|words| words.map(u64::from_le_bytes)).collect())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The error of a meeting at which not all was well.
fn verdict<'a>(tokens: &[Token], text: impl Fn(usize) -> &'a str) -> Error {
    let with = |stance| (0..tokens.len()).filter(move |&rank| tokens[rank].stance == stance);
    // A rank that knows why it leaves tells more than one that has merely finished.
    if let Some(rank) = with(Stance::Leaving).min_by_key(|&rank| text(rank).is_empty()) {
        let message = format!("rank {rank} left the job before the others{}", text(rank));
        return Error::new(ErrorKind::Cluster, message);
    }
    if let Some(rank) = with(Stance::Failed).next() {
        let others = match with(Stance::Failed).count() - 1 {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let kind = ErrorKind::numbered(tokens[rank].detail);
        return Error::new(kind, format!("rank {rank}{others}: {}", text(rank)));
    }
    let rank = tokens.iter().position(|token| *token != tokens[0]).unwrap_or_default();
    let mut lines = text(0).split('\0').zip(text(rank).split('\0'));
    let [first, other] = match lines.find(|(first, other)| first != other) {
        Some((first, other)) => [first, other].map(String::from),
        None => [0, rank].map(|rank| format!("its call number {}", tokens[rank].calls)),
    };
    let message = format!(
        "the ranks disagree: rank 0 is at {first}, but rank {rank} is at {other}; all must make \
         the same calls, on equal tensors and numbers, which `seed` and `World::broadcast` can give"
    );
    Error::new(ErrorKind::Cluster, message)
}
