//! One open trace, with all that has been worked out from it.

pub mod calls;
pub mod carried;
pub mod overview;
pub mod picture;
pub mod request;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::thread;

use callreel_analysis::views::View;
use callreel_analysis::views::labels::{Requests, Statements, Tests};
use callreel_analysis::views::paths::Paths;
use callreel_analysis::{Allocations, CallGraph, CallTimes, Filters, MethodTable, Profile, Selection};
use callreel_model::note::Span;
use callreel_model::{MethodIndex, ThreadId};
use callreel_source::Progress;
use foldhash::HashMap;

use crate::question::Refusal;
use crate::replies::findings::{self, Comparison, DiffRow, Explained, WhySlow};
use crate::replies::methods::Marks;
use crate::replies::own_time::{OwnTime, own_time};
use crate::replies::{Clock, Listed};
use crate::scope::Scope;
use crate::search::Search;
use crate::timeline::{BlockCounts, CallPlace, Timeline};
use crate::work::{self, Recent, Work};

pub struct Document {
    /// With none of the filters that the page can change.
    pub(crate) base: Arc<Selection>,
    /// The trace to compare this one with.
    pub(crate) old: Option<Selection>,
    /// The command line's filters, which the page starts with.
    pub(crate) initial: Scope,
    /// The page knows methods by their indices here, which are also those of every selection.
    pub(crate) names: MethodTable,
    pub(crate) whole_profile: Arc<Profile>,
    pub(crate) whole_marks: Marks,
    pub(crate) timeline: Timeline,
    /// In order.
    pub(crate) gc_pauses: Vec<Span>,
    pub(crate) work: Work,
    known: Known,
}

#[derive(Default)]
struct Known {
    selections: Recent<Scope, Selection, 4>,
    profiles: Recent<Scope, Profile, 4>,
    thread_calls: Recent<Scope, HashMap<ThreadId, u64>, 1>,
    spreads: Recent<Scope, Profile, 1>,
    paths: Recent<Scope, Paths, 1>,
    graphs: Recent<Scope, CallGraph, 1>,
    histograms: Recent<(Scope, Clock), CallTimes, 1>,
    allocations: Recent<Scope, Allocations, 1>,
    requests: Recent<Scope, Requests, 1>,
    statements: Recent<Scope, Statements, 1>,
    tests: Recent<Scope, Tests, 1>,
    comparisons: Recent<Scope, Comparison, 1>,
    compared_paths: Recent<Scope, Listed<DiffRow>, 1>,
    explanations: Recent<Scope, Explained, 2>,
    slow_calls: Recent<(Scope, MethodIndex), WhySlow, 4>,
    matches: Recent<(Scope, Search, RangeInclusive<u64>), BlockCounts, 1>,
}

impl Document {
    /// Reads the trace once, so that a damaged one fails here as it does in `report`. The zoom index is then built in
    /// the background.
    pub fn open(selection: &Selection, old: Option<Selection>, progress: &dyn Progress) -> Result<Arc<Self>, Refusal> {
        let base = Arc::new(selection.refiltered(&Scope::default().filters(selection.filters()))?);
        let mut whole_profile = Profile::default();
        let mut names = MethodTable::default();
        old.iter().try_for_each(|old| Profile::default().add(old, progress))?;
        whole_profile.add(&base, progress)?;
        base.methods().iter().for_each(|method| _ = names.intern(method));
        let mut whole_marks = Marks::default();
        whole_marks.add(&base, &names)?;
        let mut gc_pauses = base.trace().notes().gc_pauses.clone();
        gc_pauses.sort_unstable_by_key(|pause| pause.start_ns);

        let document = Arc::new(Self {
            initial: Scope::of(selection.filters()),
            timeline: Timeline::new(base.clone()),
            whole_profile: Arc::new(whole_profile),
            whole_marks,
            base,
            names,
            gc_pauses,
            old,
            work: Work::default(),
            known: Known::default(),
        });
        let indexed = document.clone();
        // A later snapshot may replace the document, and then this is the last reference.
        thread::spawn(move || {
            work::give_way();
            indexed.timeline.build_index(|| Arc::strong_count(&indexed) > 1);
        });
        Ok(document)
    }

    pub(crate) fn selection(&self, scope: &Scope) -> Result<Arc<Selection>, Refusal> {
        if *scope == Scope::default() {
            return Ok(self.base.clone());
        }
        Ok(self.known.selections.get_or(scope, || self.base.refiltered(&scope.filters(self.base.filters())))?)
    }

    pub(crate) fn profile(&self, scope: &Scope) -> Result<Arc<Profile>, Refusal> {
        if *scope == Scope::default() {
            return Ok(self.whole_profile.clone());
        }
        self.known.profiles.get_or_pass(scope, &self.work, || self.filled(Profile::default(), scope))
    }

