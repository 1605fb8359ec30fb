//! One window's way through its slots: filled, sent, used, fetched, delivered.

use super::arena::Portion;
use super::workers::{Ticket, Worker};
use crate::Result;
use crate::backend::Handle;
use crate::explain::BytesMoved;
use crate::storage::{Location, Transfer};
use std::cell::RefCell;
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};
use tensor_fn_kernels::chunk::{Region, Window};
use tensor_fn_kernels::kernel::Buffer;

/// What the tracks of a stage share.
pub(super) struct Movers<'scope, 'env> {
    pub reader: Worker<'scope, 'env>,
    pub writer: Worker<'scope, 'env>,
    pub traffic: RefCell<BytesMoved>,
}

/// A window that is copied.
pub(super) struct Track<'a, 'scope, 'env> {
    window: &'env Window,
    buffer: &'env Buffer,
    home: &'env Location,
    movers: &'a Movers<'scope, 'env>,
    slots: &'a mut [Slot<'env>],
    /// The slot that the kernels use, while they do.
    open: Option<usize>,
    /// The slot that has begun to fill for the next region.
    coming: Option<usize>,
    turns: usize,
}

pub(super) struct Slot<'a> {
    portion: Portion<'a>,
    held: Option<Held>,
    transit: Transit,
}

struct Held {
    region: Region,
    transfer: Transfer,
    copy: Buffer,
}

#[derive(Default)]
enum Transit {
    #[default]
    Idle,
    Reading(Ticket),
    /// It holds the results of the chunk with this number, or they are on their way from the device.
    Full(usize),
    Writing(Ticket),
}

impl<'a> Slot<'a> {
    pub fn new(portion: Portion<'a>) -> Self {
        Self { portion, held: None, transit: Transit::Idle }
    }

    fn held(&self) -> &Held {
        self.held.as_ref().expect("the slot has been given a region")
    }

    /// Its address on the host, once no copy to or from the device uses that.
    fn host_address(&mut self) -> Result<u64> {
        let Some(staging) = &mut self.portion.staging else { return Ok(self.portion.address) };
        Ok(staging.bytes()?.as_mut_ptr().expose_provenance() as u64)
    }
}

impl<'a, 'scope, 'env> Track<'a, 'scope, 'env> {
    /// # Safety
    /// The buffer is alive at its home, and borrowed exclusively if the window writes. The slots
    /// have room for the window, and outlive the movers' scope.
    pub unsafe fn new(
        window: &'env Window,
        buffer: &'env Buffer,
        home: &'env Location,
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
        if let Portion { staging: Some(staging), handle: Some(handle), .. } =
            &mut self.slots[index].portion
            && self.window.reads
            && bytes > 0
        {
            staging.send(&**handle, 0, bytes)?;
            self.movers.traffic.borrow_mut().uploaded += bytes;
        }
        Ok(())
    }

    /// The open region as the kernels see it, and the memory that holds it.
    pub fn copy(&self) -> (Buffer, Option<Handle>) {
        let slot = &self.slots[self.open.expect("the track has entered a region")];
        (slot.held().copy.clone(), slot.portion.handle.clone())
    }

    /// Begins to read a file's next region. One that is written must wait for the kernels.
    pub fn look_ahead(&mut self, next: &Region) -> Result<()> {
        if matches!(self.home, Location::File(_)) && !self.window.writes && !self.holds(next) {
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
            slot.transit = Transit::Full(number);
            if let Portion { staging: Some(staging), handle: Some(handle), .. } = &mut slot.portion
            {
                staging.fetch(&**handle, 0, bytes)?;
                self.movers.traffic.borrow_mut().downloaded += bytes;
            }
        }
        // Waiting for a download any earlier would leave the device without queued work. A file's
        // write gets one chunk's time of its own.
        let lag = match (self.slots[0].portion.handle.is_some(), self.home) {
            (false, _) => 0,
            (true, Location::File(_)) => 1,
            (true, _) => 2,
        };
        for index in 0..self.slots.len() {
            if matches!(self.slots[index].transit, Transit::Full(since) if since + lag <= number) {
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
            Transfer::new(self.buffer, region, self.window.dtype, slot.portion.address);
        assert!(transfer.bytes() <= self.window.bytes, "a region is larger than its window");
        slot.held = Some(Held { region: region.clone(), transfer: transfer.clone(), copy });
        if !self.window.reads || transfer.bytes() == 0 {
            return Ok(index);
        }
        let address = slot.host_address()?;
        match self.home {
            Location::File(file) => {
                // SAFETY: the slot has room, and is left alone until its ticket is waited for.
                let read = move || file.read(&transfer, unsafe { bytes_at(address, &transfer) });
                slot.transit = Transit::Reading(self.movers.reader.start(read));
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
        slot.transit = Transit::Idle;
        match self.home {
            Location::File(file) => {
                // SAFETY: as for reading.
                let write = move || file.write(&transfer, unsafe { bytes_at(address, &transfer) });
                slot.transit = Transit::Writing(self.movers.writer.start(write));
                Ok(())
            }
            // SAFETY: the region is within the buffer, which is borrowed exclusively.
            _ => unsafe { transfer.copy_on_host(address, false) },
        }
    }

    /// Waits until nothing is pending on the host's side of a slot.
    fn settle(&mut self, index: usize) -> Result<()> {
        if matches!(self.slots[index].transit, Transit::Full(_)) {
            self.deliver(index)?;
        }
        let mut traffic = self.movers.traffic.borrow_mut();
        match std::mem::take(&mut self.slots[index].transit) {
            Transit::Reading(ticket) => traffic.read += ticket.wait()?,
            Transit::Writing(ticket) => traffic.written += ticket.wait()?,
            Transit::Idle | Transit::Full(_) => {}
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
