//! A trace seen through the filters that every reader shares, so that all their numbers agree.

mod counted;
mod counters;
mod labels;
mod sampled;

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use callreel_model::note::{AnnotationKind, Mode, Settings, Span, Wait};
use callreel_model::{Clocks, Exit, Method, MethodIndex, Pattern, ThreadId, ThreadIndex, Times, wildcard_matches};
use callreel_source::{SourceError, Thread, Trace, default_workers};
use foldhash::HashSet;

pub use self::counted::CountedEdge;
pub use self::counters::{Counter, KeptCount, LowerBounds};
use self::labels::Windows;
pub(crate) use self::labels::keeps_call;
pub use self::labels::{Kept, Window};
use self::sampled::Places;
use crate::idle::{Idle, Waits};
use crate::mapping::Mapping;
use crate::names::{Grouping, MethodTable};
use crate::sampled::{Aligned, SampledStacks};
use crate::suspended::{SuspendedCall, SuspendedCalls};

#[derive(Clone, Debug, Default)]
pub struct Filters {
    /// Names or ids of the threads to keep. In a name, `*` stands for any text. Empty keeps all.
    pub threads: Vec<String>,
    /// Keep only the calls of these methods, and all that they call. Empty keeps all.
    pub focus: Vec<Pattern>,
    /// Drop the calls of these methods. Their own time and their callees go to their callers.
    pub hide: Vec<Pattern>,
    /// Keep only the calls under a label with one of these texts, in which `*` stands for any text. Empty keeps all.
    pub labels: Vec<String>,
    /// Include the time in which threads waited for their next job.
    pub idle: bool,
    /// Calls that cross either end of the range are clipped, and so partial.
    pub from_ns: Option<u64>,
    pub until_ns: Option<u64>,
    /// The clocks to show. `None` shows those that were recorded.
    pub clocks: Option<Clocks>,
    /// Take the measured cost of a probe out of the time after each event.
    pub compensate: bool,
    /// Patterns match the restored names.
    pub mapping: Option<Arc<Mapping>>,
    pub grouping: Grouping,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("{name} has no {missing} clock: it was recorded with {recorded} time only; leave out --clock")]
    Clock { name: String, missing: &'static str, recorded: &'static str },
    #[error("--from must be earlier than --until")]
    EmptyRange,
    #[error("--label needs the wall clock, and {0} was recorded with --clock cpu; record with --clock wall or dual")]
    NoWallClock(String),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(
        "{what} needs a timeline, and {name} has only call counts (it was recorded with --mode count); try report, \
         report --view callers or convert --to dot, or record with --mode trace"
    )]
    NoTimeline { name: String, what: String },
}

/// What the filters do with one of the trace's methods.
#[derive(Clone, Copy)]
pub(crate) struct MethodFilter {
    pub index: MethodIndex,
    pub is_focus: bool,
    pub is_hidden: bool,
}

/// How a fold is shared out. Results never depend on this.
#[derive(Clone, Copy, Debug)]
pub struct Parallelism {
    pub workers: usize,
    /// A run has at least this many events, unless its thread ends first.
    pub run_events: u64,
}

impl Default for Parallelism {
    fn default() -> Self {
        Self { workers: default_workers(), run_events: 1 << 17 }
    }
}

pub struct Selection {
    trace: Arc<Trace>,
    filters: Filters,
    methods: MethodTable,
    threads: Vec<ThreadIndex>,
    /// With those that have no events. `None` stands for all.
    chosen_ids: Option<HashSet<ThreadId>>,
    pub(crate) method_filters: Vec<MethodFilter>,
    pub(crate) counted: Vec<CountedEdge>,
    pub(crate) counters: Vec<Counter>,
    /// Filled on first use, since that takes a pass over the events. With it comes the place there of each aligned stack.
    sampled: OnceLock<(SampledStacks, Places)>,
    windows: Option<Windows>,
    /// All selections of the trace share these three.
    idle: Arc<Idle>,
    suspended: Arc<OnceLock<SuspendedCalls>>,
    aligned: Arc<OnceLock<Aligned>>,
    /// Sentences about filters that had nothing to work on.
    pub(crate) warnings: Vec<String>,
    pub parallelism: Parallelism,
}

impl Selection {
    pub fn new(trace: Trace, filters: &Filters) -> Result<Self, SelectionError> {
        let idle = Idle::of(&trace)?;
        Self::of_shared(Arc::new(trace), Arc::new(idle), Arc::default(), Arc::default(), filters)
    }

