//! The memory that reading takes for very many waits, allocations and methods.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use callreel_art::note::NoteWriter;
use callreel_model::note::{Allocation, Note, Span, Wait, WaitKind};
use callreel_model::{Action, Clocks, MethodId, ThreadId, Times};
use callreel_testkit::{Recording, Usage, measure, run};
use serde_json::Value;

use super::{TIMEOUT, report, verdict};

const ANNOTATIONS: u64 = 10_000_000;
const THREADS: u64 = 8;
/// Of one thread in one block, each in a call of its own.
const BLOCK_ANNOTATIONS: u64 = 1000;
const MAX_ANNOTATION_BYTES: u64 = 100_000_000;
const METHODS: u64 = 250_000;
const MAX_PAGE_BYTES: u64 = 500_000_000;

fn within(path: &Path, words: &[&str], most_bytes: u64) -> bool {
    let mut command = Command::new(env!("CARGO_BIN_EXE_callreel"));
    let Usage { elapsed, peak_bytes } = measure(command.args(words).arg(path), TIMEOUT);
    let figure = format!("{}: {} MB, {:.1} s", words.join(" "), peak_bytes / 1_000_000, elapsed.as_secs_f64());
    verdict(figure, format!("{} MB", most_bytes / 1_000_000), peak_bytes <= most_bytes)
}

/// A recording of the default mode, whose samples make a reader find the stack of every wait.
fn write(path: &Path, annotation: impl Fn(ThreadId, MethodId, u64) -> Note) {
    let mut file = File::create(path).expect("the recording can be made");
    let mut recording = Recording::auto(Clocks::Wall);
    let method = recording.method("com.example.Api.handle");
    recording.samples(&["com.example.Api.handle"], 0, 10, 10).allocation("byte[]", &["com.example.Api.handle"], 24, 0);
    for block in 0..ANNOTATIONS / BLOCK_ANNOTATIONS {
        let thread = ThreadId((1 + block % THREADS) as u32);
        let mut notes = NoteWriter::default();
        for at_ns in (0..BLOCK_ANNOTATIONS).map(|number| 100 * (block * BLOCK_ANNOTATIONS + number)) {
            recording.on(thread.0).event(Action::Enter, method, Times { wall_ns: at_ns, cpu_ns: 0 }).exit(at_ns + 90);
            notes.push(&annotation(thread, method, at_ns + 20));
        }
        let mut bytes = recording.end_block().drain();
        notes.flush(&mut bytes);
        file.write_all(&bytes).expect("the recording can be written");
    }
    file.write_all(&recording.bytes()).expect("the recording can be written");
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&run(command.arg("--json")).success().stdout).expect("it prints JSON")
}

pub fn many_annotations(path: &Path) -> bool {
    let copy = path.with_extension("copy");
    let convert = ["convert", "--to", "art5", "-o", copy.to_str().expect("the path is text")];
    let all_within =
        |commands: &[&[&str]]| commands.iter().filter(|words| !within(path, words, MAX_ANNOTATION_BYTES)).count() == 0;

    println!("10 M waits on {THREADS} threads");
    write(path, |thread, method, start_ns| {
        let span = Span { start_ns, duration_ns: 50 };
        Wait { thread, kind: WaitKind::Park, span, method: Some(method), stack: None, awaits: Default::default() }
            .into()
    });
    assert_eq!(json(&mut report(path))["methods"][0]["waits"]["park"], 50 * ANNOTATIONS);
    let waits = all_within(&[&["report"], &["report", "--view", "tree", "--from", "1ms"], &["explain"], &convert]);

    println!("10 M allocations on {THREADS} threads");
    write(path, |thread, _, at_ns| {
        Allocation { thread: Some(thread), at_ns, class: 0, stack: Some(0), count: 1, bytes: 24, exact: true }.into()
    });
    assert_eq!(json(report(path).args(["--view", "allocations"]))["allocations"][0]["count"], ANNOTATIONS + 1);
    waits & all_within(&[&["report", "--view", "allocations"], &["explain"], &convert])
}

pub fn page_of_many_methods(path: &Path) -> bool {
    let name =
        |number: u64| format!("com.example.p{}.Class{}.method{number}(Ljava/lang/String;I)V", number % 40, number / 10);
    let mut recording = Recording::new(Clocks::Wall);
    for caller in (0..METHODS).step_by(10) {
        recording.enter(&name(caller), 100 * caller);
        for callee in caller + 1..caller + 10 {
            recording.call(&name(callee), 100 * callee, 100 * callee + callee % 90);
        }
        recording.exit(100 * (caller + 10));
    }
    std::fs::write(path, recording.bytes()).expect("the recording can be written");
    drop(recording);
    println!("{METHODS} methods");
    let page = path.with_extension("html");
    let is_met =
        within(path, &["convert", "--to", "html", "-o", page.to_str().expect("the path is text")], MAX_PAGE_BYTES);
    println!("  the page has {} MB", page.metadata().expect("the page exists").len() / 1_000_000);
    is_met
}
