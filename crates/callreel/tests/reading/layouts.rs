//! One set of calls gives one report, however it is stored.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use callreel_art::leb128::{write_signed, write_unsigned};
use callreel_model::Action::{Enter, Return, Unknown, Unwind};
use callreel_model::Clocks;
use callreel_testkit::{AndroidEvent, AndroidLayout, AndroidTrace, checker, run};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

fn calls() -> Vec<AndroidEvent> {
    let main =
        [(Enter, 0, 10), (Enter, 1, 14), (Enter, 1, 300), (Unwind, 1, 420), (Return, 1, 70_000), (Enter, 2, 70_002)];
    let mut events = android_events(main);
    let worker = android_events([(Enter, 2, 310), (Return, 2, 390)]);
    events.splice(3..3, worker.into_iter().map(|event| AndroidEvent { thread: 2, ..event }));
    events
}

fn methods(file: &Path) -> Value {
    let report = json(&["report"], file);
    assert_eq!(report["trace"]["complete"], true, "{}: {}", file.display(), report["trace"]);
    report["methods"].clone()
}

#[test]
fn every_layout_gives_the_report_that_the_independent_reader_does() {
    let folder = tempdir().unwrap();
    for clocks in [Clocks::Dual, Clocks::Wall, Clocks::Cpu] {
        let reports = AndroidLayout::all(clocks).into_iter().map(|layout| {
            let path = save(&folder, &format!("{layout:?}"), AndroidTrace::new(layout, clocks, &calls()).bytes());
            assert_matches_oracle(&path)["methods"].clone()
        });
        let reports: Vec<_> = reports.collect();
        assert!(reports.iter().all(|report| *report == reports[0]), "{clocks:?}: {reports:#?}");
    }
}

#[test]
fn compression_and_stdin_are_detected_by_content() {
    let folder = tempdir().unwrap();
    for layout in [AndroidLayout::Records, AndroidLayout::Stream, AndroidLayout::PacketsB] {
        let bytes = AndroidTrace::new(layout, Clocks::Dual, &calls()).bytes();
        let expected = methods(&save(&folder, "plain.gz", &bytes));
        let two_members = [gzip(&bytes[..50]), gzip(&bytes[50..])].concat();
        for stored in [gzip(&bytes), two_members, zstd::encode_all(&bytes[..], 3).unwrap(), bytes] {
            let path = save(&folder, "a.trace", stored);
            assert_eq!(methods(&path), expected);
            let piped =
                run(callreel(&["report", "--json"], Path::new("-")).stdin(File::open(&path).unwrap())).success();
            assert_eq!(serde_json::from_str::<Value>(&piped.stdout).unwrap()["methods"], expected);
        }
    }
}

#[test]
fn the_two_files_of_a_trace_find_each_other() {
    let folder = tempdir().unwrap();
    let [split, stream] =
        [AndroidLayout::Records, AndroidLayout::Stream].map(|it| AndroidTrace::new(it, Clocks::Cpu, &calls()));
    let expected = methods(&save(&folder, "whole", split.bytes()));
    let key = save(&folder, "a.key", &split.text);
    let streamed = save(&folder, "b.trace", &stream.binary);
    let data = save(&folder, "c.data", &split.binary);
    for (alone, events, hint) in [(&key, 0, ".data file"), (&data, 8, ".key file"), (&streamed, 8, ".sec file")] {
        let report = json(&["report"], alone);
        assert_eq!((&report["trace"]["complete"], &report["trace"]["events"]), (&json!(false), &json!(events)));
        assert!(notes(&report, "cut")[0]["message"].as_str().unwrap().contains(hint), "{report}");
    }
    assert_eq!(notes(&json(&["info"], &streamed), "warning").len(), 1, "the clock is a guess");
    let data = save(&folder, "a.data.gz", gzip(&split.binary));
    let summary = save(&folder, "b.trace.sec", &stream.text);
    for path in [&key, &data, &folder.path().join("a"), &streamed, &summary] {
        assert_eq!(methods(path), expected, "{}", path.display());
    }
    assert_eq!(json(&["report", key.to_str().unwrap()], &data)["methods"], expected, "both halves count once");
}