    /// The same trace through other filters. With the same mapping and grouping, methods keep their indices.
    pub fn refiltered(&self, filters: &Filters) -> Result<Self, SelectionError> {
        Self::of_shared(
            Arc::clone(&self.trace),
            Arc::clone(&self.idle),
            Arc::clone(&self.aligned),
            Arc::clone(&self.suspended),
            filters,
        )
    }

    fn of_shared(
        trace: Arc<Trace>,
        idle: Arc<Idle>,
        aligned: Arc<OnceLock<Aligned>>,
        suspended: Arc<OnceLock<SuspendedCalls>>,
        filters: &Filters,
    ) -> Result<Self, SelectionError> {
        let recorded = trace.facts().clocks;
        if filters.clocks.is_some_and(|wanted| recorded != Clocks::Dual && wanted != recorded) {
            let (missing, recorded) = if recorded.has_wall() { ("cpu", "wall") } else { ("wall", "thread CPU") };
            return Err(SelectionError::Clock { name: trace.name().to_owned(), missing, recorded });
        } else if filters.until_ns.is_some_and(|until| until <= filters.from_ns.unwrap_or(0)) {
            return Err(SelectionError::EmptyRange);
        } else if !filters.labels.is_empty() && !recorded.has_wall() && trace.facts().mode != Mode::Count {
            return Err(SelectionError::NoWallClock(trace.name().to_owned()));
        }
        let mut warnings = Vec::new();
        let chosen_ids = choose_threads(&trace, &filters.threads, &mut warnings);
        let windows = (!filters.labels.is_empty())
            .then(|| labels::windows(&trace, &filters.labels, &mut warnings))
            .transpose()?;
        let is_chosen = |thread: &Thread| {
            chosen_ids.as_ref().is_none_or(|ids| ids.contains(&thread.id))
                && windows.as_ref().is_none_or(|it| it.contains_key(&thread.id))
        };
        let threads = (0..).map(ThreadIndex).zip(trace.threads()).filter(|(_, thread)| is_chosen(thread));
        let threads = threads.map(|(index, _)| index).collect();
        let (methods, method_filters) = filter_methods(&trace, filters, &mut warnings);
        let counted = counted::edges(&trace, filters, &method_filters, &mut warnings)?;
        let counters = counters::counters(&trace, filters, &method_filters, methods.all().len());
        Ok(Self {
            trace,
            filters: filters.clone(),
            methods,
            threads,
            chosen_ids,
            method_filters,
            counted,
            counters,
            sampled: OnceLock::new(),
            windows,
            idle,
            suspended,
            aligned,
            warnings,
            parallelism: Parallelism::default(),
        })
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn filters(&self) -> &Filters {
        &self.filters
    }

    /// The clocks to show. Events still carry every clock that was recorded.
    pub fn clocks(&self) -> Clocks {
        self.filters.clocks.unwrap_or(self.trace.facts().clocks)
    }

    /// The table that the selection's calls index, which is not the trace's. Some methods may never be called.
    pub fn methods(&self) -> &[Arc<Method>] {
        self.methods.all()
    }

    pub fn method(&self, index: MethodIndex) -> &Arc<Method> {
        &self.methods.all()[index.get()]
    }

    /// From an index in the trace's table to one in the selection's.
    pub fn translate(&self, in_trace: MethodIndex) -> MethodIndex {
        self.method_filters[in_trace.get()].index
    }

    /// Whether `--focus` names a method of the trace's table.
    pub fn is_focus(&self, in_trace: MethodIndex) -> bool {
        self.method_filters[in_trace.get()].is_focus
    }

    pub fn is_hidden(&self, in_trace: MethodIndex) -> bool {
        self.method_filters[in_trace.get()].is_hidden
    }

    /// For each method, whether some of its calls have interpolated times.
    pub fn interpolated(&self) -> Vec<bool> {
        let mut flags = vec![false; self.methods().len()];
        for method in self.trace.notes().interpolated.iter().filter_map(|id| self.trace.method_index(*id)) {
            flags[self.translate(method).get()] = true;
        }
        flags
    }

    /// The chosen threads, in order. Other filters may leave some of them without calls.
    pub fn threads(&self) -> &[ThreadIndex] {
        &self.threads
    }

    /// Whether `--thread` keeps a thread that a note names, which may have no calls.
    pub fn keeps_thread(&self, id: ThreadId) -> bool {
        self.chosen_ids.as_ref().is_none_or(|ids| ids.contains(&id))
    }

    pub fn thread(&self, index: ThreadIndex) -> &Thread {
        &self.trace.threads()[index.get()]
    }

    /// At least as many events as a whole walk yields, apart from the calls that a time range clips. It is also the
    /// total of a walk's [`Batch::work`](crate::Batch::work).
    pub fn work(&self) -> u64 {
        let blocks = self.threads.iter().flat_map(|thread| &self.trace.blocks(*thread)[self.block_range(*thread)]);
        blocks.map(|block| u64::from(block.events)).sum()
    }

    /// The part that is inside the time range.
    pub fn clip(&self, span: Span) -> Option<Span> {
        let start = span.start_ns.max(self.filters().from_ns.unwrap_or(0));
        let end = span.start_ns.saturating_add(span.duration_ns).min(self.filters().until_ns.unwrap_or(u64::MAX));
        (start < end).then(|| Span { start_ns: start, duration_ns: end - start })
    }

    /// None with compensated times, which are not those of the suspensions.
    pub fn suspended_calls(&self) -> Result<&SuspendedCalls, SourceError> {
        static NONE: LazyLock<SuspendedCalls> = LazyLock::new(SuspendedCalls::default);
        if self.filters.compensate || !self.clocks().has_wall() {
            return Ok(&NONE);
        } else if let Some(known) = self.suspended.get() {
            return Ok(known);
        }
        let calls = SuspendedCalls::of(&self.trace)?;
        Ok(self.suspended.get_or_init(|| calls))
    }

    /// The time range may cut it short.
    pub fn end_of(&self, call: &SuspendedCall) -> Exit {
        match self.filters.until_ns.filter(|until_ns| *until_ns < call.exit.at.wall_ns) {
            Some(wall_ns) => Exit { at: Times { wall_ns, ..call.exit.at }, unwind: false, partial: true },
            None => call.exit,
        }
    }

    /// Whether the trace may hold the program's data, so that what is made of it must be private too.
    pub fn holds_values(&self) -> bool {
        self.trace.notes().settings.as_ref().is_some_and(|settings| settings.property(Settings::VALUES).is_some())
    }

    /// That of the trace, if sums leave it out. Compensated times are not those of the waits.
    pub(crate) fn idle(&self) -> Option<&Idle> {
        let filters = &self.filters;
        (!filters.idle && !filters.compensate && self.windows.is_none() && self.clocks().has_wall())
            .then_some(&self.idle)
    }

    /// Whether the wait is idle, whatever the filters.
    pub fn is_idle(&self, wait: &Wait) -> bool {
        self.idle.holds(wait)
    }

    pub(crate) fn is_ever_idle(&self, thread: ThreadIndex) -> bool {
        self.idle().is_some_and(|idle| idle.ns(self.thread(thread).id) > 0)
    }

    pub(crate) fn leaves_out_idle(&self) -> bool {
        self.threads.iter().any(|thread| self.is_ever_idle(*thread))
    }

    /// Unfiltered, and with those that sums leave out as awaiting a job.
    pub fn waits_with_idle(&self, thread: ThreadId) -> Waits<'_> {
        Waits::new(&self.trace, thread, self.idle())
    }

