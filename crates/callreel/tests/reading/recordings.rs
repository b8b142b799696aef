//! Files such as our recorder writes, with their notes.

use std::fs;

use callreel_model::note::*;
use callreel_model::{Clocks, ThreadId};
use callreel_testkit::Recording;
use serde_json::json;
use tempfile::tempdir;

use crate::support::*;

/// `fib` recurses, and its inner call ends by an exception.
fn recursive(clocks: Clocks, block_events: u32) -> Recording {
    let mut recording = Recording::new(clocks);
    recording.block_events = block_events;
    recording.thread(1, "main").enter("app.Main.main", 0).enter("app.Math.fib(I)J", 1000);
    recording.thread(2, "worker").call("app.Math.fib(I)J", 1500, 1600);
    recording.on(1).enter("app.Math.fib(I)J", 2000).call("app.Math.add", 2200, 2400).unwind(3000).exit(5000).exit(9000);
    recording
}

#[test]
fn recursion_is_counted_once_however_the_blocks_fall() {
    let folder = tempdir().unwrap();
    for (clocks, block_events) in [(Clocks::Wall, 1), (Clocks::Cpu, 3), (Clocks::Dual, 2), (Clocks::Dual, 100)] {
        let report = assert_matches_oracle(&recursive(clocks, block_events).save(folder.path(), "a.trace"));
        let fib = row(&report, "fib");
        let clock = if clocks.has_wall() { "wall" } else { "cpu" };
        assert_eq!([&fib["calls"], &fib["unwinds"], &fib["partial"]], [3, 1, 0]);
        assert_eq!([&fib[clock]["inclusive_ns"], &fib[clock]["exclusive_ns"]], [4100, 3900]);
        assert_eq!([&report["trace"]["calls"], &report["trace"]["duration_ns"]], [5, 9000]);
    }
}

#[test]
fn a_killed_recording_is_cut_and_its_open_calls_are_partial() {
    let folder = tempdir().unwrap();
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(1, "main").enter("app.Main.main", 0).call("app.Main.step", 10, 40).end_block();
    let bytes = recording.call("app.Main.step", 50, 90).bytes_without_summary();
    let path = folder.path().join("killed.trace");
    for (length, steps, end) in [(bytes.len(), 2, 90), (bytes.len() - 1, 1, 40)] {
        fs::write(&path, &bytes[..length]).unwrap();
        let report = assert_matches_oracle(&path);
        assert_eq!((&report["trace"]["complete"], notes(&report, "cut").len()), (&json!(false), 1));
        let main = row(&report, "main");
        assert_eq!([&row(&report, "step")["calls"], &main["partial"], &main["wall"]["inclusive_ns"]], [steps, 1, end]);
        assert!(main["wall"]["median_ns"].is_null());
        assert!(text(&["report"], &path).contains("The file is cut"));
    }
}

