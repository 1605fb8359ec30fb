//! What `Executor::verbose` writes to stderr.

use super::{Executor, arena};
use crate::backend::Device;
use crate::explain::BytesMoved;
use std::fmt;
use std::io::Write;
use std::time::Instant;
use tensor_fn_kernels::chunk::Stage;
use tensor_fn_kernels::kernel::Buffer;

/// A stage logs about this many of its chunks.
const CHUNK_LINES: usize = 16;

pub(super) struct Log {
    start: Instant,
    chunks: usize,
}

impl Log {
    pub fn begin(executor: &Executor, device: &Device, stage: &Stage, buffers: &[Buffer]) -> Self {
        let (chunks, (sizes, extents)) = (stage.chunk_count(), stage.sizes_and_extents());
        let taken = ByteCount(arena::needs([stage].into_iter()).0);
        let budget =
            executor.budget().map(|budget| format!(" of a budget of {}", ByteCount(budget)));
        line(format_args!(
            "plan: {sizes:?} in {chunks} chunks of {extents:?} on {device}, taking {taken}{}",
            budget.unwrap_or_default()
        ));
        for window in &stage.windows {
            let Buffer { name, dtype, shape, .. } = &buffers[window.buffer];
            let role = if window.writes { "writes" } else { "reads" };
            let how = match window.slots {
                0 => "in place".into(),
                1 => format!("held whole, {}", ByteCount(window.bytes)),
                slots => format!("through {slots} slots of {}", ByteCount(window.bytes)),
            };
            line(format_args!("  {role} `{name}` {dtype} {shape:?} {how}"));
        }
        Self { start: Instant::now(), chunks }
    }

    pub fn chunk(&self, number: usize) {
        let done = number + 1;
        if done.is_multiple_of(self.chunks.div_ceil(CHUNK_LINES)) || done == self.chunks {
            line(format_args!("  chunk {done} of {} at {:.1?}", self.chunks, self.start.elapsed()));
        }
    }

    pub fn end(&self, traffic: BytesMoved) {
        let time = self.start.elapsed();
        let BytesMoved { uploaded, downloaded, read, written } = traffic;
        let links = [
            ("read", read),
            ("uploaded", uploaded),
            ("downloaded", downloaded),
            ("wrote", written),
        ];
        let moved = links.into_iter().filter(|link| link.1 > 0).map(|(link, bytes)| {
            let rate = ByteCount((bytes as f64 / time.as_secs_f64()) as usize);
            format!(", {link} {} ({rate}/s)", ByteCount(bytes))
        });
        line(format_args!("done in {time:.1?}{}", moved.collect::<String>()));
    }
}

/// Unlike `eprintln!`, it does not panic if stderr is closed.
fn line(text: fmt::Arguments<'_>) {
    let _ = writeln!(std::io::stderr(), "tensor-fn: {text}");
}

struct ByteCount(usize);

impl fmt::Display for ByteCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.max(1).ilog2() / 10).min(4) {
            0 => write!(f, "{} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / 1024f64.powi(power as i32))
            }
        }
    }
}
