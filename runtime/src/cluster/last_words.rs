//! Says which rank has gone, and why, where no error can be returned.

use mpi::traits::Communicator;
use std::fmt;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, Once, PoisonError};

/// The message of the last panic on any thread, since another may pass it on.
static PANIC: Mutex<String> = Mutex::new(String::new());

/// Writes one line at once, so that those of several ranks do not mix.
pub(super) fn say(text: fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("tensor-fn: {text}\n").as_bytes());
}

/// Makes each panic name this rank, and keeps its message. The earlier hook still runs.
pub(super) fn note_panics() {
    static HOOK: Once = Once::new();
    if std::thread::panicking() {
        return;
    }
    HOOK.call_once(|| {
        let rank = mpi::topology::SimpleCommunicator::world().rank();
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            say(format_args!("a panic on rank {rank}:"));
            *PANIC.lock().unwrap_or_else(PoisonError::into_inner) = panic.to_string();
            earlier(panic);
        }));
    });
}

/// Why this rank is leaving, as the end of a sentence; empty if nothing is known to be wrong.
pub(super) fn cause() -> String {
    if std::thread::panicking() {
        let panic = PANIC.lock().unwrap_or_else(PoisonError::into_inner);
        return format!(": it {}", if panic.is_empty() { "panicked" } else { &panic })
            .replace('\n', " ");
    }
    crate::error::take_latest().map_or_else(String::new, |it| format!("; its last error: {it}"))
}

/// A shell that names this rank if the process ends before this is dropped.
///
/// Other launchers name a rank that was killed. MPICH's gives only its process id and the signal.
/// It then kills the other ranks together with their witnesses, which therefore say nothing.
pub(super) struct Witness(Child);

impl Witness {
    pub fn start(rank: usize) -> Option<Self> {
        std::env::var_os("HYDI_CONTROL_FD")?;
        let script = format!(
            "read all_is_well || echo 'tensor-fn: rank {rank} (process {}) was killed, crashed or \
             called exit' >&2",
            std::process::id()
        );
        Command::new("/bin/sh").args(["-c", &script]).stdin(Stdio::piped()).spawn().ok().map(Self)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
