//! Pauses, calls that were under way, samples, and one probe memory under several tracers.

use callreel_model::note::{Annotation, AnnotationData};
use std::sync::Arc;

use callreel_model::note::{Mode, Note, Span, WaitKind};
use callreel_model::{Clocks, Times};

use super::{MS, Stage, Trace, method};
use crate::plan::Plan;
use crate::probe_memory::ProbeMemory;
use crate::{MethodKey, Options, Timing, Tracer};

impl Stage {
    /// Makes the stage's thread a new one that joins with calls under way.
    pub(super) fn join_within(&mut self, inherited: &[MethodKey]) -> callreel_model::ThreadId {
        let thread = self.tracer.add_thread("late").unwrap();
        let slot = self.tracer.probe_memory().claim_slot().unwrap();
        self.thread = self.tracer.join(thread, slot, ids(inherited));
        thread
    }

    fn rejoin(&mut self, thread: callreel_model::ThreadId, inherited: &[MethodKey]) {
        let slot = std::mem::replace(&mut self.thread, self.tracer.thread("idle").unwrap()).into_slot();
        self.thread = self.tracer.join(thread, slot, ids(inherited));
    }
}

pub fn ids(methods: &[MethodKey]) -> Vec<u32> {
    methods.iter().map(|method| method.0).collect()
}

#[test]
fn a_pause_splits_open_calls_and_drops_those_made_meanwhile() {
    for timing in [Timing::Adaptive, Timing::Exact] {
        let mut stage = Stage::new(Options { timing, clocks: Clocks::Dual, ..Options::default() });
        let [outer, tiny] = stage.methods(["outer", "tiny"]);
        let thread = stage.join_within(&[]);
        let open = stage.thread.enter(outer);
        stage.burst(tiny, 5_001);
        stage.spin(MS);
        stage.thread.checkpoint();
        stage.tracer.pause();
        stage.burst(tiny, 700);
        stage.spin(10 * MS);
        stage.tracer.resume();
        assert!(!stage.thread.is_current());
        stage.rejoin(thread, &[outer]);
        stage.burst(tiny, 3_002);
        stage.spin(2 * MS);
        stage.thread.exit(open);
        assert!(stage.thread.see_stack(&[]));
        stage.call(tiny, |stage| stage.sleep(MS));
        let (trace, _) = stage.finish();
        let outer = trace.of("outer");
        let tiny = trace.of("tiny");
        assert_eq!((outer.calls, outer.partial, tiny.calls, tiny.partial), (2, 2, 8_004, 0));
        assert_eq!([outer.inclusive_ns, outer.cpu_ns], [3 * MS + 8_003 * 6; 2]);
        assert!(trace.notes.contains(&Note::Paused(Span { start_ns: MS + 5_001 * 6, duration_ns: 10 * MS + 700 * 6 })));
    }
}

#[test]
fn inherited_calls_end_when_they_are_first_missed() {
    let mut stage = Stage::new(Options::default());
    let [run, handle, query] = stage.methods(["run", "handle", "query"]);
    stage.sleep(MS);
    let thread = stage.join_within(&[run, handle]);
    stage.call(query, |stage| stage.spin(MS));
    assert!(stage.thread.is_on_inherited_call());
    stage.sleep(3 * MS);
    stage.tracer.sight(thread, stage.tracer.ticks(), ids(&[run]), None);
    stage.sleep(20 * MS);
    assert!(stage.thread.see_stack(&ids(&[run])));
    stage.call(handle, |stage| stage.call(query, |stage| assert!(!stage.thread.is_on_inherited_call())));
    let (trace, _) = stage.finish();
    assert_eq!(trace.story(), ">run >handle >query <query <handle >handle >query <query <handle <run");
    assert_eq!((trace.of("handle").inclusive_ns, trace.of("handle").partial), (5 * MS, 1));
    assert_eq!(trace.of("run").inclusive_ns, 25 * MS);
}

#[test]
fn a_thread_that_makes_no_call_is_followed_from_outside() {
    let mut stage = Stage::new(Options::default());
    let [run, take] = stage.methods(["run", "take"]);
    let thread = stage.tracer.add_thread("idle").unwrap();
    for (stack, wait) in
        [(&[run, take][..], Some(WaitKind::Park)), (&[run, take], Some(WaitKind::Park)), (&[run], None)]
    {
        stage.sleep(MS);
        stage.tracer.sight(thread, stage.tracer.ticks(), ids(stack), wait.map(|kind| (kind, Default::default())));
    }
    stage.sleep(MS);
    let (trace, _) = stage.finish();
    assert_eq!((trace.of("run").inclusive_ns, trace.of("take").inclusive_ns), (4 * MS, 3 * MS));
    let waits: Vec<_> = trace
        .notes
        .iter()
        .filter_map(|note| {
            if let Note::Annotation(Annotation { data: AnnotationData::Wait(it), .. }) = note {
                Some(it.span)
            } else {
                None
            }
        })
        .collect();
    assert_eq!(waits, [Span { start_ns: 0, duration_ns: 3 * MS }]);
}

#[test]
fn samples_become_the_difference_between_stacks() {
    let mut stage = Stage::planned(Options::default(), Plan { mode: Mode::Sample, ..Plan::default() });
    let [a, b, c] = stage.methods(["a", "b", "c"]);
    let thread = stage.tracer.add_thread("sampled").unwrap();
    for stack in [&[a, b][..], &[a, b], &[a, c, b], &[a]] {
        stage.sleep(MS);
        stage.tracer.sample(thread, Times { wall_ns: stage.script.wall_ns(), cpu_ns: 0 }, ids(stack));
    }
    let (trace, _) = stage.finish();
    assert_eq!(trace.story(), ">a >b <b >c >b <b <c <a");
    assert_eq!(["a", "b", "c"].map(|name| trace.of(name).inclusive_ns / MS), [3, 3, 1]);
}

#[test]
fn a_call_from_an_earlier_recording_ends_harmlessly_in_the_next() {
    let probe_memory = Arc::new(ProbeMemory::new().unwrap());
    let slot = probe_memory.claim_slot().unwrap();
    let old = MethodKey(probe_memory.add_methods(&[method("old"), method("new")]).unwrap());
    let start = || {
        let file = tempfile::tempfile().unwrap();
        let tracer =
            Tracer::prepare(probe_memory.clone(), file.try_clone().unwrap(), Options::default(), Plan::default())
                .unwrap();
        tracer.resume();
        (tracer.add_thread("main").unwrap(), tracer, file)
    };
    let (thread, first, _) = start();
    let mut recorder = first.join(thread, slot, Vec::new());
    let open = recorder.enter(old);
    let slot = recorder.into_slot();
    first.stop();
    let (thread, second, file) = start();
    let mut recorder = second.join(thread, slot, ids(&[old]));
    let inner = recorder.enter(MethodKey(old.0 + 1));
    recorder.exit(inner);
    recorder.exit(open);
    second.stop();
    assert_eq!(Trace::read(&file).story(), ">old >new <new <old");
}
