//! The tasks that come from one stretch of a thread's time, and those of them for which it waited.

use callreel_model::ThreadId;
use callreel_model::note::{AnnotationKind, Span, Task, TaskKind, Wait, WaitKind};
use callreel_source::SourceError;
use foldhash::HashMap;

use crate::Selection;

/// Each takes a pass over the tasks of that time.
const MOST_GENERATIONS: usize = 32;
const MOST_TASKS: usize = 100_000;
/// A thread wakes within this time of the end of what it waits for, or within a tenth of its wait.
const LEAST_SLACK_NS: u64 = 5_000_000;

/// Those that were handed over in a stretch of time, and by those in turn, in the order of their ends.
pub struct Tasks {
    thread: ThreadId,
    pub all: Vec<Task>,
}

/// A part of a wait that went to one task.
#[derive(Clone, Copy, Debug)]
pub struct PathStep {
    pub task: Task,
    pub span: Span,
    /// It had not started yet.
    pub is_queued: bool,
}

fn holds(span: Span, at_ns: u64) -> bool {
    (span.start_ns..=span.end_ns()).contains(&at_ns)
}

impl Tasks {
    /// `number` is that of the innermost label at the time, or zero. Those that start after `until_ns` are left out.
    pub fn of(
        selection: &Selection,
        thread: ThreadId,
        stretch: Span,
        number: u64,
        until_ns: u64,
    ) -> Result<Self, SourceError> {
        let trace = selection.trace();
        let mut found = HashMap::default();
        let mut origins = HashMap::from_iter([(thread, vec![stretch])]);
        for _ in 0..MOST_GENERATIONS {
            let mut next = HashMap::<_, Vec<_>>::default();
            for runner in trace.annotated_threads(AnnotationKind::Task).flatten().filter(|_| !origins.is_empty()) {
                let mut tasks = trace.annotations::<Task>(runner);
                tasks.skip_to(stretch.start_ns)?;
                while let Some(task) =
                    tasks.next().transpose()?.map(|it| it.data).filter(|it| it.span.start_ns <= until_ns)
                {
                    let is_handed = |spans: &Vec<Span>| spans.iter().any(|span| holds(*span, task.handed_ns));
                    let is_own = task.number == number && origins.get(&task.origin).is_some_and(is_handed);
                    if is_own && found.len() < MOST_TASKS && found.insert((runner, task.span.start_ns), task).is_none()
                    {
                        next.entry(runner).or_default().push(task.span);
                    }
                }
            }
            origins = next;
        }
        let mut all: Vec<Task> = found.into_values().collect();
        all.sort_unstable_by_key(|task| (task.span.end_ns(), task.thread));
        Ok(Self { thread, all })
    }

    /// The critical path through the thread's waits in that time, in order.
    pub fn path_of_waits(&self, selection: &Selection, stretch: Span) -> Result<Vec<PathStep>, SourceError> {
        let mut steps = Vec::new();
        let mut waits = selection.trace().annotations::<Wait>(self.thread);
        waits.skip_to(stretch.start_ns)?;
        while let Some(wait) =
            waits.next().transpose()?.filter(|it| it.span.start_ns < stretch.end_ns() && !self.all.is_empty())
        {
            if matches!(wait.data.kind, WaitKind::Park | WaitKind::Wait) && wait.span.start_ns >= stretch.start_ns {
                steps.extend(self.path(wait.span));
            }
        }
        Ok(steps)
    }

    /// The same through one wait. It goes back from the task that ended with the wait, to the one that ended as that
    /// was handed over, and so on.
    pub fn path(&self, wait: Span) -> Vec<PathStep> {
        let slack_ns = LEAST_SLACK_NS.max(wait.duration_ns / 10);
        let mut steps = Vec::<PathStep>::new();
        let mut now_ns = wait.end_ns();
        while now_ns > wait.start_ns
            && let Some(task) = self.awaited(now_ns, slack_ns, wait, steps.last().map(|it| &it.task))
        {
            let start_ns = task.span.start_ns.max(wait.start_ns);
            steps.push(PathStep {
                task,
                span: Span::between(start_ns, task.span.end_ns().min(now_ns)),
                is_queued: false,
            });
            now_ns = start_ns;
            // A stage or a coroutine is handed over long before it can run.
            if !matches!(task.kind, TaskKind::Stage | TaskKind::Coroutine)
                && task.handed_ns.max(wait.start_ns) < start_ns
            {
                now_ns = task.handed_ns.max(wait.start_ns);
                steps.push(PathStep { task, span: Span::between(now_ns, start_ns), is_queued: true });
            }
        }
        steps.reverse();
        steps
    }

    fn awaited(&self, now_ns: u64, slack_ns: u64, wait: Span, successor: Option<&Task>) -> Option<Task> {
        let first =
            self.all.partition_point(|task| task.span.end_ns() <= now_ns.saturating_sub(slack_ns).max(wait.start_ns));
        let later = self.all[first..].iter().filter(|task| task.span.start_ns < now_ns && task.thread != self.thread);
        let has_handed =
            |task: &Task| successor.is_some_and(|next| next.origin == task.thread && holds(task.span, next.handed_ns));
        let distance = |task: &Task| task.span.end_ns().abs_diff(now_ns);
        let candidates = later.filter(|task| has_handed(task) || distance(task) <= slack_ns);
        let nearest = candidates.clone().min_by_key(|task| (!has_handed(task), distance(task)))?;
        // A stage runs inside the task that completes what it depends on.
        let around = candidates.filter(|task| task.thread == nearest.thread && holds(task.span, nearest.span.start_ns));
        around.min_by_key(|task| task.span.start_ns).copied()
    }
}
