//! The cost of one call of a tiny recursive method.

use std::hint::black_box;
use std::time::Instant;

use callreel_testkit::run as run_to_end;

use crate::lab::{Lab, Tracer, has_async_profiler, median, number};
use crate::verdict;

const WARM_UP_CALLS: u64 = 2_000_000;
const CALLS: u64 = 40_000_000;
/// It is so much slower that it gets this many times fewer calls.
const ASYNC_PROFILER_DIVISOR: u64 = 20;
const RUNS: usize = 3;
pub const ADAPTIVE: Tracer = Tracer::Callreel("--include Recursion::descend");
const TRACERS: [(&str, Tracer); 5] = [
    ("untraced", Tracer::None),
    ("JFR, no stacks", Tracer::Jfr("Recursion::descend")),
    ("adaptive", ADAPTIVE),
    ("adaptive, dual", Tracer::Callreel("--include Recursion::descend --clock dual")),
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

impl Cost {
    fn print(self, name: &str) -> Self {
        println!("  {name:<16} {:>12.1} {:>12.1} {:>12.1}", self.in_loop_ns, self.to_exit_ns, self.bytes);
        self
    }
}

pub fn run(lab: &Lab) -> bool {
    println!("A tiny recursive method: {} M calls, elapsed ns a call, median of {RUNS} runs", CALLS / 1_000_000);
    // In turns, so that a slow spell of the machine falls on all alike.
    let runs = [(); RUNS].map(|()| (TRACERS.map(|(_, tracer)| measure(lab, tracer, 1)), two_readings_ns()));
    println!("  {:<16} {:>12} {:>12} {:>12}", "", "in the loop", "to the exit", "bytes a call");
    let [_, jfr, adaptive, dual, exact] = std::array::from_fn(|index| {
        let typical = |figure: fn(&Cost) -> f64| median(runs.iter().map(|(costs, _)| figure(&costs[index])));
        let (in_loop_ns, to_exit_ns) = (typical(|cost| cost.in_loop_ns), typical(|cost| cost.to_exit_ns));
        Cost { in_loop_ns, to_exit_ns, bytes: typical(|cost| cost.bytes) }.print(TRACERS[index].0)
    });
    if has_async_profiler() {
        measure(lab, Tracer::AsyncProfiler("Recursion.descend"), ASYNC_PROFILER_DIVISOR).print("async-profiler");
    }
    // The targets are for the time with the files written, which both tracers finish only as the JVM exits.
    let against_jfr = |name: &str, ours: &Cost, least: f64| {
        let (in_loop, to_exit) = (jfr.in_loop_ns / ours.in_loop_ns, jfr.to_exit_ns / ours.to_exit_ns);
        let figure = format!("JFR / {name}: {to_exit:.1} to the exit ({in_loop:.1} in the loop)");
        verdict(&figure, &least.to_string(), to_exit >= least)
    };
    let readings_ns = median(runs.iter().map(|(_, readings_ns)| *readings_ns));
    let (over_readings, dual_ratio) = (exact.to_exit_ns / readings_ns, dual.to_exit_ns / adaptive.to_exit_ns);
    against_jfr("adaptive", &adaptive, 20.0)
        & against_jfr("exact", &exact, 3.0)
        & verdict(
            &format!("exact / two readings of {readings_ns:.1} ns: {over_readings:.2}"),
            "1.15",
            over_readings <= 1.15,
        )
        & verdict(&format!("dual / wall clock: {dual_ratio:.2}"), "1.3", dual_ratio <= 1.3)
        & verdict(&format!("adaptive: {:.2} bytes a call", adaptive.bytes), "3.6", adaptive.bytes <= 3.6)
}

fn measure(lab: &Lab, tracer: Tracer, divisor: u64) -> Cost {
    let (warm_up_calls, calls) = (WARM_UP_CALLS / divisor, CALLS / divisor);
    let [(idle, _), (busy, bytes)] = [0, calls].map(|calls| {
        let arguments = [warm_up_calls, calls].map(|calls| calls.to_string());
        let finished = run_to_end(lab.java(tracer).arg("Recursion").args(arguments)).success();
        let kept = lab.take_file(tracer).inspect(|kept| assert_eq!(kept.calls, warm_up_calls + calls));
        (finished, kept.map_or(0, |kept| kept.bytes))
    });
    Cost {
        in_loop_ns: number(&busy.stdout, "elapsed_ns") as f64 / calls as f64,
        to_exit_ns: (busy.elapsed.as_secs_f64() - idle.elapsed.as_secs_f64()) * 1e9 / calls as f64,
        bytes: bytes as f64 / (warm_up_calls + calls) as f64,
    }
}

/// Of the processor's counter or, where callreel reads none, of the system's clock.
fn two_readings_ns() -> f64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    let read = || unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    let read = Instant::now;
    let started = Instant::now();
    for _ in 0..CALLS {
        black_box((read(), read()));
    }
    started.elapsed().as_secs_f64() * 1e9 / CALLS as f64
}
