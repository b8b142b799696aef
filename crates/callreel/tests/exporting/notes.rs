//! Allocations, pauses, rings, triggers, removed probes and compiled code, in reports and in every format.

use std::fs;

use callreel_model::note::*;
use callreel_model::{Clocks, ThreadId};
use callreel_testkit::Recording;
use serde_json::{Value, json};

use crate::support::consumers::{Firefox, dmtracedump, perfetto, pprof, svg_texts};
use crate::support::*;

/// Later than art3's times reach.
const START: u64 = 2 * 3600 * 1_000_000_000;

/// A ring that was saved for the second of three orders.
fn ring() -> Recording {
    let mut ring = Recording::new(Clocks::Wall);
    let method = ring.method("a.Api.order");
    let tiny = ring.method("a.Line.price");
    let at = |ms: u64| START + ms * 1_000_000;
    ring.thread(3, "web").supplied_entry("a.Api.serve", at(0)).call("a.Api.order", at(1), at(2));
    ring.enter("a.Api.order", at(10)).call("a.Line.price", at(11), at(12)).exit(at(310));
    ring.call("a.Api.order", at(400), at(401)).supplied_exit(at(500));
    let span = |from, ms: u64| Span { start_ns: at(from), duration_ns: ms * 1_000_000 };
    let rule = "a.Api::order>250ms".to_owned();
    for note in [
        Note::RingStart(START),
        Note::Paused(span(320, 50)),
        Note::ProbesRemoved(ProbesRemoved { method: tiny, at_ns: at(20) }),
        Note::Trigger(Trigger {
            rule,
            thread: ThreadId(3),
            method,
            span: span(10, 300),
            threw: false,
            is_running: false,
        }),
    ] {
        ring.note(note);
    }
    ring
}

/// No calls, as with `--mode none`.
fn allocating() -> Recording {
    let mut recording = Recording::with_settings(Clocks::Wall, Settings { mode: Mode::None, ..Settings::default() });
    let add = ["a.Cart.add", "a.Main.main"];
    let copy = ["a.Order.copy", "a.Main.main"];
    recording.thread(1, "main").allocation("a.Order", &add, 24, 100).allocation("a.Order", &add, 24, 200);
    recording.thread(2, "worker").allocation("a.Order", &copy, 24, 300);
    recording.estimated_allocation("byte[]", &add, 10, 4000, 400);
    let class = recording.allocated_class("a.Order");
    let total = Allocation { at_ns: 500, class, count: 4, bytes: 96, exact: true, ..Allocation::default() };
    let code = Code { method: recording.method("a.Hot.loop"), address: 4096, ..Code::default() };
    recording.note(Note::from(total)).note(Note::Code(code));
    recording.note(Note::CodeUnloaded(CodeUnloaded { address: 4096, at_ns: 450 }));
    recording
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.save("ring.trace", &mut ring());
    desk.save("none.trace", &mut allocating());
    desk
}

