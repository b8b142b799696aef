//! A check's outcome as text or as Markdown. Both are made from the same sections, so they say the same.

use std::io::{self, Write};

use callreel_analysis::units::{count, counted};
use callreel_answers::{BudgetOutcome, Cause, Check, Presence, SetAside, TestChange, Verdict, short_name};

use crate::output::text::{Plain, paragraph};

pub struct Account<'a> {
    pub check: &'a Check,
    pub baseline: &'a str,
    /// After an update: the pairs that were written, and how many of them vary.
    pub written: Option<(usize, usize)>,
    pub update_command: &'a str,
    pub rows: usize,
}

struct Section {
    title: &'static str,
    items: Vec<String>,
    /// It is not what the verdict rests on, so Markdown folds it.
    is_aside: bool,
}

impl Account<'_> {
    pub fn write(&self, out: &mut impl Write, as_markdown: bool) -> io::Result<()> {
        let (headline, summary) = self.headline();
        if as_markdown {
            writeln!(out, "### callreel check: {headline}\n\n{}", markdown(&summary))?;
        } else {
            paragraph(out, "", &format!("{headline}. {summary}"))?;
        }
        for Section { title, items, is_aside } in
            self.sections().into_iter().filter(|section| !section.items.is_empty())
        {
            let more = items.len().checked_sub(self.rows).filter(|more| *more > 0);
            let more = more.map(|more| format!("and {} more (--top all lists them)", count(more as u64)));
            let mut lines = items.iter().take(self.rows).chain(&more);
            match (as_markdown, is_aside) {
                (false, _) => writeln!(out, "\n{title}:")?,
                (true, false) => writeln!(out, "\n**{title}**\n")?,
                (true, true) => {
                    writeln!(out, "\n<details><summary>{title} ({})</summary>\n", count(items.len() as u64))?
                }
            }
            lines.try_for_each(|line| {
                if as_markdown { writeln!(out, "- {}", markdown(line)) } else { paragraph(out, "- ", line) }
            })?;
            if as_markdown && is_aside {
                writeln!(out, "\n</details>")?;
            }
        }
        match self.advice() {
            Some(advice) if as_markdown => writeln!(out, "\n{advice}\n\n    {}", Plain(self.update_command)),
            Some(advice) => writeln!(out, "\n{advice}\n  {}", Plain(self.update_command)),
            None => Ok(()),
        }
    }

    fn headline(&self) -> (&'static str, String) {
        let Check { verdict, pairs, old_calls, new_calls, faults, .. } = self.check;
        let baseline = self.baseline;
        let headline = match verdict {
            Verdict::Same if self.written.is_some() => "Updated",
            Verdict::Same => "Passed",
            Verdict::Improved if self.has_other_tests() => "Passed",
            Verdict::Improved
                if new_calls == old_calls && self.check.tests.iter().any(|it| it.new_queries < it.old_queries) =>
            {
                "Passed, with fewer queries"
            }
            Verdict::Improved if new_calls < old_calls => "Passed, with fewer calls",
            Verdict::Improved => "Passed, with calls moved",
            Verdict::Regression => "Regression",
            Verdict::Incomplete => "Cannot tell",
            Verdict::UnusedBudget => "A budget checks nothing",
        };
        let summary = match self.written {
            _ if !faults.is_empty() => {
                format!(
                    "Counts must be exact, whole and of the same kind, so {baseline} was neither compared nor changed."
                )
            }
            Some((pairs, 0)) => format!("{baseline} now has {}.", counted(pairs as u64, "count")),
            Some((pairs, varying)) => format!(
                "{baseline} now has {}, {} of them varying.",
                counted(pairs as u64, "count"),
                count(varying as u64)
            ),
            None if *pairs == 0 => format!("{baseline} has no steady counts to compare."),
            None if self.has_other_tests() => format!("Only the tests that {baseline} has were compared."),
            None if old_calls != new_calls => {
                format!("Calls went from {} in {baseline} to {}.", count(*old_calls), count(*new_calls))
            }
            None if self.check.tests.iter().any(|test| test.has_more_queries) => {
                format!("There are more queries than in {baseline}.")
            }
            None => format!("There are {}, as in {baseline}.", counted(*new_calls, "call")),
        };
        (headline, summary)
    }

    fn has_other_tests(&self) -> bool {
        self.check.tests.iter().any(|test| test.presence != Presence::Both)
    }

    fn sections(&self) -> [Section; 10] {
        let check = self.check;
        let causes = |causes: &[Cause]| causes.iter().map(|cause| cause.message.clone()).collect();
        let budgets = |is_kept: bool| {
            let budgets = check.budgets.iter().filter(|budget| (budget.outcome == BudgetOutcome::Kept) == is_kept);
            budgets.map(|it| format!("Line {}, {}: {}", it.line, it.budget, it.message)).collect()
        };
        let tests = |keeps: fn(&TestChange) -> bool| {
            check.tests.iter().filter(|test| keeps(test)).map(|test| test.message.clone()).collect()
        };
        let section = |title, is_aside, items| Section { title, items, is_aside };
        let has_failed = check.verdict == Verdict::Regression;
        let is_exceeded = check.budgets.iter().any(|budget| budget.outcome == BudgetOutcome::Exceeded);
        [
            section("Traces", false, check.faults.clone()),
            section("Tests that grew", !has_failed, tests(TestChange::has_grown)),
            section("Causes, largest first", false, causes(&check.causes)),
            section(if is_exceeded { "Over budget" } else { "Budgets to look at" }, false, budgets(false)),
            section("New and removed tests", has_failed, tests(|test| test.presence != Presence::Both)),
            section("Fewer calls", has_failed, causes(&check.improvements)),
            section("More calls, in the place of others", true, causes(&check.exchanges)),
            section("Too small to be a change of the code", true, causes(&check.drifts)),
            section("Within budget", true, budgets(true)),
            section("Set aside, as they vary from run to run", true, check.set_aside.iter().map(set_aside).collect()),
        ]
    }

    /// An update accepts new counts, but does not lift a budget.
    fn advice(&self) -> Option<&'static str> {
        let is_within_budgets = self.check.budgets.iter().all(|budget| budget.outcome == BudgetOutcome::Kept);
        match self.check.verdict {
            Verdict::Same if self.has_other_tests() => {
                Some("To hold the new tests to their counts too, update the baseline:")
            }
            Verdict::Improved => Some("To hold later runs to these counts, update the baseline:"),
            Verdict::Regression if is_within_budgets => Some("If the change is meant, update the baseline:"),
            _ => None,
        }
    }
}

