//! Why one call was slow: its tree beside that of a typical call of the same method.

mod attached;
mod counted;
pub(crate) mod outlier;
mod pick;
mod reasons;
mod rows;
mod tasks;
mod tree;

use callreel_analysis::text::abridged;
use callreel_analysis::units::{count, counted, duration};
use callreel_analysis::{LabelFigures, Labels, Selection, Slowest};
use callreel_model::{MethodIndex, Pattern};
use callreel_source::Progress;
use serde::Serialize;

pub use reasons::{Reason, ReasonKind};
pub use rows::{CallFigures, TreeRow};

use crate::names::{STATEMENT_WIDTH, pattern_for, short};
use crate::stalls::Stalls;
use crate::{AnswerError, MethodName, More};
use pick::{Picked, Spotted};
use tree::Tree;

const FIRST_CALL: &str = " It is the first in the trace, so it may be loading classes; --from leaves it out.";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SlowCall {
    pub method: MethodName,
    /// That of the request, or else the statement, under which the slow call ran.
    pub label: Option<String>,
    /// Of that method, on the timeline. One inside another does not count.
    pub calls: u64,
    /// `--mode auto` only counted other calls of it, of which any may have been slower.
    pub counted: bool,
    /// It is the call for which a trigger saved the file, which need not be the slowest.
    pub is_trigger: bool,
    pub slow: ChosenCall,
    /// The other whole call of median length. `None` if there is no other.
    pub typical: Option<ChosenCall>,
    /// One sentence on the two.
    pub message: String,
    /// Where the difference lies, largest first.
    pub reasons: Vec<Reason>,
    /// The heavy parts of both trees, parents first.
    pub tree: Vec<TreeRow>,
    pub more: More,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChosenCall {
    pub thread: String,
    pub thread_id: u32,
    /// Since the trace began.
    pub start_ns: u64,
    pub duration_ns: u64,
    pub unwind: bool,
    pub partial: bool,
}

/// Which call to explain.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// The one for which the file was saved, or else the worst outlier.
    Unnamed,
    /// The slowest of all these methods.
    Matching(&'a Pattern),
    /// The slowest of one of the selection's methods, without its overloads.
    Method(MethodIndex),
}

/// The selection must not compensate, since waits and pauses are matched with calls by their times.
pub fn slowest(selection: &Selection, subject: Subject, progress: &dyn Progress) -> Result<SlowCall, AnswerError> {
    selection.require_timeline("--slowest")?;
    let name = selection.trace().name();
    let facts = selection.trace().facts();
    if facts.is_sampled() || !facts.has_times {
        let lack =
            if facts.has_times { "is sampled, so it cannot tell one call from the next" } else { "has no times" };
        let need = "--slowest needs a recording of --mode auto, the default, or --mode trace";
        return Err(AnswerError::Unanswerable(format!("{name} {lack}; {need}")));
    }
    if !matches!(subject, Subject::Unnamed) || selection.triggering_call().is_some() {
        return compare(selection, subject, None, progress);
    }
    let labels = Labels::of(selection)?;
    match outlier::worst_request(&labels, |_| true)
        .map(|request| slowest_request(selection, request, progress))
        .transpose()?
        .flatten()
    {
        Some(call) => Ok(call),
        None => compare(selection, Subject::Method(outlier::worst_method(selection, progress)?), None, progress),
    }
}

/// `None` if it made no traced call.
pub(crate) fn slowest_request(
    selection: &Selection,
    request: &LabelFigures,
    progress: &dyn Progress,
) -> Result<Option<SlowCall>, AnswerError> {
    let narrowed = outlier::under(selection, request)?;
    narrowed
        .map(|(selection, call)| {
            compare(&selection, Subject::Method(call.method), Some((request, call.entered.wall_ns)), progress)
        })
        .transpose()
}

/// What there is to say of one call.
struct Findings {
    reasons: Vec<Reason>,
    rows: Vec<TreeRow>,
}

/// `depth` counts the tasks between it and the call that was asked about.
fn look_into(
    selection: &Selection,
    slow: &Spotted,
    typical: Option<&Spotted>,
    until_ns: u64,
    depth: usize,
) -> Result<Findings, AnswerError> {
    let stalls = Stalls::new(selection);
    let mut tree = Tree::new(selection, slow, typical);
    tree.add(tree::SLOW, selection, slow, &stalls)?;
    typical.iter().try_for_each(|typical| tree.add(tree::TYPICAL, selection, typical, &stalls))?;
    let found = reasons::find(selection, &tree, &selection.thread(slow.thread).name, typical.is_some());
    let (mut reasons, places) = found.into_iter().unzip::<_, _, _, Vec<_>>();
    attached::add(selection, slow, typical, &mut reasons)?;
    let mut findings = Findings { reasons, rows: rows::rows(selection, &tree, &places, typical.is_some()) };
    tasks::follow(selection, slow, until_ns, depth, &mut findings)?;
    Ok(findings)
}

/// With `request`, the selection has only the calls under it. It comes with the start of the call to explain.
fn compare(
    selection: &Selection,
    subject: Subject,
    request: Option<(&LabelFigures, u64)>,
    progress: &dyn Progress,
) -> Result<SlowCall, AnswerError> {
    let facts = selection.trace().facts();
    let (request, start_ns) = request.unzip();
    let slowest = request.and_then(|request| request.slowest.as_ref());
    let start = slowest.map(|it| it.thread).zip(start_ns);
    let Picked { slow, typical, calls, nested_calls, is_first } = pick::pick(selection, subject, start, progress)?;
    let whole_request = slowest.filter(|_| selection.clocks().has_wall());
    let until_ns = whole_request.filter(|it| it.goes_on).map_or(slow.exit.at.wall_ns, |it| it.span.end_ns());
    let Findings { reasons, rows } = look_into(selection, &slow, typical.as_ref(), until_ns, 0)?;
    let label = attached::label(selection, &slow)?;

    let chosen = |call: &Spotted| ChosenCall {
        thread: selection.thread(call.thread).name.clone(),
        thread_id: selection.thread(call.thread).id.0,
        start_ns: call.entered.main_ns(facts.clocks),
        duration_ns: call.ns,
        unwind: call.exit.unwind,
        partial: call.exit.partial,
    };
    let method = selection.method(slow.method);
    let is_trigger = matches!(subject, Subject::Unnamed);
    let is_counted = selection.counter(slow.method).is_counted;
    let suspended = selection.suspended_calls()?.get(slow.thread, slow.id);
    let end = suspended.map_or(slow.exit, |whole| whole.exit);
    let [from, until] = [slow.entered, end.at].map(|at| format!("{}ns", at.main_ns(facts.clocks)));
    let slow = chosen(&slow);
    let typical = typical.as_ref().map(chosen);
    let id = slow.thread_id.to_string();
    let noun = [(nested_calls > 0, "outermost "), (is_counted, "traced "), (true, "call")];
    let noun: String = noun.into_iter().filter_map(|(applies, word)| applies.then_some(word)).collect();
    let which = match (request, calls) {
        _ if is_trigger => format!("The call of {} that triggered this file", short(method)),
        (Some(request), _) if request.count == 1 => format!("The only request {}", request.text),
        (Some(request), _) => format!("The slowest of {} {}", counted(request.count, "request"), request.text),
        (None, 1) => format!("The only {noun} of {}", short(method)),
        (None, _) => format!("The slowest of {} of {}", counted(calls, &noun), short(method)),
    };
    let whole = |call: &ChosenCall, duration_ns| ChosenCall { duration_ns, ..call.clone() };
    let mut message = match whole_request.zip(request.and_then(LabelFigures::spread)) {
        Some((it, spread)) => {
            // The median of two is no other request's time.
            let usual = typical.as_ref().map(|typical| {
                whole(typical, if request.is_some_and(|it| it.count > 2) { spread.median_ns } else { spread.min_ns })
            });
            message(&which, &whole(&slow, it.span.duration_ns), usual.as_ref()) + &rest_of_request(it, slow.duration_ns)
        }
        None => message(&which, &slow, typical.as_ref()),
    };
    if let Some(label) = label.as_ref().filter(|_| request.is_none()) {
        message += &format!(" It ran under {}.", abridged(label, STATEMENT_WIDTH));
    }
    if nested_calls > 0 && request.is_none() {
        message += &format!(" It is recursive, with {} calls in all.", count(calls + nested_calls));
    }
    if is_first && calls > 1 {
        message += FIRST_CALL;
    }
    if is_counted {
        message += &format!(" Its other calls were only counted; --time {} keeps them traced.", pattern_for(method));
    }
    Ok(SlowCall {
        method: method.as_ref().into(),
        label,
        calls,
        is_trigger,
        counted: is_counted,
        message,
        reasons,
        tree: rows,
        more: match slowest.filter(|slowest| slowest.number != 0) {
            Some(slowest) => More::new("report", &["--view", "tree", "--label", &format!("#{}", slowest.number)]),
            None if suspended.is_some() => More::new("report", &["--view", "tree", "--from", &from, "--until", &until]),
            None => More::new("report", &["--view", "tree", "--thread", &id, "--from", &from, "--until", &until]),
        },
        slow,
        typical,
    })
}

/// Says where a request's time was, if much of it was not in the call that is explained.
fn rest_of_request(request: &Slowest, call_ns: u64) -> String {
    let took = duration(call_ns);
    if call_ns >= request.span.duration_ns - request.span.duration_ns / 10 {
        String::new()
    } else if request.goes_on {
        format!(" It was asynchronous, and its first dispatch took {took}.")
    } else {
        format!(" Its longest traced call took {took}; a wider --include may show the rest.")
    }
}

fn message(which: &str, slow: &ChosenCall, typical: Option<&ChosenCall>) -> String {
    let took = duration(slow.duration_ns);
    let ending = if slow.unwind { " and ended by an exception" } else { "" };
    let bound = if slow.partial { "at least " } else { "" };
    let comparison = match typical {
        Some(typical) if typical.duration_ns >= slow.duration_ns && !slow.partial => format!(
            "That is no longer than the typical {}, so look at what every call does: plain `explain` with --focus says.",
            duration(typical.duration_ns)
        ),
        Some(typical) if typical.duration_ns > 0 => {
            let factor = slow.duration_ns as f64 / typical.duration_ns as f64;
            let factor = if factor < 10.0 { format!("{factor:.1}") } else { count(factor.round() as u64) };
            format!("That is {bound}{factor} times the typical {}.", duration(typical.duration_ns))
        }
        Some(_) => "The typical call is too short to measure.".into(),
        None => "There is no other whole call to compare it with.".into(),
    };
    // The number in such a name is the JVM's, and would pass for the id that --thread takes.
    let is_unnamed = slow.thread.strip_prefix('#').is_some_and(|number| number.parse::<u64>().is_ok());
    let thread = if is_unnamed { slow.thread_id.to_string() } else { slow.thread.clone() };
    format!("{which} took {bound}{took}{ending}, on thread {thread} at {}. {comparison}", duration(slow.start_ns))
}
