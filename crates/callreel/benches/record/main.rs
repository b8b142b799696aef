//! What recording costs with default flags, how true its figures are, and the memory that it takes.
//!
//! usage: scripts/bench record [SECTION...] [h2 | javac | xalan | jackson | jsoup | lucene]...
//! The sections are listed below. Naming programs limits the sections that run real programs to those.
//! Exits with a failure if a figure misses its target. The files go under `target/tmp` and take up to 6 GB.
//! `CALLREEL_BENCH_SECONDS` replaces the time for which each program runs.

mod accuracy;
mod allocations;
mod call;
mod counted;
mod first;
mod hand_offs;
mod idle;
mod lab;
mod labels;
mod memory;
mod pair;
mod process;
mod programs;
mod ring;
mod sections;
#[allow(dead_code, reason = "shared with the benchmark of running JVMs")]
mod server;
mod shares;
mod slowdown;
mod threads;
mod trace;
mod watch;

use std::process::ExitCode;

use sections::verdict;

fn main() -> ExitCode {
    sections::run(
        &[
            ("programs", |lab| slowdown::run(lab, 25)),
            ("jdk17", |lab| slowdown::run(lab, 17)),
            ("jdk8", |lab| slowdown::run(lab, 8)),
            ("threads", threads::run),
            ("first", first::run),
            ("shares", shares::run),
            ("call", call::run),
            ("counted", counted::run),
            ("memory", memory::run),
            ("ring", ring::run),
            ("idle", idle::run),
            ("trace", trace::run),
            ("accuracy", accuracy::run),
            ("alloc", allocations::run),
            ("tomcat", labels::with_postgresql),
            ("tomcat-h2", labels::with_h2),
            ("urls", labels::ring_memory),
            ("watch", watch::run),
            ("hand-offs", hand_offs::run),
        ],
        &programs::ALL.map(|program| program.name),
    )
}
