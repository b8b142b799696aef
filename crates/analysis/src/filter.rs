//! Applies a selection's filters to one thread's calls as they stream by.

use callreel_model::{Call, CallSink, Clocks, Exit, MethodIndex, Times};
use callreel_source::Block;

use crate::selection::keeps_call;
use crate::{Selection, Window};

/// Where the thread is in relation to the time range.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Before,
    Inside,
    After,
}

#[derive(Default)]
pub(crate) struct FilterState {
    phase: Phase,
    /// The open calls that pass, renamed. The sink has been told of them only while inside the range.
    kept: Vec<Call>,
    /// How many open calls `--focus` names.
    open_focus_calls: u32,
    /// For each open call whether `--label` keeps it, and the first window that may yet hold one.
    labelled: Vec<bool>,
    window: usize,
    /// The latest event's time, as recorded.
    latest: Times,
    compensation: Option<Compensation>,
}

impl FilterState {
    /// Starts a thread, or resumes it after an event at `latest`, with the calls that are open there.
    pub fn start(
        &mut self,
        selection: &Selection,
        windows: Option<&[Window]>,
        stack: &[Call],
        latest: Times,
        sink: &mut impl CallSink,
    ) {
        let from_ns = selection.filters().from_ns;
        let clocks = selection.trace().facts().clocks;
        let is_inside = from_ns.is_none_or(|from| latest.main_ns(clocks) > from);
        self.kept.clear();
        self.open_focus_calls = 0;
        self.labelled.clear();
        self.window = 0;
        self.latest = latest;
        self.compensation = selection.filters().compensate.then(Compensation::default);
        self.phase = if is_inside { Phase::Inside } else { Phase::Before };
        for call in stack {
            if let Some(mut call) = self.admit(selection, windows, call) {
                if let Some(from) = from_ns.filter(|from| call.entered.main_ns(clocks) < *from) {
                    call.entered = between(Times::default(), Times::default(), from, clocks);
                    call.partial = true;
                }
                self.kept.push(call);
            }
        }
        self.open_calls().iter().for_each(|call| sink.enter(call));
    }

    /// Prepares for a block's events.
    pub fn enter_block(&mut self, selection: &Selection, block: &Block) {
        if let Some(compensation) = &mut self.compensation {
            let facts = selection.trace().facts();
            let [plain, stamped] = [facts.plain_event_ps, facts.stamped_event_ps].map(|ps| ps.unwrap_or(0) as f64);
            let stamped_share = f64::from(block.stamps) / f64::from(block.events);
            compensation.event_ps = (plain + (stamped - plain) * stamped_share).round() as u64;
        }
    }

    /// The calls that the sink has seen begin and not end.
    pub fn open_calls(&self) -> &[Call] {
        if self.phase == Phase::Inside { &self.kept } else { &[] }
    }

    #[inline]
    fn admit(&mut self, selection: &Selection, windows: Option<&[Window]>, call: &Call) -> Option<Call> {
        let method_filter = selection.method_filters[call.method.get()];
        self.open_focus_calls += u32::from(method_filter.is_focus);
        if let Some(windows) = windows {
            let is_labelled = self.begins_in_window(windows, call);
            self.labelled.push(is_labelled);
        }
        (self.is_focused(selection) && !method_filter.is_hidden)
            .then_some(Call { method: method_filter.index, ..*call })
    }

    /// A call whose entry was not seen may have begun before the label.
    fn begins_in_window(&mut self, windows: &[Window], call: &Call) -> bool {
        let is_over = |window: &Window| window.span.end_ns() <= call.entered.wall_ns;
        if windows.get(self.window).is_some_and(is_over) {
            self.window += windows[self.window..].partition_point(is_over);
        }
        !call.partial && keeps_call(&windows[self.window..], call.entered.wall_ns, self.labelled.last() == Some(&true))
    }

    #[inline]
    fn is_focused(&self, selection: &Selection) -> bool {
        let filters = selection.filters();
        (self.open_focus_calls > 0 || filters.focus.is_empty())
            && (self.labelled.last() == Some(&true) || filters.labels.is_empty())
    }

    #[inline]
    fn shown_time(&mut self, at: Times) -> Times {
        self.compensation.as_mut().map_or(at, |compensation| compensation.apply(at))
    }
}

pub(crate) struct Filter<'a, S> {
    pub selection: &'a Selection,
    pub windows: Option<&'a [Window]>,
    pub state: &'a mut FilterState,
    pub sink: &'a mut S,
}

