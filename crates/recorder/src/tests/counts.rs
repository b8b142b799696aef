use callreel_model::note::{Mode, Note};

use super::{Stage, Trace};
use crate::Options;
use crate::plan::Plan;

fn counting() -> Stage {
    Stage::planned(Options::default(), Plan { mode: Mode::Count, ..Plan::default() })
}

/// Calls, unwinds and partial calls.
fn edge(trace: &Trace, caller: Option<&str>, callee: &str) -> [u64; 3] {
    let pair = (caller.map(|name| trace.id_of(name)), trace.id_of(callee));
    let mut edges = trace.notes.iter().filter_map(|note| if let Note::Edge(edge) = note { Some(edge) } else { None });
    let edge = edges.find(|edge| (edge.caller.map(|id| id.0), edge.callee.0) == pair).unwrap();
    [edge.calls, edge.unwinds, edge.partial]
}

#[test]
fn counts_are_by_caller_and_tell_unwound_and_partial_calls() {
    let mut stage = counting();
    let [run, a, b] = stage.methods(["run", "a", "b"]);
    stage.join_within(&[run]);
    stage.burst(b, 70_001);
    let outer = stage.thread.enter(a);
    stage.burst(b, 5);
    stage.thread.enter(b);
    stage.thread.caught(outer);
    stage.thread.unwind(outer);
    stage.thread.enter(a);
    let (trace, outcome) = stage.finish();
    assert_eq!(edge(&trace, None, "run"), [1, 0, 1]);
    assert_eq!(edge(&trace, Some("run"), "b"), [70_001, 0, 0]);
    assert_eq!(edge(&trace, Some("run"), "a"), [2, 1, 1]);
    assert_eq!(edge(&trace, Some("a"), "b"), [6, 1, 0]);
    assert_eq!((outcome.calls, outcome.events), (70_010, 0));
}

#[test]
fn the_file_has_the_latest_counts_and_does_not_grow() {
    let mut stage = counting();
    let [tiny] = stage.methods(["tiny"]);
    let sizes = [1, 2, 3].map(|round| {
        stage.burst(tiny, 100_000);
        assert!(stage.tracer.flush());
        let trace = Trace::read(&stage.file);
        assert_eq!(edge(&trace, None, "tiny"), [round * 100_000, 0, 0]);
        trace.bytes
    });
    assert_eq!(sizes, [sizes[0]; 3]);
}
