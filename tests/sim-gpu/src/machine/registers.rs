//! A warp's registers.

use std::ops::{Index, IndexMut};

use super::kernel::{Kernel, Lanes, Operation, Register, Row, WARP};

pub struct Registers {
    rows: Vec<Row>,
}

impl Registers {
    pub fn new(kernel: &Kernel) -> Self {
        let mut registers = Registers { rows: vec![Row([u64::MAX; WARP]); kernel.registers] };
        for &(register, value) in &kernel.constants {
            registers[register].fill(value);
        }
        registers
    }

    /// The lanes in which a predicate is true.
    pub fn truth(&self, predicate: Register) -> Lanes {
        let row = &self[predicate];
        lanes_where(|lane| row[lane] & 1 == 1)
    }

    #[inline]
    pub fn compute(
        &mut self,
        result: Register,
        sources: &[Register; 4],
        operation: &Operation,
        lanes: Lanes,
    ) {
        // Most results go to a newer register than their sources, and can be written in place.
        let (older, newer) = self.rows.split_at_mut(result);
        if lanes == Lanes::MAX && sources.iter().all(|&source| source < result) {
            return operation(sources.map(|source| &older[source]), &mut newer[0]);
        }
        let mut row = Row([0; WARP]);
        operation(sources.map(|source| &self.rows[source]), &mut row);
        self.write(result, &row.0, lanes);
    }

    #[inline]
    pub fn write(&mut self, register: Register, values: &[u64; WARP], lanes: Lanes) {
        let row = &mut self[register];
        if lanes == Lanes::MAX {
            *row = *values;
            return;
        }
        for lane in 0..WARP {
            let taken = (u64::from(lanes) >> lane & 1).wrapping_neg();
            row[lane] = values[lane] & taken | row[lane] & !taken;
        }
    }
}

impl Index<Register> for Registers {
    type Output = [u64; WARP];

    fn index(&self, register: Register) -> &[u64; WARP] {
        &self.rows[register].0
    }
}

impl IndexMut<Register> for Registers {
    fn index_mut(&mut self, register: Register) -> &mut [u64; WARP] {
        &mut self.rows[register].0
    }
}

#[inline(always)]
pub fn lanes_where(test: impl Fn(usize) -> bool) -> Lanes {
    (0..WARP).fold(0, |lanes, lane| lanes | Lanes::from(test(lane)) << lane)
}

/// The numbers of the lanes in a set.
pub fn each(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize % WARP);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}
