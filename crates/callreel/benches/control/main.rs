//! What it costs to attach to a running JVM on JDK 25, to have been attached, to record little of it, and to sample.
//!
//! usage: scripts/bench control [attach | stopped | budget | rare | soak | sample]...
//! Exits with a failure if a figure misses its target. `CALLREEL_BENCH_SECONDS` (25 by default) is how long each JVM
//! that runs H2 gets to warm up and be measured. The soak takes `CALLREEL_SOAK_MINUTES` (20 by default).

mod attach;
mod h2;
#[allow(dead_code, reason = "shared with the benchmark of recording")]
#[path = "../record/lab.rs"]
mod lab;
mod sampling;
#[path = "../record/sections.rs"]
mod sections;
#[allow(dead_code, reason = "shared with the benchmark of recording")]
#[path = "../record/server.rs"]
mod server;
mod soak;

use std::process::ExitCode;

fn main() -> ExitCode {
    sections::run(
        &[
            ("attach", attach::run),
            ("stopped", h2::stopped),
            ("budget", h2::budget),
            ("rare", h2::rare_class),
            ("soak", soak::run),
            ("sample", sampling::run),
        ],
        &[],
    )
}
