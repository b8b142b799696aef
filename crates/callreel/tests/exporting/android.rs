//! art3 and art5.

use std::fs;

use callreel_model::note::{Note, Settings, Skipped, Span, Wait, WaitKind};
use callreel_model::{Clocks, ThreadId};
use callreel_testkit::{Recording, checker, run, shared};
use serde_json::{Value, json};

use crate::support::consumers::dmtracedump;
use crate::support::*;

fn real_traces() -> Vec<String> {
    let paths = fs::read_dir(shared("traces")).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let traces: Vec<_> = paths.filter(|path| path.contains(".trace")).collect();
    assert!(traces.len() >= 9);
    traces
}

pub fn oracle_totals(desk: &Desk, file: &str, figure: &str, scale: f64) -> Totals {
    let stdout = run(desk.command("python3").arg(checker("art_oracle.py")).arg(file)).success().stdout;
    let oracle: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(oracle["warnings"], json!([]));
    assert!(oracle["repairs"].as_object().unwrap().values().all(|repairs| *repairs == json!({})), "well nested");
    let figure = |row: &Value| (row.pointer(figure).unwrap().as_f64().unwrap() * scale).round() as u64;
    totals(list(&oracle["profile"]).iter().map(|row| (text(&row["name"]).split(' ').next().unwrap(), figure(row))))
}

#[test]
fn art5_gives_the_report_of_its_input_with_the_same_flags() {
    let desk = Desk::new();
    desk.save("dual.trace", &mut shop(Clocks::Dual));
    desk.save("cpu.trace", &mut shop(Clocks::Cpu));
    let others = [
        "shop.trace",
        "cpu.trace",
        "dual.trace --clock cpu",
        "dual.trace --from 3.5ms --until 11ms",
        "android.trace --from 200ms --until 250ms --hide app.C1",
        "android.trace --focus app.C2 --compensate",
        "android.trace dual.trace android.trace",
        "shop.trace android.trace",
        "dual.trace sampled.trace",
    ];
    others.into_iter().for_each(|inputs| assert_art5_is_the_same(&desk, inputs));
}

#[test]
fn art5_of_real_traces_gives_their_reports() {
    let desk = Desk::new();
    real_traces().iter().for_each(|trace| assert_art5_is_the_same(&desk, trace));
}

fn assert_art5_is_the_same(desk: &Desk, inputs: &str) {
    desk.convert(inputs, "art5");
    let before = desk.report(inputs);
    let after = desk.report("out.art5");
    assert!(before["methods"] == after["methods"], "{inputs}");
    assert_eq!(before["trace"]["mode"], after["trace"]["mode"], "{inputs}");
    assert!(!after["trace"]["notes"].to_string().contains("index was not used"), "{inputs}");
}

#[test]
fn art5_keeps_the_notes_of_a_recording() {
    let desk = Desk::new();
    let mut recording =
        Recording::with_settings(Clocks::Wall, Settings { plain_event_ps: 2000, ..Settings::default() });
    let method = recording.method("a.A.nap");
    let span = Span { start_ns: 200, duration_ns: 600 };
    recording.note(Note::Interpolated(method)).thread(3, "main").call("a.A.nap", 100, 1000);
    recording.end_block_with(|block| block.guessed_ns = 77).note(Note::GcPause(span));
    recording.note(Note::from(Wait {
        thread: ThreadId(3),
        kind: WaitKind::Sleep,
        span,
        method: Some(method),
        stack: None,
        awaits: Default::default(),
    }));
    recording.note(Note::Skipped(Skipped { class: "a.Big".into(), method: None, reason: "it is too big".into() }));
    desk.save("notes.trace", &mut recording);
    desk.convert("notes.trace", "art5");
    let before = desk.report("notes.trace");
    let after = desk.report("out.art5");
    assert_eq!(list(&before["trace"]["notes"]).len(), 5);
    assert_eq!([&before["methods"], &before["trace"]["notes"]], [&after["methods"], &after["trace"]["notes"]]);

    desk.convert("notes.trace --until 500ns", "art5");
    assert_eq!(desk.report("out.art5")["methods"][0]["waits"], json!({"sleep": 300}));
    assert_says(&desk.convert("notes.trace --focus a.A", "art5"), "Waits and GC pauses are left out");
    assert_says(&desk.convert("notes.trace", "perfetto"), "Waits and GC pauses are not shown");
}

#[test]
fn a_cut_trace_is_still_incomplete_after_conversion() {
    let desk = Desk::new();
    fs::write(desk.path("cut.trace"), shop(Clocks::Wall).bytes_without_summary()).unwrap();
    for format in ["art3", "art5"] {
        desk.convert("shop.trace cut.trace", format);
        assert_eq!(desk.report(&format!("out.{format}"))["trace"]["complete"], false);
    }
}

