//! What a reader must be told before trusting the numbers. Every output carries these sentences.

use std::fmt;

use callreel_model::note::{Mode, Sampling, Timing};
use callreel_source::{Facts, Notes, Repairs};

use crate::units::{count, counted, duration};
use crate::{LowerBounds, Selection};

const DISTORTED: &str = "Every call was traced, so code that makes many tiny calls looks larger than it is; --mode auto \
                         keeps the proportions.";

const COUNTED_FOCUS: &str = "Some counts are lower bounds, because a method of --focus was counted: the calls, statements \
                             and waits under its counted calls are missing. --time PATTERN keeps it traced.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caveat {
    pub kind: CaveatKind,
    /// A whole sentence. It may quote names from the trace, so it needs escaping as they do.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaveatKind {
    Cut,
    Loss,
    Sampled,
    /// How samples were taken, where that went well.
    Technique,
    /// Methods that `--mode auto` counted, and how their time is known.
    Counted,
    /// Counts that the filters have made lower bounds.
    LowerBound,
    /// The same, where labels and waits are missing too.
    CountedFocus,
    /// Every call had probes, which makes code with many calls look slower.
    Distorted,
    /// Allocations that are scaled up from samples.
    Estimated,
    /// Times in which nothing was recorded, on request.
    Paused,
    /// A ring had dropped the earlier calls.
    Ring,
    /// The call for which a ring was saved.
    Trigger,
    /// Methods whose counts are lower bounds.
    ProbesRemoved,
    /// Time that sums leave out.
    Idle,
    /// Calls that were under way when recording began or ended.
    Partial,
    /// Events that contradicted each other.
    Repaired,
    Interpolated,
    GuessedTime,
    /// Code that the recorder left without probes.
    Skipped,
    Compensated,
    Warning,
}