#[test]
fn the_text_part_may_be_untidy() {
    let folder = tempdir().unwrap();
    let AndroidTrace { text, binary, .. } = AndroidTrace::new(AndroidLayout::Records, Clocks::Dual, &calls());
    let expected = methods(&save(&folder, "tidy", [text.as_bytes(), &binary].concat()));
    for (untidy, tail) in [
        (text.replace('\n', "\r\n"), "\r\n"),
        (text.replace('\n', "\n\n").replace("*end\n\n", "*end\n"), "\n"),
        (format!("\u{FEFF}{text}"), ""),
        (text.replace("vm=art", "vm=art\ncompilation-filter=a=b\nno equals sign"), ""),
        (
            text.replace("\tC1.java", "")
                .replace("C2.java", "(null)\t-1")
                .replace("0x0\t", "0\t")
                .replace("app.", "app/"),
            "",
        ),
        (text.replace("196610\tt2\n", ""), ""),
    ] {
        assert_eq!(
            methods(&save(&folder, "untidy", [untidy.as_bytes(), &binary, tail.as_bytes()].concat())),
            expected,
            "{untidy}"
        );
    }
}

#[test]
fn times_are_unwrapped_and_short_thread_ids_find_their_names() {
    const MINUTE: u64 = 60_000_000;
    let mut events =
        android_events([(Enter, 0, 0), (Enter, 1, 50 * MINUTE), (Return, 1, 100 * MINUTE), (Return, 0, 150 * MINUTE)]);
    let late = android_events([(Enter, 2, 151 * MINUTE), (Return, 2, 152 * MINUTE)]);
    events.extend(late.into_iter().map(|event| AndroidEvent { thread: 2, ..event }));
    let folder = tempdir().unwrap();
    for layout in AndroidLayout::all(Clocks::Dual) {
        let report = json(
            &["report", "--view", "threads"],
            &save(&folder, "long", AndroidTrace::new(layout, Clocks::Dual, &events).bytes()),
        );
        let rows = list(&report["threads"])
            .iter()
            .map(|row| json!([row["name"], row["wall"]["first_ns"], row["wall"]["inclusive_ns"]]));
        let expected = [json!(["t1", 0, 150_000 * MINUTE]), json!(["t2", 151_000 * MINUTE, 1000 * MINUTE])];
        assert_eq!(rows.collect::<Vec<_>>(), expected, "{layout:?}");
    }
}

#[test]
fn odd_events_are_repaired_counted_and_dumped_as_they_are() {
    let events =
        [(Enter, 0, 100), (Enter, 1, 110), (Return, 5, 120), (Enter, 2, 116), (Unknown, 2, 130), (Return, 0, 150)];
    let folder = tempdir().unwrap();
    let path =
        save(&folder, "odd", AndroidTrace::new(AndroidLayout::Records, Clocks::Wall, &android_events(events)).bytes());
    let report = json(&["report"], &path);
    let repairs = &report["trace"]["repairs"];
    assert_eq!([&repairs["stray_exits"], &repairs["skipped_exits"], &repairs["backward_steps"]], [1, 1, 1]);
    assert_eq!([&row(&report, "m1")["partial"], &row(&report, "m2")["wall"]["inclusive_ns"]], [1, 10_000]);
    let dump = text(&["dump"], &path);
    let starts: Vec<_> = dump.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(starts, ["version=2", ".>>", "..>>", "...<<", "...>>", "...??", ".<<"]);
}

#[test]
fn a_packet_of_over_65535_events_is_read_by_its_size() {
    let events = android_events((0..70_000).map(|n| (if n % 2 == 0 { Enter } else { Return }, 1, 2 * n)));
    let folder = tempdir().unwrap();
    let path = save(&folder, "long", AndroidTrace::new(AndroidLayout::PacketsC, Clocks::Dual, &events).bytes());
    assert_eq!(row(&json(&["report"], &path), "m1")["calls"], 35_000);
}

