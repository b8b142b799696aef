//! Takes new counts into a baseline and writes it, keeping all that people added.

use std::fmt;
use std::mem;

use foldhash::HashMap;

use super::words::{self, ARROW, in_quotes, quoted};
use super::{Baseline, CALLS, Count, Coverage, NO_CALLER, PairName, Range, VERSION};

const INTRODUCTION: [&str; 5] = [
    "",
    "# `callreel check --update` writes the counts, and keeps comments and lines such as these:",
    "#   at most 5 queries per test",
    "#   at most 3 com.acme.Db::query per com.acme.Api::order",
    "#   ignore com.acme.Metrics",
];

impl Baseline {
    /// One with no counts yet.
    pub fn fresh() -> Self {
        let head = [format!("callreel baseline {VERSION}")].into_iter().chain(INTRODUCTION.map(String::from));
        Self { head: head.collect(), ..Self::default() }
    }

    /// With `widens`, the ranges that are known to vary are kept beside the new counts.
    pub(crate) fn replace_counts(
        &mut self,
        coverage: Option<Coverage>,
        mut counts: HashMap<PairName, Range>,
        tests: HashMap<PairName, Range>,
        widens: bool,
    ) {
        self.coverage = coverage;
        if mem::take(&mut self.lacks_tests) {
            self.head.iter_mut().for_each(migrate);
        }
        let old = mem::take(&mut self.counts);
        let is_kept = |baseline: &Self, (caller, callee): &PairName| {
            !baseline.ignores(callee) && (caller.is_empty() || !baseline.ignores(caller))
        };
        counts.retain(|pair, _| is_kept(self, pair));
        self.counts = self.replaced(old, counts, widens, is_kept, pair_text);
        let old = mem::take(&mut self.tests);
        let known: foldhash::HashSet<_> = tests.keys().map(|(test, _)| test.clone()).collect();
        self.tests =
            self.replaced(old, tests, widens, |_, (test, _)| test.is_empty() || known.contains(test), test_text);
    }

    /// The comments of the counts that are gone join its head.
    fn replaced(
        &mut self,
        mut old: HashMap<PairName, Count>,
        mut counts: HashMap<PairName, Range>,
        widens: bool,
        is_kept: impl Fn(&Self, &PairName) -> bool,
        text: fn(&str, &str) -> String,
    ) -> HashMap<PairName, Count> {
        for (pair, count) in old.iter().filter(|(_, count)| widens && count.range.varies()) {
            if counts.contains_key(pair) || count.range.least == 0 && is_kept(self, pair) {
                let range: &mut Range = counts.entry(pair.clone()).or_default();
                *range = range.with(count.range);
            }
        }
        let with_comments = |(pair, range)| {
            let count = Count { range, ..old.remove(&pair).unwrap_or_default() };
            (pair, count)
        };
        let counts = counts.into_iter().map(with_comments).collect();
        let mut orphans: Vec<_> =
            old.into_iter().filter(|(_, it)| it.comment.is_some() || !it.comments_above.is_empty()).collect();
        orphans.sort_by_key(|(_, count)| count.line);
        for ((first, second), count) in orphans {
            self.head.push(String::new());
            self.head.extend(count.comments_above.into_iter().chain(count.comment));
            self.head.push(format!("# (That was on {}, which is gone.)", text(&first, &second)));
        }
        counts
    }
}

fn migrate(line: &mut String) {
    if let Ok((words, comment)) = words::split(line)
        && words.first().is_some_and(|word| word.is("callreel"))
    {
        *line = format!("callreel baseline {VERSION}{}", comment.map(|it| format!("  {it}")).unwrap_or_default());
    }
}

fn test_text(test: &str, what: &str) -> String {
    let test = if test.is_empty() { NO_CALLER.into() } else { quoted(test) };
    if what == CALLS { format!("test {test}") } else { format!("query {test} {}", in_quotes(what)) }
}

fn pair_text(caller: &str, callee: &str) -> String {
    format!("{} {ARROW} {}", if caller.is_empty() { NO_CALLER.into() } else { quoted(caller) }, quoted(callee))
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = if self.has_crlf { "\r\n" } else { "\n" };
        for paragraph in self.head.split(String::is_empty).filter(|paragraph| !paragraph.is_empty()) {
            paragraph.iter().try_for_each(|line| write!(f, "{line}{end}"))?;
            f.write_str(end)?;
        }
        if let Some(coverage) = &self.coverage {
            let words: Vec<_> = coverage.words().into_iter().map(quoted).collect();
            write!(f, "recorded with {}{end}{end}", words.join(" "))?;
        }
        write_counts(f, &self.tests, test_text, end)?;
        if !self.tests.is_empty() && !self.counts.is_empty() {
            f.write_str(end)?;
        }
        write_counts(f, &self.counts, pair_text, end)
    }
}

fn write_counts(
    f: &mut fmt::Formatter<'_>,
    counts: &HashMap<PairName, Count>,
    text: fn(&str, &str) -> String,
    end: &str,
) -> fmt::Result {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_unstable_by_key(|(pair, _)| *pair);
    for ((first, second), Count { range, comments_above, comment, .. }) in counts {
        comments_above.iter().try_for_each(|line| write!(f, "{line}{end}"))?;
        write!(f, "{} {}", text(first, second), range.least)?;
        if range.varies() {
            write!(f, "..{}", range.most)?;
        }
        comment.iter().try_for_each(|comment| write!(f, "  {comment}"))?;
        f.write_str(end)?;
    }
    Ok(())
}
