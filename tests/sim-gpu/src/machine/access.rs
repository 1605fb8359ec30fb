//! Runs a warp's load, store or atomic operation, in whichever space each lane's address lies.

use super::Machine;
use super::kernel::{Access, AccessKind, Lanes, WARP, ZERO, window};
use super::registers::{Registers, each};
use super::warp::Warp;
use crate::counters::Traffic;
use crate::error::{Code, Error, Result};
use crate::ptx::Space;

type Addresses = [u64; WARP];

impl Machine<'_> {
    pub(super) fn access(&mut self, warp: &mut Warp, access: &Access, lanes: Lanes) -> Result {
        let outcome = match access.element_bytes {
            1 => self.access_elements::<1>(warp, access, lanes),
            2 => self.access_elements::<2>(warp, access, lanes),
            4 => self.access_elements::<4>(warp, access, lanes),
            _ => self.access_elements::<8>(warp, access, lanes),
        };
        outcome.map_err(|(lane, Error { code, finding })| {
            let (finding, thread) = (finding.unwrap_or_default(), warp.first_thread + lane);
            code.because(format!("`{}` in thread {thread}: {finding}", access.opcode))
        })
    }

    fn access_elements<const N: usize>(
        &mut self,
        warp: &mut Warp,
        access: &Access,
        lanes: Lanes,
    ) -> Outcome {
        let addresses = warp.registers[access.base].map(|base| base.wrapping_add(access.offset));
        let low_bits = access.bytes() as u64 - 1;
        let misaligned = lanes & lanes_where(&addresses, |address| address & low_bits != 0);
        if let Some(lane) = each(misaligned).next() {
            let finding = format!("misaligned address {:#x}", addresses[lane]);
            return Err((lane, Code::Misaligned.because(finding)));
        }
        if access.space != Space::Generic {
            return self.access_space::<N>(warp, access, access.space, &addresses, lanes);
        }
        let mut global = lanes;
        for space in [Space::Shared, Space::Local, Space::Param] {
            let inside =
                lanes & lanes_where(&addresses, |address| address >> 32 == window(space) >> 32);
            self.access_space::<N>(warp, access, space, &addresses, inside)?;
            global &= !inside;
        }
        self.access_space::<N>(warp, access, Space::Global, &addresses, global)
    }

    fn access_space<const N: usize>(
        &mut self,
        warp: &mut Warp,
        access: &Access,
        space: Space,
        addresses: &Addresses,
        lanes: Lanes,
    ) -> Outcome {
        let (bytes, registers) = (access.bytes(), &mut warp.registers);
        // Outside global memory an address may come from a 32-bit register.
        let offset = |lane: usize| addresses[lane] as u32 as usize;
        let out_of_bounds = |lane| {
            (lane, Code::IllegalAddress.because(format!("out of bounds in {space:?} memory")))
        };
        match space {
            Space::Shared => each(lanes).try_for_each(|lane| {
                let blame = |error| (lane, error);
                let place = self.shared.locate(offset(lane) as u64, bytes).map_err(blame)?;
                let changed =
                    transfer::<N>(registers, access, lane, &mut self.shared.data[place.clone()]);
                self.shared
                    .note(place, warp.first_thread + lane, &access.kind, changed)
                    .map_err(blame)
            }),
            Space::Local => each(lanes).try_for_each(|lane| {
                let size = self.launch.kernel.local_bytes;
                let memory =
                    warp.local[lane * size..][..size].get_mut(offset(lane)..offset(lane) + bytes);
                transfer::<N>(registers, access, lane, memory.ok_or_else(|| out_of_bounds(lane))?);
                Ok(())
            }),
            Space::Param => {
                let uniform = access.base == ZERO;
                for lane in each(lanes).take(if uniform { 1 } else { WARP }) {
                    let memory = self.parameters.get_mut(offset(lane)..offset(lane) + bytes);
                    transfer::<N>(
                        registers,
                        access,
                        lane,
                        memory.ok_or_else(|| out_of_bounds(lane))?,
                    );
                    for &value in access.values.iter().filter(|_| uniform) {
                        registers.write(value, &[registers[value][lane]; WARP], lanes);
                    }
                }
                Ok(())
            }
            _ => self.access_global::<N>(registers, access, addresses, lanes),
        }
    }

    fn access_global<const N: usize>(
        &mut self,
        registers: &mut Registers,
        access: &Access,
        addresses: &Addresses,
        lanes: Lanes,
    ) -> Outcome {
        let bytes = access.bytes();
        let mut remaining = lanes;
        while let Some(first) = each(remaining).next() {
            let touched =
                self.global.find(addresses[first], bytes).map_err(|error| (first, error))?;
            let allocation = &touched.allocation;
            let inside =
                remaining & lanes_where(addresses, |address| allocation.holds(address, bytes));
            remaining &= !inside;
            let (start, counted) = (allocation.address, !allocation.is_variable);
            let offset = |lane: usize| (addresses[lane] - start) as usize;

            // Lanes that follow each other in memory, or agree, are checked as one range.
            let (mut run, mut leader) = (offset(first)..offset(first), first);
            for lane in each(inside) {
                let place = offset(lane)..offset(lane) + bytes;
                if place.start != run.end && place.end != run.end {
                    touched.note(run, &access.kind).map_err(|error| (leader, error))?;
                    (run, leader) = (place.clone(), lane);
                }
                run.end = place.end;
                transfer::<N>(registers, access, lane, &mut touched.allocation.data[place]);
            }
            touched.note(run, &access.kind).map_err(|error| (leader, error))?;

            if counted {
                let traffic = match access.kind {
                    AccessKind::Load { .. } => &mut self.counters.loads,
                    AccessKind::Store => &mut self.counters.stores,
                    AccessKind::Atomic { .. } => &mut self.counters.atomics,
                };
                count(traffic, addresses, inside, bytes);
            }
        }
        Ok(())
    }
}

