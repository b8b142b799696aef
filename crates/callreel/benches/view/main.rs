//! How soon and how smoothly the viewer shows large traces in Chromium, and in how much memory, beside speedscope.
//!
//! usage: scripts/bench view [100m | 10m | speedscope]...
//! Exits with a failure if a figure misses its target. The files go under `target/tmp` and take up to 1 GB.

#[path = "../read/workload.rs"]
mod workload;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use callreel_testkit::{run, tool, viewer_scenario};
use serde_json::Value;

const CALLREEL: &str = env!("CARGO_BIN_EXE_callreel");
const TRACE: &str = "bench.trace";

/// The scenario's key, a title, what to divide by, the unit, and the most that is allowed.
const FIGURES: [(&str, &str, f64, &str, Option<f64>); 10] = [
    ("address", "address printed", 1.0, "s", None),
    ("firstPicture", "first picture, with the heaviest methods", 1.0, "s", Some(3.0)),
    ("exactPicture", "that picture no longer a draft", 1.0, "s", None),
    ("indexed", "zoom index whole", 1.0, "s", None),
    ("median", "zoom or pan, median", 1.0, "ms", None),
    ("p95", "zoom or pan, 95th percentile", 1.0, "ms", Some(50.0)),
    ("flameGraph", "flame graph", 1.0, "s", None),
    ("timelineServerBytes", "server's peak on the timeline", 1e6, "MB", None),
    ("serverBytes", "server's peak with the other views", 1e6, "MB", Some(1000.0)),
    ("pageBytes", "page's peak", 1e6, "MB", Some(300.0)),
];

/// Works in the folder, and tells whether the targets were met.
type Case = fn(&Path) -> bool;

fn main() -> ExitCode {
    let chosen: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a scratch folder can be made");
    let cases: [(&str, Case); 3] =
        [("100m", |folder| viewer(folder, 100)), ("10m", |folder| viewer(folder, 10)), ("speedscope", speedscope)];
    assert!(chosen.iter().all(|name| cases.iter().any(|case| case.0 == name)), "choose from 100m, 10m and speedscope");
    let cases = cases.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|wanted| wanted == name));
    let misses = cases.filter(|(_, case)| !case(folder.path())).count();
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn write_trace(folder: &Path, million_calls: u64) {
    workload::write(&folder.join(TRACE), 2_000_000 * million_calls).expect("the recording can be written");
}

fn megabytes(file: &Path) -> u64 {
    fs::metadata(file).expect("the file exists").len() / 1_000_000
}

fn measured(scenario: &mut Command) -> Value {
    serde_json::from_str(&run(scenario).success().stdout).expect("the scenario prints JSON")
}

fn viewer(folder: &Path, million_calls: u64) -> bool {
    write_trace(folder, million_calls);
    println!("callreel view: {million_calls} M calls, {} MB", megabytes(&folder.join(TRACE)));
    let figures = measured(viewer_scenario(CALLREEL, folder, "bench").arg(TRACE));
    let misses = FIGURES.into_iter().filter(|&(key, title, scale, unit, most)| {
        let value = figures[key].as_f64().expect("the scenario gives every figure") / scale;
        let is_met = most.is_none_or(|most| value <= most);
        let verdict = most.map(|most| format!("target {most}: {}", if is_met { "met" } else { "MISSED" }));
        println!("  {title:<42} {value:>7.2} {unit:<2}  {}", verdict.unwrap_or_default());
        !is_met
    });
    misses.count() == 0
}

/// It has no target: it is what users would otherwise try.
fn speedscope(folder: &Path) -> bool {
    const EXPORT: &str = "bench.speedscope.json";
    write_trace(folder, 10);
    run(Command::new(CALLREEL).args(["convert", TRACE, "--to", "speedscope", "-o", EXPORT]).current_dir(folder))
        .success();
    println!("speedscope: 10 M calls in its own format, {} MB", megabytes(&folder.join(EXPORT)));
    let app = tool("speedscope/node_modules/speedscope/dist/release/index.html");
    let outcome = measured(viewer_scenario(CALLREEL, folder, "speedscope").arg(app).arg(EXPORT));
    let what = outcome["problem"].as_str().unwrap_or("it was open");
    let seconds = outcome["seconds"].as_f64().unwrap_or(0.0);
    let memory = outcome["pageBytes"].as_f64().map(|bytes| format!("; its page's peak was {:.0} MB", bytes / 1e6));
    println!("  after {seconds:.1} s {what}{}", memory.unwrap_or_default());
    true
}
