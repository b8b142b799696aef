//! Builds traces, and opens them.

use callreel_analysis::{Filters, Parallelism, Selection};
use callreel_answers::{Baseline, Check, Run};
use callreel_model::note::{Note, Span, Wait, WaitKind};
use callreel_model::{Clocks, ThreadId};
use callreel_source::{OpenOptions, Trace};
use callreel_testkit::Recording;

pub const US: u64 = 1000;
pub const MS: u64 = 1_000_000;

/// A recording in which time passes only when the program says so.
pub struct Program {
    pub recording: Recording,
    pub now: u64,
    thread: u32,
}

impl Program {
    pub fn new() -> Self {
        Self::on(Recording::new(Clocks::Wall))
    }

    pub fn on(mut recording: Recording) -> Self {
        recording.thread(1, "main").block_events = 64;
        Self { recording, now: 0, thread: 1 }
    }

    /// Goes on in another thread, from time zero.
    pub fn thread(&mut self, id: u32) -> &mut Self {
        self.recording.thread(id, &format!("worker-{id}"));
        self.thread = id;
        self.now = 0;
        self
    }

    pub fn call(&mut self, method: &str, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.recording.enter(method, self.now);
        body(self);
        self.recording.exit(self.now);
        self
    }

    pub fn failing_call(&mut self, method: &str, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.recording.enter(method, self.now);
        body(self);
        self.recording.unwind(self.now);
        self
    }

    pub fn leaf(&mut self, method: &str, ns: u64) -> &mut Self {
        self.call(method, |it| it.work(ns))
    }

    pub fn times(&mut self, times: u64, mut body: impl FnMut(&mut Self, u64) -> &mut Self) -> &mut Self {
        (0..times).fold(self, |it, round| body(it, round))
    }

    pub fn work(&mut self, ns: u64) -> &mut Self {
        self.now += ns;
        self
    }

    pub fn wait(&mut self, kind: WaitKind, duration_ns: u64) -> &mut Self {
        let thread = ThreadId(self.thread);
        let span = Span { start_ns: self.now, duration_ns };
        self.recording.note(Note::from(Wait {
            thread,
            kind,
            span,
            method: None,
            stack: None,
            awaits: Default::default(),
        }));
        self.work(duration_ns)
    }

    pub fn gc_pause(&mut self, duration_ns: u64) -> &mut Self {
        self.recording.note(Note::GcPause(Span { start_ns: self.now, duration_ns }));
        self.work(duration_ns)
    }

    pub fn open(&mut self) -> Selection {
        open(&mut self.recording)
    }
}

pub fn open_with(bytes: &[u8], filters: &Filters) -> Selection {
    let trace = Trace::from_reader("test.trace", bytes, OpenOptions::default()).unwrap();
    let mut selection = Selection::new(trace, filters).unwrap();
    // Each block is a run of its own, so that every long call is cut.
    selection.parallelism = Parallelism { workers: 3, run_events: 1 };
    selection
}

pub fn open(recording: &mut Recording) -> Selection {
    open_with(&recording.bytes(), &Filters::default())
}

/// A trace that only counts, from edges such as `main>order 10, order>query 20`. `main` is called once, and a name
/// without a class is in `a.B`.
pub fn counts(edges: &str) -> Recording {
    let name = |name: &str| if name.is_empty() || name.contains('.') { name.to_owned() } else { format!("a.B.{name}") };
    let mut recording = Recording::counting();
    for edge in [">main 1"].into_iter().chain(edges.split(", ")) {
        let ((caller, callee), calls) =
            edge.rsplit_once(' ').map(|(pair, calls)| (pair.split_once('>').unwrap(), calls)).unwrap();
        recording.edge(&name(caller), &name(callee), calls.parse().unwrap());
    }
    recording
}

pub fn runs(baseline: &Baseline, selections: &[Selection]) -> Vec<Run> {
    let run = |selection| {
        let mut run = Run::new("run", baseline);
        run.add(baseline, selection, &()).unwrap();
        run
    };
    selections.iter().map(run).collect()
}

pub fn counted_runs(baseline: &Baseline, each_run: &[&str]) -> Vec<Run> {
    runs(baseline, &each_run.iter().map(|edges| open(&mut counts(edges))).collect::<Vec<_>>())
}

pub fn with_lines(lines: &str) -> Baseline {
    Baseline::parse(&format!("callreel baseline 1\n{lines}")).unwrap()
}

pub fn updated(mut baseline: Baseline, each_run: &[&str]) -> Baseline {
    baseline.update(&counted_runs(&baseline, each_run));
    Baseline::parse(&baseline.to_string()).unwrap()
}

pub fn checked(baseline: &Baseline, each_run: &[&str]) -> Check {
    callreel_answers::check(baseline, &counted_runs(baseline, each_run))
}

/// As `caller>callee`, without classes.
pub fn pairs(causes: &[callreel_answers::Cause]) -> Vec<String> {
    let name = |name: &str| name.rsplit('.').next().unwrap().to_owned();
    causes.iter().map(|it| format!("{}>{}", name(it.caller.as_deref().unwrap_or("")), name(&it.callee))).collect()
}