impl CaveatKind {
    /// Whether something went wrong, rather than being so by request or by design.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Cut | Self::Loss | Self::Warning)
    }

    /// Whether it changes nothing in how a result is read, or the rows that it concerns are marked. Only `info` and
    /// JSON give these.
    pub fn is_detail(self) -> bool {
        matches!(self, Self::Technique | Self::Partial | Self::Interpolated)
    }

    /// Whether it says nothing about labels, locks, allocations or compiled code.
    pub fn concerns_only_calls(self) -> bool {
        matches!(
            self,
            Self::Counted | Self::LowerBound | Self::Distorted | Self::ProbesRemoved | Self::Idle | Self::GuessedTime
        )
    }

    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cut => "cut",
            Self::Loss => "loss",
            Self::Sampled | Self::Technique => "sampled",
            Self::Counted => "counted",
            Self::LowerBound | Self::CountedFocus => "lower_bound",
            Self::Distorted => "distorted",
            Self::Estimated => "estimated",
            Self::Paused => "paused",
            Self::Ring => "ring",
            Self::Trigger => "trigger",
            Self::ProbesRemoved => "probes_removed",
            Self::Idle => "idle",
            Self::Partial | Self::Repaired => "repaired",
            Self::Interpolated => "interpolated",
            Self::GuessedTime => "guessed_time",
            Self::Skipped => "skipped",
            Self::Compensated => "compensated",
            Self::Warning => "warning",
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Selection {
    /// The gravest first.
    pub fn caveats(&self) -> Vec<Caveat> {
        self.caveats_and_details().into_iter().filter(|caveat| !caveat.kind.is_detail()).collect()
    }

    pub fn caveats_and_details(&self) -> Vec<Caveat> {
        use CaveatKind::*;
        let facts = self.trace().facts();
        let notes = self.trace().notes();
        let mut caveats = Vec::new();
        let mut say = |kind, message: Option<String>| caveats.extend(message.map(|message| Caveat { kind, message }));
        say(Cut, facts.cut.as_ref().map(|cut| cut.clone() + &self.silence_before_cut().unwrap_or_default()));
        facts.losses.iter().for_each(|loss| say(Loss, Some(format!("The trace is incomplete: {loss}"))));
        say(Sampled, facts.is_sampled().then(|| sampled(facts)));
        if let Some(sampling) = notes.sampling.as_ref().filter(|_| facts.mode != Mode::Auto) {
            say(if is_biased(sampling) { Sampled } else { Technique }, Some(technique(sampling)));
        }
        say(Counted, self.has_counted_methods().then(|| self.counting()));
        if self.focuses_on_counted() {
            say(CountedFocus, Some(COUNTED_FOCUS.to_owned()));
        } else {
            say(
                LowerBound,
                self.counters().iter().any(|counter| counter.is_lower_bound).then(|| self.counters_bound()),
            );
        }
        let has_measured_probes = notes.settings.as_ref().is_some_and(|settings| settings.stamped_event_ps > 0);
        say(Distorted, (facts.mode == Mode::Trace && has_measured_probes).then(|| DISTORTED.to_owned()));
        self.interruptions().into_iter().for_each(|caveat| say(caveat.kind, Some(caveat.message)));
        say(Idle, self.idle_time());
        say(
            if is_damaged(&facts.repairs) { Repaired } else { Partial },
            repaired(&facts.repairs, facts.is_sampled(), notes),
        );
        let is_adaptive = facts.timing == Timing::Adaptive && facts.mode == Mode::Trace;
        let is_interpolated =
            !notes.interpolated.is_empty() && (!self.has_counted_methods() || self.interpolated_methods() > 0);
        say(Interpolated, (is_adaptive || is_interpolated).then(|| self.interpolation()));
        // Beside the error of samples, a little does not matter.
        let harmless_ns = if self.has_counted_methods() { facts.span_ns() / 100 } else { 0 };
        say(GuessedTime, (notes.guessed_ns > harmless_ns).then(|| guessed(notes.guessed_ns)));
        say(Skipped, (!notes.skipped.is_empty()).then(|| skipped(&notes.skipped)));
        say(Compensated, self.filters().compensate.then(|| compensated(facts)));
        say(Warning, (facts.unlisted_methods > 0).then(|| unlisted(facts.unlisted_methods)));
        facts.warnings.iter().chain(&self.warnings).for_each(|warning| say(Warning, Some(warning.clone())));
        caveats
    }

    /// Repair ends open calls at their thread's last event, which hides a hang.
    fn silence_before_cut(&self) -> Option<String> {
        const LEAST_NS: u64 = 1_000_000_000;
        let trace = self.trace();
        let last_event_ns = trace.threads().iter().map(|thread| thread.last.wall_ns).max()?;
        let silence_ns = trace.notes().alive_at_ns?.saturating_sub(last_event_ns);
        (trace.facts().clocks.has_wall() && silence_ns >= LEAST_NS).then(|| {
            let silence = crate::units::duration(silence_ns);
            format!(" The program ran for {silence} after its last event, which the times of its open calls leave out.")
        })
    }

    fn idle_time(&self) -> Option<String> {
        let idle = self.idle()?;
        let times = self.threads().iter().map(|thread| idle.ns(self.thread(*thread).id)).filter(|ns| *ns > 0);
        let (threads, total_ns) =
            times.fold((0, 0_u64), |(threads, total_ns), ns| (threads + 1, total_ns.saturating_add(ns)));
        (threads > 0).then(|| {
            format!(
                "Idle time is left out: {} waited {} for work. --idle brings it back.",
                counted(threads, "thread"),
                duration(total_ns)
            )
        })
    }

    fn counting(&self) -> String {
        let facts = self.trace().facts();
        let notes = self.trace().notes();
        let methods: foldhash::HashSet<_> = notes.countings.iter().map(|counting| counting.method).collect();
        let share = 100.0 * facts.counted_calls as f64 / facts.calls.max(1) as f64;
        let methods = counted(methods.len() as u64, "hot short method");
        let share = (share * 10.0).floor() / 10.0;
        let times = match notes.sampling {
            Some(_) => "their times come from samples",
            None => "there are no samples, so their time stays with their traced callers",
        };
        format!(
            "{share}% of the calls, those of {methods}, were counted and are not on the timeline. Their counts are \
             exact and {times}. --time PATTERN keeps a method traced."
        )
    }

    fn counters_bound(&self) -> String {
        let filters = self.filters();
        let reason = if !filters.threads.is_empty() {
            "counters do not tell threads apart"
        } else if !filters.labels.is_empty() {
            "counters do not know their labels"
        } else if !filters.focus.is_empty() {
            "counters do not know their callers"
        } else if LowerBounds::of(self.trace()).is_some() {
            "the file was converted from a part of a trace, which counters could not follow"
        } else {
            "counters are read only twice a second, and the time shown begins or ends between two readings"
        };
        format!("Some counts are lower bounds, because {reason}.")
    }

    /// Those of counted methods are mostly sampled anyway.
    fn interpolated_methods(&self) -> u64 {
        let methods = self.interpolated().into_iter().zip(self.counters());
        methods.filter(|(is_interpolated, counter)| *is_interpolated && !counter.is_counted).count() as u64
    }

    fn interpolation(&self) -> String {
        let methods = self.interpolated_methods();
        match methods {
            0 => "Timing is adaptive. All times were measured.".into(),
            _ => format!(
                "Timing is adaptive: tiny calls do not read the clock, so {} interpolated times. Counts and order are exact.",
                if methods == 1 { "1 method has".into() } else { format!("{} methods have", count(methods)) }
            ),
        }
    }
}

