//! Runs a warp's load, store or atomic operation, in whichever space each lane's address lies.

use super::Machine;
use super::kernel::{Access, AccessKind, Lanes, WARP, ZERO, window};
use super::registers::{Registers, each, lanes_where};
use super::request::Request;
use super::warp::Warp;
use crate::error::{Code, Error, Result};
use crate::ptx::Space;

type Addresses = [u64; WARP];

/// A fault comes with its lane.
pub type Outcome<T = ()> = std::result::Result<T, (usize, Error)>;

impl Machine<'_> {
    pub(super) fn access(&mut self, warp: &mut Warp, access: &Access, lanes: Lanes) -> Result {
        self.access_lanes(warp, access, lanes).map_err(|(lane, Error { code, finding })| {
            let (finding, thread) = (finding.unwrap_or_default(), warp.first_thread + lane);
            code.because(format!("`{}` in thread {thread}: {finding}", access.opcode))
        })
    }

    fn access_lanes(&mut self, warp: &mut Warp, access: &Access, lanes: Lanes) -> Outcome {
        if let (Space::Param, ZERO) = (access.space, access.base) {
            return self.load_parameter(&mut warp.registers, access, lanes);
        }
        let bases = &warp.registers[access.base];
        let addresses: Addresses =
            std::array::from_fn(|lane| bases[lane].wrapping_add(access.offset));
        let low_bits = access.bytes() as u64 - 1;
        if let Some(lane) = each(lanes & lanes_where(|lane| addresses[lane] & low_bits != 0)).next()
        {
            let finding = format!("misaligned address {:#x}", addresses[lane]);
            return Err((lane, Code::Misaligned.because(finding)));
        }
        if access.space != Space::Generic {
            return self.access_space(warp, access, access.space, &addresses, lanes);
        }
        let mut global = lanes;
        for space in [Space::Shared, Space::Local, Space::Param] {
            let inside = lanes & lanes_where(|lane| addresses[lane] >> 32 == window(space) >> 32);
            self.access_space(warp, access, space, &addresses, inside)?;
            global &= !inside;
        }
        self.access_space(warp, access, Space::Global, &addresses, global)
    }

    /// Every lane reads the same value, so one does it for all.
    fn load_parameter(
        &mut self,
        registers: &mut Registers,
        access: &Access,
        lanes: Lanes,
    ) -> Outcome {
        let first = lanes.trailing_zeros() as usize;
        let request = in_bounds(
            Space::Param,
            self.parameters.len(),
            &[access.offset; WARP],
            1 << first,
            access,
        )?;
        request.transfer(access, registers, &mut self.parameters);
        for &value in &access.values {
            registers.write(value, &[registers[value][first]; WARP], lanes);
        }
        Ok(())
    }

    fn access_space(
        &mut self,
        warp: &mut Warp,
        access: &Access,
        space: Space,
        addresses: &Addresses,
        mut lanes: Lanes,
    ) -> Outcome {
        // Outside global memory an address may come from a 32-bit register.
        let short = || std::array::from_fn(|lane| addresses[lane] & u64::from(u32::MAX));
        let registers = &mut warp.registers;
        // Each round serves the lanes that share the first one's variable or allocation.
        while lanes != 0 {
            lanes &= !match space {
                Space::Shared => {
                    let request = self.shared.locate(&short(), lanes, access.bytes())?;
                    let changed = request.transfer(access, registers, &mut self.shared.data);
                    self.shared.note(&request, warp.first_thread, &access.kind, changed)?;
                    request.lanes
                }
                Space::Local => {
                    let mut request =
                        in_bounds(space, self.launch.kernel.local_bytes, &short(), lanes, access)?;
                    let spacing = warp.local.len() / WARP;
                    (0..WARP).for_each(|lane| request.offsets[lane] += lane * spacing);
                    request.transfer(access, registers, &mut warp.local);
                    lanes
                }
                Space::Param => {
                    let request = in_bounds(space, self.parameters.len(), &short(), lanes, access)?;
                    request.transfer(access, registers, &mut self.parameters);
                    lanes
                }
                _ => self.access_allocation(registers, access, addresses, lanes)?,
            };
        }
        Ok(())
    }

    fn access_allocation(
        &mut self,
        registers: &mut Registers,
        access: &Access,
        addresses: &Addresses,
        lanes: Lanes,
    ) -> Outcome<Lanes> {
        let (first, width) = (lanes.trailing_zeros() as usize, access.bytes());
        let touched = self.global.find(addresses[first], width).map_err(|error| (first, error))?;
        let request = Request::within(touched.allocation.addresses(), addresses, lanes, width);
        let sectors = match request.span() {
            Some(span) if touched.note(span.clone(), &access.kind).is_ok() => {
                span.end.div_ceil(32) - span.start / 32
            }
            // This also finds the lane at fault in a span.
            _ => {
                for lane in each(request.lanes) {
                    touched
                        .note(request.place(lane), &access.kind)
                        .map_err(|error| (lane, error))?;
                }
                request.sectors()
            }
        };
        request.transfer(access, registers, &mut touched.allocation.data);
        if !touched.allocation.is_variable {
            let traffic = match access.kind {
                AccessKind::Load { .. } => &mut self.counters.loads,
                AccessKind::Store => &mut self.counters.stores,
                AccessKind::Atomic { .. } => &mut self.counters.atomics,
            };
            let bytes = u64::from(request.lanes.count_ones()) * width as u64;
            traffic.bytes += bytes;
            traffic.bytes_by_width[width.ilog2() as usize] += bytes;
            traffic.requests += 1;
            traffic.sectors += sectors as u64;
        }
        Ok(request.lanes)
    }
}

/// A request of all the lanes, to a space of `size` bytes.
#[inline]
fn in_bounds(
    space: Space,
    size: usize,
    addresses: &Addresses,
    lanes: Lanes,
    access: &Access,
) -> Outcome<Request> {
    let bytes = access.bytes();
    match each(lanes & lanes_where(|lane| addresses[lane] + bytes as u64 > size as u64)).next() {
        Some(lane) => {
            Err((lane, Code::IllegalAddress.because(format!("out of bounds in {space:?} memory"))))
        }
        None => Ok(Request {
            offsets: std::array::from_fn(|lane| addresses[lane] as usize),
            lanes,
            bytes,
        }),
    }
}
