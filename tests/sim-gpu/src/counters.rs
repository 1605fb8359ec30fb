//! What the simulated driver counts. The tests include this file too, to share the layout.

/// Totals over all devices and threads since the last reset.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Counters {
    /// Bytes of device memory that are allocated now.
    pub device_bytes: u64,
    /// The most that `device_bytes` has been.
    pub peak_device_bytes: u64,
    /// Bytes of host memory that are pinned or registered now.
    pub pinned_bytes: u64,
    /// The most that `pinned_bytes` has been.
    pub peak_pinned_bytes: u64,
    /// Allocations of device memory.
    pub allocations: u64,
    /// Allocations and registrations of pinned memory.
    pub pinned_allocations: u64,
    /// Kernels launched.
    pub launches: u64,
    /// Calls of the driver's entry points, launches included.
    pub driver_calls: u64,
    /// Modules loaded.
    pub module_loads: u64,
    /// Calls that make the host wait for a device, whether or not it was busy.
    pub host_waits: u64,
    /// Streams that have run a kernel.
    pub kernel_streams: u64,
    /// Copies in any direction.
    pub copies: u64,
    /// Bytes copied from host to device.
    pub bytes_uploaded: u64,
    /// Bytes copied from device to host.
    pub bytes_downloaded: u64,
    /// Bytes copied from device to device. Between two that are not linked, they count as
    /// downloaded and uploaded instead.
    pub bytes_copied: u64,
    /// Copies from or to host memory that is not pinned.
    pub pageable_copies: u64,
    /// Instructions executed, counted once a warp.
    pub instructions: u64,
    /// What kernels loaded from global memory.
    pub loads: Traffic,
    /// What kernels stored to global memory.
    pub stores: Traffic,
    /// What kernels updated atomically in global memory.
    pub atomics: Traffic,
    /// The virtual timeline.
    pub timeline: Timeline,
}

/// Kernels' accesses of one kind to global memory, a module's own tables aside.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Traffic {
    /// Bytes that threads asked for.
    pub bytes: u64,
    /// The same, by the width of a thread's access: 1, 2, 4, 8 and 16 bytes.
    pub bytes_by_width: [u64; 5],
    /// Instructions executed, counted once a warp.
    pub requests: u64,
    /// The 32-byte sectors that each request touched, summed. A full warp's coalesced request
    /// touches as many sectors as its width has bytes.
    pub sectors: u64,
    /// Bytes in the sectors that each launch touched, summed: the traffic behind a perfect cache.
    pub footprint: u64,
}

/// Virtual nanoseconds. They show what can overlap, and say nothing of a real GPU's speed.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Timeline {
    /// From the reset to the end of the last operation.
    pub total: u64,
    /// How long the upload engine was busy.
    pub upload: u64,
    /// How long kernels, fills and copies within a device ran.
    pub compute: u64,
    /// How long the download engine was busy.
    pub download: u64,
}
