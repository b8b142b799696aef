//! Files that are cut, damaged, foreign or hostile, each read under a 1 GB cap on memory.

use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use callreel_model::Action::{Enter, Return};
use callreel_model::note::{BlockIndex, Note};
use callreel_model::{Action, Clocks, Method, MethodId, Times};
use callreel_testkit::{AndroidLayout, AndroidTrace, Finished, Recording, run, run_within};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

const VIEWS: [&str; 5] = ["methods", "tree", "callers", "threads", "exceptions"];

fn capped_at(kilobytes: u32, arguments: &[&str], file: &Path) -> Finished {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit -v {kilobytes} && exec \"$@\""), "sh", env!("CARGO_BIN_EXE_callreel")]);
    run_within(command.args(arguments).arg(file).env_remove("COLUMNS"), Duration::from_secs(60))
}

fn capped(arguments: &[&str], file: &Path) -> Finished {
    capped_at(1_000_000, arguments, file)
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, parts: &[&str]) {
    let folder = tempdir().unwrap();
    let refusal = capped(&["report"], &save(&folder, "bad.trace", bytes)).exits_with(2);
    assert!(
        refusal.stdout.is_empty() && refusal.stderr.starts_with("callreel: ") && refusal.stderr.contains("bad.trace")
    );
    assert!(parts.iter().all(|part| refusal.stderr.contains(part)), "{parts:?} are not in: {}", refusal.stderr);
}

fn small(layout: AndroidLayout) -> AndroidTrace {
    AndroidTrace::new(
        layout,
        Clocks::Dual,
        &android_events([(Enter, 0, 2), (Enter, 1, 4), (Return, 1, 8), (Return, 0, 20)]),
    )
}

#[test]
fn foreign_files_are_named() {
    for (bytes, name) in [
        (&b""[..], "empty"),
        (b"SIMPLEPERF\x01\0", "Simpleperf"),
        (b"PERFILE2h\0\0\0", "Simpleperf"),
        (b"\x0a\x04\x50\x01\x68\x01\x0a\x02\x40\x05", "Perfetto"),
        (b"FLR\0\0\x02\0\x01", "JFR"),
        (b"JAVA PROFILE 1.0.2\0", "heap dump"),
        (b"{\"traceEvents\":[]}", "JSON"),
        (b"\nhello\n", "neither"),
        (b"\x02 and then anything at all", "neither"),
        (b"SLOW\x09\0", "unknown trace version 0x9 at byte 4"),
    ] {
        assert_refused(bytes, &[name]);
        assert_refused(gzip(bytes), &[name]);
    }
    let folder = tempdir().unwrap();
    assert!(capped(&["info"], folder.path()).exits_with(2).stderr.contains("folder"));
    assert!(capped(&["dump"], &folder.path().join("absent")).exits_with(2).stderr.contains("absent: No such file"));
}

#[test]
fn damage_is_reported_with_its_offset() {
    let records = small(AndroidLayout::Records);
    let mut stream = small(AndroidLayout::Stream);
    let mut packets = small(AndroidLayout::PacketsD);
    assert_refused(
        [records.text.as_bytes(), b"FAST", &records.binary[4..]].concat(),
        &[&format!("byte {}:", records.text.len())],
    );
    let bad_line = format!("byte {}:", records.text.find("0x4").unwrap());
    assert_refused(
        [records.text.replace("0x4", "oops").as_bytes(), &records.binary].concat(),
        &[&bad_line, "hexadecimal"],
    );
    stream.binary.extend([0, 0, 9]);
    assert_refused(stream.bytes(), &[&format!("byte {}: unknown streaming opcode 9", stream.binary.len() - 1)]);
    packets.binary.push(77);
    assert_refused(packets.bytes(), &[&format!("byte {}: unknown packet kind 77", packets.binary.len() - 1)]);
    let mut packed = gzip(&records.bytes());
    packed[40] ^= 0xFF;
    assert_refused(packed, &["gzip", "byte"]);
}

#[test]
fn a_size_that_lies_is_refused() {
    for layout in [AndroidLayout::PacketsC, AndroidLayout::PacketsD] {
        for (size, reason) in [(u32::MAX, "limit of 256 MiB"), (100_000, "size is wrong")] {
            let mut trace = small(layout);
            trace.binary.extend([2, 1, 0, 0, 0, 1, 0, 0].into_iter().chain(size.to_le_bytes()));
            assert_refused(trace.bytes(), &["damaged at byte", reason]);
        }
    }
    assert_refused(
        [&small(AndroidLayout::Stream).binary[..], b"\0\0\x03\xFF\xFF\xFF\xFF*version"].concat(),
        &["limit of 256 MiB"],
    );
    assert_refused([&b"*version\n3\n"[..], &[b'x'; 3 << 20]].concat(), &["byte 11", "limit of 1 MiB"]);
}

