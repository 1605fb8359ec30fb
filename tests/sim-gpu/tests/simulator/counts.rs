//! The counters and the virtual timeline, against figures worked out by hand.

use cudarc::driver::{result, sys};

use crate::gpu::{self, Kernel, Stream};
use crate::sim::{self, Timeline, Traffic, alone};

#[test]
#[ignore = "needs the simulated driver"]
fn traffic_shows_widths_and_coalescing() {
    alone(&[], || {
        let _context = gpu::start();
        let (x, y) = (gpu::to_device(&[1.0f32; 4096]), gpu::allocate(4096).unwrap());
        let ((), counts) = sim::measure(|| {
            let body = "y[i] = {x[16 * i], x[0], 0, 0};";
            Kernel::new("const float* x, float4* y", body).run(2, 128, &[x, y]).unwrap();
        });
        assert_eq!([counts.launches, counts.module_loads, counts.host_waits], [1, 1, 1]);
        let [loads, stores]: [Traffic; 2] = [counts.loads, counts.stores];
        assert_eq!(loads.bytes_by_width, [0, 0, 2 * 4 * 256, 0, 0]);
        assert_eq!([loads.requests, loads.sectors, loads.footprint], [16, 8 * 32 + 8, 256 * 32]);
        assert_eq!(stores.bytes_by_width, [0, 0, 0, 0, 4096]);
        assert_eq!([stores.requests, stores.sectors, stores.footprint], [8, 8 * 16, 4096]);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_rare_branch_does_not_split_the_store_after_it() {
    alone(&[], || {
        let _context = gpu::start();
        let body =
            "float v = x[i]; if (__builtin_expect(i % 8 == 0, 0)) v = sinf(v * i); x[i] = v;";
        let (kernel, x) = (Kernel::new("float* x", body), gpu::to_device(&[1e4f32; 32]));
        assert_eq!(sim::measure(|| kernel.run(1, 32, &[x]).unwrap()).1.stores.requests, 1);
    });
}

/// Doubles 16 chunks by way of three streams.
fn pipeline(slots: usize) -> Timeline {
    const CHUNK: usize = 1 << 15;
    let kernel = Kernel::new("float* x", "x[i] *= 2;");
    let [up, compute, down] = [(); 3].map(|()| Stream::new());
    let (input, output) = (gpu::pinned(16 * CHUNK), gpu::pinned(16 * CHUNK));
    input.iter_mut().zip(0..).for_each(|(value, index)| *value = index as f32);
    let mut slots: Vec<_> =
        (0..slots).map(|_| (gpu::allocate(4 * CHUNK).unwrap(), down.record())).collect();
    sim::reset_counters();
    let start = up.record();
    for (input, output) in input.chunks(CHUNK).zip(output.chunks_mut(CHUNK)) {
        let (x, free) = &mut slots[0];
        up.wait_for(*free);
        up.upload(*x, input).unwrap();
        compute.wait_for(up.record());
        compute.launch(kernel, CHUNK as u32 / 256, 256, &[*x]).unwrap();
        down.wait_for(compute.record());
        down.download(output, *x).unwrap();
        *free = down.record();
        slots.rotate_left(1);
    }
    let end = down.record();
    down.synchronize().unwrap();
    assert!(input.iter().zip(output).all(|(x, y)| *y == 2.0 * x));
    let timeline = sim::counters().timeline;
    // SAFETY: both events are alive.
    let milliseconds = unsafe { result::event::elapsed(start, end) }.unwrap();
    assert_eq!(milliseconds, (timeline.total as f64 / 1e6) as f32);
    timeline
}

#[test]
#[ignore = "needs the simulated driver"]
fn one_slot_cannot_overlap_and_three_can() {
    alone(&[], || {
        let _context = gpu::start();
        let (one, three) = (pipeline(1), pipeline(3));
        assert_eq!(one.total, one.upload + one.compute + one.download);
        assert_eq!(three.total, three.upload + (three.compute + three.download) / 16);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_rectangle_is_copied_from_registered_memory() {
    alone(&[], || {
        let _context = gpu::start();
        let (mut host, x) = (Vec::from_iter(0..20u8), gpu::to_device(&[0u8; 6]));
        let rectangle = sys::CUDA_MEMCPY2D {
            srcXInBytes: 1,
            srcY: 2,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_HOST,
            srcHost: host.as_ptr().cast(),
            srcDevice: 0,
            srcArray: std::ptr::null_mut(),
            srcPitch: 5,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: std::ptr::null_mut(),
            dstDevice: x,
            dstArray: std::ptr::null_mut(),
            dstPitch: 3,
            WidthInBytes: 2,
            Height: 2,
        };
        // SAFETY: the vector outlives its registration, and holds the rectangle.
        let ((), counts) = sim::measure(|| unsafe {
            sys::cuMemHostRegister_v2(host.as_mut_ptr().cast(), 20, 0).result().unwrap();
            sys::cuMemcpy2D_v2(&rectangle).result().unwrap();
            sys::cuMemHostUnregister(host.as_mut_ptr().cast()).result().unwrap();
        });
        assert_eq!(gpu::to_host::<u8>(x, 6), [11, 12, 0, 16, 17, 0]);
        assert_eq!(
            [counts.bytes_uploaded, counts.pageable_copies, counts.peak_pinned_bytes],
            [4, 0, 20]
        );
    });
}
