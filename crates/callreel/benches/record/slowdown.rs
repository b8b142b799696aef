//! How much slower the real programs run once warm, and how fast their files grow then. Warm is the last third.

use std::fs;

use callreel_testkit::Jdk;

use crate::lab::{DEFAULT_FLAGS, Lab, OUR_FILE, calls, median, rows, traced_calls};
use crate::pair::{Pair, Round, median_slowdown};
use crate::programs::{self, Program};
use crate::sections::{seconds_or, verdict};

const MOST_SLOWDOWN: f64 = 1.5;
const MOST_BYTES_PER_CALL: f64 = 0.05;

pub fn run(lab: &Lab, jdk: u32) -> bool {
    println!("Real programs on JDK {jdk}, all methods instrumented: the median of the warm rounds");
    let mut is_met = true;
    for program in programs::chosen() {
        if program.runs_on(jdk) {
            is_met &= measure(lab, &Jdk::new(jdk), program);
        } else {
            println!("  {}: its build needs a later JDK", program.name);
        }
    }
    is_met
}

fn measure(lab: &Lab, jdk: &Jdk, program: Program) -> bool {
    let Program { name, .. } = program;
    let third = seconds_or(program.seconds) / 3.0;
    let file_bytes = || fs::metadata(lab.path(OUR_FILE)).unwrap().len();
    let mut pair = Pair::start(lab, jdk, DEFAULT_FLAGS);
    let cold = pair.rounds_for(name, 2.0 * third);
    let cold_bytes = file_bytes();
    let warm = pair.rounds_for(name, third);
    let warm_bytes = file_bytes() - cold_bytes;
    pair.finish();
    let report = lab.take_report();
    program.assert_recorded(&report);

    // Every round does the same work, so this needs no time range, which counters follow only roughly.
    let rounds = cold.len() + warm.len();
    let all_calls = rows(&report).map(calls).sum::<u64>() as f64;
    let calls_per_round = all_calls / rounds as f64;
    let bytes_per_call = warm_bytes as f64 / (calls_per_round * warm.len() as f64);
    let traced_percent = 100.0 * rows(&report).map(traced_calls).sum::<u64>() as f64 / all_calls;
    let counted_methods = rows(&report).filter(|row| traced_calls(row) < calls(row)).count();
    println!(
        "  {name}: {rounds} rounds of {:.1} M calls, {traced_percent:.2} % traced; {counted_methods} of {} methods counted",
        calls_per_round / 1e6,
        rows(&report).count(),
    );
    // The ratio of the sums shows stalls that the median hides.
    let sum = |side: fn(&Round) -> f64| warm.iter().map(side).sum::<f64>();
    println!(
        "    {:.0} ms against {:.0} untraced; {:.2} times by the sums; first round {:.2} times",
        median(warm.iter().map(|round| round.traced_ms)),
        median(warm.iter().map(|round| round.untraced_ms)),
        sum(|round| round.traced_ms) / sum(|round| round.untraced_ms),
        cold[0].slowdown(),
    );
    let slowdown = median_slowdown(&warm);
    let figure = format!("  {name}, warm: {slowdown:.2} times untraced");
    let is_fast = verdict(&figure, &MOST_SLOWDOWN.to_string(), slowdown <= MOST_SLOWDOWN);
    let figure = format!("  {name}, file: {bytes_per_call:.4} bytes a call");
    is_fast & verdict(&figure, &MOST_BYTES_PER_CALL.to_string(), bytes_per_call < MOST_BYTES_PER_CALL)
}
