//! Finds the slow call and a typical one in one pass, and in bounded memory.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use callreel_analysis::{Fold, Selection, SuspendedCalls};
use callreel_model::{Call, CallId, CallSink, Clocks, Exit, Method, MethodIndex, ThreadId, ThreadIndex, Times};
use callreel_source::Progress;
use foldhash::quality::FixedState;

use super::Subject;
use crate::AnswerError;
use crate::names::{pattern_for, short};

/// The calls that are kept for finding medians, shared among the methods that match. Beyond that, a median is a sample's.
const KEPT_CALLS: usize = 200_000;
const LEAST_KEPT_OF_METHOD: usize = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spotted {
    pub thread: ThreadIndex,
    pub id: CallId,
    pub method: MethodIndex,
    pub entered: Times,
    pub exit: Exit,
    /// On the selection's main clock. For a call that was suspended it goes beyond `exit`, which ends its first stretch.
    pub ns: u64,
}

impl Spotted {
    fn identity(&self) -> (ThreadIndex, CallId) {
        (self.thread, self.id)
    }
}

pub(super) struct Picked {
    pub slow: Spotted,
    pub typical: Option<Spotted>,
    pub calls: u64,
    /// Those inside another call of the method.
    pub nested_calls: u64,
    /// No other call of its method began earlier, and the trace has its start and that of the recording.
    pub is_first: bool,
}

#[derive(Clone, Copy)]
enum Goal {
    Slowest,
    /// The call of this thread that ends nearest to this wall time.
    Ending(ThreadIndex, u64),
    /// The first call of this thread from this wall time on.
    From(ThreadIndex, u64),
}

impl Goal {
    /// The lowest wins.
    fn rank(self, call: &Spotted) -> Option<impl Ord + use<>> {
        let distance = match self {
            Self::Slowest => 0,
            Self::Ending(thread, ns)
                if thread == call.thread && call.entered.wall_ns <= ns && ns <= call.exit.at.wall_ns =>
            {
                call.exit.at.wall_ns - ns
            }
            Self::From(thread, ns) if thread == call.thread => call.entered.wall_ns.checked_sub(ns)?,
            Self::Ending(..) | Self::From(..) => return None,
        };
        Some((distance, Reverse(call.ns), call.identity()))
    }
}

#[derive(Clone, Default)]
struct Calls {
    open: u32,
    count: u64,
    nested: u64,
    first_ns: Option<u64>,
    /// Those with the lowest hashes, which are the same however the work is shared out.
    kept: Vec<(u64, Spotted)>,
    hash_limit: Option<u64>,
}

impl Calls {
    fn trim(&mut self, room: usize) {
        if self.kept.len() > room {
            self.hash_limit = Some(self.kept.select_nth_unstable_by_key(room, |(hash, _)| *hash).1.0);
            self.kept.truncate(room);
        }
    }
}

struct Spotter<'a> {
    /// For each method that matches, its position in `calls`.
    positions: &'a [Option<u32>],
    selection: &'a Selection,
    suspended: &'a SuspendedCalls,
    calls: Vec<Calls>,
    room: usize,
    goal: Goal,
    best: Option<Spotted>,
    clocks: Clocks,
    thread: ThreadIndex,
}

impl Spotter<'_> {
    fn offer(&mut self, call: Spotted) {
        let rank = self.goal.rank(&call);
        if rank.is_some() && self.best.is_none_or(|best| rank < self.goal.rank(&best)) {
            self.best = Some(call);
        }
    }
}

impl CallSink for Spotter<'_> {
    #[inline]
    fn enter(&mut self, call: &Call) {
        if let Some(position) = self.positions[call.method.get()] {
            self.calls[position as usize].open += 1;
        }
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let Some(position) = self.positions[call.method.get()] else { return };
        let calls = &mut self.calls[position as usize];
        let end = self.suspended.get(self.thread, call.id).map_or(exit, |whole| self.selection.end_of(whole));
        let ns = end.at.since(call.entered).main_ns(self.clocks);
        let exit = Exit { at: exit.at, partial: exit.partial || end.partial, ..end };
        let spotted =
            Spotted { thread: self.thread, id: call.id, method: call.method, entered: call.entered, exit, ns };
        calls.open -= 1;
        calls.nested += u64::from(calls.open > 0);
        if calls.open == 0 {
            calls.count += 1;
            calls.first_ns = Some(calls.first_ns.unwrap_or(u64::MAX).min(call.entered.wall_ns));
            let hash = FixedState::default().hash_one(spotted.identity());
            if !exit.partial && calls.hash_limit.is_none_or(|limit| hash < limit) {
                calls.kept.push((hash, spotted));
                if calls.kept.len() >= 2 * self.room {
                    calls.trim(self.room);
                }
            }
        }
        self.offer(spotted);
    }
}

impl Fold for Spotter<'_> {
    const NEEDS_IDS: bool = true;
    const SKIPS_IDLE_TIME: bool = false;

    fn begin(&mut self, thread: ThreadIndex) {
        self.thread = thread;
    }

    fn leave(&mut self, call: &Call) {
        if let Some(position) = self.positions[call.method.get()] {
            self.calls[position as usize].open -= 1;
        }
    }
}

