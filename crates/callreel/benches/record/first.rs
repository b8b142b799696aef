//! How much slower the real programs' first round is, in which their classes are loaded and rewritten.

use crate::lab::{DEFAULT_FLAGS, Lab, Tracer, median};
use crate::pair::{Round, median_slowdown};
use crate::programs::{self, Program};
use crate::server::Server;
use crate::verdict;

const RUNS: usize = 5;
const MOST_SLOWDOWN: f64 = 2.0;

pub fn run(lab: &Lab) -> bool {
    println!("The first round, median of {RUNS} pairs of JVMs");
    let mut is_met = true;
    for program in programs::chosen() {
        let rounds = [(); RUNS].map(|()| measure(lab, program));
        let slowdown = median_slowdown(&rounds);
        let untraced_ms = median(rounds.map(|round| round.untraced_ms));
        let figure = format!("{}: {slowdown:.2} times the untraced {untraced_ms:.0} ms", program.name);
        is_met &= verdict(&figure, &MOST_SLOWDOWN.to_string(), slowdown <= MOST_SLOWDOWN);
    }
    is_met
}

/// One JVM exits before the other starts, or its compilers would still be at work during the other's round.
fn measure(lab: &Lab, program: Program) -> Round {
    let [untraced, traced] = [Tracer::None, DEFAULT_FLAGS].map(|tracer| {
        let mut server = Server::start_as(lab, &mut lab.plain_java(tracer));
        let turn = server.turn(program.name);
        server.finish();
        turn
    });
    assert_eq!(traced.result, untraced.result, "recording changed the result of {}", program.name);
    program.assert_recorded(&lab.take_report());
    Round { untraced_ms: untraced.ms, traced_ms: traced.ms }
}
