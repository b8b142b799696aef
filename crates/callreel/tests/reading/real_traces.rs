//! Traces from real Android devices, against figures that other readers confirm.

use std::fs;

use callreel_testkit::shared;
use serde_json::Value;

use crate::support::*;

const SAMPLED: [&str; 4] =
    ["perflib-streaming.trace", "firefox-regular.trace.gz", "firefox-streaming.trace.gz", "yamp-legacy.trace"];

#[test]
fn every_real_trace_has_its_expected_figures() {
    let expected: Value = serde_json::from_slice(&fs::read(shared("traces/expected.json")).unwrap()).unwrap();
    let files = expected["files"].as_object().unwrap();
    assert_eq!(files.len(), 9);
    for (name, expected) in files {
        let report = assert_matches_oracle(&shared("traces").join(name));
        let trace = &report["trace"];
        let figures = figures(&report);
        let is_sampled = SAMPLED.contains(&name.as_str());
        assert_eq!(trace["mode"], if is_sampled { "sample" } else { "trace" }, "{name}");
        assert_eq!(trace["complete"], true, "{name}");
        for (ours, theirs) in [
            ("version", "version"),
            ("events", "events"),
            ("threads", "threads_with_events"),
            ("listed_threads", "threads"),
            ("listed_methods", "methods"),
            ("unlisted_methods", "method_ids_missing_from_table"),
        ] {
            assert_eq!(trace[ours], expected[theirs], "{name}: {ours}");
        }
        let repairs = trace["repairs"].as_object().unwrap();
        for (repair, count) in repairs {
            assert_eq!(count, expected["repairs"].get(repair).unwrap_or(&0.into()), "{name}: {repair}");
        }
        let partial: u64 = list(&report["methods"]).iter().map(|row| row["partial"].as_u64().unwrap()).sum();
        assert_eq!(partial, repairs.values().filter_map(Value::as_u64).sum::<u64>(), "{name}");
        for (clock, rows) in expected["top_by_exclusive"].as_object().unwrap() {
            for row in list(rows) {
                let (calls, times) = figures[&name_in_report(row)];
                assert_eq!(calls, row["calls"].as_u64().filter(|_| !is_sampled), "{name}: {row}");
                assert_eq!(times[usize::from(clock != "wall")], nanoseconds(row), "{name}: {row}");
            }
        }
    }
}

#[test]
fn a_sampled_trace_shows_no_counts_as_text() {
    let report = text(&["report"], &shared("traces/yamp-legacy.trace"));
    let header = report.lines().find(|line| line.ends_with("  method")).unwrap();
    assert!(report.contains("The trace is sampled") && !header.contains("calls"), "{report}");
}

#[test]
fn dump_counts_calls_that_began_before_the_trace_as_open() {
    let dump = text(&["dump"], &shared("traces/perflib-basic.trace"));
    let starts: Vec<_> = dump.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(starts, ["version=3", "...<<", "..<<", ".<<", ".>>", "..>>", "..<<", ".<<", ".>>", "..>>"]);
    assert!(dump.contains("\n..>> AsyncTask #1 com.test.android.traceview.Basic bar ()I Basic.java\n"), "{dump}");
}
