//! Waits, and what idle threads hold.

use callreel_model::note::Note;
use callreel_model::note::{Annotation, AnnotationData};

use super::*;
use crate::WaitKind;

fn waits(trace: &Trace) -> Vec<(WaitKind, u64, Option<u64>)> {
    let waits = trace.notes.iter().filter_map(|note| {
        if let Note::Annotation(Annotation { data: AnnotationData::Wait(wait), .. }) = note { Some(wait) } else { None }
    });
    waits.map(|wait| (wait.kind, wait.span.duration_ns, wait.method.map(|id| id.0))).collect()
}

fn wait(stage: &mut Stage, kind: WaitKind, body: impl FnOnce(&mut Stage)) {
    let is_own = stage.thread.begin_wait(kind);
    body(stage);
    if is_own {
        stage.thread.end_wait(kind);
    }
}

#[test]
fn a_wait_is_noted_once_with_its_method_and_is_exact_in_an_untimed_one() {
    let mut stage = Stage::new(Options::default());
    let [tiny] = stage.methods(["tiny"]);
    stage.burst(tiny, 2000);
    stage.call(tiny, |stage| {
        wait(stage, WaitKind::Park, |stage| {
            wait(stage, WaitKind::Park, |stage| stage.sleep(200_000));
            stage.sleep(100_000);
        });
    });
    stage.burst(tiny, 2000);
    let (trace, _) = stage.finish();
    assert_eq!(waits(&trace), [(WaitKind::Park, 300_000, Some(tiny.0.into()))]);
    assert_within(1.0, trace.of("tiny").inclusive_ns, 300_000 + 4000 * TINY_NS);
}

#[test]
fn a_wait_that_was_announced_and_refused_hides_no_other_and_is_not_noted() {
    let mut stage = Stage::new(Options::default());
    let [tiny] = stage.methods(["tiny"]);
    stage.thread.begin_wait(WaitKind::Wait);
    wait(&mut stage, WaitKind::Sleep, |stage| stage.sleep(500));
    stage.thread.begin_wait(WaitKind::Wait);
    stage.burst(tiny, 1);
    wait(&mut stage, WaitKind::Monitor, |stage| stage.sleep(700));
    stage.thread.begin_wait(WaitKind::Wait);
    let call = stage.thread.enter(tiny);
    stage.spin(900);
    stage.thread.unwind(call);
    assert_eq!(waits(&stage.finish().0), [(WaitKind::Sleep, 500, None), (WaitKind::Monitor, 700, None)]);
}

#[test]
fn no_wait_is_lost_where_a_buffer_ends() {
    let mut stage = Stage::new(Options::default());
    let [tiny] = stage.methods(["tiny"]);
    for round in 0..30_000 {
        stage.burst(tiny, round % 3);
        wait(&mut stage, WaitKind::Wait, |stage| stage.sleep(40));
    }
    assert_eq!(waits(&stage.finish().0), vec![(WaitKind::Wait, 40, None); 30_000]);
}

#[test]
fn threads_that_wait_leave_large_buffers_for_a_busy_one() {
    let mut stage = Stage::new(Options::default());
    let [tiny] = stage.methods(["tiny"]);
    let idle_thread = |_| {
        let mut thread = stage.tracer.thread("idle").unwrap();
        for _ in 0..5000 {
            let call = thread.enter(tiny);
            thread.exit(call);
        }
        thread.begin_wait(WaitKind::Park);
        thread
    };
    let _idle_threads: Vec<_> = (0..1200).map(idle_thread).collect();
    stage.burst(tiny, 200_000);
    let is_large = |note: &Note| matches!(note, Note::Block(block) if block.thread.0 == 1 && block.events > 20_000);
    assert!(stage.finish().0.notes.iter().any(is_large));
}

#[test]
fn io_is_noted_only_if_it_takes_a_while_and_then_with_its_stack() {
    let mut stage = Stage::new(Options::default());
    for round in 0..30_000 {
        stage.thread.begin_wait(WaitKind::Io);
        stage.sleep(if round % 3 == 0 { 30_000 } else { 10_000 });
        stage.thread.end_wait_in(WaitKind::Io, |waited_ns| (waited_ns > 29_000).then_some(round));
    }
    let notes = stage.finish().0.notes;
    let waits = notes.iter().filter_map(|note| {
        if let Note::Annotation(Annotation { data: AnnotationData::Wait(wait), .. }) = note { Some(wait) } else { None }
    });
    let expected = (0..30_000).step_by(3).map(|round| (30_000, Some(round)));
    assert!(waits.map(|wait| (wait.span.duration_ns, wait.stack)).eq(expected));
}