    /// The same with none marked so.
    pub fn plain_waits(&self, thread: ThreadId) -> Waits<'_> {
        Waits::new(&self.trace, thread, None)
    }

    /// Whether calls reach readers just as the trace has them.
    pub(crate) fn is_plain(&self) -> bool {
        let Filters { focus, hide, from_ns, until_ns, compensate, .. } = &self.filters;
        let keeps_indices = self.methods().len() == self.method_filters.len();
        keeps_indices
            && focus.is_empty()
            && hide.is_empty()
            && from_ns.or(*until_ns).is_none()
            && !compensate
            && self.windows.is_none()
    }

    /// The blocks that hold the time range, with the first event after it.
    pub(crate) fn block_range(&self, thread: ThreadIndex) -> Range<usize> {
        let blocks = self.trace.blocks(thread);
        let clocks = self.trace.facts().clocks;
        let from = self.filters.from_ns.unwrap_or(0);
        let until = self.filters.until_ns.unwrap_or(u64::MAX);
        let start = blocks.partition_point(|block| block.last.main_ns(clocks) < from);
        start..blocks.len().min(blocks.partition_point(|block| block.last.main_ns(clocks) <= until) + 1)
    }

    /// Whether the filters can start at a later block of [`Self::block_range`] as if they had seen the earlier ones.
    pub(crate) fn can_resume(&self, thread: ThreadIndex, block: usize) -> bool {
        let Filters { from_ns, until_ns, compensate, .. } = &self.filters;
        let clocks = self.trace.facts().clocks;
        let time = self.trace.blocks(thread)[block - 1].last.main_ns(clocks);
        // Compensation adds up along the thread, and the CPU time at `from` is known only to the block that holds it.
        let has_history = *compensate || (clocks == Clocks::Dual && from_ns.is_some());
        !has_history && from_ns.is_none_or(|from| from < time) && until_ns.is_none_or(|until| time < until)
    }
}

