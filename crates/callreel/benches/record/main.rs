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

use std::env;
use std::process::ExitCode;

use lab::Lab;

/// Prints its figures, and says whether they meet their targets.
type Section = fn(&Lab) -> bool;

const SECTIONS: [(&str, Section); 6] = [
    ("call", call::run),
    ("javac", programs::javac),
    ("h2", programs::h2),
    ("accuracy", accuracy::run),
    ("memory", memory::run),
    ("alloc", allocations::run),
];

fn main() -> ExitCode {
    let chosen: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no section {unknown:?}; choose from {}", names.join(", "));
        return ExitCode::from(2);
    }
    let lab = Lab::new();
    let sections = SECTIONS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|wanted| wanted == name));
    let misses = sections.filter(|(_, section)| !section(&lab)).count();
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn verdict(figure: &str, target: &str, is_met: bool) -> bool {
    println!("  {figure:<58} target {target}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}
