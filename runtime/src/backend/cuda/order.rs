//! Orders work across streams.
//!
//! Each stream numbers the events that it records. A piece of memory remembers, for each stream,
//! the number of the event that follows its last write and its last use there. Before work is
//! queued, its stream waits for those that it has not waited for yet. An event is recorded only
//! once something waits for it, so work that stays on one stream takes none.

use super::driver::{Event, Stream};
use super::lock;
use crate::Result;
use smallvec::SmallVec;
use std::sync::Mutex;

/// Events are reused in a ring of this length. Waiting for one that has been recorded again waits
/// for more than is needed, never for less.
const RING: usize = 64;

/// A stream's place among those of its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// The event from which the application's other streams learn of each use.
    signal: Option<Event>,
    writes: u64,
}

impl Uses {
    pub fn share_on(&self, lane: Lane) {
        lock(&self.0).shared_on = Some(lane);
    }

    /// The uses of memory that an application owns, and uses on `lane`.
    pub fn foreign(lane: Lane, signal: Option<Event>) -> Self {
        Self(Mutex::new(Pending { shared_on: Some(lane), signal, ..Pending::default() }))
    }

    /// A number that changes with each write; none if the application could write unseen.
    pub fn version(&self) -> Option<u64> {
        let pending = lock(&self.0);
        pending.shared_on.is_none().then_some(pending.writes)
    }

    pub fn last_write(&self) -> Option<Mark> {
        lock(&self.0).write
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
            (pending.write, pending.writes) = (Some(mark), pending.writes + 1);
        }
        pending.all.retain(|earlier| !writes && earlier.lane != mark.lane);
        pending.all.push(mark);
    }
}

impl Pending {
    /// The uses that a read or a write must come after.
    fn conflicts(&self, writes: bool) -> &[Mark] {
        if writes { &self.all } else { self.write.as_slice() }
    }
}

/// Each memory, with whether it is written.
fn touched<'a>(
    reads: &'a [&Uses],
    writes: &'a [&Uses],
) -> impl Iterator<Item = (&'a Uses, bool)> + Clone {
    reads.iter().map(|&uses| (uses, false)).chain(writes.iter().map(|&uses| (uses, true)))
}

#[derive(Default)]
struct Timeline {
    stream: Stream,
    events: Vec<Event>,
    recorded: usize,
    /// The number of the event that follows our last work here.
    used: usize,
    /// The number of the last event that the host has seen happen.
    passed: usize,
    /// How many handles of the application keep the stream alive.
    adoptions: usize,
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

    /// The lane of an application's stream, until as many calls of [`release`](Self::release).
    pub fn adopt(&mut self, stream: Stream) -> Result<Lane> {
        let known = self.0.iter().position(|timeline| timeline.stream == stream);
        let lane = known.map_or_else(|| self.push(stream), Lane);
        let timeline = &mut self.0[lane.0];
        // It may be a new stream at the address of one that was destroyed with work still queued.
        if timeline.adoptions == 0 {
            timeline.waited.clear();
            if let Some(last) = timeline.recorded.checked_sub(1) {
                stream.wait(timeline.events[last % RING])?;
            }
        }
        timeline.adoptions += 1;
        Ok(lane)
    }

    /// After the last release the stream may be destroyed, so our work there gets its event now.
    pub fn release(&mut self, lane: Lane) -> Result<()> {
        let timeline = &mut self.0[lane.0];
        timeline.adoptions -= 1;
        match (timeline.adoptions, timeline.used) {
            (0, number @ 1..) => self.event(Mark { lane, number }).map(drop),
            _ => Ok(()),
        }
    }

    fn push(&mut self, stream: Stream) -> Lane {
        self.0.push(Timeline { stream, ..Timeline::default() });
        Lane(self.0.len() - 1)
    }

    pub fn stream(&self, lane: Lane) -> Stream {
        self.0[lane.0].stream
    }

    /// The point after all that is queued on `lane`.
    fn now(&self, lane: Lane) -> Mark {
        Mark { lane, number: self.0[lane.0].recorded + 1 }
    }

    /// The point after the work that we have just queued on `lane`.
    pub fn after_work(&mut self, lane: Lane) -> Mark {
        let mark = self.now(lane);
        self.0[lane.0].used = mark.number;
        mark
    }

    /// Whether the host knows that the GPU has passed `mark`.
    pub fn has_passed(&self, mark: Mark) -> bool {
        self.0[mark.lane.0].passed >= mark.number
    }

    pub fn note_passed(&mut self, mark: Mark) {
        let passed = &mut self.0[mark.lane.0].passed;
        *passed = mark.number.max(*passed);
    }

    /// The points after all that we have queued, and after all that is queued on `home`. Another
    /// adopted stream may be gone by now, but its events are not.
    pub fn ends(&self, home: Lane) -> Vec<Mark> {
        let end = |lane: Lane| match lane.is_adopted() && lane != home {
            true => Mark { lane, number: self.0[lane.0].used },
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

    fn is_after(&self, lane: Lane, mark: Mark) -> bool {
        let waited = self.0[lane.0].waited.get(mark.lane.0);
        lane == mark.lane
            || waited.is_some_and(|&last| last >= mark.number)
            || self.has_passed(mark)
    }

    /// What work on `lane` would have to wait for, to touch these memories.
    pub fn awaited(&self, lane: Lane, reads: &[&Uses], writes: &[&Uses]) -> SmallVec<[Mark; 2]> {
        let mut awaited = SmallVec::<[Mark; 2]>::new();
        for (uses, writes) in touched(reads, writes) {
            let pending = lock(&uses.0);
            let shared = pending.shared_on.map(|other| self.now(other));
            for &mark in pending.conflicts(writes).iter().chain(&shared) {
                match awaited.iter_mut().find(|known| known.lane == mark.lane) {
                    Some(known) => known.number = known.number.max(mark.number),
                    None if self.is_after(lane, mark) => {}
                    None => awaited.push(mark),
                }
            }
        }
        awaited
    }

    /// Makes later work on `lane` wait for `mark`.
    pub fn follow(&mut self, lane: Lane, mark: Mark) -> Result<()> {
        if self.is_after(lane, mark) {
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
    /// Gives the point after it.
    pub fn queue(
        &mut self,
        lane: Lane,
        reads: &[&Uses],
        writes: &[&Uses],
        work: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<Mark> {
        self.awaited(lane, reads, writes).into_iter().try_for_each(|at| self.follow(lane, at))?;
        // Work that failed may be queued in part, so it counts as a use too.
        let outcome = work(self.stream(lane));
        let done = self.after_work(lane);
        let mut shared = SmallVec::<[(Lane, Option<Event>); 2]>::new();
        for (uses, writes) in touched(reads, writes) {
            uses.note(done, writes);
            let pending = lock(&uses.0);
            let with = pending.shared_on.map(|other| (other, pending.signal));
            shared.extend(with.filter(|with| !shared.contains(with)));
        }
        for (other, signal) in shared {
            self.follow(other, done)?;
            if let Some(signal) = signal {
                // The event goes on standing for the use that it was last recorded for.
                self.stream(other).wait(signal)?;
                self.stream(other).record(signal)?;
            }
        }
        outcome.map(|()| done)
    }

    /// As [`queue`](Self::queue), for a copy. Another stream or the host will wait for it, and an
    /// event that was recorded only then would hold them up for later work too.
    pub fn queue_copy(
        &mut self,
        lane: Lane,
        reads: &[&Uses],
        writes: &[&Uses],
        work: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<Event> {
        let done = self.queue(lane, reads, writes, work)?;
        self.event(done)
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
