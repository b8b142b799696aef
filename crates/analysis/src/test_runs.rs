//! What each run of a test called and queried, on any thread.

use std::sync::Arc;

use callreel_model::note::{AnnotationKind, Label, LabelKind, TestCounts};
use callreel_model::{MethodIndex, ThreadId};
use callreel_source::SourceError;
use foldhash::HashMap;

use crate::{Event, Joiner, Pair, Restriction, Selection, Walk};

#[derive(Default)]
pub struct TestRun {
    pub test: Arc<str>,
    /// Those on the timeline, if there is one.
    pub calls: HashMap<Pair, u64>,
    pub statements: HashMap<Arc<str>, u64>,
}

/// By the numbers of their labels.
type Runs = HashMap<u64, TestRun>;

fn run_of<'a>(runs: &'a mut Runs, number: u64, test: &Arc<str>) -> &'a mut TestRun {
    runs.entry(number).or_insert_with(|| TestRun { test: test.clone(), ..TestRun::default() })
}

impl Selection {
    /// A run that did nothing may be missing.
    pub fn test_runs(&self) -> Result<Vec<TestRun>, SourceError> {
        let mut runs = Runs::default();
        for counts in self.trace().all_annotations::<TestCounts>() {
            let TestCounts { test, number, calls, statements } = counts?;
            let run = run_of(&mut runs, number, &test);
            for ((caller, callee), calls) in calls {
                let Some(callee) = self.noted_method(callee) else { continue };
                let sum = run.calls.entry((caller.and_then(|id| self.noted_method(id)), callee)).or_default();
                *sum = sum.saturating_add(calls);
            }
            for (statement, count) in statements {
                let sum = run.statements.entry(statement).or_default();
                *sum = sum.saturating_add(count);
            }
        }
        for thread in self.trace().annotated_threads(AnnotationKind::Label).flatten() {
            if self.add_statements(thread, &mut runs)? && self.trace().facts().clocks.has_wall() {
                self.add_calls(thread, &mut runs)?;
            }
        }
        Ok(runs.into_values().collect())
    }

    /// Returns whether the thread ran any test.
    fn add_statements(&self, thread: ThreadId, runs: &mut Runs) -> Result<bool, SourceError> {
        let mut open = Vec::<Label>::new();
        let mut has_tests = false;
        for label in self.kept::<Label>(thread) {
            let label = label?;
            has_tests |= label.kind == LabelKind::Test;
            open.retain(|outer| outer.span.end_ns() > label.span.start_ns);
            match open.last().filter(|outer| outer.kind == LabelKind::Test) {
                _ if label.kind == LabelKind::Test || label.hides_outer => open.push(label),
                Some(test) if label.kind == LabelKind::Sql => {
                    *run_of(runs, test.number, &test.text).statements.entry(label.text).or_default() += 1;
                }
                _ => {}
            }
        }
        Ok(has_tests)
    }

    fn add_calls(&self, thread: ThreadId, runs: &mut Runs) -> Result<(), SourceError> {
        let threads = Some(Vec::from_iter(self.trace().thread_index(thread)));
        let mut walk = Walk::new(self, Restriction { threads, ..Restriction::default() });
        let mut joiner = Joiner::new(self, thread, 0)?;
        let mut stack = Vec::<MethodIndex>::new();
        while let Some(batch) = walk.next_batch()? {
            for event in batch.events {
                let Event::Enter(call) = event else {
                    stack.pop();
                    continue;
                };
                joiner.enter(call)?;
                if let Some(test) = joiner.labels().find(|label| label.kind == LabelKind::Test) {
                    *run_of(runs, test.number, &test.text)
                        .calls
                        .entry((stack.last().copied(), call.method))
                        .or_default() += 1;
                }
                stack.push(call.method);
            }
        }
        Ok(())
    }
}
