//! Streams, events, the host's waits, and the virtual timeline.

use super::clock::{Clock, Operation, Stamp};
use super::{Driver, Handle, context};
use crate::error::{Code, Result};

const LEGACY_STREAM: Handle = 1;
const PER_THREAD_STREAM: Handle = 2;

/// What any operation costs its engine before the first byte.
const LATENCY_NANOS: u64 = 2_000;

pub struct Stream {
    pub context: Handle,
    /// Whether it takes turns with the legacy default stream.
    pub is_blocking: bool,
    /// A destroyed stream stays until the host has waited for its work.
    is_destroyed: bool,
    clock: Clock,
}

pub struct Event {
    pub context: Handle,
    is_timed: bool,
    recorded: Option<Clock>,
}

/// Each engine of a device does one thing at a time, in the order of enqueueing.
#[derive(Clone, Copy)]
pub enum Engine {
    Upload,
    Compute,
    Download,
}

impl Engine {
    pub fn nanos_for(self, bytes: u64) -> u64 {
        match self {
            Engine::Upload | Engine::Download => bytes / 25,
            Engine::Compute => bytes / 1000,
        }
    }
}

impl Driver {
    pub fn create_stream(&mut self, context: Handle, is_blocking: bool) -> Handle {
        let handle = self.new_handle();
        let stream = Stream { context, is_blocking, is_destroyed: false, clock: Clock::default() };
        self.streams.items.insert(handle, stream);
        handle
    }

    pub fn destroy_stream(&mut self, handle: Handle) -> Result {
        self.live_stream(handle)?.is_destroyed = true;
        let host = &self.host;
        self.streams
            .items
            .retain(|_, stream| !(stream.is_destroyed && host.has_seen(&stream.clock)));
        Ok(())
    }

    pub fn live_stream(&mut self, handle: Handle) -> Result<&mut Stream> {
        match self.streams.get(handle)? {
            Stream { is_destroyed: true, .. } => Err(Code::InvalidHandle
                .because(format!("{handle:#x} is no stream, or a destroyed one"))),
            stream => Ok(stream),
        }
    }

    /// The stream that a caller's handle means, and its context.
    pub fn resolve(&mut self, handle: Handle) -> Result<(Handle, Handle)> {
        let (current, thread) = (context::current(), || std::thread::current().id());
        let handle = match handle {
            0 | LEGACY_STREAM => self.context(current)?.legacy_stream,
            PER_THREAD_STREAM => match self.context(current)?.thread_streams.get(&thread()) {
                Some(&stream) => stream,
                None => {
                    let stream = self.create_stream(current, true);
                    self.context(current)?.thread_streams.insert(thread(), stream);
                    stream
                }
            },
            handle => handle,
        };
        let context = self.live_stream(handle)?.context;
        self.context(context)?;
        Ok((handle, context))
    }

    /// A stream, after the waits that the legacy default stream implies.
    fn join_implicitly(&mut self, handle: Handle) -> Result<(Handle, &mut Stream)> {
        let (handle, context) = self.resolve(handle)?;
        let legacy = self.context(context)?.legacy_stream;
        let mut implied = Clock::default();
        if self.streams.get(handle)?.is_blocking {
            for (&other, stream) in &self.streams.items {
                if other == legacy
                    || (handle == legacy && stream.is_blocking && stream.context == context)
                {
                    implied.join(&stream.clock);
                }
            }
        }
        let stream = self.streams.items.get_mut(&handle).expect("it was just resolved");
        stream.clock.join(&implied);
        // What the host has waited for is before all that it enqueues, and need not be carried on.
        stream
            .clock
            .ticks
            .retain(|&other, tick| other == handle || !self.host.clock.has_reached(other, *tick));
        stream.clock.nanos = stream.clock.nanos.max(self.host.clock.nanos);
        Ok((handle, stream))
    }

    pub(super) fn enqueue(&mut self, stream: Handle, what: &str) -> Result<Operation> {
        self.current_device()?;
        let (handle, stream) = self.join_implicitly(stream)?;
        let tick = stream.clock.ticks.entry(handle).or_default();
        *tick += 1;
        let stamp = Stamp { stream: handle, tick: *tick, what: what.into() };
        Ok(Operation { stamp, after: stream.clock.clone() })
    }

