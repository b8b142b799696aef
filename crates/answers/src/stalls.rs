//! The times in which a thread could not run: its own waits, and the collector's pauses between them.

use std::sync::{Mutex, PoisonError};

use callreel_analysis::{Selection, Waits};
use callreel_model::ThreadIndex;
use callreel_model::note::{Awaited, Span, Wait, WaitKind};
use callreel_source::SourceError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stall {
    Wait(WaitKind),
    GcPause,
    /// A wait that sums leave out.
    Idle,
}

impl Stall {
    pub const COUNT: usize = WaitKind::ALL.len() + 2;

    pub fn all() -> impl Iterator<Item = Self> {
        WaitKind::ALL.into_iter().map(Self::Wait).chain([Self::GcPause, Self::Idle])
    }

    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wait(kind) => kind.name(),
            Self::GcPause => "gc_pause",
            Self::Idle => "idle",
        }
    }

    /// Follows a duration.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Wait(WaitKind::Monitor) => "blocked on a lock",
            Self::Wait(WaitKind::Wait) => "in Object.wait",
            Self::Wait(WaitKind::Sleep) => "asleep",
            Self::Wait(WaitKind::Park) => "parked",
            Self::Wait(WaitKind::Recorder) => "waiting for callreel's writer",
            Self::Wait(WaitKind::Io) => "in I/O",
            Self::Wait(WaitKind::Gc) => "waiting for the garbage collector",
            Self::Wait(WaitKind::Suspended) => "suspended",
            Self::Wait(WaitKind::Breakpoint) => "stopped at a breakpoint",
            Self::Wait(WaitKind::Other) => "in other waits",
            Self::GcPause => "stopped by the garbage collector",
            Self::Idle => "idle",
        }
    }

    fn position(self) -> usize {
        match self {
            Self::Wait(kind) => kind as usize,
            Self::GcPause => Self::COUNT - 2,
            Self::Idle => Self::COUNT - 1,
        }
    }
}

/// Nanoseconds, and the number of stalls that began, by kind.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stalled([(u64, u64); Stall::COUNT]);

impl Stalled {
    pub fn add(&mut self, stall: Stall, ns: u64, times: u64) {
        let (sum, count) = &mut self.0[stall.position()];
        *sum = sum.saturating_add(ns);
        *count += times;
    }

    /// Removes up to that much time, and returns how much it was.
    pub fn take(&mut self, stall: Stall, ns: u64) -> u64 {
        let taken_ns = ns.min(self.ns(stall));
        self.0[stall.position()].0 -= taken_ns;
        taken_ns
    }

    pub fn absorb(&mut self, other: &Self) {
        Stall::all().for_each(|stall| self.add(stall, other.ns(stall), other.times(stall)));
    }

    pub fn ns(&self, stall: Stall) -> u64 {
        self.0[stall.position()].0
    }

    pub fn times(&self, stall: Stall) -> u64 {
        self.0[stall.position()].1
    }

    pub fn total_ns(&self) -> u64 {
        self.0.iter().map(|(ns, _)| *ns).fold(0, u64::saturating_add)
    }
}

pub(crate) struct Stalls<'a> {
    selection: &'a Selection,
    /// Whether the selection's times are those of the notes.
    applies: bool,
    sets_idle_apart: bool,
    /// In order, and apart.
    pauses: Vec<Span>,
    /// Waits are read in the middle of a fold, which cannot fail there.
    failure: Mutex<Option<SourceError>>,
}

