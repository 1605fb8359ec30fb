//! Copies and fills.

use std::ops::Range;

use super::clock::{Operation, overlap};
use super::heap::{self, Allocation, Heap};
use super::host::Rows;
use super::stream::Engine;
use super::{Driver, Handle};
use crate::error::{Code, Result, report};

/// One end of a copy: `height` rows of `width` bytes, which start `pitch` bytes apart.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: u64,
    pub is_on_device: bool,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

impl Region {
    pub fn device(address: u64, bytes: usize) -> Self {
        Region { address, is_on_device: true, width: bytes, height: 1, pitch: bytes }
    }

    pub fn host(address: u64, bytes: usize) -> Self {
        Region { is_on_device: false, ..Region::device(address, bytes) }
    }

    /// Goes by the address, as unified addressing does.
    pub fn anywhere(address: u64, bytes: usize) -> Self {
        Region {
            is_on_device: heap::ADDRESSES.contains(&address),
            ..Region::device(address, bytes)
        }
    }

    fn bytes(self) -> usize {
        self.width * self.height
    }

    /// The rows' addresses, less `origin`.
    fn rows(self, origin: u64) -> Vec<Range<usize>> {
        let start = |row| (self.address - origin) as usize + row * self.pitch;
        (0..self.height).map(|row| start(row)..start(row) + self.width).collect()
    }

    fn find(self, heap: &mut Heap) -> Result<(&mut Allocation, Vec<Range<usize>>)> {
        let found = heap.find(self.address, (self.height - 1) * self.pitch + self.width);
        let allocation = found.map_err(|finding| Code::InvalidValue.because(finding))?;
        let rows = self.rows(allocation.address);
        Ok((allocation, rows))
    }
}

impl Driver {
    /// Copies on a stream, or if there is none as the calls without `Async` do.
    ///
    /// # Safety
    /// A region on the host must stay valid until the copy has ended.
    pub unsafe fn copy(
        &mut self,
        target: Region,
        source: Region,
        stream: Option<Handle>,
    ) -> Result {
        self.resolve(stream.unwrap_or(0))?;
        if source.bytes() == 0 {
            return Ok(());
        }
        if [source, target].iter().any(|region| region.pitch < region.width) {
            return Err(Code::InvalidValue.because("the pitch is less than the width"));
        }
        let host = match (source.is_on_device, target.is_on_device) {
            (true, true) => return self.copy_on_device(target, source, stream.unwrap_or(0)),
            (false, false) => return Err(Code::NotSupported.because("a copy from host to host")),
            (true, false) => target,
            (false, true) => source,
        };
        if host.address == 0 || heap::ADDRESSES.contains(&host.address) {
            return Err(
                Code::InvalidValue.because(format!("{:#x} is no host address", host.address))
            );
        }
        // SAFETY: the caller keeps the region valid.
        let rows = unsafe { Rows::new(host.rows(0)) };
        let is_pinned = self.host.is_pinned(&rows)?;
        self.counters.copies += 1;
        self.counters.pageable_copies += u64::from(!is_pinned);
        if source.is_on_device {
            self.download(rows, source, stream.unwrap_or(0))?;
        } else {
            if stream.is_none() && !is_pinned {
                // The call waits for earlier work, but returns before its own data has arrived.
                self.synchronize_stream(0)?;
            }
            self.upload(target, rows, is_pinned, stream.unwrap_or(0))?;
        }
        let waits = if is_pinned { stream.is_none() } else { source.is_on_device };
        if waits { self.synchronize_stream(stream.unwrap_or(0)) } else { Ok(()) }
    }

    fn upload(&mut self, target: Region, rows: Rows, is_pinned: bool, stream: Handle) -> Result {
        let operation = self.enqueue(stream, "an upload")?;
        target.find(&mut self.heap)?;
        let data = self.host.upload(&operation, rows, is_pinned);
        self.write(&operation, target, &data)?;
        self.counters.bytes_uploaded += data.len() as u64;
        let end =
            self.occupy(&operation, Engine::Upload, Engine::Upload.nanos_for(data.len() as u64))?;
        if !is_pinned {
            // The host may be held up this long, but cannot count on it.
            self.host.clock.nanos = end;
        }
        Ok(())
    }

