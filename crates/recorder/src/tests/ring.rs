//! Buffers, rings and triggers.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use callreel_model::note::{Code, CodeUnloaded, Note, Span, WaitKind};

use super::{MS, Stage, Trace};
use crate::Options;
use crate::plan::{Condition, Plan, Retention, Rule, Triggers};
use crate::snapshot::Snapshot;

const RING_BYTES: u64 = 128 << 10;

fn read(snapshot: &Snapshot) -> Trace {
    let mut bytes = Vec::new();
    snapshot.write_to(&mut bytes).unwrap();
    Trace::parse(&bytes)
}

fn with_trigger(condition: Condition, most: u32) -> (Stage, Receiver<Snapshot>) {
    let (sender, saved) = mpsc::channel();
    let save = Box::new(move |snapshot| sender.send(snapshot).unwrap());
    let triggers = Some(Triggers { rules: vec![Rule { text: "rule".into(), condition }], most, save });
    (
        Stage::planned(
            Options::default(),
            Plan { retention: Retention::Latest(RING_BYTES), triggers, ..Plan::default() },
        ),
        saved,
    )
}

#[test]
fn a_buffer_fills_and_stops_with_the_overflow_flag() {
    let mut stage =
        Stage::planned(Options::default(), Plan { retention: Retention::First(256 << 10), ..Plan::default() });
    let [tiny] = stage.methods(["tiny"]);
    stage.burst(tiny, 500_000);
    let (trace, outcome) = stage.finish();
    assert!((200 << 10..=256 << 10).contains(&trace.bytes), "{}", trace.bytes);
    assert!(trace.summary.unwrap().contains("data-file-overflow=true") && outcome.losses[0].contains("--buffer"));
}

#[test]
fn a_ring_keeps_the_latest_calls_inside_those_that_began_before() {
    let mut stage = ring();
    let [main, first, tiny, last] = stage.methods(["main", "first", "tiny", "last"]);
    stage.thread.enter(main);
    stage.burst(first, 1);
    stage.burst(tiny, 500_000);
    stage.burst(last, 7);
    let snapshot = read(&stage.tracer.snapshot().unwrap());
    stage.burst(last, 2);
    let (whole, outcome) = stage.finish();
    for (trace, last_calls) in [(&snapshot, 7), (&whole, 9)] {
        assert_eq!((trace.of("last").calls, trace.of("main").partial), (last_calls, 1));
        assert!(trace.story().starts_with(">main") && !trace.story().contains("first"));
        assert!((RING_BYTES * 3 / 4..RING_BYTES * 5 / 4).contains(&trace.bytes), "{}", trace.bytes);
        assert!(trace.notes.iter().any(|note| matches!(note, Note::RingStart(1..))));
        let events = trace.sum_of_blocks(|block| block.events.into());
        assert!(trace.summary.as_ref().unwrap().contains(&format!("num-method-calls={events}\n")));
    }
    assert_eq!((outcome.bytes, outcome.calls), (whole.bytes, whole.of("tiny").calls + 10));
}

#[test]
fn a_ring_forgets_threads_that_have_ended() {
    let mut stage = ring();
    let [tiny] = stage.methods(["tiny"]);
    for _ in 0..5_000 {
        stage.thread = stage.tracer.thread("short").unwrap();
        stage.burst(tiny, 1);
    }
    let (trace, _) = stage.finish();
    assert!((100..1_000).contains(&trace.of("tiny").calls));
    assert!(trace.thread_names.len() as u64 <= trace.of("tiny").calls + 1);
}

