//! What `--mode trace` costs. It has no target.

use crate::call::{self, FEW_CALLS};
use crate::lab::{Lab, Tracer};
use crate::pair::{Pair, median_slowdown};
use crate::programs;
use crate::sections::seconds_or;

const TRACER: Tracer = Tracer::Callreel("--mode trace --max-size 1T");
/// For each program. Files grow by gigabytes a minute, so this is short, and warm is less warm than elsewhere.
const DEFAULT_SECONDS: f64 = 18.0;

pub fn run(lab: &Lab) -> bool {
    println!("--mode trace (no target)");
    let exact = Tracer::Callreel("--mode trace --timing exact");
    call::compare(lab, [("adaptive timing", TRACER, FEW_CALLS), ("exact timing", exact, FEW_CALLS)]);
    println!("Real programs: the median of the last third of the rounds");
    for program in programs::chosen() {
        let third = seconds_or(DEFAULT_SECONDS) / 3.0;
        let mut pair = Pair::start(lab, &lab.jdk, TRACER);
        let cold = pair.rounds_for(program.name, 2.0 * third);
        let warm = pair.rounds_for(program.name, third);
        pair.finish();
        let kept = lab.take_file();
        println!(
            "  {:<8} {:>5.1} times untraced after {} rounds, {:.1} bytes a call",
            program.name,
            median_slowdown(&warm),
            cold.len(),
            kept.bytes as f64 / kept.calls as f64,
        );
    }
    true
}
