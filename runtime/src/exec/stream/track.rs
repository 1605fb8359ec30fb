//! One window's way through its slots: filled, sent, used, fetched, delivered.

use super::Home;
use super::arena::Block;
use super::transfer::{Traffic, Transfer};
use super::workers::{Ticket, Worker};
use crate::Result;
use crate::backend::DeviceMemory;
use std::cell::RefCell;
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};
use tensor_fn_kernels::chunk::{Region, Window};
use tensor_fn_kernels::kernel::Buffer;

/// What the tracks of a stage share.
pub(super) struct Movers<'scope, 'env> {
    pub reader: Worker<'scope, 'env>,
    pub writer: Worker<'scope, 'env>,
    pub traffic: RefCell<Traffic>,
}

/// A window that is copied.
pub(super) struct Track<'a, 'scope, 'env> {
    window: &'env Window,
    buffer: &'env Buffer,
    home: Home<'env>,
    movers: &'a Movers<'scope, 'env>,
    slots: &'a mut [Slot<'env>],
    /// The slot that the kernels use, while they do.
    open: Option<usize>,
    /// The slot that has begun to fill for the next region.
    coming: Option<usize>,
    turns: usize,
}

pub(super) struct Slot<'a> {
    block: Block<'a>,
    held: Option<Held>,
    state: State,
}

struct Held {
    region: Region,
    transfer: Transfer,
    copy: Buffer,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Reading(Ticket),
    /// It holds the results of the chunk with this number, or they are on their way from the GPU.
    Full(usize),
    Writing(Ticket),
}

impl<'a> Slot<'a> {
    pub fn new(block: Block<'a>) -> Self {
        Self { block, held: None, state: State::Idle }
    }

    fn held(&self) -> &Held {
        self.held.as_ref().expect("the slot has been given a region")
    }

    /// Its address on the host, once no copy to or from the GPU uses that.
    fn host_address(&mut self) -> Result<u64> {
        let Some(pinned) = &mut self.block.pinned else { return Ok(self.block.address) };
        Ok(pinned.bytes()?.as_mut_ptr().expose_provenance() as u64)
    }
}