#[test]
fn a_packet_that_goes_on_from_the_one_before_is_followed() {
    let mut trace = AndroidTrace::new(AndroidLayout::PacketsC, Clocks::Wall, &android_events([(Enter, 1, 1000)]));
    let mut steps = Vec::new();
    write_signed(&mut steps, Return as i64);
    write_unsigned(&mut steps, 25);
    trace.binary.extend([2, 1, 0, 3, 0, 1, 0, 0, 2, 0, 0, 0].into_iter().chain(steps));
    let folder = tempdir().unwrap();
    let report = json(&["report"], &save(&folder, "split", trace.bytes()));
    assert_eq!([&row(&report, "m1")["wall"]["inclusive_ns"], &row(&report, "m1")["partial"]], [25_000, 0]);
}

#[test]
fn batched_records_and_packets_of_the_generator_agree() {
    let folder = tempdir().unwrap();
    let [records, packets] = ["v3", "v5"].map(|format| {
        let path = folder.path().join(format);
        let mut generator = Command::new("python3");
        generator.arg(checker("make_big_trace.py")).arg(&path);
        run(generator.args(["--format", format, "--events", "150000", "--methods", "300", "--threads", "3"])).success();
        path
    });
    let expected = &assert_matches_oracle(&records)["methods"];
    assert_eq!([&methods(&packets), &json(&["report", "--reindex"], &records)["methods"]], [expected, expected]);
}

/// Thread 7's events as the given numbers, then the names of the methods at 0x1000 and 0x2000.
fn low_overhead_dump(events: u8, numbers: &[i64], size_field: impl Fn(u32) -> Vec<u8>) -> Vec<u8> {
    let mut body = Vec::new();
    numbers.iter().for_each(|number| write_signed(&mut body, *number));
    let mut dump = [&[2, 7, 0, 0, 0, events, 0, 0], &size_field(body.len() as u32)[..], &body].concat();
    for (id, line) in [(0x1000u64, "app.A\touter\t()V\tA.java\n"), (0x2000, "app.A\tinner\t()V\tA.java\n")] {
        dump.extend([&[1], &id.to_le_bytes()[..], &[line.len() as u8, 0], line.as_bytes()].concat());
    }
    dump
}

#[test]
fn a_dump_of_all_methods_has_counts_and_no_times() {
    let folder = tempdir().unwrap();
    // outer calls inner twice. The step after an exit is from 1, or from the sum of the steps.
    for (step, size_field) in [(0x1FFF, &[0xAA; 4][..]), (0x1FFF, &[]), (-1, &[0; 4])] {
        let dump = low_overhead_dump(6, &[0x1000, 0x1000, 1, step, 1, 0], |_| size_field.to_vec());
        let path = save(&folder, "dump", dump);
        let report = json(&["report"], &path);
        assert_eq!([&row(&report, "outer")["calls"], &row(&report, "inner")["calls"]], [1, 2]);
        assert_eq!((&report["trace"]["clocks"], &row(&report, "inner")["wall"]), (&json!([]), &Value::Null));
        assert!(text(&["report"], &path).contains("\ncalls  method\n    2  app.A.inner()\n"));
    }
}

#[test]
fn a_dump_of_long_running_methods_is_read_alone_or_inside_a_thread_dump() {
    let since_boot = 9_000_000_000_000;
    let dump =
        low_overhead_dump(4, &[2 * since_boot, 0x1000, 2000, 0x1000, 10_001, 4000], |size| size.to_le_bytes().to_vec());
    let in_text = [b"\n----- pid 7 at 12:00 -----\nLongRunningMethods: ", &dump[..], b"\n----- end 7 -----\n"].concat();
    let folder = tempdir().unwrap();
    for bytes in [dump, in_text] {
        let report = json(&["report"], &save(&folder, "dump", bytes));
        let times = ["outer", "inner"].map(|name| &row(&report, name)["wall"]["inclusive_ns"]);
        assert_eq!(
            (times, notes(&report, "loss").len(), notes(&report, "cut").len()),
            ([&json!(8000), &json!(5000)], 1, 0)
        );
        assert_eq!(report["trace"]["duration_ns"], 8000);
    }
}
