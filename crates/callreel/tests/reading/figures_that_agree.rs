//! Figures that two commands give, or that one gives and another takes.

use std::fs;

use callreel_model::note::{Note, Span, Wait, WaitKind};
use callreel_model::{Action, Clocks, MethodId, ThreadId};
use callreel_testkit::{AndroidEvent, AndroidLayout, AndroidTrace, Recording, run, sampled_app};
use tempfile::tempdir;

use crate::support::*;

const MS: u64 = 1_000_000;

/// Without its line breaks, which depend on the figures.
fn prose(text: String) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_has(text: String, part: &str) {
    let text = prose(text);
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn the_waits_under_the_table_are_those_of_its_rows() {
    let folder = tempdir().unwrap();
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(1, "one").call("a.A.idle", 0, 100 * MS).thread(2, "two").call("a.A.idle", 0, 100 * MS);
    let idle: MethodId = recording.method("a.A.idle");
    for (thread, start_ms, method) in [(1, 10, Some(idle)), (2, 50, Some(idle)), (2, 200, None)] {
        let span = Span { start_ns: start_ms * MS, duration_ns: 30 * MS };
        recording.note(Note::from(Wait {
            thread: ThreadId(thread),
            kind: WaitKind::Park,
            span,
            method,
            stack: None,
            awaits: Default::default(),
        }));
    }
    let path = recording.save(folder.path(), "a.trace");
    for (filter, time) in [(&[][..], "60.0 ms"), (&["--thread", "t*"], "30.0 ms"), (&["--until", "20ms"], "10.0 ms")] {
        assert_has(
            text(&[&["report"], filter].concat(), &path),
            &format!("Threads spent {time} parked in these calls."),
        );
    }
}

#[test]
fn the_thread_number_that_explain_prints_is_the_one_that_thread_takes() {
    let folder = tempdir().unwrap();
    let mut recording = Recording::new(Clocks::Wall);
    recording.thread(1, "#2").call("a.A.handle", 0, 90 * MS).thread(2, "#3").call("a.A.handle", 0, MS);
    let path = recording.save(folder.path(), "a.trace");
    assert_has(text(&["explain", "--slowest=A.handle"], &path), "took 90.0 ms, on thread 1 at");
    let name = |number| json(&["report", "--view", "threads", "--thread", number], &path)["threads"][0]["name"].clone();
    assert_eq!([name("1"), name("3")], ["#2", "#3"]);
    assert_has(text(&["report", "--thread", "2"], &path), "For the thread named #2, give --thread '#2'");
}

#[test]
fn a_recursive_call_is_not_the_only_one() {
    let folder = tempdir().unwrap();
    let mut recording = Recording::new(Clocks::Wall);
    recording
        .thread(1, "main")
        .enter("a.A.fib", 0)
        .call("a.A.fib", MS, 2 * MS)
        .call("a.A.fib", 3 * MS, 4 * MS)
        .exit(5 * MS);
    let said = text(&["explain", "--slowest=a.A.fib"], &recording.save(folder.path(), "a.trace"));
    assert_has(said.clone(), "The only outermost call of A.fib");
    assert_has(said, "It is recursive, with 3 calls in all.");
}

#[test]
fn fewer_but_slower_calls_add_time() {
    let folder = tempdir().unwrap();
    let [old, new] = [("old", 100, 1), ("new", 2, 400)].map(|(name, calls, each_ms)| {
        let mut recording = Recording::new(Clocks::Wall);
        recording.thread(1, "main").enter("a.A.page", 0);
        (0..calls).for_each(|call| _ = recording.call("a.A.fetch", call * each_ms * MS, (call + 1) * each_ms * MS));
        recording.exit(calls * each_ms * MS).save(folder.path(), name)
    });
    let diff = |old, new| run(callreel(&["diff"], old).arg(new)).success().stdout;
    assert_has(diff(&old, &new), "That saves 98 calls but adds 700 ms");
    assert_has(diff(&new, &old), "That adds 98 calls but saves 700 ms");
}

#[test]
fn samples_are_known_by_their_times_whatever_android_calls_precise() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.trace");
    let events = [(Action::Enter, 10), (Action::Return, 13)];
    let events = events.map(|(action, us)| AndroidEvent { thread: 1, action, method: 1, wall_us: us, cpu_us: us });
    let exact = AndroidTrace::new(AndroidLayout::Records, Clocks::Dual, &events).bytes();
    let with_keys = |bytes: &[u8], keys: &str| {
        let at = bytes.windows(8).position(|window| window == b"*version").unwrap();
        let mut edited = bytes.to_vec();
        let line_end = at + 9 + bytes[at + 9..].iter().position(|byte| *byte == b'\n').unwrap() + 1;
        edited.splice(line_end..line_end, keys.bytes());
        // A stream's text has its length before it.
        if at > 0 {
            let length = (edited.len() - at) as u32;
            edited[at - 4..at].copy_from_slice(&length.to_le_bytes());
        }
        edited
    };
    for (bytes, keys, mode) in [
        (&sampled_app(), "is_streaming=true\nis_precise_trace=true\n", "sample"),
        (&exact, "is_streaming=false\nis_precise_trace=false\n", "trace"),
        (&exact, "sampled=true\n", "sample"),
        // As the first release converted a sampled trace.
        (&exact, "is_precise_trace=false\n", "sample"),
    ] {
        fs::write(&path, with_keys(bytes, keys)).unwrap();
        assert_eq!(json(&["report"], &path)["trace"]["mode"], mode, "{keys}");
    }
}

