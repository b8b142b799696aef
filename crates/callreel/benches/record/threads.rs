//! The processor time of the whole process, agent included, as the threads that share real work multiply.

use crate::lab::{DEFAULT_FLAGS, Lab};
use crate::pair::{Pair, median_slowdown};
use crate::sections::{seconds_or, verdict};
use crate::{process, programs};

const THREADS: [u32; 3] = [2, 8, 200];
/// How often a round does each job, on all its threads together.
const TIMES: u32 = 200;
/// Small, so that a round of 200 threads takes about a second.
const SIZE: u32 = 2;
/// For each number of threads. The warm-up takes twice as long.
const DEFAULT_SECONDS: f64 = 25.0;
const MOST_RATIO: f64 = 1.7;

pub fn run(lab: &Lab) -> bool {
    let jobs = programs::for_crowds();
    println!("Processor time with busy threads that each run: {jobs}");
    let seconds = seconds_or(DEFAULT_SECONDS);
    let mut pair = Pair::start(lab, &lab.jdk, DEFAULT_FLAGS);
    // On one thread, since a crowd would starve the compilers.
    pair.rounds_for(&format!("crowd 1 {} {SIZE} {jobs}", TIMES / 10), 2.0 * seconds);
    let mut is_met = true;
    for threads in THREADS {
        let order = format!("crowd {threads} {} {SIZE} {jobs}", TIMES / threads);
        // Contention takes paths that have not been compiled yet.
        pair.round(&order);
        let pids = [pair.untraced.pid, pair.traced.pid];
        let before = pids.map(process::cpu_seconds);
        let rounds = pair.rounds_for(&order, seconds);
        let [untraced, traced] = [0, 1].map(|side| process::cpu_seconds(pids[side]) - before[side]);
        let ratio = traced / untraced;
        let elapsed = median_slowdown(&rounds);
        let figure = format!("{threads} threads: {ratio:.2} times {untraced:.1} s (elapsed: {elapsed:.2} times)");
        is_met &= verdict(&figure, &MOST_RATIO.to_string(), ratio <= MOST_RATIO);
    }
    pair.finish();
    let report = lab.take_report();
    for program in programs::chosen().iter().filter(|program| jobs.contains(program.name)) {
        program.assert_recorded(&report);
    }
    is_met
}