/// Of the threads that have calls, samples or annotations. `None` stands for all.
fn choose_threads(trace: &Trace, wanted: &[String], warnings: &mut Vec<String>) -> Option<HashSet<ThreadId>> {
    if wanted.is_empty() {
        return None;
    }
    let annotated = AnnotationKind::ALL.iter().flat_map(|kind| trace.annotated_threads(*kind)).flatten();
    let sampled = trace.notes().samples.iter().map(|samples| samples.thread);
    let threads: HashSet<_> = trace.threads().iter().map(|thread| thread.id).chain(annotated).chain(sampled).collect();
    let mut chosen = HashSet::default();
    for name in wanted {
        let mut named: Vec<_> = threads.iter().copied().filter(|id| trace.thread_name(*id) == **name).collect();
        if named.is_empty() {
            named.extend(name.parse().ok().map(ThreadId).filter(|id| threads.contains(id)));
            // A thread with no name of its own is called after its id in the JVM, which is not its id in the trace.
            let namesake = threads.iter().find(|id| trace.thread_name(**id).strip_prefix('#') == Some(name));
            match (named.first(), namesake) {
                (None, _) => named.extend(namesake),
                (Some(id), Some(other)) if id != other => warnings.push(format!(
                    "--thread {name} is the id of thread {}. For the thread named #{name}, give --thread '#{name}'.",
                    trace.thread_name(*id)
                )),
                _ => {}
            }
        }
        if named.is_empty() && name.contains('*') {
            named.extend(threads.iter().filter(|id| wildcard_matches(name, &trace.thread_name(**id))));
        }
        if named.is_empty() {
            warnings.push(format!("No thread with events is named \"{name}\"; `report --view threads` lists them."));
        }
        chosen.extend(named);
    }
    Some(chosen)
}

fn filter_methods(trace: &Trace, filters: &Filters, warnings: &mut Vec<String>) -> (MethodTable, Vec<MethodFilter>) {
    let mut table = MethodTable::default();
    table.reserve(trace.methods().len());
    let mut focus_used = vec![false; filters.focus.len()];
    let mut hide_used = vec![false; filters.hide.len()];
    let (restored, remarks) = filters
        .mapping
        .as_ref()
        .map(|mapping| mapping.restore_all(trace.methods().map(Arc::as_ref)))
        .unwrap_or_default();
    warnings.extend(remarks);
    let restored: Vec<_> = restored.into_iter().map(Arc::new).collect();
    let method_filters = trace.methods().enumerate().map(|(position, method)| {
        let method = restored.get(position).unwrap_or(method);
        let any_matches = |patterns: &[Pattern], used: &mut [bool]| {
            let matching = patterns.iter().zip(used).filter(|(pattern, _)| pattern.matches(method));
            matching.map(|(_, is_used)| *is_used = true).count() > 0
        };
        let is_focus = any_matches(&filters.focus, &mut focus_used);
        let is_hidden = any_matches(&filters.hide, &mut hide_used);
        MethodFilter { index: table.intern(&filters.grouping.apply(method)), is_focus, is_hidden }
    });
    let method_filters = method_filters.collect();
    for (option, patterns, used) in [("focus", &filters.focus, focus_used), ("hide", &filters.hide, hide_used)] {
        for (pattern, _) in patterns.iter().zip(used).filter(|(_, is_used)| !is_used) {
            warnings.push(format!(
                "--{option} {pattern} matches no method. Patterns look like com.acme.**, **.Order or **.Order::total."
            ));
        }
    }
    (table, method_filters)
}
