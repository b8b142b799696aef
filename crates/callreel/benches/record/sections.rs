//! Runs the sections that the command line names, or else all.

use std::env;
use std::process::ExitCode;

use crate::lab::Lab;

/// Prints its figures, and says whether they meet their targets.
type Section = fn(&Lab) -> bool;

/// The command line may also name `subjects`, which sections ask about through [`is_named`].
pub fn run(sections: &[(&str, Section)], subjects: &[&str]) -> ExitCode {
    let names: Vec<_> = sections.iter().map(|(name, _)| *name).chain(subjects.iter().copied()).collect();
    let mut words = env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    if let Some(unknown) = words.find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no {unknown:?}; choose from {}", names.join(", "));
        return ExitCode::from(2);
    }
    let lab = Lab::new();
    let runs_all = !sections.iter().any(|(name, _)| is_named(name));
    let sections = sections.iter().filter(|(name, _)| runs_all || is_named(name));
    let misses = sections.filter(|(_, section)| !section(&lab)).count();
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn is_named(name: &str) -> bool {
    env::args().skip(1).any(|word| word == name)
}

/// How long a program gets to warm up and be measured.
pub fn seconds_or(default: f64) -> f64 {
    env::var("CALLREEL_BENCH_SECONDS").map_or(default, |text| text.parse().unwrap())
}

pub fn verdict(figure: &str, target: &str, is_met: bool) -> bool {
    println!("  {figure:<58} target {target}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}
