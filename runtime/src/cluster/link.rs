//! The MPI calls that move bytes.

use super::last_words;
use crate::exec::Link;
use crate::{Error, ErrorKind, Result};
use mpi::environment::{self, Threading, Universe};
use mpi::request::{self, Request, Scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// How long a rank that has panicked waits to tell the others, before it has the job killed.
const PATIENCE_AFTER_A_PANIC: Duration = Duration::from_secs(10);
/// A wait for other ranks that is longer than this sleeps, and leaves the core to them.
const BUSY_WAIT: Duration = Duration::from_millis(1);

/// Far longer than the ranks' last meeting ends apart.
const PAUSE_BEFORE_SHUTDOWN: Duration = Duration::from_millis(250);

/// MPICH 4.0 on UCX can hang in `MPI_Finalize` over TCP: a rank that is still in its last call
/// confirms another's disconnect, and that one then stops answering. So all fall silent first.
pub(super) fn shut_down(universe: Universe) {
    let is_on_ucx = environment::library_version().is_ok_and(|it| it.contains("ch4:ucx"));
    if is_on_ucx && universe.world().size() > 1 {
        thread::sleep(PAUSE_BEFORE_SHUTDOWN);
    }
    drop(universe);
}

pub(super) struct MpiLink {
    /// None once it is closed.
    communicator: Mutex<Option<Handle>>,
    /// The only thread that may call MPI, if not all may.
    owner: Option<ThreadId>,
    deadline: OnceLock<Instant>,
}

struct Handle(SimpleCommunicator);

// SAFETY: it is used under a lock, and by other threads than its own only if MPI allows that.
unsafe impl Send for Handle {}

impl MpiLink {
    pub fn new(communicator: SimpleCommunicator) -> Self {
        let is_bound = environment::threading_support() != Threading::Multiple;
        let owner = is_bound.then(|| thread::current().id());
        Self {
            communicator: Mutex::new(Some(Handle(communicator))),
            owner,
            deadline: OnceLock::new(),
        }
    }

    /// The other ranks may be deep in a formula, or waiting in a call of the application's.
    pub fn abort_if_kept_waiting(&self) {
        self.deadline.get_or_init(|| Instant::now() + PATIENCE_AFTER_A_PANIC);
    }

    pub fn close(&self) {
        let handle = self.communicator.lock().unwrap_or_else(PoisonError::into_inner).take();
        if self.refusal().is_some() {
            // Freeing it is a call to MPI too.
            std::mem::forget(handle);
        }
    }

    /// Sends each rank its equal share of `own`, and fills `all` with theirs for this one.
    pub fn all_to_all(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        self.with(|world| {
            request::scope(|it| {
                self.wait(world, world.immediate_all_to_all_into(it, own, all), false)
            })
        })
    }

    pub fn broadcast(&self, bytes: &mut [u8], root: usize) -> Result<()> {
        self.with(|world| {
            let root = world.process_at_rank(root as _);
            request::scope(|it| self.wait(world, root.immediate_broadcast_into(it, bytes), false))
        })
    }

    fn with(&self, work: impl FnOnce(&SimpleCommunicator)) -> Result<()> {
        let communicator = self.communicator.lock().unwrap_or_else(PoisonError::into_inner);
        match (&*communicator, self.refusal()) {
            (Some(Handle(communicator)), None) => work(communicator),
            (_, why) => {
                return Err(Error::new(ErrorKind::Cluster, why.unwrap_or("the `World` is closed")));
            }
        }
        Ok(())
    }

    fn refusal(&self) -> Option<&'static str> {
        if self.owner.is_some_and(|owner| owner != thread::current().id()) {
            return Some(
                "only the thread that made this `World` can use it, since MPI was not started \
                 with `Threading::Multiple`",
            );
        }
        environment::is_finalized().then_some("MPI has shut down: drop the `World` before that")
    }

    /// MPI's own waits spin, which starves ranks that share a core. Data moves only while we ask,
    /// so only a wait for short messages `may_sleep`.
    fn wait<'a, D: ?Sized, S: Scope<'a>>(
        &self,
        world: &SimpleCommunicator,
        mut request: Request<'a, D, S>,
        may_sleep: bool,
    ) {
        let start = Instant::now();
        while let Err(pending) = request.test() {
            request = pending;
            if self.deadline.get().is_some_and(|&deadline| Instant::now() > deadline) {
                let (rank, cause) = (world.rank(), last_words::cause());
                last_words::say(format_args!("rank {rank} ends the job{cause}"));
                world.abort(101);
            }
            match start.elapsed() {
                time if may_sleep && time > BUSY_WAIT => thread::sleep(BUSY_WAIT.min(time / 16)),
                _ => thread::yield_now(),
            }
        }
    }
}

impl Link for MpiLink {
    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        let is_short = own.len() <= 64;
        self.with(|world| {
            request::scope(|it| {
                self.wait(world, world.immediate_all_gather_into(it, own, all), is_short)
            })
        })
    }

    fn exchange(&self, sends: &[(usize, &[u8])], receives: Vec<(usize, &mut [u8])>) -> Result<()> {
        self.with(|world| {
            request::scope(|scope| {
                let rank = |rank: usize| world.process_at_rank(rank as _);
                let receive = |(from, bytes)| rank(from).immediate_receive_into(scope, bytes);
                let mut requests: Vec<Request<[u8], _>> =
                    receives.into_iter().map(receive).collect();
                requests
                    .extend(sends.iter().map(|&(to, bytes)| rank(to).immediate_send(scope, bytes)));
                requests.into_iter().for_each(|request| self.wait(world, request, false));
            });
        })
    }
}
