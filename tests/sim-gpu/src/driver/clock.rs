//! Vector clocks, which tell whether one operation is certain to end before another starts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Handle;

/// Everything that is known to have ended, at some point in a stream or on the host.
#[derive(Clone, Default)]
pub struct Clock {
    /// How many operations of each stream.
    pub ticks: BTreeMap<Handle, u64>,
    /// When the last of them ends on the virtual timeline.
    pub nanos: u64,
}

impl Clock {
    pub fn join(&mut self, other: &Clock) {
        for (&stream, &tick) in &other.ticks {
            let known = self.ticks.entry(stream).or_default();
            *known = tick.max(*known);
        }
        self.nanos = self.nanos.max(other.nanos);
    }

    pub fn has_reached(&self, stream: Handle, tick: u64) -> bool {
        self.ticks.get(&stream).is_some_and(|&known| known >= tick)
    }

    pub fn covers(&self, stamp: &Stamp) -> bool {
        self.has_reached(stamp.stream, stamp.tick)
    }
}

/// Identifies an operation.
#[derive(Clone)]
pub struct Stamp {
    pub stream: Handle,
    pub tick: u64,
    pub what: Arc<str>,
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} on stream {:#x}", self.what, self.stream)
    }
}

/// An operation that is being enqueued, with what its stream has waited for.
pub struct Operation {
    pub stamp: Stamp,
    pub after: Clock,
}

impl Operation {
    /// Something that the host does itself, after only what it has waited for.
    pub fn on_host(what: &str) -> Self {
        Operation {
            stamp: Stamp { stream: 0, tick: 0, what: what.into() },
            after: Clock::default(),
        }
    }
}

/// The first stretch that two sorted lists of ranges share.
pub fn overlap(mut a: &[Range<usize>], mut b: &[Range<usize>]) -> Option<Range<usize>> {
    while let ([first, a_rest @ ..], [second, b_rest @ ..]) = (a, b) {
        let common = first.start.max(second.start)..first.end.min(second.end);
        if !common.is_empty() {
            return Some(common);
        }
        if first.end < second.end { a = a_rest } else { b = b_rest }
    }
    None
}
