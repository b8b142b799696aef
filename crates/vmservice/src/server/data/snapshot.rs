//! A trace at one moment, tied to the catalog's numbers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::OnceLock;

use callreel_analysis::code::Version;
use callreel_analysis::{CallGraph, Profile, Selection};
use callreel_model::note::AnnotationKind;
use callreel_model::{Method, MethodIndex};
use callreel_source::SourceError;
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::server::objects::catalog::{Catalog, ClassKey, FunctionKey};

pub struct Snapshot {
    pub selection: Selection,
    /// Those that the trace names.
    pub classes: Vec<ClassKey>,
    /// In step with the selection's methods.
    functions: Vec<FunctionKey>,
    usage: OnceLock<HashMap<FunctionKey, Usage>>,
    callees: OnceLock<Callees>,
}

/// What a trace knows of a function's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Counted(u64),
    /// Counters could not follow a filter or tell the caller, or its probes were removed.
    AtLeast(u64),
    /// It is in a sample or an allocation's stack, or it was compiled.
    Seen,
}

impl Usage {
    pub fn calls(self) -> Option<u64> {
        if let Self::Counted(calls) | Self::AtLeast(calls) = self { Some(calls) } else { None }
    }

    pub fn is_lower_bound(self) -> bool {
        matches!(self, Self::AtLeast(_))
    }

    pub fn ran(self) -> bool {
        self != Self::Counted(0)
    }
}

/// By caller.
type Callees = BTreeMap<FunctionKey, Vec<(FunctionKey, Usage)>>;

impl Snapshot {
    pub fn new(selection: Selection, catalog: &mut Catalog) -> Self {
        // In the order of names, so that a class's numbers do not depend on which of its methods ran first.
        let mut new: Vec<_> = selection.methods().iter().filter(|method| !catalog.knows(method)).collect();
        new.sort_unstable();
        for method in new {
            catalog.function(method);
        }
        let functions: Vec<_> = selection.methods().iter().map(|method| catalog.function(method)).collect();
        let mut classes: Vec<_> = selection.allocated_classes().map(|(_, name)| catalog.class(&name)).collect();
        classes.extend(functions.iter().map(|function| catalog[*function].owner));
        classes.sort_unstable();
        classes.dedup();
        Self { selection, classes, functions, usage: OnceLock::new(), callees: OnceLock::new() }
    }

    pub fn function(&self, method: MethodIndex) -> FunctionKey {
        self.functions[method.get()]
    }

    /// A fact that the recorder noted, or else one of the summary's keys.
    pub fn property(&self, name: &str) -> Option<&str> {
        let trace = self.selection.trace();
        let noted = trace.notes().settings.iter().flat_map(|settings| &settings.properties);
        noted.chain(&trace.facts().keys).find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn pid(&self) -> Option<u32> {
        self.property("pid")?.parse().ok()
    }

    pub fn end_ns(&self) -> u64 {
        let trace = self.selection.trace();
        trace.annotations_end_ns(AnnotationKind::Allocation).unwrap_or(0).max(trace.facts().duration_ns)
    }

    pub fn caveats(&self) -> Vec<String> {
        let messages: IndexSet<_> =
            self.selection.caveats_and_details().into_iter().map(|caveat| caveat.message).collect();
        messages.into_iter().collect()
    }

    /// In the order of their loading.
    pub fn codes(&self) -> impl DoubleEndedIterator<Item = (FunctionKey, Version<'_>)> {
        self.selection.code_versions().into_iter().map(|(method, version)| (self.function(method), version))
    }

    /// Lacks the functions of which the trace says nothing.
    pub fn usage(&self) -> Result<&HashMap<FunctionKey, Usage>, SourceError> {
        cached(&self.usage, || {
            let mut usage = HashMap::default();
            let mut profile = Profile::default();
            if self.has_counts() && !self.is_filtered() {
                usage.extend(self.functions.iter().map(|function| (*function, Usage::Counted(0))));
                self.may_have_run().for_each(|method| _ = usage.remove(&self.function(method)));
            }
            let stacks = self.selection.sampled_stacks()?;
            let sampled = stacks.samples().iter().flat_map(|sample| stacks.stack(sample).frames());
            usage.extend(sampled.map(|frame| (self.function(frame.method), Usage::Seen)));
            let log = self.selection.allocation_log()?;
            let in_stacks = log.stacks().iter().flat_map(|stack| &stack.frames).map(|method| self.function(*method));
            usage.extend(in_stacks.chain(self.codes().map(|(function, _)| function)).map(|it| (it, Usage::Seen)));
            profile.add(&self.selection, &())?;
            let by_name = self.by_name();
            usage.extend(
                profile.rows().iter().map(|row| (by_name[row.method], self.usage_of(row.calls, row.is_lower_bound))),
            );
            Ok(usage)
        })
    }

    pub fn callees(&self) -> Result<&Callees, SourceError> {
        cached(&self.callees, || {
            let mut callees = Callees::new();
            let mut graph = CallGraph::default();
            let by_name = self.by_name();
            graph.add(&self.selection, &())?;
            for (caller, edge) in graph.edges().iter().filter_map(|edge| Some((edge.caller?, edge))) {
                // The caller itself may have made none of them.
                let calls = if edge.is_indirect { 0 } else { edge.figures.calls };
                let callee = (by_name[edge.callee], self.usage_of(calls, edge.is_lower_bound || edge.is_indirect));
                callees.entry(by_name[caller]).or_default().push(callee);
            }
            Ok(callees)
        })
    }

    fn has_counts(&self) -> bool {
        self.selection.trace().facts().mode.counts_calls()
    }

    /// The methods for which a count of zero proves nothing. Those that stacks name may have no probes.
    fn may_have_run(&self) -> impl Iterator<Item = MethodIndex> {
        let trace = self.selection.trace();
        let notes = self.selection.trace().notes();
        let sampled = notes.samples.iter().flat_map(|note| &note.samples).flat_map(|sample| &sample.frames);
        let frames = sampled.chain(notes.wait_stacks.iter().flat_map(|stack| &stack.frames));
        let in_stacks = frames.filter_map(|id| trace.method_index(*id)).map(|method| self.selection.translate(method));
        let bounded = (0..).map(MethodIndex).zip(self.selection.lower_bounds()).filter(|(_, is_bound)| *is_bound);
        in_stacks.chain(bounded.map(|(method, _)| method))
    }

    /// A method that these filters leave without calls may well have run.
    fn is_filtered(&self) -> bool {
        let filters = self.selection.filters();
        !(filters.focus.is_empty() && filters.hide.is_empty())
    }

    fn usage_of(&self, calls: u64, is_lower_bound: bool) -> Usage {
        match (self.has_counts(), is_lower_bound, calls) {
            (false, ..) | (_, true, 0) => Usage::Seen,
            (_, true, _) => Usage::AtLeast(calls),
            (_, false, _) => Usage::Counted(calls),
        }
    }

    fn by_name(&self) -> HashMap<&Method, FunctionKey> {
        self.selection.methods().iter().map(Arc::as_ref).zip(self.functions.iter().copied()).collect()
    }
}

fn cached<T, E>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