/// With `start`, the slow call is the one that began on that thread at that wall time.
pub(super) fn pick(
    selection: &Selection,
    subject: Subject,
    start: Option<(ThreadId, u64)>,
    progress: &dyn Progress,
) -> Result<Picked, AnswerError> {
    let (goal, matches) = match subject {
        Subject::Method(method) => {
            let first = start.and_then(|(thread, ns)| Some(Goal::From(selection.trace().thread_index(thread)?, ns)));
            (first.unwrap_or(Goal::Slowest), only(selection, method))
        }
        Subject::Matching(pattern) => {
            (Goal::Slowest, selection.methods().iter().map(|it| pattern.matches(it)).collect())
        }
        Subject::Unnamed => trigger(selection)?,
    };
    let mut numbers = 0u32..;
    let positions: Vec<_> = matches.iter().map(|matches: &bool| if *matches { numbers.next() } else { None }).collect();
    let methods = positions.iter().flatten().count();
    let room = (KEPT_CALLS / methods.max(1)).max(LEAST_KEPT_OF_METHOD);
    let clocks = selection.clocks();
    let suspended = selection.suspended_calls()?;
    let new_spotter = || Spotter {
        selection,
        suspended,
        positions: &positions,
        calls: vec![Calls::default(); methods],
        room,
        goal,
        best: None,
        clocks,
        thread: ThreadIndex::default(),
    };
    let spotters = if methods == 0 { Vec::new() } else { selection.fold(progress, new_spotter)? };
    let slow = spotters.iter().filter_map(|spotter| spotter.best).min_by_key(|call| goal.rank(call));
    let slow = slow.ok_or_else(|| AnswerError::Unanswerable(not_found(selection, subject)))?;
    let mut all = Calls::default();
    for (mut spotter, position) in spotters.into_iter().zip(positions[slow.method.get()].into_iter().cycle()) {
        let calls = spotter.calls.swap_remove(position as usize);
        all.count += calls.count;
        all.nested += calls.nested;
        all.first_ns = all.first_ns.into_iter().chain(calls.first_ns).min();
        all.kept.extend(calls.kept);
    }
    all.trim(room);
    let mut others: Vec<_> = all.kept.into_iter().map(|(_, call)| call).filter(|call| *call != slow).collect();
    others.sort_unstable_by_key(|call| (call.ns, call.identity()));
    let has_starts = !slow.exit.partial && selection.trace().notes().ring_start_ns.is_none_or(|start| start == 0);
    let is_first =
        has_starts && all.first_ns == Some(slow.entered.wall_ns) && selection.trace().facts().clocks.has_wall();
    let typical = others.get(others.len().saturating_sub(1) / 2).copied();
    Ok(Picked { is_first, slow, typical, calls: all.count, nested_calls: all.nested })
}

fn trigger(selection: &Selection) -> Result<(Goal, Vec<bool>), AnswerError> {
    let missing = || AnswerError::Unanswerable(not_found(selection, Subject::Unnamed));
    let trigger = selection.triggering_call().ok_or_else(missing)?;
    let thread = trigger.thread.ok_or_else(missing)?;
    let method = trigger.method;
    let end_ns = trigger.end_ns();
    Ok((Goal::Ending(thread, end_ns), only(selection, method)))
}

fn only(selection: &Selection, method: MethodIndex) -> Vec<bool> {
    (0..selection.methods().len()).map(|index| index == method.get()).collect()
}

fn not_found(selection: &Selection, subject: Subject) -> String {
    let name = selection.trace().name();
    let is_wanted = |index: usize, method: &Method| match subject {
        Subject::Matching(pattern) => pattern.matches(method),
        Subject::Method(wanted) => wanted.get() == index,
        Subject::Unnamed => false,
    };
    let mut methods = selection.methods().iter().zip(selection.counters()).enumerate();
    if let Some((_, (method, _))) = methods.find(|(index, (it, counter))| counter.is_counted && is_wanted(*index, it)) {
        let (method, pattern) = (short(method), pattern_for(method));
        return format!(
            "the calls of {method} read from {name} were only counted, so none has a time; record with --time {pattern}"
        );
    }
    let pattern = match subject {
        Subject::Matching(pattern) => pattern,
        Subject::Method(_) => return "no call of this method passes the filters".into(),
        Subject::Unnamed => {
            return format!(
                "the trigger's call is not among those read from {name}; leave out the filters, or name a method"
            );
        }
    };
    let wanted = pattern.method_part().or(pattern.class_part().rsplit('.').next());
    let namesake =
        selection.methods().iter().find(|method| Some(&method.name[..]) == wanted && !pattern.matches(method));
    let advice = match namesake {
        Some(method) => format!("did you mean {}::{}?", method.class, method.name),
        None => {
            "patterns look like com.acme.Api::order or **.Api::order, and `callreel report` lists the methods".into()
        }
    };
    format!("--slowest {pattern} matches no call in {name}; {advice}")
}
