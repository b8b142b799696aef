//! Time in which threads could not run, by kind and by the method that was innermost.

use callreel_model::note::{AnnotationKind, Wait, WaitKind};
use callreel_model::{Call, MethodIndex, ThreadIndex};
use callreel_source::{Annotations, Placed, SourceError, StackCursor};
use foldhash::HashMap;
use serde::{Serialize, Serializer};

use crate::Selection;
use crate::units::{counted, duration};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaitTotals {
    ns: [u64; WaitKind::ALL.len()],
}

impl WaitTotals {
    pub fn add(&mut self, kind: WaitKind, ns: u64) {
        self.ns[kind as usize] = self.ns[kind as usize].saturating_add(ns);
    }

    pub fn absorb(&mut self, other: &Self) {
        other.by_kind().for_each(|(kind, ns)| self.add(kind, ns));
    }

    pub fn remove(&mut self, other: &Self) {
        other.by_kind().for_each(|(kind, ns)| self.ns[kind as usize] = self.ns[kind as usize].saturating_sub(ns));
    }

    /// The kinds that took any time.
    pub fn by_kind(&self) -> impl Iterator<Item = (WaitKind, u64)> {
        WaitKind::ALL.into_iter().zip(self.ns).filter(|(_, ns)| *ns > 0)
    }

    pub fn total_ns(&self) -> u64 {
        self.ns.into_iter().fold(0, u64::saturating_add)
    }
}

/// As an object with a key for each kind that took any time.
impl Serialize for WaitTotals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.by_kind().map(|(kind, ns)| (kind.name(), ns)))
    }
}

pub fn pauses_sentence(count: u64, total_ns: u64) -> String {
    format!("{} took {}, which is part of whatever calls were running", counted(count, "GC pause"), duration(total_ns))
}

pub fn wait_phrase(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::Monitor => "blocked on monitors",
        WaitKind::Wait => "in Object.wait",
        WaitKind::Sleep => "asleep",
        WaitKind::Park => "parked",
        WaitKind::Recorder => "waiting for callreel's writer",
        WaitKind::Io => "in I/O",
        WaitKind::Gc => "waiting for the garbage collector",
        WaitKind::Suspended => "suspended",
        WaitKind::Breakpoint => "stopped at a breakpoint",
        WaitKind::Other => "in other waits",
    }
}

impl Selection {
    /// A thread's waits in order, unfiltered.
    pub fn recorded_waits(&self, thread: ThreadIndex) -> Annotations<'_, Wait> {
        self.trace().annotations(self.thread(thread).id)
    }

    pub fn has_waits(&self) -> bool {
        self.trace().has_annotations(AnnotationKind::Wait)
    }

    /// Calls `each` with the thread, the innermost of the selection's calls, the kind and the time of each wait that is not left out as idle.
    pub(crate) fn attribute_waits(
        &self,
        mut each: impl FnMut(ThreadIndex, Option<MethodIndex>, WaitKind, u64),
    ) -> Result<(), SourceError> {
        let filters = self.filters();
        // A wait names the innermost call of all, which these filters may have removed.
        let needs_stacks = self.trace().facts().clocks.has_wall()
            && !(filters.focus.is_empty() && filters.hide.is_empty() && filters.labels.is_empty());
        for &thread in self.threads() {
            let mut cursor = StackCursor::new(self.trace(), self.thread(thread).id);
            let mut waits = self.recorded_waits(thread);
            waits.skip_to(filters.from_ns.unwrap_or(0))?;
            for wait in waits {
                let Placed { data: wait, span, moment } = wait?;
                if filters.until_ns.is_some_and(|until_ns| span.start_ns >= until_ns) {
                    break;
                }
                let window = self.window_start(wait.thread, span);
                let is_idle = self.idle().is_some_and(|idle| idle.holds(&wait));
                let Some((span, since_ns)) = self.clip(span).zip(window).filter(|_| !is_idle) else { continue };
                let innermost = match needs_stacks {
                    true => self.innermost_kept(cursor.at(moment)?, since_ns),
                    false => wait.method.and_then(|id| self.trace().method_index(id)),
                };
                each(thread, innermost.map(|method| self.translate(method)), wait.kind, span.duration_ns);
            }
        }
        Ok(())
    }

    /// By the trace's method indices, among the calls that began at `since_ns` or later.
    fn innermost_kept(&self, stack: &[Call], since_ns: u64) -> Option<MethodIndex> {
        let is_in_focus = |call: &Call| self.filters().focus.is_empty() || self.is_focus(call.method);
        let in_focus = &stack[stack.iter().position(is_in_focus)?..];
        in_focus
            .iter()
            .filter(|call| call.entered.wall_ns >= since_ns)
            .map(|call| call.method)
            .rfind(|method| !self.is_hidden(*method))
    }

    pub(crate) fn waits_by_method(&self) -> Result<HashMap<MethodIndex, WaitTotals>, SourceError> {
        let mut totals = HashMap::<_, WaitTotals>::default();
        self.attribute_waits(|_, method, kind, ns| {
            if let Some(method) = method {
                totals.entry(method).or_default().add(kind, ns);
            }
        })?;
        Ok(totals)
    }

    /// The length of each of the collector's pauses, as far as it is inside the time range.
    pub fn gc_pause_lengths(&self) -> impl Iterator<Item = u64> {
        self.trace().notes().gc_pauses.iter().filter_map(|pause| Some(self.clip(*pause)?.duration_ns))
    }
}
