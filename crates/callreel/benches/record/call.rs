//! The cost of one call of a tiny recursive method.

use callreel_testkit::run as run_to_end;

use crate::lab::{Lab, Tracer, median, number};
use crate::verdict;

const WARM_UP_CALLS: u64 = 2_000_000;
const CALLS: u64 = 40_000_000;
const RUNS: usize = 3;
const TRACERS: [(&str, Tracer); 4] = [
    ("untraced", Tracer::None),
    ("JFR, no stacks", Tracer::Jfr("Recursion::descend")),
    ("adaptive", Tracer::Callreel("--include Recursion::descend")),
    ("exact", Tracer::Callreel("--include Recursion::descend --timing exact")),
];

/// All for one call.
struct Cost {
    /// By the program's own clock, which leaves out what is written after the last call.
    in_loop_ns: f64,
    /// The process's elapsed time, less that of a process which only warms up.
    to_exit_ns: f64,
    bytes: f64,
}

pub fn run(lab: &Lab) -> bool {
    println!("A tiny recursive method: {} M calls, elapsed ns a call, median of {RUNS} runs", CALLS / 1_000_000);
    // In turns, so that a slow spell of the machine falls on all alike.
    let runs = [(); RUNS].map(|()| TRACERS.map(|(_, tracer)| measure(lab, tracer)));
    println!("  {:<16} {:>12} {:>12} {:>12}", "", "in the loop", "to the exit", "bytes a call");
    let [_, jfr, adaptive, exact] = std::array::from_fn(|index| {
        let typical = |figure: fn(&Cost) -> f64| median(runs.iter().map(|costs| figure(&costs[index])));
        let (in_loop_ns, to_exit_ns) = (typical(|cost| cost.in_loop_ns), typical(|cost| cost.to_exit_ns));
        let bytes = typical(|cost| cost.bytes);
        println!("  {:<16} {in_loop_ns:>12.1} {to_exit_ns:>12.1} {bytes:>12.1}", TRACERS[index].0);
        Cost { in_loop_ns, to_exit_ns, bytes }
    });
    // The targets are for the time with the files written, which both tracers finish only as the JVM exits.
    let judge = |name: &str, ours: Cost, least: f64| {
        let (in_loop, to_exit) = (jfr.in_loop_ns / ours.in_loop_ns, jfr.to_exit_ns / ours.to_exit_ns);
        let figure = format!("JFR / {name}: {to_exit:.1} to the exit ({in_loop:.1} in the loop)");
        verdict(&figure, &least.to_string(), to_exit >= least)
    };
    judge("adaptive", adaptive, 7.0) & judge("exact", exact, 2.5)
}

fn measure(lab: &Lab, tracer: Tracer) -> Cost {
    let [(idle, _), (busy, bytes)] = [0, CALLS].map(|calls| {
        let arguments = [WARM_UP_CALLS, calls].map(|calls| calls.to_string());
        let finished = run_to_end(lab.java(tracer).arg("Recursion").args(arguments)).success();
        let kept = lab.take_file(tracer).inspect(|kept| assert_eq!(kept.calls, WARM_UP_CALLS + calls));
        (finished, kept.map_or(0, |kept| kept.bytes))
    });
    Cost {
        in_loop_ns: number(&busy.stdout, "elapsed_ns") as f64 / CALLS as f64,
        to_exit_ns: (busy.elapsed.as_secs_f64() - idle.elapsed.as_secs_f64()) * 1e9 / CALLS as f64,
        bytes: bytes as f64 / (WARM_UP_CALLS + CALLS) as f64,
    }
}