fn set_aside(it: &SetAside) -> String {
    let range = |[least, most]: [u64; 2]| {
        if least == most { count(least) } else { format!("{} to {}", count(least), count(most)) }
    };
    let now = if it.old_calls == it.new_calls { String::new() } else { format!(", now {}", range(it.new_calls)) };
    let caller = it.caller.as_deref().map(|caller| format!(" from {}", short_name(caller))).unwrap_or_default();
    format!("{}{caller}: {}{now}", short_name(&it.callee), range(it.old_calls))
}

/// Words that may be names become code, in which Markdown, HTML, links, mentions and formulas all stay text.
fn markdown(sentence: &str) -> String {
    let words = sentence.split(' ').map(|word| {
        let word = Plain(word).to_string();
        let core = word.trim_end_matches(['.', ',', ':', ';', ')']).trim_start_matches('(');
        if core.chars().all(|c| c.is_alphanumeric() || matches!(c, ',' | '\'')) || core.parse::<f64>().is_ok() {
            return word;
        }
        let start = word.len() - word.trim_start_matches('(').len();
        let longest_run = core.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run + 1);
        let pad = if longest_run > 0 { " " } else { "" };
        format!("{}{fence}{pad}{core}{pad}{fence}{}", &word[..start], &word[start + core.len()..])
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_code_and_sentences_stay_prose() {
        assert_eq!(
            markdown("A.<init> calls B.c$*: 1,000 or 0.50 (in all)."),
            "`A.<init>` calls `B.c$*`: 1,000 or 0.50 (in all)."
        );
        assert_eq!(markdown("@team [a](b) `x`\n#1"), "`@team` `[a](b`) `` `x`\\n#1 ``");
    }
}
