//! Real programs behave as they do untraced, and an independent reader agrees about their traces.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use callreel_testkit::{Jdk, checker, h2_jar, run};
use serde_json::Value;

use crate::support::{Trace, files_in, java, number, on_jdks, programs};

on_jdks!(javac_traced_whole_writes_the_same_class_files);
fn javac_traced_whole_writes_the_same_class_files(jdk: &Jdk) {
    let folder = tempfile::tempdir().unwrap();
    let javac = |name: &str| {
        let mut javac = jdk.command("javac");
        let classes = folder.path().join(name);
        fs::create_dir(&classes).unwrap();
        javac.args(["-J-Xverify:all", "-encoding", "UTF-8", "-d"]).arg(classes).args(files_in(&programs().join("8")));
        javac
    };
    run(&mut javac("plain")).success();
    let (trace, traced) = Trace::record(&[], &javac("traced"));
    traced.success();

    let contents = |name: &str| -> Vec<_> {
        let files = files_in(&folder.path().join(name));
        files.iter().map(|file| (file.file_name().unwrap().to_owned(), fs::read(file).unwrap())).collect()
    };
    assert!(contents("plain").len() > 10 && contents("plain") == contents("traced"));
    let report = trace.report(&[]);
    assert!(report.is_complete() && number(&report.0["trace"]["calls"]) > 1_000_000);
    let written = &report.method("com.sun.tools.javac.jvm.ClassWriter", "writeClassFile")["calls"];
    assert_eq!(number(written), contents("plain").len() as u64);
}

#[test]
fn the_oracle_finds_the_same_calls_and_times_in_h2() {
    for (clock, timing) in [("wall", "adaptive"), ("dual", "adaptive"), ("cpu", "exact"), ("wall", "exact")] {
        let mut queries = java(&Jdk::new(25));
        let programs: Vec<_> = std::env::split_paths(queries.get_args().last().unwrap()).collect();
        queries.arg("-cp").arg(std::env::join_paths(programs.into_iter().chain([h2_jar()])).unwrap()).arg("Queries");
        let (trace, traced) = Trace::record(&["--clock", clock, "--timing", timing], &queries);
        assert_eq!(traced.success().stdout, "23505\n5050\n");

        let oracle = run(Command::new("python3").arg(checker("art_oracle.py")).arg(trace.path())).success();
        let oracle: Value = serde_json::from_str(&oracle.stdout).unwrap();
        let report = trace.report(&[]);
        assert_eq!(oracle["events"], report.0["trace"]["events"]);
        assert_eq!(oracle["warnings"], Value::Array(Vec::new()));
        let rows = oracle["profile"].as_array().unwrap().iter();
        let theirs: HashMap<_, _> = rows.map(|row| (row["name"].as_str().unwrap(), row)).collect();
        assert!(theirs.len() > 1000 && theirs.len() == report.rows().len());
        for ours in report.rows() {
            let [class, name, signature] = ["class", "name", "signature"].map(|key| ours[key].as_str().unwrap());
            let theirs = theirs[format!("{class}.{name} {signature}").as_str()];
            assert_eq!(ours["calls"], theirs["calls"]);
            for (our_clock, their_clock) in [("wall", "wall"), ("cpu", "thread-cpu")] {
                for time in ["inclusive", "exclusive"] {
                    let their_ns =
                        theirs[their_clock][format!("{time}_us")].as_f64().map(|us| (us * 1000.0).round() as u64);
                    assert_eq!(ours[our_clock][format!("{time}_ns")].as_u64(), their_ns, "{ours} against {theirs}");
                }
            }
        }
    }
}
