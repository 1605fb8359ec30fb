//! Formulas on several machines, over MPI. It needs the feature `mpi`.
//!
//! Every rank runs the same program, started by `mpirun` or Slurm. Under an executor that runs
//! [`across`](Executor::across) a [`World`], each rank takes a share of every formula.
//!
//! ```no_run
//! use tensor_fn::{cluster::World, prelude::*};
//!
//! let world = World::init()?;
//! let executor = Executor::new(&world.local_device()).across(&world);
//! let raw = NpyFile::<u16>::open("raw.npy")?;
//! let mut out = world.create_npy::<f32>("out.npy", raw.shape())?;
//! let level = executor.install(|| tensor_fn!(mean(raw as f32)));
//! executor.install(|| tensor_fn!(*out = raw as f32 / level));
//! out.finish()?;
//! # tensor_fn::Result::Ok(())
//! ```
//!
//! All ranks must make the same calls, in the same order. An error on one is then an error on all,
//! which names the rank and the cause.

mod collectives;
mod files;
mod gradients;
mod last_words;
mod launcher;
mod link;

/// The version of the `mpi` crate that [`World::from_communicator`] takes.
pub use mpi;

use crate::exec::Peers;
use crate::{Device, Error, ErrorKind, Executor, Result};
use last_words::Witness;
use link::MpiLink;
use mpi::environment::{self, Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::fmt;
use std::sync::Arc;

/// The processes that run one program together, each of which is a *rank*.
///
/// Dropping it waits for the other ranks. Any of them that is still making a call gets an error
/// which says that this rank has left, and why.
pub struct World {
    peers: Arc<Peers>,
    link: Arc<MpiLink>,
    /// Its place among the ranks on this machine.
    local_rank: usize,
    /// Dropping this shuts MPI down. It is none if the application started MPI.
    universe: Option<Universe>,
    witness: Option<Witness>,
}

impl World {
    /// Starts MPI, and joins all the processes of the launcher. With no launcher, this process is
    /// the only rank. It adds to the process's panic hook, to tell the other ranks a panic's message.
    ///
    /// # Errors
    /// If MPI has been started before, or the launcher belongs to another MPI library.
    pub fn init() -> Result<Self> {
        let Some((universe, _)) = mpi::initialize_with_threading(Threading::Multiple) else {
            let message = "MPI has been started already, and a process can do that only once: \
                           keep the first `World`, or use `World::from_communicator`";
            return Err(Error::new(ErrorKind::Cluster, message));
        };
        launcher::check(universe.world().size() as usize)?;
        let mut world = Self::from_communicator(&universe.world())?;
        world.witness = Witness::start(world.rank());
        world.universe = Some(universe);
        Ok(world)
    }

    /// Joins the ranks of a communicator, in an application that has started MPI. They all call
    /// this, and drop the world before MPI shuts down.
    ///
    /// It talks over a duplicate, so its messages never meet the application's. Unless MPI was
    /// started with `Threading::Multiple`, only the calling thread can use it.
    ///
    /// ```no_run
    /// use tensor_fn::cluster::{World, mpi};
    ///
    /// let universe = mpi::initialize().unwrap();
    /// let world = World::from_communicator(&universe.world())?;
    /// println!("rank {} of {}", world.rank(), world.size());
    /// # tensor_fn::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If MPI is not running.
    pub fn from_communicator(communicator: &SimpleCommunicator) -> Result<Self> {
        if !environment::is_initialized() || environment::is_finalized() {
            let message = "MPI is not running: start it first, or use `World::init`";
            return Err(Error::new(ErrorKind::Cluster, message));
        }
        let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
        let local_rank = communicator.split_shared(communicator.rank()).rank() as usize;
        let link = Arc::new(MpiLink::new(communicator.duplicate()));
        let peers = Arc::new(Peers::new(rank, size, link.clone()));
        last_words::note_panics();
        Ok(Self { peers, link, local_rank, universe: None, witness: None })
    }

    /// This process's number, counted from 0.
    pub fn rank(&self) -> usize {
        self.peers.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.peers.size
    }

    /// The device for this rank: the ranks of one machine take its CUDA GPUs in turn. With none,
    /// or if `TENSOR_FN_DEVICE` names anything but `cuda`, it is [`Device::best`], and panics as that does.
    #[track_caller]
    pub fn local_device(&self) -> Device {
        let device = Device::best_for(self.local_rank);
        // The lack of a GPU is no reason that this rank could leave for.
        crate::error::take_latest();
        device
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let cause = last_words::cause();
        if std::thread::panicking() {
            self.link.abort_if_kept_waiting();
        }
        if let Err(error) = self.peers.leave(&cause) {
            last_words::say(format_args!("{error}"));
        }
        self.link.close();
        // The witness goes last, since shutting down waits for all ranks.
        if let Some(universe) = self.universe.take() {
            link::shut_down(universe);
        }
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "World(rank {} of {})", self.rank(), self.size())
    }
}

impl Executor {
    /// Shares each formula among the ranks of `world`, which must all run it, and its gradient too.
    ///
    /// Each rank reads and writes only its part of a file. Tensors in memory must be equal on all
    /// ranks, and results are. They repeat bit for bit at a given number of ranks.
    #[must_use]
    pub fn across(self, world: &World) -> Self {
        self.with_peers(Some(world.peers.clone()))
    }
}
