//! What the agent spends on a JVM with thousands of parked threads.

use std::thread;
use std::time::{Duration, Instant};

use crate::lab::{DEFAULT_FLAGS, Lab, rows};
use crate::pair::Pair;
use crate::process;
use crate::sections::seconds_or;

const THREADS: u64 = 5_000;
const DEFAULT_SECONDS: f64 = 10.0;
/// For the compilers to finish, and the writer to catch up.
const SETTLING: Duration = Duration::from_secs(2);

pub fn run(lab: &Lab) -> bool {
    println!("Processor time with idle threads, in % of one core (no target)");
    println!(
        "  {:<28}{:>16}{:>16}{:>16}{:>18}",
        "", "agent's threads", "whole process", "untraced", "more descriptors"
    );
    let mut pair = Pair::start(lab, &lab.jdk, DEFAULT_FLAGS);
    measure("none", &mut pair, rest);
    pair.round(&format!("idle {THREADS}"));
    measure(&THREADS.to_string(), &mut pair, rest);
    measure(&format!("{THREADS}, and one half busy"), &mut pair, |pair, seconds| {
        pair.rounds_for("deflate", seconds);
    });
    pair.finish();
    let report = lab.take_report();
    let parked = rows(&report).find(|row| row["class"] == "Threads" && row["name"] == "park");
    assert_eq!(parked.expect("the idle threads are recorded")["calls"], THREADS);
    true
}

fn rest(_: &mut Pair, seconds: f64) {
    thread::sleep(Duration::from_secs_f64(seconds));
}

fn measure(name: &str, pair: &mut Pair, spend: fn(&mut Pair, f64)) {
    let traced = pair.traced.pid;
    let untraced = pair.untraced.pid;
    let read = || [process::agent_cpu_seconds(traced), process::cpu_seconds(traced), process::cpu_seconds(untraced)];
    thread::sleep(SETTLING);
    let before = read();
    let started = Instant::now();
    spend(pair, seconds_or(DEFAULT_SECONDS));
    let seconds = started.elapsed().as_secs_f64();
    let after = read();
    assert!(after[0] > 0.0, "none of the agent's threads was found");
    let percents = [0, 1, 2].map(|column| format!("{:>16.2}", 100.0 * (after[column] - before[column]) / seconds));
    let descriptors = process::descriptors(traced) as i64 - process::descriptors(untraced) as i64;
    println!("  {name:<28}{}{descriptors:>18}", percents.concat());
}