    fn download(&mut self, rows: Rows, source: Region, stream: Handle) -> Result {
        let operation = self.enqueue(stream, "a download")?;
        let (allocation, ranges) = source.find(&mut self.heap)?;
        if let Some(range) =
            ranges.iter().find(|&range| !allocation.initialised.has_all(range.clone()))
        {
            report(&format!(
                "download of memory that was never written, in bytes {range:?} of {allocation}"
            ));
        }
        let data = self.read(&operation, source)?;
        let bytes = data.len() as u64;
        self.host.download(&operation, rows, data);
        self.counters.bytes_downloaded += bytes;
        self.occupy(&operation, Engine::Download, Engine::Download.nanos_for(bytes)).map(drop)
    }

    /// Memory that was never written may be copied, and is then still not written.
    fn copy_on_device(&mut self, target: Region, source: Region, stream: Handle) -> Result {
        let operation = self.enqueue(stream, "a copy")?;
        if overlap(&source.rows(0), &target.rows(0)).is_some() {
            report("the source and the target of a copy overlap");
        }
        let (allocation, from) = source.find(&mut self.heap)?;
        let origin = (allocation.device, allocation.owner);
        let known: Vec<_> =
            from.iter().map(|row| allocation.initialised.ranges_within(row.clone())).collect();
        let data = self.read(&operation, source)?;
        self.write(&operation, target, &data)?;
        let (allocation, to) = target.find(&mut self.heap)?;
        let is_direct =
            allocation.device == origin.0 || self.links.contains(&(allocation.device, origin.1));
        for ((from, to), known) in from.into_iter().zip(to).zip(known) {
            let moved = |offset: usize| offset - from.start + to.start;
            allocation.initialised.remove(to.clone());
            known
                .into_iter()
                .for_each(|run| allocation.initialised.insert(moved(run.start)..moved(run.end)));
        }
        let bytes = data.len() as u64;
        self.counters.copies += 1;
        if !is_direct {
            self.counters.bytes_downloaded += bytes;
            self.counters.bytes_uploaded += bytes;
            return self
                .occupy(&operation, Engine::Upload, Engine::Upload.nanos_for(2 * bytes))
                .map(drop);
        }
        self.counters.bytes_copied += bytes;
        self.occupy(&operation, Engine::Compute, Engine::Compute.nanos_for(2 * bytes)).map(drop)
    }

    /// Writes `count` times `pattern`. The host never waits for it.
    pub fn fill(&mut self, address: u64, pattern: &[u8], count: usize, stream: Handle) -> Result {
        let operation = self.enqueue(stream, "a fill")?;
        if count == 0 {
            return Ok(());
        }
        if !address.is_multiple_of(pattern.len() as u64) {
            return Err(Code::InvalidValue.because(format!("misaligned address {address:#x}")));
        }
        let region = Region::device(address, count * pattern.len());
        let (allocation, ranges) = region.find(&mut self.heap)?;
        let (range, byte) = (ranges[0].clone(), pattern[0]);
        let data = &mut allocation.data[range.clone()];
        if pattern.iter().any(|&other| other != byte) {
            data.chunks_mut(pattern.len()).for_each(|element| element.copy_from_slice(pattern));
        } else if byte != 0 || !allocation.initialised.is_fresh() {
            // Fresh memory is zero already, and left alone it costs the host no pages.
            data.fill(byte);
        }
        allocation.initialised.insert(range);
        allocation.used(&operation, &self.host.clock, true, ranges);
        self.occupy(&operation, Engine::Compute, Engine::Compute.nanos_for(region.bytes() as u64))
            .map(drop)
    }

    fn read(&mut self, operation: &Operation, region: Region) -> Result<Vec<u8>> {
        let (allocation, ranges) = region.find(&mut self.heap)?;
        let data =
            ranges.iter().map(|row| &allocation.data[row.clone()]).collect::<Vec<_>>().concat();
        allocation.used(operation, &self.host.clock, false, ranges);
        Ok(data)
    }

    fn write(&mut self, operation: &Operation, region: Region, data: &[u8]) -> Result {
        let (allocation, ranges) = region.find(&mut self.heap)?;
        for (range, row) in ranges.iter().zip(data.chunks(region.width)) {
            allocation.data[range.clone()].copy_from_slice(row);
            allocation.initialised.insert(range.clone());
        }
        allocation.used(operation, &self.host.clock, true, ranges);
        Ok(())
    }
}
