//! Which tests are new or gone, and in which the calls or the queries have changed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use callreel_analysis::text::abridged;
use callreel_analysis::units::{count, counted};
use callreel_analysis::{Labels, Selection, TestRun};
use callreel_model::note::LabelKind;
use callreel_source::SourceError;
use serde::Serialize;
use ts_rs::TS;

use crate::baseline::{CALLS, OUTSIDE, PairName, Range};
use crate::moves::{Executions, Moves};
use crate::names::STATEMENT_WIDTH;

/// By a test's key and a statement.
pub(crate) type TestFigures = foldhash::HashMap<PairName, Range>;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct TestChange {
    /// With the number of its runs in brackets, if it has several. Null for what ran in no test.
    pub label: Option<String>,
    pub presence: Presence,
    /// Null if hot methods were counted, since counters do not know their tests.
    pub old_calls: Option<u64>,
    pub new_calls: Option<u64>,
    pub old_queries: u64,
    pub new_queries: u64,
    /// It runs more queries than before, and they have not just moved to it.
    pub has_more_queries: bool,
    /// The one that grew most.
    pub statement: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Both,
    New,
    Vanished,
}

/// The tests of one run of a program, which may have left several traces.
#[derive(Default)]
pub(crate) struct TestSums {
    runs: BTreeMap<String, u64>,
    /// By a test's name and a statement.
    counts: foldhash::HashMap<PairName, u64>,
}

impl TestSums {
    /// Returns the runs that it has added.
    pub fn add(&mut self, selection: &Selection) -> Result<Vec<TestRun>, SourceError> {
        let labels = Labels::of(selection)?;
        for test in labels.of_kind(LabelKind::Test) {
            let runs = self.runs.entry(test.text.to_string()).or_default();
            *runs = runs.saturating_add(test.count);
            self.count(&test.text, CALLS, 0);
        }
        let runs = if self.runs.is_empty() { Vec::new() } else { selection.test_runs()? };
        let mut outside: foldhash::HashMap<_, _> =
            labels.of_kind(LabelKind::Sql).map(|it| (&*it.text, it.count)).collect();
        for (_, inner, nested) in labels.nested().filter(|(outer, ..)| outer.kind == LabelKind::Test) {
            outside.entry(&inner.text).and_modify(|rest| *rest = rest.saturating_sub(nested.count));
        }
        for TestRun { test, calls, statements } in &runs {
            self.count(test, CALLS, calls.values().copied().fold(0, u64::saturating_add));
            statements.iter().for_each(|(statement, count)| self.count(test, statement, *count));
        }
        for (statement, count) in outside.into_iter().filter(|(_, count)| *count > 0) {
            self.count(OUTSIDE, statement, count);
        }
        Ok(runs)
    }

    fn count(&mut self, test: &str, what: &str, count: u64) {
        let sum = self.counts.entry((test.to_owned(), what.to_owned())).or_default();
        *sum = sum.saturating_add(count);
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.runs.keys().map(String::as_str)
    }

    /// A test that has gained a parameter cannot be compared with what it was, so its key changes.
    pub fn key(&self, test: &str) -> String {
        self.runs.get(test).filter(|runs| **runs > 1).map_or_else(|| test.to_owned(), |runs| format!("{test}[{runs}]"))
    }

    pub fn counts(&self) -> foldhash::HashMap<PairName, u64> {
        self.counts.iter().map(|((test, what), count)| ((self.key(test), what.clone()), *count)).collect()
    }

    pub fn figures(&self) -> TestFigures {
        self.counts().into_iter().map(|(pair, count)| (pair, Range { least: count, most: count })).collect()
    }
}

/// One test's figures on both sides.
struct Sides<'a> {
    presence: Presence,
    calls: [u64; 2],
    statements: BTreeMap<&'a str, Executions>,
}

fn by_test<'a>(old: &'a TestFigures, new: &'a TestFigures) -> BTreeMap<&'a str, Sides<'a>> {
    let mut tests = BTreeMap::new();
    for pair @ (test, what) in old.keys().chain(new.keys()) {
        let sides = tests.entry(test.as_str()).or_insert_with(|| {
            let has = |side: &TestFigures| test == OUTSIDE || side.contains_key(&(test.clone(), CALLS.to_owned()));
            let presence = if !has(old) {
                Presence::New
            } else if has(new) {
                Presence::Both
            } else {
                Presence::Vanished
            };
            Sides { presence, calls: [0, 0], statements: BTreeMap::new() }
        });
        let [old, new] = [old, new].map(|side| side.get(pair).copied().unwrap_or_default());
        let executions = Executions::of(old, new, sides.presence == Presence::Both);
        if what == CALLS {
            sides.calls = [executions.old, if executions.varies() { executions.old } else { executions.new }];
        } else {
            sides.statements.insert(what, executions);
        }
    }
    tests
}

