//! Reads a baseline. Each line stands alone, so their order never matters.

use std::collections::hash_map::Entry;
use std::mem;

use foldhash::HashMap;

use super::problem::Problem;
use super::words::{self, Word, is_space};
use super::{
    Baseline, BaselineError, Budget, CALLS, Count, Coverage, NO_CALLER, OUTSIDE, PairName, Range, Selector, TestBudget,
    VERSION,
};

enum Line {
    Version(u64),
    Coverage(Coverage),
    TestBudget(TestBudget),
    Budget(Budget),
    Ignore(Selector),
    Count(PairName, Range),
    TestCount(PairName, Range),
}

pub(super) fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", "=======", ">>>>>>>", "|||||||"].iter().any(|marker| line.starts_with(marker))
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Self, BaselineError> {
        let mut baseline = Self { has_crlf: text.contains("\r\n"), ..Self::default() };
        let mut comments = Vec::new();
        let mut has_version = false;
        let lines = || text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_matches(is_space)).zip(1..);
        // These explain whatever else is wrong, so they are told first.
        for (text, line) in lines().filter(|(text, _)| is_conflict_marker(text) || text.starts_with("callreel")) {
            if is_conflict_marker(text) {
                return Err(BaselineError { line, problem: Problem::MergeConflict });
            }
            words::split(text)
                .and_then(|(words, _)| parse_line(&words, line))
                .map_err(|problem| BaselineError { line, problem })?;
        }
        for (text, line) in lines() {
            let fail = |problem| BaselineError { line, problem };
            let (words, comment) = words::split(text).map_err(fail)?;
            let mut count = |range| Count {
                range,
                line,
                comments_above: mem::take(&mut comments),
                comment: comment.map(str::to_owned),
            };
            match parse_line(&words, line).map_err(fail)? {
                None if comment.is_some() => {
                    comments.push(text.to_owned());
                    continue;
                }
                Some(Line::Count(pair, range)) => {
                    add_count(&mut baseline.counts, pair, count(range)).map_err(fail)?;
                    continue;
                }
                Some(Line::TestCount(pair, range)) => {
                    add_count(&mut baseline.tests, pair, count(range)).map_err(fail)?;
                    continue;
                }
                Some(Line::Coverage(coverage)) => {
                    if baseline.coverage.get_or_insert_with(|| coverage.clone()) != &coverage {
                        return Err(fail(Problem::SecondCoverage));
                    }
                    baseline.head.append(&mut comments);
                    baseline.head.extend(comment.map(str::to_owned));
                    continue;
                }
                None => {}
                Some(Line::Version(version)) => {
                    has_version = true;
                    baseline.lacks_tests = version == 1;
                }
                Some(Line::TestBudget(budget)) => baseline.test_budgets.push(budget),
                Some(Line::Budget(budget)) => baseline.budgets.push(budget),
                Some(Line::Ignore(selector)) => baseline.ignored.push(selector),
            }
            baseline.head.append(&mut comments);
            baseline.head.push(text.to_owned());
        }
        baseline.head.append(&mut comments);
        if !has_version {
            return Err(BaselineError { line: 1, problem: Problem::NoVersion });
        }
        Ok(baseline)
    }
}

fn add_count(counts: &mut HashMap<PairName, Count>, pair: PairName, count: Count) -> Result<(), Problem> {
    match counts.entry(pair) {
        Entry::Vacant(place) => drop(place.insert(count)),
        Entry::Occupied(earlier) if earlier.get().range != count.range => {
            return Err(Problem::SecondCount { earlier_line: earlier.get().line });
        }
        Entry::Occupied(earlier) => {
            earlier.into_mut().comments_above.extend(count.comments_above.into_iter().chain(count.comment))
        }
    }
    Ok(())
}

fn parse_line(words: &[Word], line: usize) -> Result<Option<Line>, Problem> {
    Ok(Some(match words {
        [] => return Ok(None),
        [caller, Word::Arrow, callee, count @ ..] => {
            let caller = if caller.is(NO_CALLER) { String::new() } else { name(caller)? };
            Line::Count((caller, name(callee)?), range(count)?)
        }
        [product, kind, version] if product.is("callreel") && kind.is("baseline") => match number(version.text())? {
            version @ 1..=VERSION => Line::Version(version),
            other => return Err(Problem::OtherVersion(other)),
        },
        [test, key, count @ ..] if test.is("test") && !key.text().is_empty() => {
            Line::TestCount((key.text().to_owned(), CALLS.to_owned()), range(count)?)
        }
        [query, key, statement @ Word::Quoted(text), count @ ..] if query.is("query") && !text.is_empty() => {
            let key = if key.is(NO_CALLER) { OUTSIDE } else { key.text() };
            Line::TestCount((key.to_owned(), statement.text().to_owned()), range(count)?)
        }
        [at, most, limit, counted, per, unit, tests @ ..]
            if at.is("at") && most.is("most") && per.is("per") && (unit.is("test") || is_queries(counted)) =>
        {
            let tests = match tests {
                [] if unit.is("test") => None,
                [] => Some(unit),
                [pattern] if unit.is("test") => Some(pattern),
                [word, pattern] if unit.is("test") && (word.is("in") || word.is("matching")) => Some(pattern),
                _ => return Err(Problem::Budget),
            };
            let counted = (!is_queries(counted)).then(|| selector(counted)).transpose()?;
            Line::TestBudget(TestBudget {
                line,
                limit: number(limit.text())?,
                counted,
                tests: tests.map(selector).transpose()?,
            })
        }
        [at, most, limit, counted, rest @ ..] if at.is("at") && most.is("most") => {
            let per = match rest {
                [] if !is_queries(counted) => None,
                [per, method] if per.is("per") => Some(selector(method)?),
                _ => return Err(Problem::Budget),
            };
            Line::Budget(Budget { line, limit: number(limit.text())?, counted: selector(counted)?, per })
        }
        [recorded, with, flags @ ..] if recorded.is("recorded") && with.is("with") => {
            Line::Coverage(Coverage::from_words(flags.iter().map(Word::text)).ok_or(Problem::Coverage)?)
        }
        [ignore, method] if ignore.is("ignore") => Line::Ignore(selector(method)?),
        _ => return Err(Problem::UnknownForm),
    }))
}

fn is_queries(word: &Word) -> bool {
    word.is("queries") || word.is("query")
}

fn name(word: &Word) -> Result<String, Problem> {
    let text = word.text();
    if text.contains("::") { Ok(text.to_owned()) } else { Err(Problem::Method(text.to_owned())) }
}

fn selector(word: &Word) -> Result<Selector, Problem> {
    word.text().trim_matches(['`', '\'']).parse().map(Selector).map_err(Problem::Pattern)
}

fn range(words: &[Word]) -> Result<Range, Problem> {
    let text = &words.iter().map(Word::text).collect::<Vec<_>>().join(" ");
    if text.is_empty() {
        return Err(Problem::NoCount);
    }
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    let least = number(least.trim())?;
    let most = number(most.trim())?;
    if least <= most { Ok(Range { least, most }) } else { Err(Problem::BackwardRange(least, most)) }
}

/// Digits, which may be grouped in threes.
fn number(text: &str) -> Result<u64, Problem> {
    let mut groups = text.split([',', '_']);
    let is_grouped = groups.next().is_some_and(|first| !first.is_empty()) && groups.all(|group| group.len() == 3);
    let digits = text.replace([',', '_'], "");
    let number = digits.parse().ok().filter(|_| is_grouped && !digits.starts_with('+'));
    number.ok_or_else(|| Problem::Number(text.to_owned()))
}
