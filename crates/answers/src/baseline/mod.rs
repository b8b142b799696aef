//! The text file of call counts and budgets that `check` compares runs with. docs/checking.md describes it.

mod coverage;
mod parse;
mod problem;
mod words;
mod write;

use callreel_model::{Method, Pattern};
use foldhash::HashMap;

pub(crate) use self::coverage::Coverage;

/// The first had no tests and no statements.
const VERSION: u64 = 2;
/// Stands for the caller at the bottom of a stack.
const NO_CALLER: &str = "(none)";

/// The key of what ran in no test.
pub(crate) const OUTSIDE: &str = "";
/// In place of a statement, it stands for a test's calls.
pub(crate) const CALLS: &str = "";

/// A caller, which is empty if there is none, and a callee. Both are keys as in [`crate::changes::key`].
pub(crate) type PairName = (String, String);

#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// The lines that are not counts, as they were written.
    head: Vec<String>,
    has_crlf: bool,
    /// How the counts were recorded, where that is known.
    pub(crate) coverage: Option<Coverage>,
    pub(crate) budgets: Vec<Budget>,
    pub(crate) ignored: Vec<Selector>,
    pub(crate) counts: HashMap<PairName, Count>,
    /// By a test's key and a statement.
    pub(crate) tests: HashMap<PairName, Count>,
    pub(crate) test_budgets: Vec<TestBudget>,
    /// It is of the first version, so it knows nothing of those.
    pub(crate) lacks_tests: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct BaselineError {
    /// From 1.
    pub line: usize,
    pub problem: problem::Problem,
}

#[derive(Clone, Debug)]
pub(crate) struct Budget {
    pub line: usize,
    pub limit: u64,
    pub counted: Selector,
    /// `None` limits a whole run.
    pub per: Option<Selector>,
}

/// It holds each run of a test.
#[derive(Clone, Debug)]
pub(crate) struct TestBudget {
    pub line: usize,
    pub limit: u64,
    /// `None` for queries.
    pub counted: Option<Selector>,
    /// `None` for all.
    pub tests: Option<Selector>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Count {
    pub range: Range,
    line: usize,
    comments_above: Vec<String>,
    comment: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Range {
    pub least: u64,
    pub most: u64,
}

impl Range {
    pub fn of(counts: impl Iterator<Item = u64>) -> Self {
        counts.map(|count| Self { least: count, most: count }).reduce(Self::with).unwrap_or_default()
    }

    fn with(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    pub fn varies(self) -> bool {
        self.least != self.most
    }
}

/// A pattern in which a class without a package stands for that class in any.
#[derive(Clone, Debug)]
pub(crate) struct Selector(pub Pattern);

impl Selector {
    pub fn matches(&self, class: &str, name: &str) -> bool {
        self.spellings(class).any(|class| self.0.matches_name(class, name))
    }

    fn spellings<'a>(&self, class: &'a str) -> impl Iterator<Item = &'a str> {
        let simple = class.rsplit_once('.').filter(|_| !self.0.class_part().contains('.')).map(|(_, simple)| simple);
        [class].into_iter().chain(simple)
    }

    /// A test's name is its class and its method, with a dot between.
    pub fn names_test(&self, test: &str) -> bool {
        test.rsplit_once('.').is_some_and(|(class, name)| {
            self.names(&Method { class: class.into(), name: name.into(), ..Method::default() })
        })
    }

    pub fn names(&self, method: &Method) -> bool {
        let mut readings = self.spellings(&method.class).flat_map(|class| self.0.readings_for(class));
        readings.any(|reading| reading.matches_member(&method.name, &method.signature))
    }
}

impl Baseline {
    /// How many pairs of a caller and a callee it has, and how many of those vary.
    pub fn pairs(&self) -> (usize, usize) {
        (self.counts.len(), self.counts.values().filter(|count| count.range.varies()).count())
    }

    /// Whether no run could fail it.
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty() && self.budgets.is_empty() && self.tests.is_empty() && self.test_budgets.is_empty()
    }

    pub(crate) fn has_statements(&self) -> bool {
        self.tests.keys().any(|(_, what)| what != CALLS)
    }

    pub(crate) fn has_calls_of(&self, selector: &Selector) -> bool {
        self.counts
            .keys()
            .map(|(_, callee)| crate::changes::split_key(callee))
            .any(|(class, name)| selector.matches(class, name))
    }

    pub(crate) fn ignores(&self, key: &str) -> bool {
        let (class, name) = crate::changes::split_key(key);
        self.ignored.iter().any(|selector| selector.matches(class, name))
    }
}

impl std::fmt::Display for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "at most {} {}", self.limit, self.counted.0)?;
        self.per.iter().try_for_each(|per| write!(f, " per {}", per.0))
    }
}

impl std::fmt::Display for TestBudget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let queries = if self.limit == 1 { "query" } else { "queries" };
        write!(
            f,
            "at most {} {} per test",
            self.limit,
            self.counted.as_ref().map_or(queries.into(), |it| it.0.to_string())
        )?;
        self.tests.iter().try_for_each(|tests| write!(f, " {}", tests.0))
    }
}
