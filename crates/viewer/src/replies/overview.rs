//! What the page must know before it draws anything.

use callreel_analysis::Selection;
use callreel_analysis::text::readable_name;
use callreel_analysis::views::Layout;
use callreel_model::note::LabelKind;
use serde::Serialize;
use ts_rs::TS;

use super::methods::NameRow;
use super::{Clock, PageCaveat, caveats, plain};
use crate::scope::Scope;

const MOST_SKIPPED: usize = 1000;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Session<'a> {
    pub edition: u64,
    pub is_live: bool,
    /// A heap dump is on show, and no trace.
    pub is_heap: bool,
    pub overview: Option<Overview<'a>>,
}

#[derive(Serialize, TS)]
pub struct Overview<'a> {
    pub trace: TraceFacts,
    pub timeline: Option<TimelineFacts>,
    /// The trace that this one is compared with.
    pub old: Option<TraceFacts>,
    pub initial: &'a Scope,
    pub names: Vec<NameRow>,
}

/// What a standalone page says of a trace too.
#[derive(Clone, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "Facts")]
pub struct TraceFacts {
    pub name: String,
    calls: u64,
    threads: usize,
    duration_ns: u64,
    pub clocks: Vec<Clock>,
    pub is_sampled: bool,
    /// Some calls were counted, and are not on the timeline.
    has_counted: bool,
    /// It has sampled stacks beside its traced calls.
    has_stacks: bool,
    only_counts: bool,
    has_allocations: bool,
    has_requests: bool,
    has_statements: bool,
    has_tests: bool,
    pub has_code: bool,
    pub caveats: Vec<PageCaveat>,
    /// What was skipped, and why.
    skipped: Vec<[String; 2]>,
    skipped_count: usize,
    /// Each method, and when it lost them.
    removed_probes: Vec<(String, u64)>,
    properties: Vec<(String, String)>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct TimelineFacts {
    #[ts(type = "Clock | \"events\"")]
    pub axis: &'static str,
    pub start: u64,
    pub end: u64,
    pub paused: Vec<[u64; 2]>,
    pub trigger: Option<TriggeringCall>,
    pub is_compensated: bool,
}

#[derive(Serialize, TS)]
pub struct TriggeringCall {
    pub thread: u32,
    pub method: u32,
    pub start: u64,
    pub end: u64,
}

impl TraceFacts {
    pub fn of(selection: &Selection) -> Self {
        let trace = selection.trace();
        let facts = trace.facts();
        let layout = Layout::of(selection);
        let clocks = [layout.has_wall.then_some(Clock::Wall), layout.has_cpu.then_some(Clock::Cpu)];
        let skipped = trace.notes().skipped.iter().take(MOST_SKIPPED).map(|skipped| {
            let method = skipped.method.as_ref().map(|method| format!(".{method}")).unwrap_or_default();
            [plain(&format!("{}{method}", skipped.class)), plain(&skipped.reason)]
        });
        let removed = selection.removed_probes().take(MOST_SKIPPED);
        Self {
            name: plain(trace.name()),
            calls: facts.calls,
            threads: trace.threads().len(),
            duration_ns: facts.span_ns(),
            clocks: clocks.into_iter().flatten().collect(),
            is_sampled: facts.is_sampled(),
            has_counted: selection.has_counted_methods(),
            has_stacks: selection.has_sampled_stacks(),
            only_counts: selection.only_counts(),
            has_allocations: selection.has_allocations(),
            has_requests: selection.has_labels(LabelKind::Http),
            has_statements: selection.has_labels(LabelKind::Sql),
            has_tests: selection.has_labels(LabelKind::Test),
            has_code: !trace.notes().codes.is_empty(),
            caveats: caveats(&selection.caveats()),
            skipped: skipped.collect(),
            skipped_count: trace.notes().skipped.len(),
            removed_probes: removed.map(|(method, ns)| (plain(&readable_name(selection.method(method))), ns)).collect(),
            properties: trace.notes().settings.as_ref().map_or(&facts.keys, |settings| &settings.properties).clone(),
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.threads += other.threads;
        self.duration_ns = self.duration_ns.saturating_add(other.duration_ns);
        self.skipped_count += other.skipped_count;
        self.is_sampled |= other.is_sampled;
        self.has_counted |= other.has_counted;
        self.has_stacks |= other.has_stacks;
        self.only_counts |= other.only_counts;
        self.has_allocations |= other.has_allocations;
        self.has_requests |= other.has_requests;
        self.has_statements |= other.has_statements;
        self.has_tests |= other.has_tests;
        self.clocks.retain(|clock| other.clocks.contains(clock));
        self.properties.clear();
    }
}