fn sampled(facts: &Facts) -> String {
    let evidence = if facts.mode_is_inferred { ", to judge by its runs of equal times" } else { "" };
    format!(
        "The trace is sampled{evidence}: times are estimates, short calls are missing, and there are no call counts."
    )
}

/// Whether more than a tenth of the stacks may be wrong or cut.
fn is_biased(sampling: &Sampling) -> bool {
    sampling.at_safepoints.saturating_add(sampling.repeated).saturating_add(sampling.cut) > sampling.samples / 10
}

fn technique(Sampling { technique, interval_ns, samples, failed, at_safepoints, cut, repeated }: &Sampling) -> String {
    let interval = duration(*interval_ns);
    let taken = counted(*samples, "stack");
    let failed = counted(*failed, "attempt");
    let mut text = format!("Sampling used {technique}, every {interval}. It took {taken}, and {failed} failed.");
    if *at_safepoints > 0 {
        let biased = counted(*at_safepoints, "stack");
        text += &format!(" For {biased} running code first had to reach a safepoint, which hides inlined methods.");
    }
    if *repeated > 0 {
        text += &format!(
            " This JVM stops all threads to read a waiting one, so {} to spare the program: the thread is then shown \
             where it last waited.",
            counted(*repeated, "stack") + " went unread",
        );
    }
    if *cut > 0 {
        text += &format!(" The outermost frames of {} were cut off.", counted(*cut, "stack"));
    }
    text
}

fn is_damaged(repairs: &Repairs) -> bool {
    repairs.skipped_exits > 0 || repairs.stray_exits > 0 || repairs.backward_steps > 0
}

fn repaired(repairs: &Repairs, is_sampled: bool, notes: &Notes) -> Option<String> {
    let (unseen_entry, unseen_exit) = match (notes.paused.is_empty(), notes.ring_start_ns) {
        (false, _) => ("began before the trace or during a pause", "had not ended when recording paused or stopped"),
        (true, Some(_)) => ("began before the ring's start", "had not ended when the ring was saved"),
        (true, None) => ("began before recording did", "had not ended when recording stopped"),
    };
    let noun = if is_sampled { "frame" } else { "call" };
    let partial = [
        (repairs.exits_on_empty_stack + repairs.supplied_entries, noun, unseen_entry),
        (repairs.open_at_end + repairs.supplied_exits, noun, unseen_exit),
        (repairs.skipped_exits, noun, "had no exit before a caller's"),
    ];
    let other = [
        (repairs.stray_exits, "exit", "matched no open call and had to be dropped"),
        (repairs.backward_steps, "time", "went backwards and had to be raised"),
    ];
    let clauses = partial.iter().chain(&other).filter(|(number, ..)| *number > 0);
    let clauses: Vec<_> = clauses.map(|(number, noun, what)| format!("{} {what}", counted(*number, noun))).collect();
    let has_partial = partial.iter().any(|(number, ..)| *number > 0);
    let effect = if has_partial { " Such calls are partial: their times are lower bounds." } else { "" };
    let lead = if is_damaged(repairs) { "Stacks were repaired: " } else { "" };
    (!clauses.is_empty()).then(|| format!("{lead}{}.{effect}", clauses.join("; ")))
}

fn guessed(ns: u64) -> String {
    format!(
        "{} passed in long stretches without a clock reading and went to the likeliest call; \
         record with --time PATTERN or --timing exact to be sure of it.",
        duration(ns)
    )
}

fn skipped(skipped: &[callreel_model::note::Skipped]) -> String {
    let methods = skipped.iter().filter(|skipped| skipped.method.is_some()).count() as u64;
    let parts = [(methods, "method"), (skipped.len() as u64 - methods, "class")];
    let parts: Vec<_> =
        parts.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| counted(*number, noun)).collect();
    format!(
        "{} could not be traced, so callers hold that time; `callreel info` says which and why.",
        parts.join(" and ")
    )
}

fn compensated(facts: &Facts) -> String {
    let ns = |ps: u64| format!("{:.1} ns", ps as f64 / 1000.0);
    match (facts.plain_event_ps.filter(|_| facts.timing == Timing::Adaptive), facts.stamped_event_ps.unwrap_or(0)) {
        (None | Some(0), 0) => "The trace does not say what its probes cost, so --compensate changes nothing.".into(),
        (None, stamped) => format!("Times are compensated: {} was subtracted for each event.", ns(stamped)),
        (Some(plain), stamped) => format!(
            "Times are compensated: {} was subtracted for each event, or {} if it read the clock.",
            ns(plain),
            ns(stamped)
        ),
    }
}

fn unlisted(ids: u64) -> String {
    format!("The file has no names for {}, shown as (unknown) with the id.", counted(ids, "method id"))
}
