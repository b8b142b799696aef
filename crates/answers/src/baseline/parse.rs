//! Reads a baseline. Each line stands alone, so their order never matters.

use std::collections::hash_map::Entry;
use std::mem;

use super::problem::Problem;
use super::words::{self, Word, is_space};
use super::{Baseline, BaselineError, Budget, Count, Coverage, NO_CALLER, PairName, Range, Selector, VERSION};

enum Line {
    Version,
    Coverage(Coverage),
    Budget(Budget),
    Ignore(Selector),
    Count(PairName, Range),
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
            match parse_line(&words, line).map_err(fail)? {
                None if comment.is_some() => {
                    comments.push(text.to_owned());
                    continue;
                }
                Some(Line::Count(pair, range)) => {
                    let count = Count {
                        range,
                        line,
                        comments_above: mem::take(&mut comments),
                        comment: comment.map(str::to_owned),
                    };
                    baseline.add_count(pair, count).map_err(fail)?;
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
                Some(Line::Version) => has_version = true,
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

    fn add_count(&mut self, pair: PairName, count: Count) -> Result<(), Problem> {
        match self.counts.entry(pair) {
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
}

fn parse_line(words: &[Word], line: usize) -> Result<Option<Line>, Problem> {
    Ok(Some(match words {
        [] => return Ok(None),
        [caller, Word::Arrow, callee, count @ ..] => {
            let caller = if caller.is(NO_CALLER) { String::new() } else { name(caller)? };
            Line::Count((caller, name(callee)?), range(&count.iter().map(Word::text).collect::<Vec<_>>().join(" "))?)
        }
        [product, kind, version] if product.is("callreel") && kind.is("baseline") => match number(version.text())? {
            VERSION => Line::Version,
            other => return Err(Problem::OtherVersion(other)),
        },
        [at, most, limit, counted, rest @ ..] if at.is("at") && most.is("most") => {
            let per = match rest {
                [] => None,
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

fn name(word: &Word) -> Result<String, Problem> {
    let text = word.text();
    if text.contains("::") { Ok(text.to_owned()) } else { Err(Problem::Method(text.to_owned())) }
}

fn selector(word: &Word) -> Result<Selector, Problem> {
    word.text().trim_matches(['`', '\'']).parse().map(Selector).map_err(Problem::Pattern)
}

fn range(text: &str) -> Result<Range, Problem> {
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
