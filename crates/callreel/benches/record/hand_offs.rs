//! What following work across threads costs, and the memory that reading many tasks takes.

use std::time::Duration;

use callreel_testkit::{measure, run as run_to_end};

use crate::lab::{Lab, OUR_FILE, Tracer, median, numbers};
use crate::verdict;

const RUNS: usize = 3;
const MOST_NS: f64 = 300.0;
const MOST_PERCENT: f64 = 10.0;
const MOST_MEMORY_RATIO: f64 = 1.5;
const SIDES: [&str; 2] = ["--no-hand-offs", ""];

/// The nanoseconds of a round without and with hand-offs, for each pair of JVMs.
fn rounds(lab: &Lab, work: &str) -> [[f64; 2]; RUNS] {
    [(); RUNS].map(|()| {
        SIDES.map(|flags| {
            let output = run_to_end(lab.java(Tracer::Callreel(flags)).arg("Handing").args(work.split(' '))).success();
            median(numbers(&output.stdout, "round_ns").iter().map(|ns| *ns as f64))
        })
    })
}

pub fn run(lab: &Lab) -> bool {
    println!("Hand-offs, against --no-hand-offs: median of {RUNS} pairs of JVMs");
    let ns = median(rounds(lab, "pool 7 100000").map(|[without, with]| (with - without) / 1e5));
    let tasks =
        run_to_end(lab.callreel().args(["query", OUR_FILE, "select count(*) from tasks where number"])).success();
    assert!(tasks.stdout.contains("700000"), "{}", tasks.stdout);
    let mut is_met =
        verdict(&format!("a request's task in a pool: {ns:.0} ns more"), &MOST_NS.to_string(), ns < MOST_NS);

    let megabytes = [2, 20].map(|rounds| {
        run_to_end(lab.java(Tracer::Callreel("")).args(["Handing", "pool", &rounds.to_string(), "100000"])).success();
        measure(lab.callreel().args(["report", OUR_FILE, "--view", "requests"]), Duration::from_secs(600)).peak_bytes
            as f64
            / 1e6
    });
    let figure = format!("reading 200,000 and 2 M tasks: {megabytes:.0?} MB");
    is_met &= verdict(&figure, &format!("{MOST_MEMORY_RATIO} times"), megabytes[1] < megabytes[0] * MOST_MEMORY_RATIO);

    for (name, work) in [
        ("parallel streams in requests", "stream 9 200"),
        ("a million virtual threads", "virtual 0 1000000"),
        ("the same, all started by one request", "virtual 1 1000000"),
    ] {
        let percent = median(rounds(lab, work).map(|[without, with]| 100.0 * (with / without - 1.0)));
        is_met &= verdict(&format!("{name}: {percent:+.1} %"), &MOST_PERCENT.to_string(), percent < MOST_PERCENT);
    }
    is_met
}
