//! The least time in which memory serves `muldiv`: three streams read and one written, with only
//! additions between them, over huge pages and into a buffer that is reused.

use std::alloc::{Layout, alloc, handle_alloc_error};
use std::cell::RefCell;
use std::process::ExitCode;

use bench_harness::{Bench, Result, WallClock, Workload};
use rayon::prelude::*;

const HUGE_PAGE: usize = 2 << 20;

type Loop = fn(&mut [f32], [&[f32]; 3]);

fn main() -> ExitCode {
    bench_harness::main(|options| {
        let mut case = options.case(Workload::Muldiv)?;
        let len = case.inputs[0].data.len();
        let sources = [0, 1, 2].map(|k| {
            let source = buffer(len, k + 1);
            source.copy_from_slice(&case.inputs[k].data);
            &*source
        });
        case.expected = vec![(0..len).map(|i| sources.iter().map(|s| s[i]).sum()).collect()];
        let bench = Bench::new(&case, options, &WallClock);
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx") {
            // SAFETY: the CPU has AVX.
            time(&bench, "non_temporal", sources, |out, all| unsafe { add_streaming(out, all) })?;
        }
        time(&bench, "plain", sources, add)
    })
}

fn time(bench: &Bench, variant: &str, sources: [&[f32]; 3], add: Loop) -> Result {
    let len = sources[0].len();
    let out = RefCell::new(buffer(len, 0));
    let share = len.div_ceil(rayon::current_num_threads()).next_multiple_of(16);
    let call = || {
        let mut out = out.borrow_mut();
        let shares = out.par_chunks_mut(share).enumerate();
        shares.for_each(|(k, out)| add(out, sources.map(|source| &source[k * share..])));
    };
    bench.time(variant, call, |()| vec![out.borrow().to_vec()])
}

/// Leaks a buffer that starts on a cache line. `skew` moves it onto other cache sets.
fn buffer(len: usize, skew: usize) -> &'static mut [f32] {
    let offset = skew * 272;
    let layout = Layout::from_size_align((offset + len) * 4, HUGE_PAGE).expect("the size fits");
    // SAFETY: the layout is not empty, and the slice is an initialised part of the allocation.
    unsafe {
        let base = alloc(layout);
        if base.is_null() {
            handle_alloc_error(layout);
        }
        #[cfg(target_os = "linux")]
        libc::madvise(base.cast(), layout.size(), libc::MADV_HUGEPAGE);
        base.write_bytes(0, layout.size());
        std::slice::from_raw_parts_mut(base.cast::<f32>().add(offset), len)
    }
}

fn add(out: &mut [f32], [a, b, c]: [&[f32]; 3]) {
    for (((out, a), b), c) in out.iter_mut().zip(a).zip(b).zip(c) {
        *out = a + b + c;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn add_streaming(out: &mut [f32], [a, b, c]: [&[f32]; 3]) {
    use std::arch::x86_64::{_mm_sfence, _mm256_add_ps, _mm256_loadu_ps, _mm256_stream_ps};

    assert!(out.len().is_multiple_of(8) && out.as_ptr().addr().is_multiple_of(32));
    assert!([a, b, c].iter().all(|source| source.len() >= out.len()));
    for i in (0..out.len()).step_by(8) {
        // SAFETY: the bounds and the alignment are asserted above.
        unsafe {
            let load = |source: &[f32]| _mm256_loadu_ps(source.as_ptr().add(i));
            let sum = _mm256_add_ps(_mm256_add_ps(load(a), load(b)), load(c));
            _mm256_stream_ps(out.as_mut_ptr().add(i), sum);
        }
    }
    _mm_sfence();
}
