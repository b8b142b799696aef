//! The cost of one call of a tiny recursive method.

use callreel_testkit::run as run_to_end;

use crate::lab::{DEFAULT_FLAGS, Lab, Tracer, median, number, rows};
use crate::verdict;

const METHOD: &str = "Recursion::descend";
const RUNS: usize = 3;
const LEAST_RATIO: f64 = 30.0;
/// Each gets calls for a few seconds, which drowns the variation of a JVM's start.
const MANY_CALLS: u64 = 1_000_000_000;
pub const FEW_CALLS: u64 = 30_000_000;

/// A name, a tracer and the calls to time.
pub type Case<'a> = (&'a str, Tracer<'a>, u64);

/// For one call.
pub struct Cost {
    /// By the program's own clock, which leaves out what is written after the last call.
    in_loop_ns: f64,
    /// The process's elapsed time, less that of a process which only warms up.
    to_exit_ns: f64,
}

pub fn run(lab: &Lab) -> bool {
    let [_, ours, timing, tracing] = compare(
        lab,
        [
            ("untraced", Tracer::None, MANY_CALLS),
            ("callreel", DEFAULT_FLAGS, MANY_CALLS),
            ("JFR's timing", Tracer::JfrTiming(METHOD), FEW_CALLS),
            ("JFR's tracing", Tracer::JfrTracing(METHOD), FEW_CALLS),
        ],
    );
    // The target is for the time with the files written, which both finish only as the JVM exits.
    let against = |name: &str, peer: Cost| {
        let in_loop = peer.in_loop_ns / ours.in_loop_ns;
        let to_exit = peer.to_exit_ns / ours.to_exit_ns;
        let figure = format!("JFR's {name} / callreel: {to_exit:.0} to the exit ({in_loop:.0} in the loop)");
        verdict(&figure, &LEAST_RATIO.to_string(), to_exit >= LEAST_RATIO)
    };
    against("timing", timing) & against("tracing", tracing)
}

/// Prints a table.
pub fn compare<const CASES: usize>(lab: &Lab, cases: [Case; CASES]) -> [Cost; CASES] {
    println!("A tiny recursive method: elapsed ns a call, median of {RUNS} runs");
    // In turns, so that a slow period of the machine falls on all alike.
    let runs = [(); RUNS].map(|()| cases.map(|(_, tracer, calls)| measure(lab, tracer, calls)));
    println!("  {:<16} {:>12} {:>12}", "", "in the loop", "to the exit");
    std::array::from_fn(|index| {
        let in_loop_ns = median(runs.iter().map(|costs| costs[index].in_loop_ns));
        let to_exit_ns = median(runs.iter().map(|costs| costs[index].to_exit_ns));
        println!("  {:<16} {in_loop_ns:>12.2} {to_exit_ns:>12.2}", cases[index].0);
        Cost { in_loop_ns, to_exit_ns }
    })
}

fn measure(lab: &Lab, tracer: Tracer, calls: u64) -> Cost {
    let warm_up_calls = calls / 10;
    let [idle, busy] = [0, calls].map(|calls| {
        let arguments = [warm_up_calls, calls].map(|calls| calls.to_string());
        let finished = run_to_end(lab.plain_java(tracer).arg("Recursion").args(arguments)).success();
        if let Some(kept) = take_calls(lab, tracer) {
            assert_eq!(kept, warm_up_calls + calls, "calls were lost");
        }
        finished
    });
    Cost {
        in_loop_ns: number(&busy.stdout, "elapsed_ns") as f64 / calls as f64,
        to_exit_ns: (busy.elapsed.as_secs_f64() - idle.elapsed.as_secs_f64()) * 1e9 / calls as f64,
    }
}

/// Those of the recursive method in the tracer's last file, which is removed.
pub fn take_calls(lab: &Lab, tracer: Tracer) -> Option<u64> {
    match tracer {
        Tracer::None => None,
        Tracer::Callreel(_) => {
            let report = lab.take_report();
            let row = rows(&report).find(|row| row["name"] == "descend");
            Some(row.map_or(0, |row| row["calls"].as_u64().unwrap()))
        }
        Tracer::JfrTiming(_) => {
            let events = lab.take_jfr_file("print --events jdk.MethodTiming");
            // Each event has the total so far.
            let totals = events.lines().filter_map(|line| line.trim().strip_prefix("invocations = "));
            Some(totals.map(|total| total.parse().unwrap()).max().unwrap_or(0))
        }
        Tracer::JfrTracing(_) => Some(number(&lab.take_jfr_file("summary"), "jdk.MethodTrace")),
    }
}
