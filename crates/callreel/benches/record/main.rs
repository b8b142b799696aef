//! What recording costs beside JFR's method tracing on JDK 25, how true its times are, and the memory that it takes.
//!
//! usage: scripts/bench record [call | threads | start | javac | h2 | xml | accuracy | memory | alloc]...
//! Exits with a failure if a figure misses its target. The files go under `target/tmp` and take up to 6 GB.
//! `CALLREEL_BENCH_SECONDS` (40 by default) is how long each program runs under each tracer. async-profiler joins
//! `call` and the programs if `ASYNC_PROFILER` names its library.

mod accuracy;
mod allocations;
mod call;
mod lab;
mod memory;
mod programs;
mod sections;
#[allow(dead_code, reason = "shared with the benchmark of running JVMs")]
mod server;
mod start;
mod threads;

use std::process::ExitCode;

use sections::verdict;

fn main() -> ExitCode {
    sections::run(&[
        ("call", call::run),
        ("threads", threads::run),
        ("start", start::run),
        ("javac", programs::javac),
        ("h2", programs::h2),
        ("xml", programs::xml),
        ("accuracy", accuracy::run),
        ("memory", memory::run),
        ("alloc", allocations::run),
    ])
}
