//! Finds one thread's stretches of the calls that were suspended.

use std::collections::VecDeque;

use callreel_model::note::{Span, Suspension};
use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex};
use callreel_source::{Replay, SourceError, Trace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    /// It may have no state of its own, and return whatever its last callee did.
    PassesOn,
    /// It stands for the later stretches of that method.
    Resumed(MethodIndex),
}

/// A part of a call that ran on one thread without a suspension. Its methods are the trace's.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub thread: ThreadIndex,
    pub call: Call,
    pub exit: Exit,

    /// The position of the traced callee that it then awaited: among the stretches, and once joined among the calls.
    pub(super) callee: Option<usize>,
    /// `None` for a call without a state of its own, which is never resumed.
    pub(super) continuation: Option<u32>,
    pub(super) suspends: bool,
}

/// What the latest callee that could have suspended did.
#[derive(Default)]
enum Latest {
    #[default]
    Returned,
    Suspended(usize),
    /// Calls without a state, innermost first. They have suspended if their caller now does so for the last.
    Unsure(Vec<Stretch>),
}

struct Finder<'a> {
    trace: &'a Trace,
    roles: &'a [Role],
    thread: ThreadIndex,
    notes: VecDeque<Suspension>,
    /// For each open call: the continuation with which it was resumed, and its latest callee.
    open: Vec<(Option<u32>, Latest)>,
    found: &'a mut Vec<Stretch>,
}

pub(super) fn find(
    trace: &Trace,
    roles: &[Role],
    thread: ThreadIndex,
    found: &mut Vec<Stretch>,
) -> Result<(), SourceError> {
    let notes = trace.annotations::<Suspension>(trace.threads()[thread.get()].id);
    let notes = notes.map(|placed| Ok(placed?.data)).collect::<Result<_, SourceError>>()?;
    let mut finder = Finder { trace, roles, thread, notes, open: Vec::new(), found };
    let mut replay = Replay::default();
    trace.blocks(thread).iter().try_for_each(|block| replay.play(trace, block, &mut finder))
}

impl Stretch {
    pub fn span(&self) -> Span {
        Span::between(self.call.entered.wall_ns, self.exit.at.wall_ns)
    }
}

impl Finder<'_> {
    /// The latest such note up to `until_ns`. Those before it belong to stretches that the timeline lacks.
    fn take_note(&mut self, method: MethodIndex, is_resumption: bool, until_ns: u64) -> Option<Suspension> {
        let reached = self.notes.partition_point(|note| note.at_ns <= until_ns);
        let is_it = |note: &Suspension| {
            note.is_resumption == is_resumption && self.trace.method_index(note.method) == Some(method)
        };
        let position = self.notes.range(..reached).rposition(is_it)?;
        self.notes.drain(..=position).next_back()
    }

    fn add(&mut self, stretch: Stretch) -> usize {
        self.found.push(stretch);
        self.found.len() - 1
    }

    fn callee(&mut self, latest: Latest, awaited: Option<MethodIndex>) -> Option<usize> {
        let name = |method: MethodIndex| &self.trace.method(method).name;
        match latest {
            Latest::Suspended(position) => Some(position),
            Latest::Unsure(calls) if calls.last().map(|last| name(last.call.method)) == awaited.map(name) => {
                // A wait in the library's `delay` or `await` tells more as that of the caller.
                let is_library =
                    |it: &Stretch| self.trace.method(it.call.method).class.starts_with("kotlinx.coroutines.");
                let library_calls = calls.iter().take_while(|call| is_library(call)).count();
                calls
                    .into_iter()
                    .skip(library_calls)
                    .fold(None, |callee, call| Some(self.add(Stretch { callee, ..call })))
            }
            Latest::Unsure(_) | Latest::Returned => None,
        }
    }
}

impl CallSink for Finder<'_> {
    fn enter(&mut self, call: &Call) {
        let note = match self.roles[call.method.get()] {
            Role::Resumed(first) => self.take_note(first, true, call.entered.wall_ns),
            Role::Plain | Role::PassesOn => None,
        };
        self.open.push((note.map(|note| note.continuation), Latest::Returned));
    }

    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let (continuation, latest) = self.open.pop().unwrap_or_default();
        let role = self.roles[call.method.get()];
        let method = match role {
            Role::Plain => return,
            Role::PassesOn => call.method,
            Role::Resumed(first) => first,
        };
        let note = self.take_note(method, false, exit.at.wall_ns).filter(|note| note.at_ns >= call.entered.wall_ns);
        let stretch = Stretch { thread: self.thread, call: *call, exit, callee: None, continuation, suspends: true };
        let outcome = match (note, latest) {
            (Some(note), latest) => {
                let awaited = note.awaited.and_then(|id| self.trace.method_index(id));
                let callee = self.callee(latest, awaited);
                Latest::Suspended(self.add(Stretch { callee, continuation: Some(note.continuation), ..stretch }))
            }
            _ if role != Role::PassesOn || exit.unwind => {
                self.found.extend(continuation.map(|_| Stretch { suspends: false, ..stretch }));
                Latest::Returned
            }
            (None, Latest::Suspended(callee)) => {
                Latest::Suspended(self.add(Stretch { callee: Some(callee), ..stretch }))
            }
            (None, Latest::Unsure(mut calls)) => {
                calls.push(stretch);
                Latest::Unsure(calls)
            }
            (None, Latest::Returned) => Latest::Unsure(vec![stretch]),
        };
        if let Some((_, latest)) = self.open.last_mut() {
            *latest = outcome;
        }
    }
}