#[test]
fn the_independent_reader_finds_our_totals_in_both() {
    let desk = Desk::new();
    let cases =
        [("android.trace android.trace", "art3"), ("android.trace", "art5"), ("javac.trace shop.trace", "art5")];
    for (inputs, format) in cases {
        desk.convert(inputs, format);
        let file = format!("out.{format}");
        assert_totals(&oracle_totals(&desk, &file, "/calls", 1.0), &desk.totals(inputs, "/calls"), inputs);
        let inclusive = oracle_totals(&desk, &file, "/wall/inclusive_us", 1000.0);
        assert_totals(&inclusive, &desk.totals(inputs, "/wall/inclusive_ns"), inputs);
    }
}

/// Calls, exclusive and inclusive time, from its list of events and its first two tables.
fn dmtracedump_totals(desk: &Desk) -> [Totals; 3] {
    let [output, events] = ["", "-o"].map(|flags| dmtracedump(desk, flags));
    let (first, second) = output.split_once("Inclusive elapsed times").unwrap();
    let number = |cell: &str| cell.parse::<u64>().unwrap();
    let mut figures = [vec![], vec![], vec![]];
    for line in first.lines() {
        if let [us, _, _, index, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && index.starts_with('[')
            && name != "(toplevel)"
        {
            figures[1].push((name, number(us) * 1000));
        }
    }
    for line in second.lines().filter(|line| line.starts_with('[') && !line.ends_with("(toplevel)")) {
        let cells: Vec<_> = line.split_whitespace().collect();
        figures[2].push((cells[4], number(cells[3]) * 1000));
    }
    // The tables leave out methods that took no time.
    for line in events.lines().filter(|line| line.split_whitespace().nth(1) == Some("ent")) {
        figures[0].push((line.split_whitespace().nth(3).unwrap().trim_start_matches(['.', '-']), 1));
    }
    figures.map(totals)
}

#[test]
fn dmtracedump_finds_our_totals_in_real_traces_that_it_mistimes_or_refuses() {
    let desk = Desk::new();
    fs::copy(shared("traces/perflib-char_2_bytes.trace"), desk.path("android.trace")).unwrap();
    fs::copy(shared("traces/perflib-streaming.trace"), desk.path("sampled.trace")).unwrap();
    for input in ["android.trace", "sampled.trace"] {
        desk.convert(input, "art3");
        let [calls, exclusive, inclusive] = dmtracedump_totals(&desk);
        assert_totals(&exclusive, &desk.totals(input, "/cpu/exclusive_ns"), input);
        assert_totals(&inclusive, &desk.totals(input, "/cpu/inclusive_ns"), input);
        if input == "android.trace" {
            assert_totals(&calls, &desk.totals(input, "/calls"), input);
        }
    }
}

#[test]
fn art3_of_one_clock_claims_no_other_and_says_that_it_rounds() {
    let desk = Desk::new();
    assert_says(&desk.convert("shop.trace", "art3"), "whole microseconds");
    assert_eq!(desk.report("out.art3")["trace"]["clocks"], json!(["wall"]));
    assert_eq!(dmtracedump_totals(&desk)[2]["shop.Main.main"], 19_000_000);
    desk.convert("javac.trace", "art3");
    assert_totals(&dmtracedump_totals(&desk)[0], &desk.totals("javac.trace", "/calls"), "javac");
}

#[test]
fn art3_of_real_traces_gives_their_times_and_mode_back() {
    let desk = Desk::new();
    for trace in real_traces() {
        desk.convert(&trace, "art3");
        for figure in ["/cpu/inclusive_ns", "/cpu/exclusive_ns"] {
            assert_totals(&desk.totals("out.art3", figure), &desk.totals(&trace, figure), &trace);
        }
        assert_eq!(desk.report("out.art3")["trace"]["mode"], desk.report(&trace)["trace"]["mode"], "{trace}");
    }
}

#[test]
fn art3_renumbers_big_thread_ids_and_refuses_times_that_would_wrap() {
    const MINUTE: u64 = 60_000_000_000;
    let desk = Desk::new();
    let mut long = Recording::new(Clocks::Wall);
    long.thread(1, "one").call("a.A.early", 0, 1000).thread(65_537, "two").call("a.A.late", 80 * MINUTE, 90 * MINUTE);
    desk.save("long.trace", &mut long);
    assert_says(&desk.run("convert long.trace --to art3 -o out.art3").exits_with(2).stderr, "--from and --until");
    assert_says(&desk.convert("long.trace --from 40m", "art3"), "times after 35 minutes");
    assert_eq!(dmtracedump_totals(&desk)[2], totals([("a.A.late", 10 * MINUTE)]));
}
