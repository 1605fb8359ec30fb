//! A schedule of one tile, as a plain list of calls.
//!
//! On a few elements, working out each call's arguments would take longer than the calls. Here they
//! are worked out once, and a run only fills in the addresses that lie in buffers.

use super::Schedule;
use super::actions::{Action, BodyCall, Constant, Fold, PlaneCall};
use super::calls::word;
use super::machine::MachineState;
use crate::cpu::planes::{Compiled, Plane};
use crate::cpu::{Loop, Terms, Track};
use crate::kernel::{Buffer, BufferId};

#[derive(Debug)]
pub(super) struct Script {
    /// It holds the scratch.
    state: MachineState,
    lines: Vec<Line>,
}

#[derive(Debug)]
struct Line {
    call: Call,
    /// For each operand that lies in a buffer: its place, the buffer, and the bytes into that.
    in_buffers: Vec<(usize, BufferId, i64)>,
}

#[derive(Debug)]
enum Call {
    Routine(Compiled, Plane),
    Loop {
        function: Loop,
        tracks: Vec<Track>,
        /// The length of a row, the number of rows, and the terms.
        counts: (usize, usize, Terms),
        /// The place, the address and the size of each uniform input.
        uniform: Vec<(usize, i64, usize)>,
    },
}

impl Script {
    /// None unless each of the schedule's actions is one call.
    pub fn of(schedule: &Schedule) -> Option<Self> {
        let mut script = Self { state: MachineState::default(), lines: Vec::new() };
        script.state.set_up(schedule);
        let mut buffers = vec![None; schedule.registers.len()];
        for action in &schedule.actions {
            let (call, registers) = match action {
                &Action::Locate(register, buffer, ref affine) => {
                    (script.state.registers[register], buffers[register]) =
                        (affine.constant, buffer);
                    continue;
                }
                Action::Plane(call) => (script.routine(call)?, &call.registers[..]),
                Action::Body(call) => {
                    call.uniform
                        .iter()
                        .all(|it| buffers[call.registers[it.0]].is_none())
                        .then_some(())?;
                    (script.body(call)?, &call.registers[..])
                }
                _ => return None,
            };
            let in_buffer = |(at, &register): (usize, &usize)| {
                Some((at, buffers[register]?, script.state.registers[register]))
            };
            let in_buffers = registers.iter().enumerate().filter_map(in_buffer).collect();
            script.lines.push(Line { call, in_buffers });
        }
        Some(script)
    }

    fn routine(&self, call: &PlaneCall) -> Option<Call> {
        let plane = self.state.plane(call, self.state.addresses_of(call), false);
        call.outer.is_empty().then_some(Call::Routine(call.routine, plane))
    }

    fn body(&self, call: &BodyCall) -> Option<Call> {
        let MachineState { registers, extents, .. } = &self.state;
        let (len, rows) = (call.len.get(extents), call.rows.get(extents));
        let counts = match call.fold {
            Fold::Across { has_rest: true, .. } => return None,
            Fold::Across { lanes, .. } => (lanes, rows, call.fold.terms(len, extents)),
            _ => (len, rows, call.fold.terms(len, extents)),
        };
        let track =
            |(track, &register): (&Track, &usize)| Track { address: registers[register], ..*track };
        let tracks: Vec<_> = call.tracks.iter().zip(&call.registers).map(track).collect();
        let uniform =
            call.uniform.iter().map(|&(at, size)| (at, tracks[at].address, size)).collect();
        (call.outer.is_empty() && call.in_block.is_empty()).then_some(Call::Loop {
            function: call.function,
            tracks,
            counts,
            uniform,
        })
    }

    #[inline]
    pub fn renumber(&mut self, numbers: &[Constant]) {
        self.state.renumber(numbers);
    }

    /// # Safety
    ///
    /// As for [`Schedule::run`].
    #[inline]
    pub unsafe fn run(&mut self, buffers: &[Buffer]) {
        for Line { call, in_buffers } in &mut self.lines {
            let addresses = in_buffers.iter().map(|&(at, buffer, bytes)| {
                (at, (buffers[buffer].address as i64).wrapping_add(bytes))
            });
            // SAFETY: passed on. These are the calls that a machine would make.
            unsafe {
                match call {
                    Call::Routine(routine, plane) => {
                        for (at, address) in addresses {
                            [&mut plane.to, &mut plane.from, &mut plane.index][at].address =
                                address;
                        }
                        routine(plane);
                    }
                    Call::Loop { function, tracks, counts: (len, rows, terms), uniform } => {
                        addresses.for_each(|(at, address)| tracks[at].address = address);
                        uniform
                            .iter()
                            .for_each(|&(at, from, size)| tracks[at].address = word(from, size));
                        function(tracks, *len, *rows, *terms);
                    }
                }
            }
        }
    }
}
