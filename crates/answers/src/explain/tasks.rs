//! Says for which call the tasks ran in which a finding's time was spent, and how many links are in doubt.

use callreel_analysis::units::counted;
use callreel_model::note::{Task, Wait, WaitKind};
use callreel_source::SourceError;

use super::{Evidence, Finding, FindingKind};
use crate::names::short;

/// It goes by the longest wait in the finding's method.
pub(super) fn add_origin(evidence: &Evidence, finding: &mut Finding) -> Result<(), SourceError> {
    let selection = evidence.selection;
    let kind = match finding.kind {
        FindingKind::Io => WaitKind::Io,
        FindingKind::Sleep => WaitKind::Sleep,
        _ => return Ok(()),
    };
    let mut longest = None::<Wait>;
    for wait in selection.all_kept::<Wait>() {
        let wait = wait?;
        let method = || Some(selection.method(selection.noted_method(wait.method?)?).as_ref().into());
        let is_longer = longest.is_none_or(|longest| longest.span.duration_ns < wait.span.duration_ns);
        if wait.kind == kind && is_longer && method() == finding.method {
            longest = Some(wait);
        }
    }
    let Some(wait) = longest else { return Ok(()) };
    let task = selection.kept::<Task>(wait.thread).from(wait.span.middle_ns()).next().transpose()?;
    let Some(task) = task.filter(|task| task.span.start_ns <= wait.span.start_ns && !task.is_doubtful) else {
        return Ok(());
    };
    if let Some(origin) = selection.doings(task.origin, [task.handed_ns])?.iter().find_map(|doing| doing.stack.first())
    {
        finding.details = vec![format!("That was part of {}, which handed it to another thread.", short(origin))];
    }
    Ok(())
}

pub(super) fn doubts(evidence: &Evidence) -> Result<Option<String>, SourceError> {
    let mut doubtful = 0;
    for task in evidence.selection.all_kept::<Task>() {
        let task = task?;
        doubtful += u64::from(task.is_doubtful && task.number != 0);
    }
    Ok((doubtful > 0).then(|| {
        format!(
            "For certain whose {} were: several threads had handed over one object, so its runs were matched in order.",
            counted(doubtful, "task")
        )
    }))
}
