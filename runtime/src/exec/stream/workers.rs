//! The threads that read and write files while the device computes.

use crate::{Error, ErrorKind, Result};
use std::cell::OnceCell;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{Builder, Scope};

type Errand<'a> = Box<dyn FnOnce() + Send + 'a>;

/// A thread that does jobs in order. It starts with the first, and the scope waits for the last.
pub(super) struct Worker<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    jobs: OnceCell<Sender<Errand<'scope>>>,
}

/// Gives the number of bytes that a job has moved.
pub(super) struct Ticket(Receiver<Result<usize>>);

impl<'scope, 'env> Worker<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        Self { scope, jobs: OnceCell::new() }
    }

    pub fn start(&self, job: impl FnOnce() -> Result<usize> + Send + 'scope) -> Ticket {
        let (answer, ticket) = mpsc::sync_channel(1);
        let jobs = self.jobs.get_or_init(|| {
            let (jobs, queue) = mpsc::channel::<Errand>();
            let work = move || queue.into_iter().for_each(|job| job());
            let _ = Builder::new().name("tensor-fn files".into()).spawn_scoped(self.scope, work);
            jobs
        });
        // Where no thread could be started, the job comes back and is done here.
        if let Err(returned) = jobs.send(Box::new(move || drop(answer.send(job())))) {
            returned.0();
        }
        Ticket(ticket)
    }
}

impl Ticket {
    pub fn wait(self) -> Result<usize> {
        let died =
            |_| Err(Error::new(ErrorKind::Io, "the thread that moves a file's data stopped"));
        self.0.recv().unwrap_or_else(died)
    }
}