fn note<'a>(report: &'a Value, kind: &str) -> &'a Value {
    let found: Vec<_> = list(&report["trace"]["notes"]).iter().filter(|note| note["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "{kind} in {report}");
    found[0]
}

#[test]
fn a_saved_ring_is_complete_and_says_what_happened_to_it() {
    let desk = desk();
    let report = desk.report("ring.trace");
    let trace = &report["trace"];
    assert_eq!(json!([trace["complete"], trace["start_ns"], trace["duration_ns"]]), json!([true, START, 500_000_000]));
    assert_says(text(&note(&report, "ring")["message"]), "earlier calls are gone");
    assert_eq!(note(&report, "paused")["duration_ns"], 50_000_000);
    let trigger = note(&report, "trigger");
    let removed = note(&report, "probes_removed");
    assert_eq!(
        json!([trigger["name"], trigger["thread"], trigger["duration_ns"]]),
        json!(["order", "web", 300_000_000])
    );
    assert_eq!(json!([removed["name"], removed["at_ns"]]), json!(["price", START + 20_000_000]));
    let bounded = list(&report["methods"]).iter().filter(|row| row["lower_bound"] == true).map(|row| &row["name"]);
    assert_eq!(bounded.collect::<Vec<_>>(), ["price"]);

    let output = |arguments| desk.run(arguments).success().stdout;
    for part in ["in 500 ms", "paused 1 time, for 50.0 ms", "a.Api.order() on thread web", "≥1", "lower bounds"] {
        assert_says(&output("report ring.trace"), part);
    }
    let csv = output("report ring.trace --csv --sort name");
    let column = csv.lines().next().unwrap().split(',').position(|title| title == "lower_bound").unwrap();
    let cells: Vec<_> = csv.lines().skip(1).map(|line| line.split(',').nth(column).unwrap()).collect();
    assert_eq!(cells, ["false", "false", "true"]);
    assert_says(&output("info ring.trace"), "a.Line.price() lost its probes at 7200 s");
    let dump = output("dump ring.trace");
    let marked: Vec<_> = (0..).zip(dump.lines()).filter(|(_, line)| line.ends_with(" [trigger]")).collect();
    assert_eq!(marked.iter().map(|(number, _)| *number).collect::<Vec<u32>>(), [4, 7], "{dump}");
    assert_eq!(output("dump ring.trace --json").matches(r#""trigger":true"#).count(), 2);
}

#[test]
fn timelines_mark_the_triggering_call() {
    let desk = desk();
    let marked =
        "'marked', (SELECT json_group_array(dur) FROM slice JOIN args USING (arg_set_id) WHERE key LIKE '%.trigger')";
    for (format, range, ms) in [("perfetto", "", 300), ("chrome", "--from 7200.1s --until 7200.2s", 100)] {
        desk.convert(&format!("ring.trace {range}"), format);
        assert_eq!(perfetto(&desk, format, marked)["marked"], json!([ms * 1_000_000]));
    }
    assert_says(&desk.convert("ring.trace", "speedscope"), "The triggering call is not marked here");
    assert_says(&desk.convert("ring.trace", "art3"), "times count from the ring's start");
    assert_says(&dmtracedump(&desk, ""), "a.Api.order");
}

#[test]
#[ignore = "slow: starts Firefox Profiler's loader"]
fn firefox_profiler_shows_the_trigger_as_a_marker() {
    let desk = desk();
    desk.convert("ring.trace", "firefox");
    let markers = Firefox::load(&desk).ask("thread markers --thread t-0").to_string();
    assert_says(&markers, r#""markerName":"trigger""#);
}

#[test]
fn art5_keeps_every_note() {
    let desk = desk();
    desk.convert("ring.trace", "art5");
    let before = desk.report("ring.trace");
    let after = desk.report("out.art5");
    assert_eq!(after["methods"], before["methods"]);
    for kind in ["ring", "paused", "trigger", "probes_removed"] {
        assert_eq!(note(&after, kind), note(&before, kind));
    }
    for key in ["start_ns", "duration_ns", "complete"] {
        assert_eq!(after["trace"][key], before["trace"][key]);
    }
    let mut untotalled = Recording::new(Clocks::Wall);
    desk.save("more.trace", untotalled.thread(1, "other").allocation("a.Order", &["a.Other.run"], 24, 50));
    for inputs in ["none.trace", "none.trace more.trace", "none.trace --thread worker", "none.trace --from 150ns"] {
        assert!(!desk.convert(inputs, "art5").contains("empty"));
        let rows = |inputs: &str, view: &str| desk.report(&format!("{inputs} --view {view}"))[view].clone();
        let sorted = |rows: Value| list(&rows).iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>();
        assert_eq!(sorted(rows("out.art5", "allocations")), sorted(rows(inputs, "allocations")), "{inputs}");
        assert_eq!(rows("out.art5", "jit"), rows("none.trace", "jit"));
    }
    assert_eq!(desk.report("out.art5 --view allocations --thread worker")["allocations"][1]["count"], 1);
}

#[test]
fn a_full_buffer_is_one_loss_before_and_after_conversion() {
    let desk = Desk::new();
    let mut full = shop(Clocks::Wall);
    full.note(Note::Loss(Loss { cause: LossCause::MaxSize, at_ns: 1, message: "the buffer of 8M filled up".into() }));
    full.summary.overflow = true;
    desk.save("full.trace", &mut full);
    desk.convert("full.trace", "art5");
    for report in ["full.trace", "out.art5"].map(|file| desk.report(file)) {
        assert_says(text(&note(&report, "loss")["message"]), "8M filled up");
        assert_eq!(
            json!([report["trace"]["complete"], report["trace"]["keys"]["data-file-overflow"]]),
            json!([false, "true"])
        );
    }
}

#[test]
fn a_trace_without_calls_works_in_every_command() {
    let desk = desk();
    for format in FORMATS {
        let told = desk.convert("none.trace", format);
        let holds_allocations = ["art5", "pprof", "folded", "svg"].contains(&format);
        assert_eq!(told.contains("Allocations are left out"), !holds_allocations, "{format}: {told}");
        assert_eq!(told.contains("Compiled code is left out"), format != "art5", "{format}: {told}");
        assert_eq!(told.contains("the output is empty"), !holds_allocations, "{format}: {told}");
        assert!(fs::metadata(desk.path(&format!("out.{format}"))).unwrap().len() > 0);
    }
    for view in ["methods", "tree", "callers", "threads", "exceptions"] {
        assert_eq!(desk.report(&format!("none.trace --view {view}"))[view], json!([]));
        assert_says(&desk.run(&format!("report none.trace --view {view}")).success().stdout, "recorded without calls");
    }
    assert_says(&desk.run("report none.trace").success().stdout, "Try --view allocations");
    assert_says(&desk.run("info none.trace").success().stdout, "mode          none");
    assert_eq!(desk.run("dump none.trace").success().stdout, "version=f4\n");
    assert_eq!(desk.query("none.trace", "SELECT count(*) AS calls FROM calls")[0]["calls"], 0);
}

#[test]
fn flame_graphs_weigh_allocations_with_the_class_on_top() {
    let desk = desk();
    let folded = |inputs| {
        desk.convert(inputs, "folded");
        desk.read("out.folded")
    };
    assert_eq!(
        folded("none.trace"),
        "a.Main.main;a.Cart.add;byte[] (estimate) 4000\n\
         a.Main.main;a.Cart.add;a.Order 48\n\
         a.Main.main;a.Order.copy;a.Order 24\n\
         a.Order 24\n"
    );
    let of_main = folded("none.trace shop.trace --weight objects --by-thread --thread main");
    assert_eq!(of_main, "[main];a.Main.main;a.Cart.add;a.Order 2\n");
    assert_says(&desk.convert("none.trace shop.trace", "folded"), "with --weight bytes");
    assert_says(&desk.convert("shop.trace --weight bytes", "folded"), "no allocations to write");
    assert_says(&desk.convert("none.trace", "svg"), "Some allocation figures are estimates");
    let frames = svg_texts(&desk, "title");
    for frame in ["all (4,096 bytes, 100%)", "a.Cart.add (4,048 bytes, 98.83%)", "a.Order (48 bytes, 1.17%)"] {
        assert!(frames.iter().any(|found| found == frame), "{frames:?}");
    }
}

#[test]
#[ignore = "slow: Go compiles pprof when it is first used"]
fn pprof_finds_our_allocations() {
    let desk = desk();
    let top = |index: &str| {
        let top = pprof(&desk, &format!("-top -nodefraction=0 {index}"));
        top.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    desk.convert("none.trace", "pprof");
    for part in ["Type: alloc_space", "4000B 97.66% byte[] (estimate)", "96B 2.34% a.Order", "4048B 98.83% a.Cart.add"]
    {
        assert_says(&top("-unit=B"), part);
    }
    desk.convert("none.trace shop.trace", "pprof");
    assert_says(&top("-unit=ns"), "Type: wall");
    assert_says(&top("-sample_index=alloc_objects"), "4 28.57% a.Order");
}
