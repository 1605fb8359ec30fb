//! Runs the lanes of a warp together, and apart where they take different branches.

use super::Machine;
use super::kernel::{Action, Collective, Kernel, Lanes, Register, WARP};
use super::registers::{Registers, each};
use crate::error::{Code, Result};

pub struct Warp {
    pub registers: Registers,
    /// Each lane's local memory in turn.
    pub local: Vec<u8>,
    pub first_thread: usize,
    /// The lanes that have not exited.
    pub alive: Lanes,
    paths: Vec<Path>,
    copies: Vec<StartedCopy>,
}

/// An asynchronous copy, with the values that its step's registers had.
struct StartedCopy {
    step: usize,
    lanes: Lanes,
    registers: Vec<(Register, [u64; WARP])>,
}

/// Lanes that are at the same step.
#[derive(Clone, Copy)]
struct Path {
    step: usize,
    lanes: Lanes,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    AwaitsLanes,
    AwaitsBlock,
}

impl Warp {
    pub fn new(kernel: &Kernel) -> Self {
        let (registers, local) =
            (Registers::new(kernel), vec![0xff; kernel.local_bytes.next_multiple_of(16) * WARP]);
        Warp { registers, local, first_thread: 0, alive: 0, paths: Vec::new(), copies: Vec::new() }
    }

    pub fn restart(&mut self, first_thread: usize, threads: usize) {
        self.copies.clear();
        self.first_thread = first_thread;
        self.alive = Lanes::MAX >> (WARP - threads);
        self.park(0, self.alive, State::Ready);
    }

    /// The barrier at which the warp has stopped, unless some of its lanes wait elsewhere.
    pub fn barrier(&self) -> Option<usize> {
        match self.paths[..] {
            [Path { step, state: State::AwaitsBlock, .. }] => Some(step),
            _ => None,
        }
    }

    pub fn leave_barrier(&mut self) {
        self.paths[0].step += 1;
        self.paths[0].state = State::Ready;
    }

    fn park(&mut self, step: usize, lanes: Lanes, state: State) {
        if lanes == 0 {
            return;
        }
        match self.paths.iter_mut().find(|path| path.step == step) {
            // The newcomers may be what the others were waiting for.
            Some(path) => *path = Path { step, lanes: path.lanes | lanes, state: State::Ready },
            None => self.paths.push(Path { step, lanes, state }),
        }
    }

    /// The rank and the index of the path that should run next.
    fn earliest(&self, ranks: &[u32]) -> Option<(u32, usize)> {
        let ready = self.paths.iter().enumerate().filter(|(_, path)| path.state == State::Ready);
        ready.map(|(index, path)| (ranks[path.step], index)).min()
    }

    fn exit(&mut self, lanes: Lanes) {
        self.alive &= !lanes;
        for path in self.paths.iter_mut().filter(|path| path.state == State::AwaitsLanes) {
            path.state = State::Ready;
        }
    }
}

impl Machine<'_> {
    /// Runs until every lane has exited or waits.
    pub(super) fn run_warp(&mut self, warp: &mut Warp) -> Result {
        let ranks = &self.launch.kernel.ranks;
        while let Some((_, index)) = warp.earliest(ranks) {
            let path = warp.paths.swap_remove(index);
            let rival = warp.earliest(ranks).map_or(u32::MAX, |(rank, _)| rank);
            self.run_path(warp, path, rival)?;
        }
        if warp.paths.iter().any(|path| path.state == State::AwaitsLanes) {
            let finding = "deadlock: a warp operation names lanes that never reach it";
            return Err(Code::LaunchFailed.because(finding));
        }
        Ok(())
    }

    fn finish_copies(&mut self, warp: &mut Warp, lanes: Lanes) -> Result {
        for copy in std::mem::take(&mut warp.copies) {
            let Action::StartCopy(store) = &self.launch.kernel.steps[copy.step].action else {
                unreachable!("only that starts a copy")
            };
            copy.registers.iter().for_each(|(it, values)| warp.registers.write(*it, values, lanes));
            self.access(warp, store, copy.lanes & lanes)?;
            if copy.lanes & !lanes != 0 {
                warp.copies.push(StartedCopy { lanes: copy.lanes & !lanes, ..copy });
            }
        }
        Ok(())
    }

    /// Runs until the path splits, waits, ends, or catches up with the path of rank `rival`.
    fn run_path(&mut self, warp: &mut Warp, path: Path, rival: u32) -> Result {
        let kernel = self.launch.kernel;
        let Path { step: mut index, lanes, .. } = path;
        while kernel.ranks[index] < rival {
            let step = &kernel.steps[index];
            let active = step.guard.map_or(lanes, |guard| lanes & warp.registers.truth(guard));
            self.counters.instructions += 1;
            match step.action {
                _ if active == 0 => {}
                Action::Compute { result, ref sources, ref operation } => {
                    warp.registers.compute(result, sources, operation, active);
                }
                Action::Move { result, source } => {
                    let values = warp.registers[source];
                    warp.registers.write(result, &values, active);
                }
                Action::Access(ref access) => self.access(warp, access, active)?,
                Action::StartCopy(ref store) => {
                    let used = store.values.iter().chain([&store.base]);
                    let registers = used.map(|&it| (it, warp.registers[it])).collect();
                    warp.copies.push(StartedCopy { step: index, lanes: active, registers });
                }
                Action::FinishCopies => self.finish_copies(warp, active)?,
                Action::Branch(label) if active == lanes => {
                    index = kernel.labels[label];
                    continue;
                }
                Action::Collective { members, ref collective } => {
                    let row = &warp.registers[members];
                    let named = each(active).fold(0, |named, lane| named | row[lane] as Lanes);
                    if named & warp.alive & !lanes != 0 {
                        warp.park(index, lanes, State::AwaitsLanes);
                        return Ok(());
                    }
                    if let Collective::Synchronize = **collective {
                        self.shared.synchronize_lanes(warp.first_thread, active);
                    }
                    super::collective::run(&mut warp.registers, collective, members, active)?;
                }
                Action::Trap => return Err(Code::LaunchFailed.because("the kernel trapped")),
                Action::Branch(_) | Action::Barrier(_) | Action::Exit => {
                    match step.action {
                        Action::Branch(label) => {
                            warp.park(kernel.labels[label], active, State::Ready)
                        }
                        Action::Barrier(_) => warp.park(index, active, State::AwaitsBlock),
                        _ => warp.exit(active),
                    }
                    warp.park(index + 1, lanes & !active, State::Ready);
                    return Ok(());
                }
            }
            index += 1;
        }
        warp.park(index, lanes, State::Ready);
        Ok(())
    }
}