impl<S: CallSink> Filter<'_, S> {
    /// Moves to an event, crossing the ends of the range if they come first. Returns its time if it is inside.
    /// A call that only touches the range, by ending at its start or starting at its end, is outside.
    #[inline]
    fn advance(&mut self, at: Times, is_entry: bool) -> Option<Times> {
        let filters = self.selection.filters();
        let clocks = self.selection.trace().facts().clocks;
        let reach = at.main_ns(clocks) + u64::from(is_entry);
        if let Some(from) = filters.from_ns.filter(|from| self.state.phase == Phase::Before && reach > *from) {
            self.open_range(between(self.state.latest, at, from, clocks));
        }
        if let Some(until) = filters.until_ns.filter(|until| self.state.phase == Phase::Inside && reach > *until) {
            self.close_range(between(self.state.latest, at, until, clocks));
        }
        self.state.latest = at;
        (self.state.phase == Phase::Inside).then(|| self.state.shown_time(at))
    }

    #[cold]
    fn open_range(&mut self, at: Times) {
        let entered = self.state.shown_time(at);
        self.state.phase = Phase::Inside;
        for call in &mut self.state.kept {
            *call = Call { entered, partial: true, ..*call };
            self.sink.enter(call);
        }
    }

    #[cold]
    fn close_range(&mut self, at: Times) {
        let exit = Exit { at: self.state.shown_time(at), unwind: false, partial: true };
        self.state.phase = Phase::After;
        while let Some(call) = self.state.kept.pop() {
            self.sink.exit(&call, self.state.kept.last().map(|caller| caller.method), exit);
        }
    }
}

impl<S: CallSink> CallSink for Filter<'_, S> {
    #[inline]
    fn enter(&mut self, call: &Call) {
        let shown = self.advance(call.entered, true);
        if let Some(call) =
            self.state.admit(self.selection, self.windows, call).filter(|_| self.state.phase != Phase::After)
        {
            let call = Call { entered: shown.unwrap_or(call.entered), ..call };
            self.state.kept.push(call);
            if shown.is_some() {
                self.sink.enter(&call);
            }
        }
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        let shown = self.advance(exit.at, false);
        let method_filter = self.selection.method_filters[call.method.get()];
        let was_kept = self.state.is_focused(self.selection) && !method_filter.is_hidden;
        self.state.open_focus_calls -= u32::from(method_filter.is_focus);
        self.state.labelled.pop();
        if let (Some(call), Some(at)) = (self.state.kept.pop_if(|_| was_kept), shown) {
            let exit = Exit { at, partial: exit.partial | call.partial, ..exit };
            self.sink.exit(&call, self.state.kept.last().map(|caller| caller.method), exit);
        }
    }
}

/// The moment between two events at which the main clock reads `time_ns`. CPU time is taken to pass evenly.
fn between(earlier: Times, later: Times, time_ns: u64, clocks: Clocks) -> Times {
    if !clocks.has_wall() {
        return Times { wall_ns: 0, cpu_ns: time_ns };
    }
    let gap = later.since(earlier);
    let passed = time_ns.saturating_sub(earlier.wall_ns);
    let cpu_passed = u128::from(gap.cpu_ns) * u128::from(passed.min(gap.wall_ns)) / u128::from(gap.wall_ns.max(1));
    Times { wall_ns: time_ns, cpu_ns: earlier.cpu_ns + cpu_passed as u64 }
}

/// Shortens each gap between events by the cost of a probe.
#[derive(Default)]
struct Compensation {
    event_ps: u64,
    /// The latest event's time as recorded and as shown.
    latest: Option<(Times, Times)>,
    /// Cost that earlier gaps were too short to pay, on the wall and the CPU clock.
    owed_ps: [u64; 2],
}

impl Compensation {
    /// Carrying a little cost forward evens out clocks that tick in microseconds. Carrying more would take it from
    /// calls that did not cause it.
    const MAX_OWED_PS: u64 = 1_000_000;

    #[inline]
    fn apply(&mut self, at: Times) -> Times {
        let shown = self.latest.map_or(at, |(recorded, shown)| {
            let gap = at.since(recorded);
            shown.plus(Times { wall_ns: self.shorten(0, gap.wall_ns), cpu_ns: self.shorten(1, gap.cpu_ns) })
        });
        self.latest = Some((at, shown));
        shown
    }

    #[inline]
    fn shorten(&mut self, clock: usize, gap_ns: u64) -> u64 {
        let owed_ps = self.owed_ps[clock].saturating_add(self.event_ps);
        let paid_ns = gap_ns.min(owed_ps / 1000);
        self.owed_ps[clock] = (owed_ps - paid_ns * 1000).min(Self::MAX_OWED_PS);
        gap_ns - paid_ns
    }
}
