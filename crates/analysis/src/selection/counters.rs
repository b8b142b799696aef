//! The calls that `--mode auto` counted instead of tracing them, seen through the filters as far as counters can tell.
//!
//! A counter knows neither thread nor caller, and is read twice a second. Calls that a filter may or may not keep are
//! left out, so the figure is a lower bound.

use callreel_model::MethodIndex;
use callreel_model::note::{MethodCount, Span};
use callreel_source::Trace;

use super::MethodFilter;
use crate::{Filters, Selection};

/// What the counters say of one of the selection's methods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    /// At some time its calls were counted, so the timeline lacks some.
    pub is_counted: bool,
    /// Beside those on the timeline.
    pub calls: u64,
    pub unwinds: u64,
    /// The filters may keep more of its calls than the timeline and `calls` hold.
    pub is_lower_bound: bool,
}

/// The calls of one of the selection's methods that were counted in one span.
#[derive(Clone, Copy, Debug)]
pub struct KeptCount {
    pub span: Span,
    pub method: MethodIndex,
    pub calls: u64,
    pub unwinds: u64,
}

/// Whose counts are lower bounds in a trace that was converted through filters. One of its properties says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LowerBounds {
    OfCountedMethods,
    OfAllMethods,
}

impl LowerBounds {
    pub const PROPERTY: &str = "lower bounds";

    pub fn value(self) -> &'static str {
        match self {
            Self::OfCountedMethods => "counted methods",
            Self::OfAllMethods => "all methods",
        }
    }

    pub(crate) fn of(trace: &Trace) -> Option<Self> {
        let (_, value) = trace.notes().settings.as_ref()?.properties.iter().find(|(key, _)| key == Self::PROPERTY)?;
        Some(if value == Self::OfCountedMethods.value() { Self::OfCountedMethods } else { Self::OfAllMethods })
    }
}

impl Selection {
    /// What [`Selection::counters`] adds up, in the order of the file.
    pub fn kept_counts(&self) -> Vec<KeptCount> {
        let mut kept = Vec::new();
        each_count(self.trace(), self.filters(), &self.method_filters, |span, method, count, is_kept| {
            kept.extend(is_kept.then_some(KeptCount { span, method, calls: count.calls, unwinds: count.unwinds }));
        });
        kept
    }

    /// What a copy that holds only [`Selection::kept_counts`] must say of itself.
    pub fn lower_bounds_of_copy(&self) -> Option<LowerBounds> {
        let bounded = self.counters.iter().filter(|counter| counter.is_lower_bound);
        bounded.map(|it| if it.is_counted { LowerBounds::OfCountedMethods } else { LowerBounds::OfAllMethods }).max()
    }

    /// Whether the trace has any, whatever the filters.
    pub fn has_counted_methods(&self) -> bool {
        let notes = self.trace().notes();
        !notes.countings.is_empty() || !notes.counts.is_empty()
    }

    pub fn focuses_on_counted(&self) -> bool {
        let counted = self.trace().notes().countings.iter().filter_map(|it| self.trace().method_index(it.method));
        counted.map(|method| self.method_filters[method.get()]).any(|filter| filter.is_focus)
    }

    /// One for each of [`Selection::methods`].
    pub fn counters(&self) -> &[Counter] {
        &self.counters
    }

    pub fn counter(&self, method: MethodIndex) -> Counter {
        self.counters[method.get()]
    }
}

pub(crate) fn counters(
    trace: &Trace,
    filters: &Filters,
    method_filters: &[MethodFilter],
    methods: usize,
) -> Vec<Counter> {
    let notes = trace.notes();
    let mut counters = vec![Counter::default(); methods];
    let method_filter = |id| trace.method_index(id).map(|method| method_filters[method.get()]);
    let mut focuses_on_counted = false;
    for method_filter in notes.countings.iter().filter_map(|counting| method_filter(counting.method)) {
        counters[method_filter.index.get()].is_counted |= !method_filter.is_hidden;
        focuses_on_counted |= method_filter.is_focus;
    }
    each_count(trace, filters, method_filters, |_, method, count, is_kept| {
        let counter = &mut counters[method.get()];
        counter.is_counted = true;
        if is_kept {
            counter.calls = counter.calls.saturating_add(count.calls);
            counter.unwinds = counter.unwinds.saturating_add(count.unwinds);
        } else {
            counter.is_lower_bound = true;
        }
    });
    if focuses_on_counted {
        // The timeline does not show which traced calls were made under a counted one.
        for method_filter in method_filters.iter().filter(|method_filter| !method_filter.is_focus) {
            counters[method_filter.index.get()].is_lower_bound = true;
        }
    }
    if let Some(bounds) = LowerBounds::of(trace) {
        let bounded = counters.iter_mut().filter(|counter| counter.is_counted || bounds == LowerBounds::OfAllMethods);
        bounded.for_each(|counter| counter.is_lower_bound = true);
    }
    counters
}

/// Calls `each` with every count of which the filters may keep calls, and with whether they keep all of them.
fn each_count(
    trace: &Trace,
    filters: &Filters,
    method_filters: &[MethodFilter],
    mut each: impl FnMut(Span, MethodIndex, &MethodCount, bool),
) {
    let notes = trace.notes();
    let method_filter = |id| trace.method_index(id).map(|method| method_filters[method.get()]);
    // A ring may keep counts from before its first events.
    let from_ns = filters.from_ns.unwrap_or(0).max(notes.ring_start_ns.unwrap_or(0));
    let until_ns = filters.until_ns.unwrap_or(u64::MAX);
    let is_range_on_cpu_clock = !trace.facts().clocks.has_wall() && filters.from_ns.or(filters.until_ns).is_some();
    for counts in &notes.counts {
        let start_ns = counts.span.start_ns;
        let end_ns = counts.span.end_ns();
        let is_inside = from_ns <= start_ns && end_ns <= until_ns && !is_range_on_cpu_clock;
        if !is_inside && !is_range_on_cpu_clock && (end_ns <= from_ns || until_ns <= start_ns) {
            continue;
        }
        for count in &counts.methods {
            let Some(method_filter) = method_filter(count.method).filter(|method_filter| !method_filter.is_hidden)
            else {
                continue;
            };
            let is_kept = is_inside
                && filters.threads.is_empty()
                && filters.labels.is_empty()
                && (filters.focus.is_empty() || method_filter.is_focus);
            each(counts.span, method_filter.index, count, is_kept);
        }
    }
}