#[test]
fn a_compression_bomb_is_refused() {
    // Frames can be joined, so 64 GB of zeros take a moment to make.
    let zeros = zstd::encode_all(io::repeat(0).take(64 << 20), 1).unwrap().repeat(1000);
    assert_refused(&zeros, &["not a method trace"]);
    let header = zstd::encode_all(&small(AndroidLayout::Records).bytes()[..], 1).unwrap();
    assert_refused([header, zeros].concat(), &["256 MiB", "200 times", "limit"]);
    assert_refused(
        [small(AndroidLayout::Records).bytes(), vec![0; 15_000_000]].concat(),
        &["byte", "limit of 1000000 calls"],
    );
}

#[test]
fn running_out_of_memory_is_a_plain_failure() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "deep.trace", [small(AndroidLayout::Records).bytes(), vec![0; 14 * 990_000]].concat());
    assert!(capped_at(100_000, &["report", "--view", "tree"], &path).exits_with(2).stderr.contains("out of memory"));
}

#[test]
fn a_cut_or_overflowed_file_yields_its_events_and_says_so() {
    let folder = tempdir().unwrap();
    let trace = small(AndroidLayout::Records);
    let bytes = trace.bytes();
    let packed = gzip(&trace.bytes());
    let overflowed = [trace.text.replace("overflow=false", "overflow=true").as_bytes(), &trace.binary].concat();
    for (stored, events, kind) in [
        (&bytes[..bytes.len() - 5], 3, "cut"),
        (&bytes[..bytes.len() - 28], 2, "cut"),
        (&packed[..packed.len() - 4], 4, "cut"),
        (&overflowed[..], 4, "loss"),
    ] {
        let path = save(&folder, "cut.trace", stored);
        let report = json(&["report"], &path);
        assert_eq!((&report["trace"]["events"], &report["trace"]["complete"]), (&json!(events), &json!(false)));
        let message = notes(&report, kind)[0]["message"].as_str().unwrap();
        for arguments in [&["report"][..], &["report", "--csv"], &["report", "--view", "tree"], &["info"], &["dump"]] {
            let said = capped(arguments, &path).success();
            assert!((said.stdout + &said.stderr).contains(message), "{arguments:?}");
        }
    }
}

#[test]
fn an_index_that_lies_never_gives_a_wrong_total() {
    let lying = |lie: fn(&mut BlockIndex)| {
        let mut recording = Recording::new(Clocks::Wall);
        recording.enter("app.A.outer", 10).call("app.A.inner", 20, 30).enter("app.A.inner", 40).end_block_with(lie);
        recording.exit(60).exit(100).bytes()
    };
    let folder = tempdir().unwrap();
    let truth = figures(&json(&["report"], &save(&folder, "a.trace", lying(|_| {}))));
    let seen_at_once: [fn(&mut BlockIndex); 5] = [
        |block| block.events += 2,
        |block| block.closed = 2,
        |block| block.thread.0 = 9,
        |block| block.opened[0].method = MethodId(99),
        |block| block.supplied_exits = u32::MAX,
    ];
    for lie in seen_at_once {
        let report = json(&["report"], &save(&folder, "a.trace", lying(lie)));
        assert_eq!((&figures(&report), notes(&report, "warning").len()), (&truth, 1));
    }
    let seen_in_decoding: [fn(&mut BlockIndex); 4] = [
        |block| block.first.wall_ns -= 1,
        |block| block.last.wall_ns += 1,
        |block| block.opened[0].entered.wall_ns += 1,
        |block| block.opened[0].method = block.opened[1].method,
    ];
    for lie in seen_in_decoding {
        assert_refused(lying(lie), &["damaged at byte", "--reindex"]);
        assert_eq!(figures(&json(&["report", "--reindex"], &save(&folder, "a.trace", lying(lie)))), truth);
    }
}

