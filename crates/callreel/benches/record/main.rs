//! What recording costs beside JFR's method tracing on JDK 25, how true its times are, and the memory that it takes.
//!
//! usage: scripts/bench record [call | javac | h2 | accuracy | memory | alloc]...
//! Exits with a failure if a figure misses its target. The files go under `target/tmp` and take up to 4 GB.
//! `CALLREEL_BENCH_SECONDS` (25 by default, 120 at most) is how long javac and H2 run under each tracer.

mod accuracy;
mod allocations;
mod call;
mod lab;
mod memory;
mod programs;
mod sections;

use std::process::ExitCode;

use sections::verdict;

fn main() -> ExitCode {
    sections::run(&[
        ("call", call::run),
        ("javac", programs::javac),
        ("h2", programs::h2),
        ("accuracy", accuracy::run),
        ("memory", memory::run),
        ("alloc", allocations::run),
    ])
}
