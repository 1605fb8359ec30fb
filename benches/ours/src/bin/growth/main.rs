//! Runs jobs whose cost could grow faster than they do, at one size and at ten times that.
//!
//! It prints a Markdown table. With arguments, it runs only the jobs whose names hold them all.

mod jobs;
mod memory;

use std::time::{Duration, Instant};

/// Each job runs this often, each time on a new thread, which has no plans yet.
const RUNS: usize = 7;

/// The median time, and the peak bytes beyond the job's inputs.
fn measure(job: &jobs::Job, size: usize) -> (Duration, usize) {
    let work = (job.prepare)(size);
    tensor_fn::empty_cache();
    let time = || {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let mut times = Vec::new();
    let bytes = memory::peak_of(|| {
        for _ in 0..RUNS {
            times.push(std::thread::scope(|threads| threads.spawn(time).join().unwrap()));
        }
    });
    times.sort();
    (times[RUNS / 2], bytes)
}

fn main() {
    let filter: Vec<String> = std::env::args().skip(1).collect();
    println!("| Job | Size | Time | At 10 times the size | Memory | At 10 times the size |");
    println!("|---|---|--:|--:|--:|--:|");
    for job in jobs::ALL.iter().filter(|job| filter.iter().all(|word| job.name.contains(word))) {
        let [(time, bytes), (longer, more)] = [1, 10].map(|times| measure(job, times * job.size));
        println!(
            "| {} | {} {} | {time:.1?} | {:.1} times | {:.2} MB | {:.1} times |",
            job.name,
            job.size,
            job.unit,
            longer.div_duration_f64(time),
            bytes as f64 / 1e6,
            more as f64 / bytes as f64,
        );
    }
}
