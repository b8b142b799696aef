//! What an open trace hands out: ids of calls, annotations, and the stacks at those.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use callreel_art::leb128::write_unsigned;
use callreel_art::write::packets;
use callreel_model::note::{AnnotationKind, Wait, WaitKind};
use callreel_model::{Clocks, Method, MethodId, ThreadId, ThreadIndex};
use callreel_source::{Moment, OpenOptions, Replay, StackCursor, Trace};
use callreel_testkit::Recording;

const MAIN: ThreadId = ThreadId(1);

fn open(bytes: &[u8], reindex: bool) -> Trace {
    Trace::from_reader("test", bytes, OpenOptions { reindex }).unwrap()
}

fn recording(block_events: u32) -> Recording {
    let mut recording = Recording::new(Clocks::Wall);
    recording.block_events = block_events;
    recording
}

fn starts(trace: &Trace, thread: ThreadId, from_ns: u64) -> Vec<u64> {
    let mut waits = trace.annotations::<Wait>(thread);
    waits.skip_to(from_ns).unwrap();
    waits.map(|wait| wait.unwrap().span.start_ns).collect()
}

/// The innermost method at each wait.
fn waiters(trace: &Trace) -> Vec<&str> {
    let mut cursor = StackCursor::new(trace, MAIN);
    let name = |moment| cursor.at(moment).unwrap().last().map_or("", |call| &trace.method(call.method).name);
    trace.annotations::<Wait>(MAIN).map(|wait| wait.unwrap().moment).map(name).collect()
}

#[test]
fn a_call_has_one_id_wherever_reading_begins() {
    let mut recording = recording(3);
    for depth in 0..9 {
        recording.call("a.B.leaf", depth, depth).enter("a.B.deeper", depth);
    }
    (0..9).for_each(|_| _ = recording.exit(9).call("a.B.leaf", 9, 9));
    let trace = open(&recording.bytes(), false);
    let mut from_start = Replay::default();
    for (number, block) in trace.blocks(ThreadIndex(0)).iter().enumerate() {
        let mut sought = Replay::default();
        assert_eq!(sought.seek_with_ids(&trace, ThreadIndex(0), number).unwrap(), from_start.stack());
        from_start.play(&trace, block, &mut ()).unwrap();
        let mut deeper = from_start.stack().iter().filter(|call| trace.method(call.method).name == "deeper").zip(1..);
        assert!(deeper.all(|(call, depth)| call.id.0 == 2 * depth));
    }
}

#[test]
fn an_annotation_finds_its_call_though_all_times_are_equal() {
    for block_events in [1, 3, 100] {
        let mut recording = recording(block_events);
        recording.enter("a.B.outer", 5).wait(WaitKind::Park, 5, 5).enter("a.B.inner", 5).wait(WaitKind::Park, 5, 5);
        recording.exit(5).wait(WaitKind::Park, 5, 5).exit(5).wait(WaitKind::Park, 5, 5);
        assert_eq!(waiters(&open(&recording.bytes(), false)), ["outer", "inner", "outer", ""]);
    }
}

#[test]
fn times_place_annotations_whose_events_are_missing_or_were_scanned_anew() {
    let mut recording = recording(100);
    recording.enter("a.B.outer", 0).wait(WaitKind::Park, 1, 3).call("a.B.inner", 4, 5).end_block();
    recording.enter("a.B.lost", 6).wait(WaitKind::Park, 7, 9);
    let cut = recording.drain();
    let moments = |trace: &Trace| trace.annotations::<Wait>(MAIN).map(|wait| wait.unwrap().moment).collect::<Vec<_>>();
    assert_eq!(moments(&open(&cut, false)), [Moment::AfterEvents(1), Moment::Wall(8)]);
    assert_eq!(moments(&open(&cut, true)), [Moment::Wall(2), Moment::Wall(8)]);
    assert_eq!(waiters(&open(&cut, false)), ["outer", ""]);
}

#[test]
fn annotations_come_in_order_of_time_and_skipping_keeps_one_that_is_under_way() {
    let mut recording = recording(100);
    for (from_ns, until_ns) in [(50, 60), (10, 45), (70, 80), (20, 21)] {
        recording.wait(WaitKind::Sleep, from_ns, until_ns);
    }
    let trace = open(&recording.on(2).wait(WaitKind::Io, 1, 2).bytes(), false);
    assert_eq!(starts(&trace, MAIN, 0), [10, 20, 50, 70]);
    assert_eq!(starts(&trace, MAIN, 40), [10, 20, 50, 70]);
    assert_eq!(starts(&trace, MAIN, 46), [50, 70]);
    assert_eq!(starts(&trace, ThreadId(2), 0), [1]);
    assert_eq!(trace.notes().wait_totals[WaitKind::Sleep as usize], (4, 56));
}

#[test]
fn waits_of_the_first_release_are_sorted_out_by_thread() {
    const WAITS: u64 = 400_000;
    let mut stream = Vec::new();
    for number in 0..WAITS {
        // Within each thousand the times run backwards.
        let start_ns = number / 1000 * 1000 + 999 - number % 1000;
        let mut record = Vec::new();
        [1 + start_ns % 4, WaitKind::Park as u64, start_ns, 1, 0]
            .into_iter()
            .for_each(|it| write_unsigned(&mut record, it));
        stream.push(record.len() as u8);
        stream.extend(record);
    }
    let mut bytes = recording(100).drain();
    for payload in stream.chunks(9_000) {
        let [class, name, signature] = ["callreel.Note", "wait", "()V"].map(str::to_owned);
        let line = Method { class, name, signature, source: format!("1:{}", BASE64.encode(payload)) };
        packets::method(&mut bytes, MethodId(0x7F00_0005), &line);
    }
    let trace = open(&bytes, false);
    assert_eq!(trace.annotation_count(AnnotationKind::Wait), WAITS);
    assert!(starts(&trace, ThreadId(3), 0).into_iter().eq((2..WAITS).step_by(4)));
}

#[test]
fn a_file_that_changes_under_the_reader_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = recording(100).wait(WaitKind::Park, 1, 2).save(folder.path(), "a.trace");
    let trace = Trace::open(&path, OpenOptions::default(), &()).unwrap();
    std::fs::write(&path, [0; 1000]).unwrap();
    let read: Vec<_> = trace.annotations::<Wait>(MAIN).map(|wait| wait.unwrap_err().to_string()).collect();
    assert!(matches!(&read[..], [message] if message.contains("changed while it was being read")), "{read:?}");
}

#[test]
fn calls_that_are_open_at_the_end_are_closed_and_counted() {
    let bytes =
        recording(2).enter("a.B.outer", 1).call("a.B.inner", 2, 3).enter("a.B.inner", 4).bytes_without_summary();
    for reindex in [false, true] {
        let trace = open(&bytes, reindex);
        assert_eq!((trace.facts().calls, trace.facts().repairs.open_at_end), (3, 2));
        assert!(trace.facts().cut.as_ref().unwrap().contains("no summary"));
    }
}