#[test]
fn every_kind_of_note_reaches_the_json() {
    let settings = Settings {
        plain_event_ps: 1500,
        stamped_event_ps: 12_000,
        properties: vec![("java.version".into(), "25".into())],
        ..Settings::default()
    };
    let mut recording = Recording::with_settings(Clocks::Wall, settings);
    let tiny = recording.method("app.Main.tiny");
    let slow = recording.method("app.Main.slow");
    recording.method("app.Main.neverCalled");
    recording.thread(1, "Thread-0").supplied_entry("app.Main.main", 0).call("app.Main.tiny", 5, 10);
    recording.call("app.Main.slow", 100, 1100).end_block_with(|block| block.guessed_ns = 70);
    recording.supplied_exit(2000).thread(1, "renamed");
    let wait = |kind, start_ns, duration_ns| {
        Note::from(Wait {
            thread: ThreadId(1),
            kind,
            span: Span { start_ns, duration_ns },
            method: Some(slow),
            stack: None,
            awaits: Default::default(),
        })
    };
    let skipped = |method: Option<&str>| {
        Note::Skipped(Skipped { class: "app.Big".into(), method: method.map(Into::into), reason: "too big".into() })
    };
    let near = vec!["app.Main".to_owned()];
    for note in [
        Note::Interpolated(tiny),
        wait(WaitKind::Sleep, 200, 300),
        wait(WaitKind::Sleep, 600, 100),
        wait(WaitKind::Monitor, 800, 50),
        Note::GcPause(Span { start_ns: 1200, duration_ns: 400 }),
        skipped(Some("run()V")),
        skipped(None),
        Note::PatternMatches(PatternMatches { option: "include".into(), pattern: "ap.Main".into(), classes: 0, near }),
        Note::Warning("no counter".into()),
        Note::Loss(Loss { cause: LossCause::MaxSize, at_ns: 2000, message: "it reached --max-size".into() }),
    ] {
        recording.note(note);
    }
    let folder = tempdir().unwrap();
    let path = recording.save(folder.path(), "notes.trace");
    let report = assert_matches_oracle(&path);
    let trace = &report["trace"];
    assert_eq!(json(&["info"], &path), json!({"trace": trace}));
    for kind in ["skipped_method", "skipped_class", "loss", "warning", "pattern", "gc_pause", "guessed_time"] {
        assert!(matches!(notes(&report, kind)[..], [note] if note["message"].is_string()), "{kind}: {trace}");
    }
    let waits: Vec<_> = notes(&report, "wait").iter().map(|n| json!([n["wait"], n["count"], n["total_ns"]])).collect();
    assert_eq!(waits, [json!(["monitor", 1, 50]), json!(["sleep", 2, 400])]);
    assert_eq!(notes(&report, "pattern")[0]["near"], json!(["app.Main"]));
    assert_eq!((&trace["complete"], &trace["timing"]), (&json!(false), &json!("adaptive")));
    assert_eq!(trace["probe_cost"], json!({"plain_ns": 1.5, "stamped_ns": 12.0}));
    assert_eq!(trace["properties"], json!({"java.version": "25"}));
    assert_eq!([&row(&report, "tiny")["interpolated"], &row(&report, "slow")["interpolated"]], [true, false]);
    assert_eq!(row(&report, "slow")["waits"], json!({"monitor": 50, "sleep": 400}));
    assert_eq!([&row(&report, "main")["partial"], &row(&report, "slow")["partial"]], [1, 0]);
    let shown = text(&["report"], &path);
    for part in ["~app.Main.tiny()", "sleep+ 450 ns", "incomplete: it reached --max-size", "1 method and 1 class"] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
    let main_row = shown.lines().find(|line| line.ends_with("app.Main.main()")).unwrap();
    assert_eq!(main_row.split_whitespace().collect::<Vec<_>>()[..7], ["995", "ns", "49.8", "2.00", "µs", "1", "1"]);
    assert!(text(&["dump"], &path).contains(".>> renamed app.Main main"));
}

#[test]
fn dump_filters_by_thread_and_method_and_hides_what_is_unstable() {
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(1, "main").enter("Main.main", 0).enter("Lazy.<clinit>", 1).end_block();
    recording.thread(2, "main2").call("Main.work(I)V", 2, 3).end_block();
    recording.on(1).call("Main.setUp", 4, 5).exit(6).enter("Helper.run", 7).enter("Main.work(I)V", 8).unwind(9);
    recording.enter("java.lang.ref.ReferenceQueue.add", 10).call("Main.cleanUp", 11, 12).exit(13).exit(14).exit(15);
    let folder = tempdir().unwrap();
    let path = recording.save(folder.path(), "a.trace");
    assert_eq!(
        text(&["dump", "--thread", "main", "--method", "Main", "--stable"], &path),
        "version=f4\n\
         .>> main Main main ()V Main.java\n\
         ..>> main Main work (I)V Main.java\n\
         ..<<E main Main work (I)V Main.java\n\
         .<< main Main main ()V Main.java\n"
    );
    assert!(text(&["dump", "--stable"], &path).contains("\n.>> main2 Main work (I)V Main.java\n"));
    assert_eq!(text(&["dump"], &path).lines().count(), 17);
}
