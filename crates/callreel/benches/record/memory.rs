//! The agent's memory: the JVM's peak resident set, less that of the same run untraced.

use std::fs::{self, File};
use std::thread;
use std::time::Duration;

use callreel_testkit::measure;

use crate::call::take_calls;
use crate::lab::{DEFAULT_FLAGS, Lab, Tracer, number};
use crate::pair::Pair;
use crate::sections::{seconds_or, verdict};
use crate::server::Server;
use crate::{process, programs};

const BASE_BYTES: u64 = 128 << 20;
const BYTES_PER_BUSY_THREAD: u64 = 64 << 10;
/// Rising, since a peak never falls.
const BUSY_THREADS: [u64; 3] = [2, 200, 1_000];
const MANY_THREADS: u64 = 10_000;
/// For each number of busy threads.
const DEFAULT_SECONDS: f64 = 20.0;
const TIMEOUT: Duration = Duration::from_secs(120);

pub fn run(lab: &Lab) -> bool {
    println!("Peak resident memory beyond the untraced run's, with a fixed heap");
    // A virtual thread is busy only while it has a carrier.
    let carriers = thread::available_parallelism().unwrap().get() as u64;
    real_work(lab) & tiny_work(lab, "platform", MANY_THREADS) & tiny_work(lab, "virtual", carriers)
}

/// Thousands of methods are counted here, and each thread has a counter for each.
fn real_work(lab: &Lab) -> bool {
    let jobs = programs::for_crowds();
    let mut pair = Pair { untraced: Server::start(lab), traced: Server::start_as(lab, &mut lab.java(DEFAULT_FLAGS)) };
    let mut is_met = true;
    for threads in BUSY_THREADS {
        pair.rounds_for(&format!("crowd {threads} {} 1 {jobs}", 100u64.div_ceil(threads)), seconds_or(DEFAULT_SECONDS));
        let peaks = [pair.untraced.pid, pair.traced.pid].map(process::peak_resident_bytes);
        is_met &= judge(&format!("{threads} threads of real work"), peaks, threads);
    }
    pair.finish();
    assert!(lab.take_file().calls > 1_000_000, "the work was not recorded");
    is_met
}

fn tiny_work(lab: &Lab, kind: &str, busy_threads: u64) -> bool {
    let peaks = [Tracer::None, DEFAULT_FLAGS].map(|tracer| {
        let mut java = lab.java(tracer);
        java.args(["Footprint", kind, &MANY_THREADS.to_string()]);
        let usage = measure(java.stderr(File::create(lab.path("stderr.txt")).unwrap()), TIMEOUT);
        let made = number(&fs::read_to_string(lab.path("stderr.txt")).unwrap(), "calls");
        if let Some(kept) = take_calls(lab, tracer) {
            assert_eq!(kept, made, "calls were lost");
        }
        usage.peak_bytes
    });
    judge(&format!("{MANY_THREADS} {kind} threads of tiny calls"), peaks, busy_threads)
}

fn judge(name: &str, [untraced_bytes, traced_bytes]: [u64; 2], busy_threads: u64) -> bool {
    let megabytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let extra = megabytes(traced_bytes) - megabytes(untraced_bytes);
    let most = megabytes(BASE_BYTES + BYTES_PER_BUSY_THREAD * busy_threads);
    verdict(&format!("{name}: {extra:.1} MB"), &format!("{most:.0} MB"), extra <= most)
}