#[test]
fn a_stack_50000_deep_works_in_every_view() {
    const DEPTH: u64 = 50_000;
    let events = android_events((0..2 * DEPTH).map(|n| (if n < DEPTH { Enter } else { Return }, 0, 2 * n)));
    let mut recording = Recording::new(Clocks::Dual);
    recording.block_events = 3;
    let method = recording.method("app.C0.m0(I)V");
    for event in &events {
        recording.event(event.action, method, Times { wall_ns: event.wall_us * 1000, cpu_ns: event.cpu_us * 1000 });
    }
    let folder = tempdir().unwrap();
    for bytes in [AndroidTrace::new(AndroidLayout::Records, Clocks::Dual, &events).bytes(), recording.bytes()] {
        let path = save(&folder, "deep.trace", bytes);
        let [methods, tree, callers, threads, _] = VIEWS.map(|view| {
            assert!(capped(&["report", "--view", view], &path).success().stdout.contains("50,000 calls"));
            serde_json::from_str::<Value>(&capped(&["report", "--json", "--view", view], &path).success().stdout)
                .unwrap()
        });
        assert_eq!(
            [&row(&methods, "m0")["calls"], &row(&methods, "m0")["wall"]["inclusive_ns"]],
            [DEPTH, (2 * DEPTH - 1) * 2000]
        );
        assert_eq!([&tree["tree"][49_999]["depth"], &callers["callers"][0]["calls"]], [DEPTH - 1, DEPTH - 1]);
        assert_eq!(threads["threads"][0]["max_depth"], DEPTH);
    }
}

#[test]
fn hostile_names_stay_text_in_every_output() {
    const HOSTILE: &str = "=cmd|'/c calc'!A1,\"<b>&;\u{1b}[2J\u{9b}\u{7}\u{202e}";
    let mut recording = Recording::new(Clocks::Wall);
    let method = recording.list(Method {
        class: HOSTILE.into(),
        name: format!("@{HOSTILE}"),
        signature: HOSTILE.into(),
        source: HOSTILE.into(),
    });
    let thread = format!("{HOSTILE}\r\n+1\t");
    recording.thread(1, &thread).event(Enter, method, Times::default()).event(
        Action::Unwind,
        method,
        Times { wall_ns: 5, cpu_ns: 0 },
    );
    let folder = tempdir().unwrap();
    let path = recording.note(Note::Warning(thread.clone())).save(folder.path(), "a.trace");
    let views = VIEWS
        .into_iter()
        .flat_map(|view| ["--top=9", "--csv", "--json"].map(|format| vec!["report", "--view", view, format]));
    for arguments in views.chain([vec!["info"], vec!["dump"], vec!["dump", "--json"]]) {
        let Finished { stdout, stderr, .. } = run(&mut callreel(&arguments, &path)).success();
        let is_active = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(
            stdout.contains("calc") && !stdout.contains(is_active) && !stderr.contains(is_active),
            "{arguments:?}: {stdout}"
        );
        assert!(!stdout.contains("\n+1"), "{arguments:?}: {stdout}");
    }
    assert_eq!(json(&["report"], &path)["methods"][0]["class"], HOSTILE);
    assert_eq!(json(&["report", "--view", "threads"], &path)["threads"][0]["name"], thread);
    let parse = "import csv, json, sys; print(json.dumps(list(csv.DictReader(open(sys.argv[1], newline='')))))";
    let csv = save(&folder, "a.csv", text(&["report", "--csv"], &path));
    let rows: Value =
        serde_json::from_str(&run(Command::new("python3").args(["-c", parse]).arg(csv)).success().stdout).unwrap();
    assert_eq!(rows[0]["class"], r#"'=cmd|'/c calc'!A1,"<b>&;\u{1b}[2J\u{9b}\u{7}\u{202e}"#);
    assert_eq!((&rows[0]["name"].as_str().unwrap()[..2], &rows[0]["calls"], list(&rows).len()), ("'@", &json!("1"), 1));
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let events = android_events((0..100_000).map(|n| (if n % 2 == 0 { Enter } else { Return }, 0, 2 * n)));
    let folder = tempdir().unwrap();
    let path = save(&folder, "a.trace", AndroidTrace::new(AndroidLayout::Records, Clocks::Wall, &events).bytes());
    let shell =
        |script: &str| run(Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_callreel")]).arg(&path));
    let piped = shell("set -o pipefail; \"$0\" dump \"$1\" | head -1").success();
    assert_eq!([piped.stdout, piped.stderr], ["version=2\n", ""]);
    assert!(shell("\"$0\" report \"$1\" > /dev/full").exits_with(2).stderr.contains("No space left"));
}
