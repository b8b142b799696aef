//! How often each request and statement occurred, how long it took, and which ran under which.

use std::sync::Arc;

use callreel_model::note::{AnnotationKind, Label, LabelCount, LabelKind, Span};
use callreel_model::{Method, ThreadId, Times};
use callreel_source::SourceError;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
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
    /// As in its label.
    pub number: u64,
    /// It went on after its own call, in another dispatch or until a completion.
    pub goes_on: bool,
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

struct OpenLabel {
    position: Option<usize>,
    end_ns: u64,
    /// Where the open ones begin that hold within it.
    first: usize,
    adds_time: bool,
}

/// By number: when the last dispatch of an asynchronous request ended, or its error page.
fn later_ends(selection: &Selection) -> Result<HashMap<u64, u64>, SourceError> {
    let mut ends = HashMap::<u64, u64>::default();
    for label in selection.trace().all_annotations::<Label>() {
        let label = label?;
        if label.is_continued && label.method.is_some() {
            let end_ns = ends.entry(label.number).or_default();
            *end_ns = label.span.end_ns().max(*end_ns);
        }
    }
    Ok(ends)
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
        let later_ends = later_ends(selection)?;
        for thread in selection.trace().annotated_threads(AnnotationKind::Label) {
            let mut open = Vec::<OpenLabel>::new();
            for label in selection.kept::<Label>(thread) {
                let mut label = label?;
                open.retain(|outer| outer.end_ns > label.span.start_ns);
                let first = if label.hides_outer { open.len() } else { open.last().map_or(0, |outer| outer.first) };
                let position = (!label.text.is_empty()).then(|| self.position(label.kind, &label.text));
                let end_ns = label.span.end_ns();
                if let Some(position) = position.filter(|_| !label.is_continued) {
                    if let Some(later_ns) = later_ends.get(&label.number) {
                        label.span = Span::between(label.span.start_ns, end_ns.max(*later_ns));
                    }
                    let ns = self.add_one(selection, position, &label, label.span.end_ns() > end_ns);
                    self.nest(
                        open[first..].iter().filter_map(|outer| outer.position),
                        position,
                        Nested { count: 1, ns },
                    );
                    if let Some(outer) = open[first..].last().filter(|outer| outer.adds_time).and_then(|it| it.position)
                    {
                        self.sums[outer].inner_ns = self.sums[outer].inner_ns.saturating_add(ns);
                    }
                }
                methods.extend(label.method.filter(|_| label.kind == LabelKind::Sql));
                open.push(OpenLabel { position, end_ns, first, adds_time: !label.is_continued });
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
    fn add_one(&mut self, selection: &Selection, position: usize, label: &Label, goes_on: bool) -> u64 {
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
            sums.slowest = Some(Slowest { thread: label.thread, thread_name, span, number: label.number, goes_on });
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
        self.sums.values().filter(move |sums| sums.kind == kind && sums.count + sums.queries > 0)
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
