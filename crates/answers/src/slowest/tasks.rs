//! Goes on from a slow call's waits into the tasks that it waited for.

use std::cmp::Reverse;

use callreel_analysis::text::qualified_name;
use callreel_analysis::units::{counted, duration};
use callreel_analysis::{Event, PathStep, Restriction, Selection, Tasks, Walk};
use callreel_model::note::{AnnotationKind, Span, Task, TaskKind};
use callreel_model::{Exit, Times};

use super::pick::Spotted;
use super::reasons::{LEAST_PART, Reason, ReasonKind};
use super::{Findings, attached, look_into};
use crate::AnswerError;

const MOST_TASKS: usize = 2;
const MOST_REASONS_OF_TASK: usize = 3;
const MOST_DEPTH: usize = 4;
const DOUBT: &str = " That link is in doubt, since other threads handed over the same object.";

/// `until_ns` lies beyond the call if that is the first dispatch of an asynchronous request.
pub(super) fn follow(
    selection: &Selection,
    slow: &Spotted,
    until_ns: u64,
    depth: usize,
    found: &mut Findings,
) -> Result<(), AnswerError> {
    let span = Span::between(slow.entered.wall_ns, slow.exit.at.wall_ns);
    let wait = found.reasons.iter().position(|reason| reason.kind == ReasonKind::Wait);
    let is_async = until_ns > span.end_ns();
    let has_tasks = selection.clocks().has_wall() && selection.trace().has_annotations(AnnotationKind::Task);
    if !has_tasks || depth == MOST_DEPTH || wait.is_none() && !is_async {
        return Ok(());
    }
    let thread = selection.thread(slow.thread).id;
    let tasks = Tasks::of(selection, thread, span, attached::number(selection, slow)?, until_ns)?;
    let mut steps = tasks.path_of_waits(selection, span)?;
    steps.extend(tasks.path(Span::between(span.end_ns(), until_ns)));
    let all_ns = total_ns(&steps);
    let method = selection.method(slow.method);
    let place = match wait {
        Some(wait) if all_ns >= found.reasons[wait].extra_ns / 2 => found.reasons.remove(wait),
        _ if is_async && all_ns > 0 => Reason {
            kind: ReasonKind::Wait,
            message: String::new(),
            extra_ns: 0,
            method: method.as_ref().into(),
            path: vec![qualified_name(method)],
            thread: selection.thread(slow.thread).name.clone(),
        },
        _ => return Ok(()),
    };

    let (queued, mut running): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.is_queued);
    let least_ns = all_ns / LEAST_PART;
    let mut groups = Vec::from_iter(
        in_queue(selection, &queued, total_ns(&running), &place)
            .filter(|it| it.extra_ns >= least_ns)
            .map(|it| vec![it]),
    );
    running.sort_by_key(|step| Reverse(step.span.duration_ns));
    let long = running.iter().take(MOST_TASKS).take_while(|step| step.span.duration_ns >= least_ns).count();
    for step in &running[..long] {
        groups.push(into_task(selection, step, &queued, &place, depth, found)?);
    }
    if total_ns(&running[long..]) >= least_ns.max(1) {
        let ns = total_ns(&running[long..]);
        let tasks = counted((running.len() - long) as u64, if long > 0 { "other task" } else { "task" });
        let message = format!("It waited {} for {tasks}, one after another.", duration(ns));
        groups.push(vec![Reason { kind: ReasonKind::Task, message, extra_ns: ns, ..place.clone() }]);
    }
    groups.extend(found.reasons.drain(..).map(|reason| vec![reason]));
    groups.sort_by_key(|group| Reverse(group[0].extra_ns));
    found.reasons = groups.concat();
    Ok(())
}

fn total_ns(steps: &[PathStep]) -> u64 {
    steps.iter().map(|step| step.span.duration_ns).fold(0, u64::saturating_add)
}

