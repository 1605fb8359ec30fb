//! Bugs planted in how the host orders its work, each beside the order that is right.

use cudarc::driver::{result, sys};

use crate::gpu::{self, Kernel, Stream, code};
use crate::sim::{alone, finds};

/// Runs `scenario` with its wait, which must pass, and without, which must be found.
#[track_caller]
fn needs_its_wait(finding: &str, scenario: impl Fn(Stream, Stream, &dyn Fn())) {
    let run = |waits: bool| {
        let _context = gpu::start();
        let (first, second) = (Stream::new(), Stream::new());
        scenario(first, second, &|| second.wait_for(if waits { first } else { second }.record()));
    };
    alone(&[], || run(true));
    finds(finding, || run(false));
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_missing_wait_is_found_though_the_result_is_right() {
    needs_its_wait("kernel `k` on stream", |first, second, wait| {
        let (kernel, x) = (Kernel::new("float* x", "x[i] += 1;"), gpu::allocate(8).unwrap());
        first.upload(x, &[1.0f32, 2.0]).unwrap();
        wait();
        second.launch(kernel, 1, 2, &[x]).unwrap();
        second.synchronize().unwrap();
        assert_eq!(gpu::to_host::<f32>(x, 2), [2.0, 3.0]);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_write_must_wait_for_every_reader() {
    needs_its_wait("which reads them", |first, second, wait| {
        let x = gpu::to_device(&[0.0f32; 4]);
        first.download(gpu::pinned(4), x).unwrap();
        second.download(gpu::pinned(4), x).unwrap();
        wait();
        second.zero(x + 12, 4).unwrap();
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn allocation_and_free_are_ordered_on_their_own_stream_only() {
    needs_its_wait("without waiting for the allocation", |first, second, wait| {
        let x = first.allocate(4).unwrap();
        wait();
        second.zero(x, 4).unwrap();
    });
    needs_its_wait("the free on stream", |first, second, wait| {
        let x = gpu::allocate(4).unwrap();
        first.zero(x, 4).unwrap();
        wait();
        second.free(x).unwrap();
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn two_copies_through_one_pinned_buffer() {
    needs_its_wait("race in pinned memory", |first, second, wait| {
        let (x, y, staging) =
            (gpu::to_device(&[7.0f32]), gpu::allocate(4).unwrap(), gpu::pinned(1));
        first.download(staging, x).unwrap();
        wait();
        second.upload(y, staging).unwrap();
        second.synchronize().unwrap();
        assert_eq!(gpu::to_host::<f32>(y, 1), [7.0]);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn streams_may_share_an_allocation_byte_by_byte() {
    let _context = gpu::start();
    let (kernel, x) = (Kernel::new("char* x", "x[2 * i] = i;"), gpu::allocate(200).unwrap());
    Stream::new().launch(kernel, 1, 100, &[x]).unwrap();
    Stream::new().launch(kernel, 1, 100, &[x + 1]).unwrap();
    result::ctx::synchronize().unwrap();
    assert!(gpu::to_host::<u8>(x, 200).into_iter().eq((0..200).map(|index| index / 2)));
}

#[test]
#[ignore = "needs the simulated driver"]
fn only_blocking_streams_take_turns_with_the_default_stream() {
    let run = |kind| {
        let _context = gpu::start();
        let (stream, x) =
            (Stream(result::stream::create(kind).unwrap()), gpu::allocate(4).unwrap());
        for stream in [Stream::DEFAULT, stream, Stream::DEFAULT] {
            stream.zero(x, 4).unwrap();
        }
    };
    alone(&[], || run(result::stream::StreamKind::Default));
    finds("race between streams", || run(result::stream::StreamKind::NonBlocking));
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_download_is_poisoned_until_the_host_waits() {
    extern "C" fn double(value: *mut std::ffi::c_void) {
        // SAFETY: it is given the pinned float below.
        unsafe { *value.cast::<f32>() *= 2.0 };
    }
    alone(&[], || {
        let _context = gpu::start();
        let (stream, x, host) = (Stream::new(), gpu::to_device(&[7.0f32]), gpu::pinned(1));
        stream.download(host, x).unwrap();
        Stream::new().synchronize().unwrap();
        assert!(host[0].is_nan());
        let event = stream.record();
        // SAFETY: the event is alive.
        let answers = std::iter::repeat_with(|| code(unsafe { result::event::query(event) }));
        assert!(answers.take_while(|&answer| answer == 600).count() > 0);
        assert_eq!(host[0], 7.0);

        stream.download(host, x).unwrap();
        // SAFETY: the function takes a float, which is leaked.
        unsafe { sys::cuLaunchHostFunc(stream.0, Some(double), host.as_mut_ptr().cast()) }
            .result()
            .unwrap();
        stream.synchronize().unwrap();
        assert_eq!(host[0], 14.0);
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn pinned_memory_is_left_alone_until_the_host_waits() {
    let run = |copy: fn(u64, &mut [f32]) -> gpu::Result, meddle: fn(&mut [f32])| {
        let _context = gpu::start();
        let (x, host) = (gpu::to_device(&[7.0f32]), gpu::pinned(1));
        copy(x, host).unwrap();
        meddle(host);
        Stream::DEFAULT.synchronize().unwrap();
    };
    let upload = |x, host: &mut [f32]| Stream::DEFAULT.upload(x, host);
    let download = |x, host: &mut [f32]| Stream::DEFAULT.download(host, x);
    // SAFETY: the memory is not used again.
    let free = |host: &mut [f32]| unsafe { result::free_host(host.as_mut_ptr().cast()) }.unwrap();
    finds("changed pinned memory without waiting for an upload", || {
        run(upload, |host| host[0] = 1.0)
    });
    finds("changed pinned memory without waiting for a download", || {
        run(download, |host| host[0] = 1.0)
    });
    finds("released without waiting", || run(upload, free));
}

#[test]
#[ignore = "needs the simulated driver"]
fn bad_copies_and_frees() {
    let with_memory = |test: fn(u64)| {
        let _context = gpu::start();
        test(gpu::allocate(16).unwrap());
    };
    fn copy(target: u64, source: u64) {
        // SAFETY: the simulator checks both ranges.
        unsafe { result::memcpy_dtod_sync(target, source, 8) }.unwrap();
    }
    finds("out of bounds", || {
        with_memory(|x| assert_eq!(code(Stream::DEFAULT.upload(x, &[0u8; 17])), 1))
    });
    finds("overlap", || with_memory(|x| copy(x + 4, x)));
    finds("download of memory that was never written", || {
        with_memory(|x| {
            Stream::DEFAULT.zero(x, 8).unwrap();
            copy(x, x + 8);
            gpu::to_host::<u8>(x, 8);
        });
    });
    finds("is freed", || {
        with_memory(|x| assert_eq!([x, x].map(|x| code(Stream::DEFAULT.free(x))), [0, 1]))
    });
}

#[test]
#[ignore = "needs the simulated driver"]
fn contexts_are_per_thread_and_handles_die() {
    finds("no current context", || {
        let _context = gpu::start();
        assert_eq!(std::thread::spawn(|| code(gpu::allocate(4))).join().unwrap(), 201);
    });
    finds("destroyed", || {
        let _context = gpu::start();
        let stream = Stream::new();
        // SAFETY: the simulator survives the later use.
        unsafe { result::stream::destroy(stream.0) }.unwrap();
        assert_eq!(code(stream.synchronize()), 400);
    });
    finds("different contexts", || {
        let _context = gpu::start();
        let (kernel, mut own) = (Kernel::new("", ""), std::ptr::null_mut());
        // SAFETY: the parameters are optional.
        unsafe { sys::cuCtxCreate_v4(&mut own, std::ptr::null_mut(), 0, 0) }.result().unwrap();
        assert_eq!(code(kernel.run(1, 1, &[])), 400);
    });
}