impl<'a, 'scope, 'env> Track<'a, 'scope, 'env> {
    /// # Safety
    /// The buffer is alive at its home, and borrowed exclusively if the window writes. The slots
    /// have room for the window, and outlive the movers' scope.
    pub unsafe fn new(
        window: &'env Window,
        buffer: &'env Buffer,
        home: Home<'env>,
        movers: &'a Movers<'scope, 'env>,
        slots: &'a mut [Slot<'env>],
    ) -> Self {
        Self { window, buffer, home, movers, slots, open: None, coming: None, turns: 0 }
    }

    /// Makes `region` ready for the kernels that are queued next.
    pub fn enter(&mut self, region: &Region) -> Result<()> {
        if self.open.is_some() {
            return Ok(());
        }
        let index = self.coming.take().map_or_else(|| self.fill(region), Ok)?;
        self.settle(index)?;
        self.open = Some(index);
        let bytes = self.slots[index].held().transfer.bytes();
        if let Block { pinned: Some(pinned), device: Some(device), .. } =
            &mut self.slots[index].block
            && self.window.reads
            && bytes > 0
        {
            pinned.send(device, 0, bytes)?;
            self.movers.traffic.borrow_mut().uploaded += bytes;
        }
        Ok(())
    }

    /// The open region as the kernels see it, and the memory that holds it.
    pub fn copy(&self) -> (Buffer, Option<&DeviceMemory>) {
        let slot = &self.slots[self.open.expect("the track has entered a region")];
        (slot.held().copy.clone(), slot.block.device.as_ref())
    }

    /// Begins to read a file's next region. One that is written must wait for the kernels.
    pub fn look_ahead(&mut self, next: &Region) -> Result<()> {
        if matches!(self.home, Home::File(_)) && !self.window.writes && !self.holds(next) {
            self.coming = Some(self.fill(next)?);
        }
        Ok(())
    }

    /// Ends the chunk with this number. A region that the next one shares stays where it is.
    pub fn leave(&mut self, number: usize, next: Option<&Region>) -> Result<()> {
        if !next.is_some_and(|next| self.holds(next))
            && let Some(index) = self.open.take()
            && let bytes @ 1.. = self.slots[index].held().transfer.bytes()
            && self.window.writes
        {
            let slot = &mut self.slots[index];
            slot.state = State::Full(number);
            if let Block { pinned: Some(pinned), device: Some(device), .. } = &mut slot.block {
                pinned.fetch(device, 0, bytes)?;
                self.movers.traffic.borrow_mut().downloaded += bytes;
            }
        }
        // Waiting for a download any earlier would leave the GPU without queued work. A file's
        // write gets one chunk's time of its own.
        let lag = match (self.slots[0].block.device.is_some(), self.home) {
            (false, _) => 0,
            (true, Home::File(_)) => 1,
            (true, _) => 2,
        };
        for index in 0..self.slots.len() {
            if matches!(self.slots[index].state, State::Full(since) if since + lag <= number) {
                self.deliver(index)?;
            }
        }
        Ok(())
    }

    /// Waits until every result is at its home.
    pub fn flush(&mut self) -> Result<()> {
        let count = self.slots.len();
        (0..count).try_for_each(|later| self.settle((self.turns + later) % count))
    }

    fn holds(&self, region: &Region) -> bool {
        self.open.is_some_and(|index| self.slots[index].held().region == *region)
    }

    /// Gives the next slot to `region`, and begins to fill its side on the host.
    fn fill(&mut self, region: &Region) -> Result<usize> {
        let index = self.turns % self.slots.len();
        self.turns += 1;
        for other in 0..self.slots.len() {
            let meets = |held: &Held| {
                held.region.iter().zip(region).all(|(a, b)| a.start < b.end && b.start < a.end)
            };
            if other == index || (self.window.writes && self.slots[other].held.iter().any(meets)) {
                self.settle(other)?;
            }
        }

        let slot = &mut self.slots[index];
        let (transfer, copy) =
            Transfer::new(self.buffer, region, self.window.dtype, slot.block.address);
        assert!(transfer.bytes() <= self.window.bytes, "a region is larger than its window");
        slot.held = Some(Held { region: region.clone(), transfer: transfer.clone(), copy });
        if !self.window.reads || transfer.bytes() == 0 {
            return Ok(index);
        }
        let address = slot.host_address()?;
        match self.home {
            Home::File(file) => {
                // SAFETY: the slot has room, and is left alone until its ticket is waited for.
                let read = move || file.read(&transfer, unsafe { bytes_at(address, &transfer) });
                slot.state = State::Reading(self.movers.reader.start(read));
            }
            // SAFETY: the region is within the buffer, and the slot is idle and has room.
            _ => unsafe { transfer.copy_on_host(address, true) }?,
        }
        Ok(index)
    }

    /// Begins to move a full slot's results to their home.
    fn deliver(&mut self, index: usize) -> Result<()> {
        let slot = &mut self.slots[index];
        let (address, transfer) = (slot.host_address()?, slot.held().transfer.clone());
        slot.state = State::Idle;
        match self.home {
            Home::File(file) => {
                // SAFETY: as for reading.
                let write = move || file.write(&transfer, unsafe { bytes_at(address, &transfer) });
                slot.state = State::Writing(self.movers.writer.start(write));
                Ok(())
            }
            // SAFETY: the region is within the buffer, which is borrowed exclusively.
            _ => unsafe { transfer.copy_on_host(address, false) },
        }
    }

    /// Waits until nothing is pending on the host's side of a slot.
    fn settle(&mut self, index: usize) -> Result<()> {
        if matches!(self.slots[index].state, State::Full(_)) {
            self.deliver(index)?;
        }
        let mut traffic = self.movers.traffic.borrow_mut();
        match std::mem::take(&mut self.slots[index].state) {
            State::Reading(ticket) => traffic.read += ticket.wait()?,
            State::Writing(ticket) => traffic.written += ticket.wait()?,
            State::Idle | State::Full(_) => {}
        }
        Ok(())
    }
}

/// # Safety
/// The transfer's bytes at `address` are initialised, and nothing else uses them for `'a`.
unsafe fn bytes_at<'a>(address: u64, transfer: &Transfer) -> &'a mut [u8] {
    let start = with_exposed_provenance_mut(address as usize);
    // SAFETY: passed on to the caller.
    unsafe { &mut *slice_from_raw_parts_mut(start, transfer.bytes()) }
}
