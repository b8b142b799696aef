//! What a slow call's annotations add to its reasons: the lock with its holder, and the statement.

use callreel_analysis::text::{abridged, qualified_name};
use callreel_analysis::units::{counted, duration};
use callreel_analysis::{Filters, Joiner, LabelFigures, Labels, LockFigures, Locks, Selection};
use callreel_model::Call;
use callreel_model::note::{AnnotationKind, Label, LabelKind};

use super::pick::Spotted;
use super::reasons::{LEAST_PART, Reason, ReasonKind, UNNAMED_LOCK, UNNAMED_PARK, time_or_none};
use crate::AnswerError;
use crate::names::STATEMENT_WIDTH;

/// Those that hold for the call, outermost first.
fn labels(selection: &Selection, call: &Spotted) -> Result<Vec<Label>, AnswerError> {
    let mut joiner = Joiner::new(selection, selection.thread(call.thread).id, call.entered.wall_ns)?;
    joiner.enter(&Call { entered: call.entered, method: call.method, ..Call::default() })?;
    Ok(joiner.labels().cloned().collect())
}

/// The text of the outermost.
pub(super) fn label(selection: &Selection, call: &Spotted) -> Result<Option<String>, AnswerError> {
    Ok(labels(selection, call)?.first().map(|label| label.text.to_string()))
}

/// That of its request or test, or zero.
pub(super) fn number(selection: &Selection, call: &Spotted) -> Result<u64, AnswerError> {
    Ok(labels(selection, call)?.iter().map(|label| label.number).rfind(|number| *number != 0).unwrap_or(0))
}

fn during(selection: &Selection, call: &Spotted) -> Result<Selection, AnswerError> {
    Ok(selection.refiltered(&Filters {
        threads: vec![selection.thread(call.thread).id.0.to_string()],
        from_ns: Some(call.entered.wall_ns),
        until_ns: Some(call.exit.at.wall_ns.max(call.entered.wall_ns.saturating_add(1))),
        labels: Vec::new(),
        focus: Vec::new(),
        ..selection.filters().clone()
    })?)
}

pub(super) fn add(
    selection: &Selection,
    slow: &Spotted,
    typical: Option<&Spotted>,
    reasons: &mut Vec<Reason>,
) -> Result<(), AnswerError> {
    let has = |kind| selection.trace().has_annotations(kind);
    if !selection.clocks().has_wall() || !has(AnnotationKind::Label) && !has(AnnotationKind::Contention) {
        return Ok(());
    }
    let within = during(selection, slow)?;
    let locks = Locks::of(&within)?.locks;
    reasons.iter_mut().for_each(|reason| name_lock(reason, &locks));
    let labels = Labels::of(&within)?;
    let usual = typical.map(|call| Ok::<_, AnswerError>(Labels::of(&during(selection, call)?)?)).transpose()?;
    let usual_ns = |it: &LabelFigures| {
        usual
            .iter()
            .flat_map(|usual| usual.of_kind(LabelKind::Sql))
            .find(|other| other.text == it.text)
            .map_or(0, |it| it.total_ns)
    };
    let extra_ns = |it: &LabelFigures| it.total_ns.saturating_sub(usual_ns(it));
    let least_ns = (slow.ns.saturating_sub(typical.map_or(0, |call| call.ns)) / LEAST_PART).max(1);
    // One that fills the call is its label, and no reason.
    let statements = labels.of_kind(LabelKind::Sql).filter(|it| it.partial == 0 && extra_ns(it) >= least_ns);
    if let Some(statement) = statements.max_by_key(|it| extra_ns(it)) {
        let times =
            if statement.count > 1 { format!(" ({})", counted(statement.count, "time")) } else { String::new() };
        let usual =
            usual.as_ref().map(|_| format!(", against {} in the typical call", time_or_none(usual_ns(statement))));
        let message = format!(
            "It spent {}{times} in one statement{}: {}",
            duration(statement.total_ns),
            usual.unwrap_or_default(),
            abridged(&statement.text, STATEMENT_WIDTH)
        );
        let method = selection.method(slow.method);
        let reason = Reason {
            kind: ReasonKind::Query,
            message,
            extra_ns: extra_ns(statement),
            method: method.as_ref().into(),
            path: vec![qualified_name(method)],
            thread: selection.thread(slow.thread).name.clone(),
        };
        // The other reasons tell what the same time went to inside the driver.
        reasons.insert(reasons.partition_point(|other| other.extra_ns / 11 * 10 > reason.extra_ns), reason);
    }
    Ok(())
}

fn name_lock(reason: &mut Reason, locks: &[LockFigures]) {
    let Some(start) = [UNNAMED_LOCK, UNNAMED_PARK].into_iter().find_map(|remark| reason.message.strip_suffix(remark))
    else {
        return;
    };
    let is_there = |lock: &&LockFigures| lock.waiter.as_deref().is_some_and(|method| reason.method == method.into());
    let Some(lock) = locks.iter().find(is_there).filter(|lock| lock.wait_ns >= reason.extra_ns / 2) else { return };
    let holder = lock.holders.first().map(|it| format!(", which {} held, {}", it.thread, it.doing.phrase()));
    reason.message = format!("{start}The lock was {}{}.", lock.name, holder.unwrap_or_default());
    reason.kind = ReasonKind::Lock;
}
