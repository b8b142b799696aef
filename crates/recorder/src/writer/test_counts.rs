//! The calls and statements of each run of a test, in a recording that only counts.

use std::sync::Arc;

use callreel_model::note::{EdgeCount, Label, Note, TestCounts};
use foldhash::HashMap;

/// An annotation must fit one packet.
const MOST_EDGES: usize = 500;

/// Those that have not been written yet, by the numbers of their labels.
#[derive(Default)]
pub struct TestRuns(HashMap<u64, TestRun>);

#[derive(Default)]
struct TestRun {
    test: Arc<str>,
    /// By the edge's position.
    calls: HashMap<u32, u64>,
    statements: HashMap<Arc<str>, u64>,
}

/// Counts the calls of a stretch of events without hashing.
#[derive(Default)]
pub struct Tally {
    calls: Vec<u64>,
    touched: Vec<u32>,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, edge: u32) {
        if self.calls.len() <= edge as usize {
            self.calls.resize(edge as usize + 1, 0);
        }
        if self.calls[edge as usize] == 0 {
            self.touched.push(edge);
        }
        self.calls[edge as usize] += 1;
    }
}

impl TestRuns {
    fn of(&mut self, test: &Label) -> &mut TestRun {
        self.0.entry(test.number).or_insert_with(|| TestRun { test: test.text.clone(), ..TestRun::default() })
    }

    /// Empties the tally.
    pub fn add_calls(&mut self, test: &Label, tally: &mut Tally) {
        let run = self.of(test);
        for edge in tally.touched.drain(..) {
            *run.calls.entry(edge).or_default() += std::mem::take(&mut tally.calls[edge as usize]);
        }
    }

    pub fn add_statement(&mut self, test: &Label, statement: &Label) {
        *self.of(test).statements.entry(statement.text.clone()).or_default() += 1;
    }

    /// Those that are `running` stay, or a long test would make the file grow with time.
    pub fn take(&mut self, running: &[u64], edges: &[EdgeCount]) -> Vec<Note> {
        let mut notes = Vec::new();
        for (number, TestRun { test, calls, statements }) in self.0.extract_if(|number, _| !running.contains(number)) {
            let empty = TestCounts { test, number, ..TestCounts::default() };
            let named = |(edge, calls): (u32, u64)| ((edges[edge as usize].caller, edges[edge as usize].callee), calls);
            let calls: Vec<_> = calls.into_iter().map(named).collect();
            let parts = calls.chunks(MOST_EDGES).map(|calls| TestCounts { calls: calls.to_vec(), ..empty.clone() });
            let more =
                statements.into_iter().map(|statement| TestCounts { statements: vec![statement], ..empty.clone() });
            notes.extend(parts.chain(more).map(Note::from));
        }
        notes
    }
}