impl<'a> Stalls<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let applies = selection.clocks().has_wall() && !selection.filters().compensate;
        let mut pauses = if applies { selection.trace().notes().gc_pauses.clone() } else { Vec::new() };
        pauses.sort_unstable_by_key(|pause| pause.start_ns);
        pauses.dedup_by(|later, earlier| {
            let overlaps = later.start_ns < earlier.end_ns();
            if overlaps {
                earlier.duration_ns = earlier.end_ns().max(later.end_ns()) - earlier.start_ns;
            }
            overlaps
        });
        Self { selection, applies, sets_idle_apart: false, pauses, failure: Mutex::default() }
    }

    /// For sums. A single call keeps its real waits.
    pub fn with_idle_apart(self) -> Self {
        Self { sets_idle_apart: true, ..self }
    }

    pub fn of(&self, thread: ThreadIndex) -> ThreadStalls<'_> {
        let waits = if self.sets_idle_apart { Selection::waits_with_idle } else { Selection::plain_waits };
        let waits = self.applies.then(|| (waits(self.selection, self.selection.thread(thread).id), &self.failure));
        ThreadStalls { waits, next_wait: None, pauses: &self.pauses }
    }

    /// Fails if any thread's waits could not be read.
    pub fn check(&self) -> Result<(), SourceError> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    /// The pauses, clipped to the selection's range.
    pub fn pauses(&self) -> impl Iterator<Item = Span> {
        self.pauses.iter().filter_map(|pause| self.selection.clip(*pause))
    }
}

/// What lies ahead of one thread. It first skips to a time, and is then asked about later ones in ascending order.
#[derive(Default)]
pub(crate) struct ThreadStalls<'a> {
    /// Those after `next_wait`.
    waits: Option<(Waits<'a>, &'a Mutex<Option<SourceError>>)>,
    next_wait: Option<Wait>,
    pauses: &'a [Span],
}

impl ThreadStalls<'_> {
    /// Nothing stalls the thread before this time.
    pub fn next_start(&self) -> u64 {
        let starts = [self.next_wait.as_ref().map(|wait| &wait.span), self.pauses.first()];
        starts.into_iter().flatten().map(|span| span.start_ns).min().unwrap_or(u64::MAX)
    }

    pub fn skip_to(&mut self, now: u64) {
        if self.next_wait.is_none_or(|wait| wait.span.end_ns() <= now) {
            self.take_wait(now.saturating_add(1));
        }
        self.pauses = &self.pauses[past(self.pauses, |pause| pause.end_ns() <= now)..];
    }

    /// Moves on to the next wait that ends at `ending_from` or later.
    fn take_wait(&mut self, ending_from: u64) {
        let Some((waits, failure)) = &mut self.waits else { return };
        self.next_wait = waits.next_ending_from(ending_from).unwrap_or_else(|error| {
            *failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            None
        });
    }

    /// A pause during a wait is part of the wait.
    pub fn between(&mut self, from: u64, until: u64) -> Stalled {
        self.skip_to(from);
        let mut stalled = Stalled::default();
        let mut now = from;
        while let Some(wait) = self.next_wait.filter(|wait| wait.span.start_ns < until) {
            let start = wait.span.start_ns.max(now);
            self.add_pauses(now, start, &mut stalled);
            now = wait.span.end_ns().clamp(start, until);
            let stall = if wait.awaits == Awaited::Job { Stall::Idle } else { Stall::Wait(wait.kind) };
            stalled.add(stall, now - start, u64::from(wait.span.start_ns >= from));
            if wait.span.end_ns() > until {
                break;
            }
            self.take_wait(0);
        }
        self.add_pauses(now, until, &mut stalled);
        self.skip_to(until);
        stalled
    }

    fn add_pauses(&self, from: u64, until: u64, stalled: &mut Stalled) {
        let ahead = &self.pauses[past(self.pauses, |pause| pause.end_ns() <= from)..];
        for pause in ahead.iter().take_while(|pause| pause.start_ns < until) {
            let ns = pause.end_ns().min(until).saturating_sub(pause.start_ns.max(from));
            stalled.add(Stall::GcPause, ns, u64::from(pause.start_ns >= from));
        }
    }
}

/// How many of the first items are over. Mostly none are.
fn past<T>(items: &[T], is_over: impl Fn(&T) -> bool) -> usize {
    if items.first().is_some_and(&is_over) { items.partition_point(is_over) } else { 0 }
}
