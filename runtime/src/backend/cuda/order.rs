//! Orders work across streams.
//!
//! Each stream numbers the events that it records. A piece of memory remembers, for each stream,
//! the number of the event that follows its last write and its last use there. Before work is
//! queued, its stream waits for those that it has not waited for yet.

use super::driver::{Event, Stream};
use super::lock;
use crate::Result;
use smallvec::SmallVec;
use std::sync::Mutex;

/// Events are reused in a ring of this length. Waiting for one that has been recorded again waits
/// for more than is needed, never for less.
const RING: usize = 64;

/// A stream's place among those of its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane(usize);

impl Lane {
    pub const MAIN: Self = Self(0);
    /// The streams that run kernels.
    pub const COMPUTE: [Self; 3] = [Self::MAIN, Self(1), Self(2)];
    pub const UPLOAD: Self = Self(3);
    pub const DOWNLOAD: Self = Self(4);
    const OWN: usize = 5;

    /// Whether the stream belongs to the application.
    pub fn is_adopted(self) -> bool {
        self.0 >= Self::OWN
    }
}

/// A point on a stream: its event of this number, counted from 1, which may not be recorded yet.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    lane: Lane,
    number: usize,
}

/// The queued work on one piece of memory.
#[derive(Default)]
pub struct Uses(Mutex<Pending>);

#[derive(Clone, Default)]
struct Pending {
    write: Option<Mark>,
    /// The last use on each stream since that write, itself included.
    all: SmallVec<[Mark; 2]>,
    /// The stream on which the application may use the memory without telling us.
    shared_on: Option<Lane>,
}

impl Uses {
    pub fn share_on(&self, lane: Lane) {
        lock(&self.0).shared_on = Some(lane);
    }

    pub fn marks(&self) -> SmallVec<[Mark; 2]> {
        lock(&self.0).all.clone()
    }

    /// Notes that the memory exists from `mark` on.
    pub fn allocated_at(mark: Mark) -> Self {
        let uses = Self::default();
        uses.note(mark, true);
        uses
    }

    /// The uses of a part of this memory, which so far are its own.
    pub fn inherited(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }

    fn note(&self, mark: Mark, writes: bool) {
        let mut pending = lock(&self.0);
        if writes {
            pending.write = Some(mark);
        }
        pending.all.retain(|earlier| !writes && earlier.lane != mark.lane);
        pending.all.push(mark);
    }
}

struct Timeline {
    stream: Stream,
    events: Vec<Event>,
    recorded: usize,
    /// For each lane, the number of its last event that this stream has waited for.
    waited: Vec<usize>,
}

/// The streams of one context, which must be current for every call here.
#[derive(Default)]
pub struct Streams(Vec<Timeline>);

impl Streams {
    pub fn create_own(&mut self) -> Result<()> {
        (0..Lane::OWN).try_for_each(|_| Stream::new().map(|stream| _ = self.push(stream)))
    }

    /// The lane of an application's stream.
    pub fn adopt(&mut self, stream: Stream) -> Result<Lane> {
        let Some(index) = self.0.iter().position(|timeline| timeline.stream == stream) else {
            return Ok(self.push(stream));
        };
        // It may be a new stream at the address of one that was destroyed with work still queued.
        let timeline = &mut self.0[index];
        timeline.waited.clear();
        if let Some(last) = timeline.recorded.checked_sub(1) {
            stream.wait(timeline.events[last % RING])?;
        }
        Ok(Lane(index))
    }

    fn push(&mut self, stream: Stream) -> Lane {
        self.0.push(Timeline { stream, events: Vec::new(), recorded: 0, waited: Vec::new() });
        Lane(self.0.len() - 1)
    }

    pub fn stream(&self, lane: Lane) -> Stream {
        self.0[lane.0].stream
    }

    /// The point after all that is queued on `lane`.
    pub fn now(&self, lane: Lane) -> Mark {
        Mark { lane, number: self.0[lane.0].recorded + 1 }
    }

    /// The points after all that we have queued, and after all that is queued on `home`. Another
    /// adopted stream may be gone by now, but its events are not.
    pub fn ends(&self, home: Lane) -> Vec<Mark> {
        let end = |lane: Lane| match lane.is_adopted() && lane != home {
            true => Mark { lane, number: self.0[lane.0].recorded },
            false => self.now(lane),
        };
        (0..self.0.len()).map(Lane).map(end).filter(|mark| mark.number > 0).collect()
    }

    /// An event that happens no earlier than `mark`.
    pub fn event(&mut self, mark: Mark) -> Result<Event> {
        let timeline = &mut self.0[mark.lane.0];
        let slot = (mark.number - 1) % RING;
        if mark.number > timeline.recorded {
            if slot == timeline.events.len() {
                timeline.events.push(Event::new()?);
            }
            timeline.stream.record(timeline.events[slot])?;
            timeline.recorded += 1;
        }
        Ok(timeline.events[slot])
    }

    /// Makes later work on `lane` wait for `mark`.
    pub fn follow(&mut self, lane: Lane, mark: Mark) -> Result<()> {
        let waited = &self.0[lane.0].waited;
        if lane == mark.lane || waited.get(mark.lane.0).is_some_and(|&last| last >= mark.number) {
            return Ok(());
        }
        let event = self.event(mark)?;
        let lanes = self.0.len();
        let timeline = &mut self.0[lane.0];
        timeline.stream.wait(event)?;
        timeline.waited.resize(lanes, 0);
        timeline.waited[mark.lane.0] = mark.number;
        Ok(())
    }

    /// Queues `work` on `lane`, after every earlier use of these memories that conflicts with it.
    pub fn queue(
        &mut self,
        lane: Lane,
        reads: &[&Uses],
        writes: &[&Uses],
        work: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<()> {
        let read = reads.iter().map(|&uses| (uses, false));
        let touched = read.chain(writes.iter().map(|&uses| (uses, true)));
        let mut shared_on = SmallVec::<[Lane; 2]>::new();
        for (uses, writes) in touched.clone() {
            let pending = lock(&uses.0);
            let conflicts = if writes { &pending.all } else { pending.write.as_slice() };
            conflicts.iter().try_for_each(|&mark| self.follow(lane, mark))?;
            shared_on.extend(pending.shared_on.filter(|other| !shared_on.contains(other)));
        }
        shared_on.iter().try_for_each(|&other| self.follow(lane, self.now(other)))?;

        // Work that failed may be queued in part, so it counts as a use too.
        let outcome = work(self.stream(lane));
        let done = self.now(lane);
        touched.for_each(|(uses, writes)| uses.note(done, writes));
        self.event(done)?;
        shared_on.iter().try_for_each(|&other| self.follow(other, done))?;
        outcome
    }

    pub fn destroy(&mut self) {
        for (index, timeline) in self.0.drain(..).enumerate() {
            timeline.events.into_iter().for_each(Event::destroy);
            if !Lane(index).is_adopted() {
                timeline.stream.destroy();
            }
        }
    }
}
