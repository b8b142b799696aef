//! Takes new counts into a baseline and writes it, keeping all that people added.

use std::fmt;
use std::mem;

use super::words::{ARROW, quoted};
use super::{Baseline, Count, Coverage, NO_CALLER, PairName, Range, VERSION};

const INTRODUCTION: [&str; 4] = [
    "",
    "# `callreel check --update` writes the counts, and keeps comments and lines such as these two:",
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
        mut counts: foldhash::HashMap<PairName, Range>,
        widens: bool,
    ) {
        self.coverage = coverage;
        let mut old = mem::take(&mut self.counts);
        for (pair, count) in old.iter().filter(|(_, count)| widens && count.range.varies()) {
            if counts.contains_key(pair) || count.range.least == 0 {
                let range: &mut Range = counts.entry(pair.clone()).or_default();
                *range = range.with(count.range);
            }
        }
        counts.retain(|(caller, callee), _| !self.ignores(callee) && (caller.is_empty() || !self.ignores(caller)));
        let with_comments = |(pair, range)| {
            let count = Count { range, ..old.remove(&pair).unwrap_or_default() };
            (pair, count)
        };
        self.counts = counts.into_iter().map(with_comments).collect();

        let mut orphans: Vec<_> =
            old.into_iter().filter(|(_, it)| it.comment.is_some() || !it.comments_above.is_empty()).collect();
        orphans.sort_by_key(|(_, count)| count.line);
        for ((caller, callee), count) in orphans {
            self.head.push(String::new());
            self.head.extend(count.comments_above.into_iter().chain(count.comment));
            self.head.push(format!("# (That was on {}, which is gone.)", pair_text(&caller, &callee)));
        }
    }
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
        let mut counts: Vec<_> = self.counts.iter().collect();
        counts.sort_unstable_by_key(|(pair, _)| *pair);
        for ((caller, callee), Count { range, comments_above, comment, .. }) in counts {
            comments_above.iter().try_for_each(|line| write!(f, "{line}{end}"))?;
            write!(f, "{} {}", pair_text(caller, callee), range.least)?;
            if range.varies() {
                write!(f, "..{}", range.most)?;
            }
            comment.iter().try_for_each(|comment| write!(f, "  {comment}"))?;
            f.write_str(end)?;
        }
        Ok(())
    }
}
