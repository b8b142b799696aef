//! Finds what to explain when no one has said: the request, or else the call, that most exceeds a typical one.

use callreel_analysis::{Event, Filters, LabelFigures, Labels, Profile, Restriction, Selection, Walk};

use callreel_model::note::LabelKind;
use callreel_model::{Call, MethodIndex};
use callreel_source::Progress;

use crate::AnswerError;

/// With fewer, none is typical.
const LEAST_CALLS: u64 = 3;

/// By how much the slowest exceeds the median.
pub(crate) fn excess_ns(label: &LabelFigures) -> Option<u64> {
    Some(label.slowest.as_ref()?.span.duration_ns.saturating_sub(label.spread()?.median_ns))
        .filter(|_| label.count >= LEAST_CALLS)
}

pub(crate) fn worst_request(labels: &Labels, is_candidate: fn(&LabelFigures) -> bool) -> Option<&LabelFigures> {
    labels
        .of_kind(LabelKind::Http)
        .filter(|label| is_candidate(label))
        .max_by_key(|label| (excess_ns(label), label.total_ns))
}

/// The selection narrowed to the label, and the longest call under the slowest of them.
pub(super) fn under(selection: &Selection, label: &LabelFigures) -> Result<Option<(Selection, Call)>, AnswerError> {
    let Some(slowest) = label.slowest.as_ref().filter(|_| selection.trace().facts().clocks.has_wall()) else {
        return Ok(None);
    };
    let narrowed =
        selection.refiltered(&Filters { labels: vec![label.text.to_string()], ..selection.filters().clone() })?;
    // An asynchronous request's thread goes on to others.
    let first = narrowed
        .windows(slowest.thread)
        .and_then(|all| all.iter().find(|it| it.span.start_ns >= slowest.span.start_ns));
    let span = first.map_or(slowest.span, |window| window.span);
    let threads = Some(Vec::from_iter(selection.trace().thread_index(slowest.thread)));
    let mut walk =
        Walk::new(&narrowed, Restriction { threads, from_ns: Some(span.start_ns), until_ns: Some(span.end_ns()) });
    let mut longest = None;
    while let Some(batch) = walk.next_batch()? {
        for event in batch.events {
            if let Event::Exit(call, exit) = event
                && (span.start_ns..span.end_ns()).contains(&call.entered.wall_ns)
            {
                // Of two that are as long, the later to end is the caller.
                let ns = exit.at.since(call.entered).wall_ns;
                longest = longest.filter(|(longest_ns, _)| *longest_ns > ns).or(Some((ns, *call)));
            }
        }
    }
    Ok(longest.map(|(_, call)| (narrowed, call)))
}

pub(super) fn worst_method(selection: &Selection, progress: &dyn Progress) -> Result<MethodIndex, AnswerError> {
    let mut profile = Profile::with_spreads();
    profile.add(selection, progress)?;
    let rows = profile.rows();
    let excesses = rows.iter().filter(|row| row.calls - row.partial >= LEAST_CALLS).filter_map(|row| {
        let spread = row.wall_spread().or(row.cpu_spread())?;
        Some((spread.max_ns - spread.median_ns, row.method))
    });
    let worst = excesses.max().and_then(|(_, worst)| selection.methods().iter().position(|method| **method == *worst));
    worst.map(|position| MethodIndex(position as u32)).ok_or_else(|| {
        AnswerError::Unanswerable(format!(
            "{} was not saved by a trigger, and no method has enough calls for one to stand out, so name a method, as in \
             --slowest '**.Api::order'",
            selection.trace().name()
        ))
    })
}