#[test]
fn a_slow_call_is_saved_whole_though_another_thread_fills_the_ring() {
    let (mut stage, saved) = with_trigger(Condition::Slower(Duration::from_millis(5)), 10);
    let [request, query, noise] = stage.methods(["request", "query", "noise"]);
    stage.tracer.watch(request.0, 1);
    stage.call(request, |stage| stage.spin(5 * MS));
    stage.call(request, |stage| {
        stage.burst(query, 3);
        assert!(stage.tracer.flush());
        let own = std::mem::replace(&mut stage.thread, stage.tracer.thread("noisy").unwrap());
        stage.burst(noise, 1_000_000);
        stage.thread = own;
    });
    stage.finish();
    let [trace] = &saved.try_iter().map(|snapshot| read(&snapshot)).collect::<Vec<_>>()[..] else {
        panic!("not one file")
    };
    assert_eq!((trace.of("request").partial, trace.of("query").calls), (0, 3));
    assert!(trace.of("noise").calls < 100_000);
    let is_marked = |note: &Note| matches!(note, Note::Trigger(it) if (it.span.start_ns, it.span.duration_ns) == (5 * MS, 6_000_018));
    assert!(trace.notes.iter().any(is_marked));
}

#[test]
fn only_calls_that_throw_are_saved_and_only_so_many() {
    let (mut stage, saved) = with_trigger(Condition::Throws, 2);
    let [request, other] = stage.methods(["request", "other"]);
    stage.tracer.watch(request.0, 1);
    for (method, throws) in [(request, false), (other, true), (request, true), (request, true), (request, true)] {
        let call = stage.thread.enter(method);
        stage.thread.caught(call);
        if throws { stage.thread.unwind(call) } else { stage.thread.exit(call) }
    }
    stage.finish();
    assert_eq!(saved.try_iter().map(|snapshot| read(&snapshot).of("request").calls).collect::<Vec<_>>(), [2, 3]);
}

fn ring() -> Stage {
    Stage::planned(Options::default(), Plan { retention: Retention::Latest(RING_BYTES), ..Plan::default() })
}

#[test]
fn an_inherited_call_that_was_missed_before_the_rings_start_does_not_end_before_it_begins() {
    let mut stage = ring();
    let [old, tiny] = stage.methods(["old", "tiny"]);
    let thread = stage.join_within(&[old]);
    stage.sleep(MS);
    stage.tracer.sight(thread, stage.tracer.ticks(), Vec::new(), None);
    let _idle = std::mem::replace(&mut stage.thread, stage.tracer.thread("busy").unwrap());
    stage.burst(tiny, 500_000);
    assert_eq!(read(&stage.tracer.snapshot().unwrap()).of("old").inclusive_ns, 0);
}

#[test]
fn a_ring_does_not_grow_with_waits_or_discarded_code() {
    let mut stage = ring();
    let sizes = [(); 2].map(|()| {
        for address in 0..30_000 {
            stage.thread.begin_wait(WaitKind::Park);
            stage.sleep(1_000);
            stage.thread.end_wait(WaitKind::Park);
            stage.tracer.note(Note::Code(Code { address, ..Code::default() }));
            stage.tracer.note(Note::CodeUnloaded(CodeUnloaded { address, at_ns: 0 }));
        }
        read(&stage.tracer.snapshot().unwrap()).bytes
    });
    assert!(sizes[1] < sizes[0] + RING_BYTES / 4, "{sizes:?}");
}

#[test]
fn a_ring_tells_of_dropped_pauses_only_while_it_holds_their_time() {
    let mut stage = ring();
    let [tiny] = stage.methods(["tiny"]);
    stage.tracer.note(Note::Paused(Span { start_ns: 0, duration_ns: 1 }));
    (1..=4_100).for_each(|number| stage.tracer.note(Note::GcPause(Span { start_ns: number * MS, duration_ns: 1 })));
    let notes = read(&stage.tracer.snapshot().unwrap()).notes;
    let warning =
        "A ring keeps only the latest 4096 pauses of the garbage collector, so those until 0.004 s are missing.";
    assert!(notes.contains(&Note::Warning(warning.into())) && notes.iter().any(|it| matches!(it, Note::Paused(_))));

    stage.sleep(5 * MS);
    stage.burst(tiny, 500_000);
    assert!(!stage.finish().0.notes.iter().any(|note| matches!(note, Note::Warning(_))));
}
