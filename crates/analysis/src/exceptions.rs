//! Time spent in calls that ended by an exception.

use callreel_model::{Call, CallSink, Exit, Method, MethodIndex, Times};
use callreel_source::{Progress, SourceError};

use crate::{Figures, Fold, MethodTable, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExceptionFigures<'a> {
    pub method: &'a Method,
    /// However they ended.
    pub calls: u64,
    /// Of the calls that ended by an exception. Of those that nest, only the outermost adds inclusive time.
    pub unwound: Figures,
    pub interpolated: bool,
    /// Some of its calls were only counted, and the times are those of the others.
    pub is_counted: bool,
    /// As in a profile.
    pub is_lower_bound: bool,
}

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct Exceptions {
    methods: MethodTable,
    totals: Vec<Totals>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    calls: u64,
    unwound: Figures,
    interpolated: bool,
    is_counted: bool,
    is_lower_bound: bool,
}

struct UnwindFold {
    totals: Vec<Totals>,
    /// For each open call: its method's inclusive time at the entry, and its callees' time so far.
    open: Vec<(Times, Times)>,
}

impl CallSink for UnwindFold {
    #[inline]
    fn enter(&mut self, call: &Call) {
        self.open.push((self.totals[call.method.get()].unwound.inclusive, Times::default()));
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let (Some((inclusive_before, in_callees)), took) = (self.open.pop(), exit.at.since(call.entered)) else {
            return;
        };
        let Totals { calls, unwound, .. } = &mut self.totals[call.method.get()];
        *calls += 1;
        if exit.unwind {
            unwound.calls += 1;
            // This replaces what calls of the same method inside this one have added.
            unwound.inclusive = inclusive_before.plus(took);
            unwound.exclusive = unwound.exclusive.plus(took.since(in_callees));
        }
        if let Some((_, in_callees)) = self.open.last_mut() {
            *in_callees = in_callees.plus(took);
        }
    }
}

impl Fold for UnwindFold {
    const NEEDS_WHOLE_THREADS: bool = true;
}

impl Exceptions {
    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        let new_fold = || UnwindFold { totals: vec![Totals::default(); selection.methods().len()], open: Vec::new() };
        let interpolated = selection.interpolated();
        let lower_bounds = selection.lower_bounds();
        let mut counted = new_fold();
        for edge in selection.counted_edges() {
            let Totals { calls, unwound, .. } = &mut counted.totals[edge.callee.get()];
            (*calls, unwound.calls) = (calls.saturating_add(edge.calls), unwound.calls.saturating_add(edge.unwinds));
        }
        for (totals, counter) in counted.totals.iter_mut().zip(selection.counters()) {
            totals.calls = totals.calls.saturating_add(counter.calls);
            totals.unwound.calls = totals.unwound.calls.saturating_add(counter.unwinds);
        }
        for fold in selection.fold(progress, new_fold)?.into_iter().chain([counted]) {
            for (method, found) in fold.totals.iter().enumerate().filter(|(_, found)| found.calls > 0) {
                let index = self.methods.intern(&selection.methods()[method]);
                self.totals.resize(self.methods.all().len(), Totals::default());
                let totals = &mut self.totals[index.get()];
                totals.calls = totals.calls.saturating_add(found.calls);
                totals.unwound.absorb(&found.unwound);
                totals.interpolated |= interpolated[method];
                totals.is_counted |= selection.counters()[method].is_counted;
                totals.is_lower_bound |= lower_bounds[method];
            }
        }
        Ok(())
    }

    /// The methods that an exception left, by name.
    pub fn rows(&self) -> Vec<ExceptionFigures<'_>> {
        let rows = self.methods.all().iter().zip(&self.totals).filter(|(_, totals)| totals.unwound.calls > 0);
        let rows = rows.map(|(method, &Totals { calls, unwound, interpolated, is_counted, is_lower_bound })| {
            ExceptionFigures { method, calls, unwound, interpolated, is_counted, is_lower_bound }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable_by_key(|row| row.method);
        rows
    }
}