fn in_queue(selection: &Selection, queued: &[PathStep], running_ns: u64, place: &Reason) -> Option<Reason> {
    let longest = queued.iter().max_by_key(|step| step.span.duration_ns)?.task;
    let runner = selection.trace().thread_name(longest.thread);
    let what = if queued.len() == 1 { "a task".to_owned() } else { counted(queued.len() as u64, "task") };
    let (state, remark) = match longest.kind {
        TaskKind::Thread => (format!("whose thread, {runner}, had yet to start"), ""),
        TaskKind::Scheduled => (format!("that was scheduled for later, on {runner}"), ""),
        _ => (format!("in the queue of the pool of {runner}"), " The pool had no thread free."),
    };
    let extra_ns = total_ns(queued);
    let doubt = if longest.is_doubtful { DOUBT } else { "" };
    let message = format!(
        "It waited {} for {what} {state}, against {} of running.{remark}{doubt}",
        duration(extra_ns),
        duration(running_ns)
    );
    Some(Reason { kind: ReasonKind::Queue, message, extra_ns, thread: runner.into_owned(), ..place.clone() })
}

/// The wait for a running task, and then the reasons inside that. Its rows join the tree.
fn into_task(
    selection: &Selection,
    step: &PathStep,
    queued: &[PathStep],
    place: &Reason,
    depth: usize,
    found: &mut Findings,
) -> Result<Vec<Reason>, AnswerError> {
    let runner = selection.trace().thread_name(step.task.thread).into_owned();
    let queue = queued.iter().find(|it| it.task == step.task);
    let message = format!(
        "It waited {} in {} for a task that ran on {runner}{}.{}",
        duration(step.span.duration_ns),
        crate::short_name(place.path.last().map_or("", String::as_str)),
        queue.map(|it| format!(", after {} in the queue", duration(it.span.duration_ns))).unwrap_or_default(),
        if step.task.is_doubtful { DOUBT } else { "" },
    );
    let mut reasons =
        vec![Reason { kind: ReasonKind::Task, message, extra_ns: step.span.duration_ns, ..place.clone() }];
    let Some(call) = longest_call(selection, &step.task)? else { return Ok(reasons) };
    let inner = look_into(selection, &call, None, call.exit.at.wall_ns, depth + 1)?;
    reasons.extend(inner.reasons.into_iter().take(MOST_REASONS_OF_TASK).map(|reason| Reason {
        message: reason.message.strip_prefix("It ").map_or(reason.message.clone(), |rest| format!("The task {rest}")),
        path: [&place.path[..], &reason.path].concat(),
        ..reason
    }));
    let waiting = found.rows.iter().rposition(|row| row.is_reason && row.method == place.method).unwrap_or(0);
    let below = found.rows[waiting].depth + 1;
    let mut rows = inner.rows;
    rows.iter_mut().for_each(|row| row.depth += below);
    rows[0].thread = Some(runner);
    found.rows.splice(waiting + 1..waiting + 1, rows);
    Ok(reasons)
}

fn longest_call(selection: &Selection, task: &Task) -> Result<Option<Spotted>, AnswerError> {
    let Some(thread) = selection.trace().thread_index(task.thread) else { return Ok(None) };
    let [from_ns, until_ns] = [task.span.start_ns, task.span.end_ns()];
    let mut walk = Walk::new(
        selection,
        Restriction { threads: Some(vec![thread]), from_ns: Some(from_ns), until_ns: Some(until_ns) },
    );
    let mut longest = None::<Spotted>;
    let is_inside = |entered: Times, exit: &Exit| from_ns <= entered.wall_ns && exit.at.wall_ns <= until_ns;
    while let Some(batch) = walk.next_batch()? {
        for event in batch.events {
            if let Event::Exit(call, exit) = event
                && is_inside(call.entered, exit)
                && let ns = exit.at.since(call.entered).wall_ns
                && longest.is_none_or(|longest| longest.ns <= ns)
            {
                longest =
                    Some(Spotted { thread, id: call.id, method: call.method, entered: call.entered, exit: *exit, ns });
            }
        }
    }
    Ok(longest)
}
