//! How long `explain`, `check` and `diff` take beside `report`, on a generated file and on recordings of javac.

use std::fs;
use std::path::Path;
use std::process::Command;

use callreel_testkit::{Jdk, measure, run};

use crate::{TIMEOUT, summed_up, verdict, workload};

/// For each trace that is read.
const MAX_RATIO: f64 = 3.0;
const ROUNDS: usize = 5;

fn callreel(command: &str, files: &[&Path]) -> Command {
    let mut callreel = Command::new(env!("CARGO_BIN_EXE_callreel"));
    callreel.arg(command).args(files);
    callreel
}

pub fn beside_report(path: &Path) -> bool {
    workload::write(path, 60_000_000).expect("the recording can be written");
    println!("Our format: 60 M events that wander through 10,000 methods");
    let on_generated = compare(path, path, "at most 999999999 **::method1 per **::method0");

    let jdk = Jdk::new(25);
    let folder = path.parent().expect("the trace is in a folder");
    let sources = "java.base/java/util/concurrent/locks/";
    run(jdk.command("jar").arg("xf").arg(jdk.home.join("lib/src.zip")).arg(sources).current_dir(folder)).success();
    let files: Vec<_> = fs::read_dir(folder.join(sources)).unwrap().map(|entry| entry.unwrap().path()).collect();
    let [old, new] = ["-g:none", "-g"].map(|debugging| {
        let trace = folder.join(format!("javac{debugging}.trace"));
        let mut record = callreel("record", &[]);
        // `check` needs every call's caller.
        record.args(["--mode", "trace"]);
        record.arg("-o").arg(&trace).arg("--").arg(jdk.program("javac")).args(&files).current_dir(folder);
        run(record.args([debugging, "--patch-module", "java.base=java.base", "-d", "classes"])).success();
        trace
    });
    println!("javac compiling java.util.concurrent.locks, without and with -g");
    on_generated & compare(&old, &new, "at most 999999999 Attr::attribTree per JavaCompiler::attribute")
}

fn compare(old: &Path, new: &Path, budget: &str) -> bool {
    let baseline = new.with_extension("calls");
    fs::write(&baseline, format!("callreel baseline 1\n{budget}\n")).expect("the baseline can be written");
    run(callreel("check", &[&baseline, new]).arg("--update")).success();
    let mut commands = [
        ("report", 1.0, callreel("report", &[new])),
        ("explain", 1.0, callreel("explain", &[new])),
        ("check, with a budget", 1.0, callreel("check", &[&baseline, new])),
        ("diff, for each side", 2.0, callreel("diff", &[old, new])),
    ];
    // In turns, so that a slow period of the machine falls on all alike.
    let rounds = [(); ROUNDS].map(|()| commands.each_mut().map(|(.., command)| measure(command, TIMEOUT)));
    let usages = [0, 1, 2, 3].map(|index| summed_up(rounds.iter().map(|round| round[index]).collect()));
    let report_s = usages[0].elapsed.as_secs_f64();
    println!("  report: {report_s:.3} s, {} MB", usages[0].peak_bytes / 1_000_000);
    let verdicts = commands.iter().zip(usages).skip(1).map(|((name, sides, _), usage)| {
        let seconds = usage.elapsed.as_secs_f64() / sides;
        let megabytes = usage.peak_bytes / 1_000_000;
        let figure = format!("{name}: {:.2} times ({seconds:.3} s, {megabytes} MB)", seconds / report_s);
        verdict(figure, MAX_RATIO.to_string(), seconds <= MAX_RATIO * report_s)
    });
    verdicts.filter(|is_met| !is_met).count() == 0
}
