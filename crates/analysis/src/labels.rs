//! How often each request and statement occurred, how long it took, and which ran under which.

use std::sync::Arc;

use callreel_model::note::{AnnotationKind, Label, LabelCount, LabelKind, Span};
use callreel_model::{Method, ThreadId, Times};
use callreel_source::SourceError;
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::histogram::Histogram;
use crate::{Selection, Spread};

#[derive(Clone, Default)]
pub struct LabelFigures {
    pub kind: LabelKind,
    pub text: Arc<str>,
    /// With the partial ones.
    pub count: u64,
    pub partial: u64,
    pub threw: u64,
    pub total_ns: u64,
    /// The statements that ran under it, and their time.
    pub queries: u64,
    pub query_ns: u64,
    /// The part of `total_ns` in other labels.
    pub inner_ns: u64,
    pub slowest: Option<Slowest>,
    histogram: Histogram,
}

#[derive(Clone, Debug)]
pub struct Slowest {
    pub thread: ThreadId,
    pub thread_name: String,
    pub span: Span,
}

/// One label under another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nested {
    pub count: u64,
    pub ns: u64,
}

/// Sums any number of selections by text.
#[derive(Default)]
pub struct Labels {
    sums: IndexMap<(LabelKind, Arc<str>), LabelFigures, RandomState>,
    /// By the positions of the outer and the inner label.
    nested: IndexMap<(usize, usize), Nested, RandomState>,
    query_methods: HashSet<Arc<Method>>,
}

impl LabelFigures {
    /// `None` if all are partial, or there are no times.
    pub fn spread(&self) -> Option<Spread> {
        self.histogram.spread(false, self.count - self.partial)
    }
}

impl Labels {
    pub fn of(selection: &Selection) -> Result<Self, SourceError> {
        let mut labels = Self::default();
        labels.add(selection)?;
        Ok(labels)
    }

    pub fn add(&mut self, selection: &Selection) -> Result<(), SourceError> {
        let mut methods = HashSet::default();
        for thread in selection.trace().annotated_threads(AnnotationKind::Label) {
            // Each with its position, its end, and whether it adds time.
            let mut open = Vec::<(usize, u64, bool)>::new();
            for label in selection.kept::<Label>(thread) {
                let label = label?;
                open.retain(|(_, end_ns, _)| *end_ns > label.span.start_ns);
                let position = self.position(label.kind, &label.text);
                if !label.is_continued {
                    let ns = self.add_one(selection, position, &label);
                    self.nest(open.iter().map(|(outer, ..)| *outer), position, Nested { count: 1, ns });
                    if let Some(&(outer, _, true)) = open.last() {
                        self.sums[outer].inner_ns = self.sums[outer].inner_ns.saturating_add(ns);
                    }
                }
                methods.extend(label.method.filter(|_| label.kind == LabelKind::Sql));
                open.push((position, label.span.end_ns(), !label.is_continued));
            }
        }
        for counted in selection.trace().all_annotations::<LabelCount>() {
            let LabelCount { labels, method, count } = counted?;
            let positions: Vec<_> = labels.iter().map(|(kind, text)| self.position(*kind, text)).collect();
            if let Some((&own, outer)) = positions.split_last() {
                self.sums[own].count = self.sums[own].count.saturating_add(count);
                self.nest(outer.iter().copied(), own, Nested { count, ns: 0 });
                methods.extend(method.filter(|_| self.sums[own].kind == LabelKind::Sql));
            }
        }
        let methods = methods.into_iter().filter_map(|id| selection.noted_method(id));
        self.query_methods.extend(methods.map(|method| selection.method(method).clone()));
        Ok(())
    }

    fn position(&mut self, kind: LabelKind, text: &Arc<str>) -> usize {
        let entry = self.sums.entry((kind, text.clone()));
        let position = entry.index();
        entry.or_insert_with(|| LabelFigures { kind, text: text.clone(), ..LabelFigures::default() });
        position
    }

    /// Returns its time.
    fn add_one(&mut self, selection: &Selection, position: usize, label: &Label) -> u64 {
        let span = selection.clip(label.span).unwrap_or(Span { duration_ns: 0, ..label.span });
        let sums = &mut self.sums[position];
        sums.count += 1;
        sums.threw += u64::from(label.threw);
        sums.total_ns = sums.total_ns.saturating_add(span.duration_ns);
        if label.partial || span != label.span {
            sums.partial += 1;
        } else {
            sums.histogram.record(Times { wall_ns: span.duration_ns, cpu_ns: 0 });
        }
        if sums.slowest.as_ref().is_none_or(|slowest| slowest.span.duration_ns < span.duration_ns) {
            let thread_name = selection.trace().thread_name(label.thread).into_owned();
            sums.slowest = Some(Slowest { thread: label.thread, thread_name, span });
        }
        span.duration_ns
    }

    fn nest(&mut self, outers: impl Iterator<Item = usize>, inner: usize, Nested { count, ns }: Nested) {
        let is_query = self.sums[inner].kind == LabelKind::Sql;
        for outer in outers {
            let nested = self.nested.entry((outer, inner)).or_default();
            *nested = Nested { count: nested.count.saturating_add(count), ns: nested.ns.saturating_add(ns) };
            if is_query {
                let sums = &mut self.sums[outer];
                sums.queries = sums.queries.saturating_add(count);
                sums.query_ns = sums.query_ns.saturating_add(ns);
            }
        }
    }

    pub fn of_kind(&self, kind: LabelKind) -> impl Iterator<Item = &LabelFigures> + Clone {
        self.sums.values().filter(move |sums| sums.kind == kind)
    }

    /// Each outer label with each one that ran under it.
    pub fn nested(&self) -> impl Iterator<Item = (&LabelFigures, &LabelFigures, Nested)> {
        self.nested.iter().map(|(&(outer, inner), nested)| (&self.sums[outer], &self.sums[inner], *nested))
    }

    pub fn has_queries(&self) -> bool {
        self.of_kind(LabelKind::Sql).next().is_some()
    }

    /// Whether a call of it carried a statement's label.
    pub fn is_query(&self, method: &Method) -> bool {
        self.query_methods.contains(method)
    }
}
