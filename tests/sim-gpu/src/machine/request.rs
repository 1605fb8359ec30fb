//! A warp's access to one stretch of memory: moving the data, and the shape of its addresses.

use std::ops::Range;

use super::kernel::{Access, AccessKind, Lanes, WARP};
use super::registers::{Registers, each, lanes_where};

#[derive(Clone, Copy)]
pub struct Request {
    /// In bounds for `lanes`, arbitrary for the rest.
    pub offsets: [usize; WARP],
    pub lanes: Lanes,
    /// Of each lane's access.
    pub bytes: usize,
}

impl Request {
    /// Takes the lanes that access bytes within `bounds`, which must not be shorter than an access.
    #[inline]
    pub fn within(bounds: Range<u64>, addresses: &[u64; WARP], lanes: Lanes, bytes: usize) -> Self {
        let offsets =
            std::array::from_fn(|lane| addresses[lane].wrapping_sub(bounds.start) as usize);
        let last = (bounds.end - bounds.start) as usize - bytes;
        Request { lanes: lanes & lanes_where(|lane| offsets[lane] <= last), offsets, bytes }
    }

    pub fn first_lane(&self) -> usize {
        self.lanes.trailing_zeros() as usize
    }

    pub fn place(&self, lane: usize) -> Range<usize> {
        self.offsets[lane]..self.offsets[lane] + self.bytes
    }

    /// All the bytes as one range, in the usual cases that lanes follow each other or agree.
    #[inline]
    pub fn span(&self) -> Option<Range<usize>> {
        let (first, count) = (self.first_lane(), self.lanes.count_ones() as usize);
        let start = self.offsets[first];
        let origin = start.wrapping_sub(first * self.bytes);
        let in_step =
            lanes_where(|lane| self.offsets[lane] == origin.wrapping_add(lane * self.bytes));
        if self.lanes & !in_step == 0 && (self.lanes >> first).trailing_ones() as usize == count {
            return Some(start..start + count * self.bytes);
        }
        (self.lanes & lanes_where(|lane| self.offsets[lane] != start) == 0)
            .then(|| self.place(first))
    }

    /// How many 32-byte sectors the lanes touch.
    pub fn sectors(&self) -> usize {
        let mut sectors = [0; WARP];
        each(self.lanes)
            .enumerate()
            .for_each(|(index, lane)| sectors[index] = self.offsets[lane] / 32);
        let sectors = &mut sectors[..self.lanes.count_ones() as usize];
        sectors.sort_unstable();
        1 + sectors.windows(2).filter(|pair| pair[0] != pair[1]).count()
    }

    /// Moves the data, and tells which lanes' stores changed the memory.
    pub fn transfer(&self, access: &Access, registers: &mut Registers, memory: &mut [u8]) -> Lanes {
        match access.element_bytes {
            1 => self.transfer_elements::<1>(access, registers, memory.as_chunks_mut().0),
            2 => self.transfer_elements::<2>(access, registers, memory.as_chunks_mut().0),
            4 => self.transfer_elements::<4>(access, registers, memory.as_chunks_mut().0),
            _ => self.transfer_elements::<8>(access, registers, memory.as_chunks_mut().0),
        }
    }

    fn transfer_elements<const N: usize>(
        &self,
        access: &Access,
        registers: &mut Registers,
        memory: &mut [[u8; N]],
    ) -> Lanes {
        let mut changed = 0;
        for (element, &register) in access.values.iter().enumerate() {
            let index = |lane: usize| self.offsets[lane] / N + element;
            match &access.kind {
                AccessKind::Load { .. } => {
                    let (row, sign) = (&mut registers[register], access.sign);
                    self.for_each_lane(|lane| {
                        row[lane] = (widen(memory[index(lane)]) ^ sign).wrapping_sub(sign)
                    });
                }
                AccessKind::Store => {
                    let row = &registers[register];
                    self.for_each_lane(|lane| {
                        let old = std::mem::replace(&mut memory[index(lane)], narrow(row[lane]));
                        changed |= Lanes::from(old != narrow(row[lane])) << lane;
                    });
                }
                AccessKind::Atomic { operands: [a, b], update } => self.for_each_lane(|lane| {
                    let old = widen(memory[index(lane)]);
                    memory[index(lane)] =
                        narrow(update(old, registers[*a][lane], registers[*b][lane]));
                    registers[register][lane] = old;
                }),
            }
        }
        changed
    }

    /// A whole warp gets a loop of fixed length, which the compiler unrolls.
    #[inline(always)]
    fn for_each_lane(&self, action: impl FnMut(usize)) {
        if self.lanes == Lanes::MAX {
            (0..WARP).for_each(action)
        } else {
            each(self.lanes).for_each(action)
        }
    }
}

fn widen<const N: usize>(bytes: [u8; N]) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(&bytes);
    u64::from_le_bytes(word)
}

fn narrow<const N: usize>(word: u64) -> [u8; N] {
    std::array::from_fn(|index| word.to_le_bytes()[index])
}