    /// Books an engine for an operation, and tells when that ends.
    pub(super) fn occupy(
        &mut self,
        operation: &Operation,
        engine: Engine,
        nanos: u64,
    ) -> Result<u64> {
        let stream = self.streams.get(operation.stamp.stream)?;
        let device = self.contexts.get(stream.context)?.device;
        let free = &mut self.devices[device].engines[engine as usize];
        let nanos = LATENCY_NANOS + nanos;
        *free = stream.clock.nanos.max(*free) + nanos;
        stream.clock.nanos = *free;
        let timeline = &mut self.counters.timeline;
        timeline.total = timeline.total.max(*free - self.epoch);
        *[&mut timeline.upload, &mut timeline.compute, &mut timeline.download][engine as usize] +=
            nanos;
        Ok(*free)
    }

    pub fn stream_clock(&mut self, stream: Handle) -> Result<Clock> {
        Ok(self.join_implicitly(stream)?.1.clock.clone())
    }

    pub fn context_clock(&self, context: Handle) -> Clock {
        let mut clock = Clock::default();
        let streams = self.streams.items.values().filter(|stream| stream.context == context);
        streams.for_each(|stream| clock.join(&stream.clock));
        clock
    }

    pub fn event_clock(&mut self, event: Handle) -> Result<Clock> {
        let Event { context, ref recorded, .. } = *self.events.get(event)?;
        let clock = recorded.clone().unwrap_or_default();
        self.context(context)?;
        Ok(clock)
    }

    /// Blocks the host until all that `clock` covers has ended.
    pub fn wait(&mut self, clock: &Clock) {
        self.counters.host_waits += 1;
        self.host.clock.nanos = self.host.clock.nanos.max(clock.nanos);
        self.host.observe(clock);
        self.pools.items.values_mut().for_each(|pool| pool.trim(pool.release_threshold));
    }

    pub fn synchronize_stream(&mut self, stream: Handle) -> Result {
        self.stream_clock(stream).map(|clock| self.wait(&clock))
    }

    pub fn synchronize_context(&mut self, context: Handle) -> Result {
        self.context(context)?;
        self.wait(&self.context_clock(context));
        Ok(())
    }

    /// Answers by the virtual timeline. A "not yet" lets some time pass, so that polling ends.
    pub fn poll(&mut self, clock: &Clock) -> Result {
        let remaining = clock.nanos.saturating_sub(self.host.clock.nanos);
        if remaining > 0 && !self.host.has_seen(clock) {
            self.host.clock.nanos += remaining.min(LATENCY_NANOS + remaining / 8);
            return Err(Code::NotReady.into());
        }
        self.host.observe(clock);
        Ok(())
    }

    pub fn create_event(&mut self, is_timed: bool) -> Result<Handle> {
        self.current_device()?;
        let handle = self.new_handle();
        self.events
            .items
            .insert(handle, Event { context: context::current(), is_timed, recorded: None });
        Ok(handle)
    }

    pub fn destroy_event(&mut self, event: Handle) -> Result {
        self.events.remove(event).map(drop)
    }

    pub fn record(&mut self, event: Handle, stream: Handle) -> Result {
        let (_, stream) = self.join_implicitly(stream)?;
        let (context, clock) = (stream.context, stream.clock.clone());
        let event = self.events.get(event)?;
        if event.context != context {
            return Err(
                Code::InvalidHandle.because("the event and the stream are of different contexts")
            );
        }
        event.recorded = Some(clock);
        Ok(())
    }

    pub fn wait_for_event(&mut self, stream: Handle, event: Handle) -> Result {
        let clock = self.event_clock(event)?;
        self.join_implicitly(stream)?.1.clock.join(&clock);
        Ok(())
    }

    pub fn elapsed_milliseconds(&mut self, start: Handle, end: Handle) -> Result<f32> {
        let mut nanos = |event| {
            let Event { is_timed: true, recorded: Some(clock), .. } = self.events.get(event)?
            else {
                return Err(
                    Code::InvalidHandle.because("the event has no timing, or was never recorded")
                );
            };
            let clock = clock.clone();
            self.poll(&clock).map(|()| clock.nanos as f64)
        };
        Ok(((nanos(end)? - nanos(start)?) / 1e6) as f32)
    }
}
