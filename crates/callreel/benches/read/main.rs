//! How fast `report` is beside dmtracedump, and how fast and small it stays on our own format.
//!
//! usage: scripts/bench read [dmtracedump | 100m | 1000m | answers | annotations | html | heap]...
//! Exits with a failure if a figure misses its target. The files go under `target/tmp` and take up to 3 GB.

mod answers;
mod heap;
mod memory;
mod workload;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use callreel_testkit::{Usage, checker, measure, run, tool};
use serde_json::Value;

const MIN_SPEED_UP: f64 = 40.0;
const MIN_JSON_SPEED_UP: f64 = 20.0;
const MIN_EVENTS_A_SECOND: f64 = 150e6;
const MAX_MEMORY_BYTES: u64 = 256_000_000;
const TIMEOUT: Duration = Duration::from_secs(120);

/// Writes its trace to the path, and tells whether the targets were met.
type Case = fn(&Path) -> bool;

fn main() -> ExitCode {
    let chosen: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a scratch folder can be made");
    let cases: [(&str, Case); 7] = [
        ("dmtracedump", beside_dmtracedump),
        ("100m", |path| own_format(path, 100_000_000, 7)),
        ("1000m", |path| own_format(path, 1_000_000_000, 3)),
        ("answers", answers::beside_report),
        ("annotations", memory::many_annotations),
        ("html", memory::page_of_many_methods),
        ("heap", heap::beside_peers),
    ];
    assert!(
        chosen.iter().all(|name| cases.iter().any(|case| case.0 == name)),
        "choose from dmtracedump, 100m, 1000m, answers, annotations, html and heap"
    );
    let cases = cases.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|wanted| wanted == name));
    let misses = cases.filter(|(_, case)| !case(&folder.path().join("bench.trace"))).count();
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn report(path: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
    command.arg("report").arg(path);
    command
}

/// The median time and the highest memory of some runs.
fn typical(command: &mut Command, runs: usize) -> Usage {
    summed_up((0..runs).map(|_| measure(command, TIMEOUT)).collect())
}

fn summed_up(mut usages: Vec<Usage>) -> Usage {
    usages.sort_by_key(|usage| usage.elapsed);
    Usage { peak_bytes: usages.iter().map(|usage| usage.peak_bytes).max().unwrap_or(0), ..usages[usages.len() / 2] }
}

/// A fast report that lost calls would prove nothing.
fn assert_counts_every_call(path: &Path, events: u64) {
    let csv = run(report(path).arg("--csv")).success().stdout;
    let calls: u64 = csv.lines().skip(1).map(|line| line.split(',').nth(3).unwrap().parse::<u64>().unwrap()).sum();
    let info: Value = serde_json::from_str(&run(report(path).args(["--json", "--top", "0"])).success().stdout).unwrap();
    assert_eq!((calls * 2, &info["trace"]["complete"]), (events, &Value::Bool(true)));
}

fn verdict(figure: String, target: String, is_met: bool) -> bool {
    println!("  {figure:<58} target {target}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}

fn beside_dmtracedump(path: &Path) -> bool {
    run(Command::new("python3").arg(checker("make_big_trace.py")).arg(path)).success();
    fs::File::open(path).and_then(|file| file.sync_all()).expect("the trace reaches the disk");
    assert_counts_every_call(path, 7_100_000);
    println!("make_big_trace.py's default file: version 3, two clocks, 100 MB");
    // In turns, so that a slow period of the machine falls on all alike.
    let rounds = [(); 5].map(|()| {
        let theirs = typical(Command::new(tool("dmtracedump/usr/bin/dmtracedump")).arg(path), 1);
        [theirs, typical(&mut report(path), 5), typical(report(path).arg("--json"), 3)]
    });
    let [theirs, ours, as_json] = [0, 1, 2].map(|index| summed_up(rounds.iter().map(|round| round[index]).collect()));
    for (name, usage) in [("dmtracedump", theirs), ("report", ours), ("report --json", as_json)] {
        println!("  {name:<14} {:>7.3} s {:>5} MB", usage.elapsed.as_secs_f64(), usage.peak_bytes / 1_000_000);
    }
    let judge = |name: &str, usage: Usage, least: f64| {
        let speed_up = theirs.elapsed.div_duration_f64(usage.elapsed);
        verdict(format!("{name} is {speed_up:.1} times as fast"), format!("{least}"), speed_up >= least)
    };
    judge("report", ours, MIN_SPEED_UP) & judge("report --json", as_json, MIN_JSON_SPEED_UP)
}

fn own_format(path: &Path, events: u64, runs: usize) -> bool {
    workload::write(path, events).expect("the recording can be written");
    assert_counts_every_call(path, events);
    let megabytes = fs::metadata(path).expect("the recording exists").len() / 1_000_000;
    println!(
        "Our format: {} M events, {megabytes} MB, {} workers",
        events / 1_000_000,
        callreel_source::default_workers()
    );
    let Usage { elapsed, peak_bytes } = typical(&mut report(path), runs);
    let rate = events as f64 / elapsed.as_secs_f64();
    let speed = format!("{:.0} M events a second ({:.2} s)", rate / 1e6, elapsed.as_secs_f64());
    let memory = format!("{} MB resident at the peak", peak_bytes / 1_000_000);
    verdict(speed, format!("{} M", MIN_EVENTS_A_SECOND / 1e6), rate >= MIN_EVENTS_A_SECOND)
        & verdict(memory, format!("{} MB", MAX_MEMORY_BYTES / 1_000_000), peak_bytes <= MAX_MEMORY_BYTES)
}
