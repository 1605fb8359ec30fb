//! Merges a reduction's state from tile to tile.
//!
//! The running state has several levels, each of which takes [`RUN`] states of the one below, like
//! the digits of a counter. The error of a sum then grows with the logarithm of its length.

use super::actions::Register;
use super::machine::MachineState;
use crate::cpu::planes::fold::RUN;
use crate::cpu::planes::{Compiled, Plane, Strided};
use crate::cpu::{Loop, Terms, Track};
use smallvec::SmallVec;

/// The blocks that a rebased state has after its levels: a tile's own state, and two to merge in.
pub(super) const EXTRA_BLOCKS: usize = 3;

/// The running state of a reduction.
#[derive(Clone, Debug)]
pub(super) struct Cascade {
    /// Holds the number of tiles so far.
    pub counter: Register,
    pub levels: usize,
    /// The elements in a block.
    pub len: usize,
    /// Leads come first.
    pub components: Vec<Running>,
}

/// One component of a [`Cascade`]: a block for each level, end to end.
#[derive(Clone, Debug)]
pub(super) struct Running {
    /// Holds the address of the first block.
    pub first: Register,
    /// From one block to the next.
    pub bytes: usize,
    pub merge: Compiled,
    /// The rebase's loop, and the places of the leads among the components.
    pub rebase: Option<(Loop, Vec<usize>)>,
}

impl Cascade {
    /// Whether a level that has taken so many states holds any that it has not passed on.
    fn holds_total(&self, level: usize, taken: usize) -> bool {
        if level + 1 == self.levels { taken > 0 } else { !taken.is_multiple_of(RUN) }
    }
}

// Every unsafe method has the contract of `Machine::run`. A level is merged into only once it has
// been written.
impl MachineState {
    /// Whether the next tile merges into the first level, or is the first there.
    pub(super) fn holds_total(&self, cascade: &Cascade) -> bool {
        cascade.holds_total(0, self.registers[cascade.counter] as usize)
    }

    pub(super) unsafe fn absorb(&mut self, cascade: &Cascade) {
        // SAFETY: passed on.
        unsafe {
            self.carry(cascade, cascade.levels, 0, self.holds_total(cascade));
            self.count_tile(cascade);
        }
    }

    /// Passes each level that is now full on to the next.
    pub(super) unsafe fn count_tile(&mut self, cascade: &Cascade) {
        let mut before = self.registers[cascade.counter] as usize;
        self.registers[cascade.counter] += 1;
        for level in 1..cascade.levels {
            if before % RUN != RUN - 1 {
                break;
            }
            before /= RUN;
            // SAFETY: passed on.
            unsafe { self.carry(cascade, level - 1, level, cascade.holds_total(level, before)) };
        }
    }

    /// Merges all levels into the last.
    pub(super) unsafe fn total(&self, cascade: &Cascade) {
        let tiles = self.registers[cascade.counter] as usize;
        let holds_total = |level| cascade.holds_total(level, tiles / RUN.pow(level as u32));
        let last = cascade.levels - 1;
        let mut accumulates = holds_total(last);
        for level in (0..last).filter(|&level| holds_total(level)) {
            // SAFETY: passed on.
            unsafe { self.carry(cascade, level, last, accumulates) };
            accumulates = true;
        }
    }

    /// Merges one block of each component into another, or copies it there.
    unsafe fn carry(&self, cascade: &Cascade, from: usize, to: usize, accumulates: bool) {
        let Cascade { levels, len, ref components, .. } = *cascade;
        let address =
            |of: &Running, block: usize| self.registers[of.first] + (block * of.bytes) as i64;
        let merge = |of: &Running, from, to, accumulates| {
            let [from, to] =
                [from, to].map(|at| Strided { address: address(of, at), ..Strided::default() });
            let plane = Plane { rows: 1, columns: len, to, from, accumulates, ..Plane::default() };
            // SAFETY: both blocks are in scratch, whose bytes are all initialised.
            unsafe { (of.merge)(&plane) }
        };
        if !accumulates || components.iter().all(|of| of.rebase.is_none()) {
            return components.iter().for_each(|of| merge(of, from, to, accumulates));
        }

        // A rebase needs both parts' leads, so the whole is put together beside them.
        let (whole, spare) = (levels + 1, levels + 2);
        for of in components {
            let Some((rebase, leads)) = &of.rebase else {
                merge(of, to, whole, false);
                merge(of, from, whole, true);
                continue;
            };
            for (part, out) in [(to, whole), (from, spare)] {
                let leads_at = |at| leads.iter().map(move |&lead| address(&components[lead], at));
                let own = [address(of, out), address(of, part)];
                let addresses = own.into_iter().chain(leads_at(part)).chain(leads_at(whole));
                let tracks: SmallVec<[Track; 6]> =
                    addresses.map(|at| Track::at(at as u64)).collect();
                // SAFETY: each block holds `len` values, as they all come from a cleared one.
                unsafe { rebase(&tracks, len, 1, Terms::ONE) };
            }
            merge(of, spare, whole, true);
        }
        components.iter().for_each(|of| merge(of, whole, to, false));
    }
}
