//! How much longer a program that does nothing takes, from the command to its exit.

use callreel_testkit::run as run_to_end;

use crate::lab::{Lab, Tracer, median};
use crate::verdict;

const RUNS: usize = 15;
const TRACERS: [Tracer; 3] = [Tracer::None, Tracer::Callreel("--mode trace"), Tracer::Jfr("Recursion::descend")];

pub fn run(lab: &Lab) -> bool {
    println!("Start-up and exit of a small program, median of {RUNS} runs");
    let runs = [(); RUNS].map(|()| {
        TRACERS.map(|tracer| {
            run_to_end(lab.plain_java(tracer).args(["Recursion", "0", "0"])).success().elapsed.as_secs_f64() * 1e3
        })
    });
    let [ours_ms, jfr_ms] = [1, 2].map(|tracer| median(runs.iter().map(|run| run[tracer] - run[0])));
    println!("  untraced {:.0} ms; JFR adds {jfr_ms:.0} ms", median(runs.iter().map(|run| run[0])));
    verdict(&format!("callreel record adds {ours_ms:.0} ms"), "50 ms", ours_ms <= 50.0)
}