/// Those with more queries come first, then those with more calls.
pub(crate) fn changes(old: &TestFigures, new: &TestFigures, has_calls: bool) -> Vec<TestChange> {
    let tests = by_test(old, new);
    let mut moves = Moves::default();
    for sides in tests.values() {
        sides.statements.iter().for_each(|(statement, it)| moves.add(statement, *it, sides.presence == Presence::Both));
    }
    let has_new_tests = tests.values().any(|sides| sides.presence == Presence::New);
    let mut changes = Vec::new();
    for (test, Sides { presence, calls, statements }) in &tests {
        let compared = statements.iter().filter(|_| *presence == Presence::Both);
        let growths: Vec<_> = compared.map(|(statement, it)| (moves.growth(statement, *it), *statement)).collect();
        // The set-up of a new test runs outside it.
        let is_comparable = *presence == Presence::Both && !(*test == OUTSIDE && has_new_tests);
        let has_more_queries = is_comparable && growths.iter().map(|(growth, _)| growth).sum::<i128>() > 0;
        let [old_queries, new_queries] =
            [0, 1].map(|side| statements.values().map(|it| it.shown()[side]).fold(0, u64::saturating_add));
        let [old_calls, new_calls] = calls.map(|calls| Some(calls).filter(|_| has_calls && *test != OUTSIDE));
        if *presence == Presence::Both && old_calls == new_calls && old_queries == new_queries && !has_more_queries {
            continue;
        }
        let statement = growths.iter().max().filter(|_| has_more_queries).map(|(_, statement)| *statement);
        let mut change = TestChange {
            label: (*test != OUTSIDE).then(|| (*test).to_owned()),
            presence: *presence,
            old_calls,
            new_calls,
            old_queries,
            new_queries,
            has_more_queries,
            statement: statement.map(str::to_owned),
            message: String::new(),
        };
        change.message = change.sentence(statement.map(|statement| statements[statement].shown()));
        changes.push(change);
    }
    let rise = |old: u64, new: u64| i128::from(new) - i128::from(old);
    changes.sort_by_key(|it| {
        let queries = it.has_more_queries.then(|| rise(it.old_queries, it.new_queries));
        Reverse((
            it.presence == Presence::Both,
            queries,
            it.old_calls.zip(it.new_calls).map(|(old, new)| rise(old, new)),
        ))
    });
    changes
}

pub(crate) fn queries(number: u64) -> String {
    format!("{} {}", count(number), if number == 1 { "query" } else { "queries" })
}

impl TestChange {
    /// `executions` are those of its statement on each side.
    fn sentence(&self, executions: Option<[u64; 2]>) -> String {
        let name = self.label.as_deref().unwrap_or("Code outside tests");
        let calls = self.old_calls.zip(self.new_calls).filter(|(old, new)| old != new);
        let calls = calls.map(|(old, new)| format!("makes {} instead of {}", counted(new, "call"), count(old)));
        let more = (self.old_queries != self.new_queries)
            .then(|| format!("runs {} instead of {}", queries(self.new_queries), count(self.old_queries)))
            .or_else(|| self.has_more_queries.then(|| "runs other queries".to_owned()));
        let grown = executions.zip(self.statement.as_ref()).map(|([old, new], statement)| {
            format!(
                " This statement went from {} to {}: {}",
                count(old),
                count(new),
                abridged(statement, STATEMENT_WIDTH)
            )
        });
        match self.presence {
            Presence::New => format!("{name} is new, and runs {}.", queries(self.new_queries)),
            Presence::Vanished => format!("{name} is gone."),
            Presence::Both => {
                format!(
                    "{name} {}.{}",
                    more.into_iter().chain(calls).collect::<Vec<_>>().join(", and "),
                    grown.unwrap_or_default()
                )
            }
        }
    }

    pub fn has_grown(&self) -> bool {
        self.has_more_queries || self.presence == Presence::Both && self.new_calls > self.old_calls
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a test, a statement, and its count or range.
    fn figures(rows: &str) -> TestFigures {
        let mut figures = TestFigures::default();
        for row in rows.split(", ") {
            let [test, statement, counts] = row.split(' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
            let (least, most) = counts.split_once("..").unwrap_or((counts, counts));
            figures.insert((test.into(), CALLS.into()), Range::default());
            let range = Range { least: least.parse().unwrap(), most: most.parse().unwrap() };
            figures.insert((test.into(), statement.into()), range);
        }
        figures
    }

    #[track_caller]
    fn assert_blames(old: &str, new: &str, tests: &[&str]) {
        let changes = changes(&figures(old), &figures(new), true);
        let blamed = changes.iter().filter(|it| it.has_more_queries).filter_map(|it| it.label.as_deref());
        assert_eq!(blamed.collect::<Vec<_>>(), tests);
    }

    #[test]
    fn what_is_done_once_may_move_to_any_test() {
        assert_blames("a init 0..1, b init 0..1, c s 1", "a s 0, b s 0, c s 1, c init 1", &[]);
        assert_blames("a init 803, b init 3", "b init 803", &[]);
        assert_blames("a s 22, b s 21", "renamed s 21, b s 22", &[]);
        assert_blames("a s 22, b s 21", "b s 22", &[]);
    }

    #[test]
    fn a_statement_that_has_moved_hides_no_other() {
        assert_blames("a init 200, b s 1", "a s 150, b s 1, b init 200", &["a"]);
        assert_blames("a init 0..200, b init 0..200", "a s 150, b init 200", &["a"]);
        assert_blames("a s 400, b t 1", "b t 1, b s 50", &["b"]);
        assert_blames("a s 10", "a t 10", &[]);
    }

    #[test]
    fn a_count_that_varies_may_not_grow_without_end() {
        assert_blames("a s 42..43", "a s 44", &[]);
        assert_blames("a s 42..43", "a s 45", &["a"]);
        assert_blames("a one 0..1, a two 0..1", "a three 1", &[]);
    }
}
