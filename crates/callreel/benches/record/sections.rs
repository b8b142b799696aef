//! Runs the sections that the command line names, or else all.

use std::env;
use std::process::ExitCode;

use crate::lab::Lab;

/// Prints its figures, and says whether they meet their targets.
type Section = fn(&Lab) -> bool;

pub fn run(sections: &[(&str, Section)]) -> ExitCode {
    let chosen: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<_> = sections.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no section {unknown:?}; choose from {}", names.join(", "));
        return ExitCode::from(2);
    }
    let lab = Lab::new();
    let sections = sections.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|wanted| wanted == name));
    let misses = sections.filter(|(_, section)| !section(&lab)).count();
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// How long a program gets to warm up and be measured.
pub fn seconds_or(default: f64) -> f64 {
    env::var("CALLREEL_BENCH_SECONDS").map_or(default, |text| text.parse().unwrap())
}

pub fn verdict(figure: &str, target: &str, is_met: bool) -> bool {
    println!("  {figure:<58} target {target}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}