/// A fault comes with its lane.
type Outcome = std::result::Result<(), (usize, Error)>;

#[inline]
fn lanes_where(addresses: &Addresses, test: impl Fn(u64) -> bool) -> Lanes {
    (0..WARP).fold(0, |lanes, lane| lanes | u64::from(test(addresses[lane])) << lane) as Lanes
}

/// Moves one lane's elements of `N` bytes, and tells whether a store changed the memory.
#[inline(always)]
fn transfer<const N: usize>(
    registers: &mut Registers,
    access: &Access,
    lane: usize,
    memory: &mut [u8],
) -> bool {
    let mut changed = false;
    for (element, &register) in memory.as_chunks_mut::<N>().0.iter_mut().zip(&access.values) {
        let mut word = [0; 8];
        word[..N].copy_from_slice(element);
        let old = u64::from_le_bytes(word);
        let new = match &access.kind {
            AccessKind::Load { .. } => {
                registers[register][lane] = (old ^ access.sign).wrapping_sub(access.sign);
                continue;
            }
            AccessKind::Store => registers[register][lane],
            AccessKind::Atomic { operands: [a, b], update } => {
                let new = update(old, registers[*a][lane], registers[*b][lane]);
                registers[register][lane] = old;
                new
            }
        };
        changed |= (old ^ new) << (64 - 8 * N) != 0;
        element.copy_from_slice(&new.to_le_bytes()[..N]);
    }
    changed
}

fn count(traffic: &mut Traffic, addresses: &Addresses, lanes: Lanes, width: usize) {
    let bytes = u64::from(lanes.count_ones()) * width as u64;
    traffic.bytes += bytes;
    traffic.bytes_by_width[width.ilog2() as usize] += bytes;
    traffic.requests += 1;
    let mut sectors = addresses.map(|address| address / 32);
    if lanes != Lanes::MAX {
        each(lanes).enumerate().for_each(|(index, lane)| sectors[index] = sectors[lane]);
    }
    let sectors = &mut sectors[..lanes.count_ones() as usize];
    if !sectors.is_sorted() {
        sectors.sort_unstable();
    }
    traffic.sectors += 1 + sectors.windows(2).filter(|pair| pair[0] != pair[1]).count() as u64;
}
