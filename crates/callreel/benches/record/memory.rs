//! The agent's memory: the JVM's peak resident set, less that of the same run untraced.

use std::fs::{self, File};
use std::io;
use std::process::Command;
use std::time::Duration;

use callreel_analysis::units::counted;
use callreel_testkit::{measure, run as run_to_end};

use crate::lab::{Lab, OUR_FILE, Tracer, number};
use crate::verdict;

const BASE_BYTES: u64 = 128 << 20;
const BYTES_PER_THREAD: u64 = 4 << 10;
const TIMEOUT: Duration = Duration::from_secs(120);

pub fn run(lab: &Lab) -> bool {
    println!("Peak resident memory beyond the untraced run's, with the trace going down a pipe");
    // A long run would fill a disk, and /dev/null would never make the buffers queue up.
    run_to_end(Command::new("mkfifo").arg(lab.path(OUR_FILE))).success();
    let is_met = case(lab, "platform", 2, 20) & case(lab, "platform", 10_000, 0) & case(lab, "virtual", 10_000, 0);
    fs::remove_file(lab.path(OUR_FILE)).unwrap();
    is_met
}

fn case(lab: &Lab, kind: &str, threads: u64, seconds: u64) -> bool {
    // Untraced, the program's memory is level from the start.
    let (untraced_bytes, _) = peak(lab, Tracer::None, kind, threads, seconds.min(2));
    let pipe = lab.path(OUR_FILE);
    let drain = std::thread::spawn(|| io::copy(&mut File::open(pipe).unwrap(), &mut io::sink()).unwrap());
    let (traced_bytes, stderr) = peak(lab, Tracer::Callreel("--include Recursion::descend"), kind, threads, seconds);
    let calls = counted(number(&stderr, "calls"), "call");
    assert!(stderr.contains(&format!(": {calls}, ")) && !stderr.contains("Incomplete"), "calls were lost:\n{stderr}");

    let megabytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let extra = |bytes: u64| megabytes(bytes) - megabytes(untraced_bytes);
    let threads_text = counted(threads, &format!("{kind} thread"));
    println!("  {threads_text}, {calls}, {:.0} MB of trace", megabytes(drain.join().unwrap()));
    let mut figure = format!("  {:.1} MB", extra(traced_bytes));
    if seconds > 0 {
        let early = extra(number(&stderr, "early_peak_kb") << 10);
        figure += &format!(" after {seconds} s, and {early:.1} MB after {} s", seconds / 4);
    }
    let most = megabytes(BASE_BYTES + BYTES_PER_THREAD * threads);
    verdict(&figure, &format!("{most:.0} MB"), extra(traced_bytes) <= most)
}

/// The peak in bytes, and stderr.
fn peak(lab: &Lab, tracer: Tracer, kind: &str, threads: u64, seconds: u64) -> (u64, String) {
    let mut java = lab.java(tracer);
    java.args(["Footprint", kind, &threads.to_string(), &seconds.to_string()]);
    let usage = measure(java.stderr(File::create(lab.path("stderr.txt")).unwrap()), TIMEOUT);
    (usage.peak_bytes, fs::read_to_string(lab.path("stderr.txt")).unwrap())
}