#[test]
fn modified_utf8_is_decoded_and_impossible_cpu_time_is_warned_of() {
    let folder = tempdir().unwrap();
    let events = [(Action::Enter, 1), (Action::Return, 1000)];
    let events =
        events.map(|(action, us)| AndroidEvent { thread: 1, action, method: 1, wall_us: us, cpu_us: us * 1000 });
    let trace = AndroidTrace::new(AndroidLayout::Records, Clocks::Dual, &events);
    let (before, after) = trace.text.split_once("\tm1").unwrap();
    let name = b"\t\xed\xa0\xbd\xed\xb8\x80\xc0\x80";
    fs::write(folder.path().join("a"), [before.as_bytes(), name, after.as_bytes(), &trace.binary].concat()).unwrap();
    assert_eq!(json(&["report"], &folder.path().join("a"))["methods"][0]["name"], "😀\0");
    assert_has(text(&["report"], &folder.path().join("a")), "Thread t1 has 999 ms of CPU time in 0 ms of wall time");
}

#[test]
fn a_lambda_that_r8_wrapped_has_its_own_name_and_source() {
    let folder = tempdir().unwrap();
    let mut recording = Recording::new(Clocks::Wall);
    let path = recording.thread(1, "main").call("a.b.run", 0, MS).save(folder.path(), "a.trace");
    let synthesized = r#"# {"id":"com.android.tools.r8.synthesized"}"#;
    let mapping = [
        "shop.Cart -> a.a:",
        r#"# {"id":"sourceFile","fileName":"Cart.kt"}"#,
        "shop.Cart$$ExternalSyntheticLambda0 -> a.b:",
        r#"# {"id":"sourceFile","fileName":"R8$$SyntheticClass"}"#,
        synthesized,
        "    1:9:void shop.Cart.pay$lambda$0(shop.Cart):21:29 -> run",
        "    1:9:void shop.Cart$$InternalSyntheticLambda$1$2d71$0.run():0 -> run",
        synthesized,
    ];
    fs::write(folder.path().join("mapping.txt"), mapping.join("\n")).unwrap();
    let mut query = callreel(&["query", "--csv"], &path);
    query
        .arg("select class, name, signature, source from methods")
        .arg("--mapping")
        .arg(folder.path().join("mapping.txt"));
    assert_has(run(&mut query).success().stdout, r#""shop.Cart","pay$lambda$0","(Lshop/Cart;)V","Cart.kt""#);
}