    /// `None` if they are the trace's own figures.
    pub(crate) fn thread_calls(&self, scope: &Scope) -> Result<Option<Arc<HashMap<ThreadId, u64>>>, Refusal> {
        let count = || {
            let rows = self.selection(scope)?.thread_rows(&self.work)?;
            Ok(rows.into_iter().map(|row| (row.id, row.activity.calls)).collect())
        };
        (!scope.keeps_threads_whole())
            .then(|| self.known.thread_calls.get_or_pass(scope, &self.work, count))
            .transpose()
    }

    pub(crate) fn spreads(&self, scope: &Scope) -> Result<Arc<Profile>, Refusal> {
        self.known.spreads.get_or_pass(scope, &self.work, || self.filled(Profile::with_spreads(), scope))
    }

    fn filled(&self, mut profile: Profile, scope: &Scope) -> Result<Profile, Refusal> {
        profile.add(&*self.selection(scope)?, &self.work)?;
        Ok(profile)
    }

    pub(crate) fn paths(&self, scope: &Scope) -> Result<Arc<Paths>, Refusal> {
        self.known.paths.get_or_pass(scope, &self.work, || {
            let selection = self.selection(scope)?;
            selection.require_timeline("A call tree")?;
            let mut paths = Paths::default();
            paths.add(&selection, &self.work)?;
            Ok(paths)
        })
    }

    pub(crate) fn graph(&self, scope: &Scope) -> Result<Arc<CallGraph>, Refusal> {
        self.known.graphs.get_or_pass(scope, &self.work, || {
            let mut graph = CallGraph::default();
            graph.add(&*self.selection(scope)?, &self.work)?;
            Ok(graph)
        })
    }

    pub(crate) fn histograms(&self, scope: &Scope, clock: Clock) -> Result<Arc<CallTimes>, Refusal> {
        self.known.histograms.get_or_pass(&(scope.clone(), clock), &self.work, || {
            let mut histograms = CallTimes::default();
            histograms.add(&as_recorded(&self.base, scope)?, clock.alone(), &self.names, &self.work)?;
            Ok(histograms)
        })
    }

    pub(crate) fn allocations(&self, scope: &Scope) -> Result<Arc<Allocations>, Refusal> {
        self.known.allocations.get_or_pass(scope, &self.work, || {
            let mut allocations = Allocations::default();
            allocations.add(&*self.selection(scope)?)?;
            Ok(allocations)
        })
    }

    pub(crate) fn requests(&self, scope: &Scope) -> Result<Arc<Requests>, Refusal> {
        self.known.requests.get_or_pass(scope, &self.work, || self.view(scope))
    }

    pub(crate) fn statements(&self, scope: &Scope) -> Result<Arc<Statements>, Refusal> {
        self.known.statements.get_or_pass(scope, &self.work, || self.view(scope))
    }

    pub(crate) fn tests(&self, scope: &Scope) -> Result<Arc<Tests>, Refusal> {
        self.known.tests.get_or_pass(scope, &self.work, || self.view(scope))
    }

    fn view<V: View + Default>(&self, scope: &Scope) -> Result<V, Refusal> {
        let mut view = V::default();
        view.add(&*self.selection(scope)?, &self.work)?;
        Ok(view)
    }

    pub(crate) fn explanation(&self, scope: &Scope) -> Result<Arc<Explained>, Refusal> {
        let explain = || findings::explain(&as_recorded(&self.base, scope)?, &self.names, &self.work);
        self.known.explanations.get_or_pass(scope, &self.work, explain)
    }

    pub(crate) fn slowest(&self, scope: &Scope, method: MethodIndex) -> Result<Arc<WhySlow>, Refusal> {
        let explain = || findings::slowest(&as_recorded(&self.base, scope)?, method, &self.work);
        self.known.slow_calls.get_or_pass(&(scope.clone(), method), &self.work, explain)
    }

    /// `None` if there is no such call.
    pub(crate) fn own_time(&self, scope: &Scope, call: CallPlace) -> Result<Option<OwnTime>, Refusal> {
        let selection = as_recorded(&self.base, scope)?;
        let Some(found) = self.timeline.call(&selection, call)? else { return Ok(None) };
        Ok(own_time(&selection, call.block.thread, &found.slice)?)
    }

    pub(crate) fn comparison(&self, scope: &Scope) -> Result<Arc<Comparison>, Refusal> {
        let old = self.old.as_ref().ok_or_else(Refusal::not_found)?;
        self.known.comparisons.get_or_pass(scope, &self.work, || {
            let old = old.refiltered(&scope.by_thread_names(self.base.trace()).filters(old.filters()))?;
            Comparison::new([old, self.base.refiltered(&scope.filters(self.base.filters()))?], &self.work)
        })
    }

    pub(crate) fn compared_paths(&self, scope: &Scope) -> Result<Arc<Listed<DiffRow>>, Refusal> {
        let comparison = self.comparison(scope)?;
        self.known.compared_paths.get_or_pass(scope, &self.work, || comparison.paths(&self.work))
    }
}

/// Single calls are matched with the timeline and with waits by their times, so those must not be compensated.
fn as_recorded(base: &Selection, scope: &Scope) -> Result<Selection, Refusal> {
    Ok(base.refiltered(&Filters { compensate: false, ..scope.filters(base.filters()) })?)
}
