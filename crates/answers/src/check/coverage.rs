//! Whether runs and a baseline saw the same code for the same length of work, so that their counts can be compared.

use std::collections::BTreeSet;
use std::fmt;

use callreel_analysis::units::count;
use callreel_model::Pattern;
use callreel_model::note::Settings;
use callreel_source::Notes;

use super::Run;
use crate::Baseline;
use crate::changes::{qualified, split_key};

/// The work of two attached recordings may differ by one part in this many.
const WORK_TOLERANCE: u64 = 10;

/// The flags of `record` that decide which calls are counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Coverage {
    pub include: BTreeSet<String>,
    pub exclude: BTreeSet<String>,
    pub skips_trivial: bool,
    pub is_attached: bool,
}

impl Coverage {
    /// `None` if the trace does not tell.
    pub fn of(notes: &Notes) -> Option<Self> {
        let settings = notes.settings.as_ref()?;
        let patterns = |option: &str| {
            notes.patterns.iter().filter(|it| it.option == option).map(|it| it.pattern.clone()).collect()
        };
        let coverage = Self {
            include: patterns("include"),
            exclude: patterns("exclude"),
            skips_trivial: settings.property(Settings::TRIVIAL_METHODS).is_some(),
            is_attached: settings.property(Settings::ATTACHED).is_some(),
        };
        (settings.options.is_some() || coverage != Self::default()).then_some(coverage)
    }

    pub fn words(&self) -> Vec<&str> {
        let lists = [("--include", &self.include), ("--exclude", &self.exclude)];
        let patterns = lists.into_iter().flat_map(|(flag, list)| list.iter().flat_map(move |pattern| [flag, pattern]));
        let switches = [self.skips_trivial.then_some("--skip-trivial"), self.is_attached.then_some("--pid")];
        let words: Vec<_> = patterns.chain(switches.into_iter().flatten()).collect();
        if words.is_empty() { vec!["defaults"] } else { words }
    }

    pub fn from_words<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut coverage = Self::default();
        while let Some(word) = words.next() {
            match word {
                "--include" => _ = coverage.include.insert(words.next()?.to_owned()),
                "--exclude" => _ = coverage.exclude.insert(words.next()?.to_owned()),
                "--skip-trivial" => coverage.skips_trivial = true,
                "--pid" => coverage.is_attached = true,
                "defaults" => {}
                _ => return None,
            }
        }
        Some(coverage)
    }

    /// The first of these methods, by key, that its patterns leave out.
    fn first_left_out<'a>(&self, keys: impl Iterator<Item = &'a String>) -> Option<&'a String> {
        let parsed =
            |texts: &BTreeSet<String>| texts.iter().filter_map(|text| text.parse().ok()).collect::<Vec<Pattern>>();
        let (include, exclude) = (parsed(&self.include), parsed(&self.exclude));
        let is_left_out = |key: &&String| {
            let (class, name) = split_key(key);
            let includes = |pattern: &Pattern| pattern.matches_name(class, name) || pattern.matches_lambda(class, name);
            !(include.is_empty() || include.iter().any(includes))
                || exclude.iter().any(|it| it.matches_name(class, name))
        };
        keys.filter(is_left_out).min()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().join(" "))
    }
}

/// A sentence on each reason why the runs cannot make a baseline.
pub fn faults_of(runs: &[Run]) -> Vec<String> {
    let mut known = runs.iter().filter_map(|run| Some((&run.name, run.coverage()?)));
    let unlike = known.next().and_then(|(first_name, first)| {
        let (name, other) = known.find(|(_, other)| *other != first)?;
        Some(format!("{name}: It was recorded with {other}, and {first_name} with {first}. Record all runs alike."))
    });
    runs.iter().flat_map(Run::faults).chain(unlike).collect()
}

/// Why a run that is sound cannot be compared with the baseline.
pub(super) fn mismatch(baseline: &Baseline, run: &Run) -> Option<String> {
    const ADVICE: &str = "Record it as the baseline was, or update the baseline.";
    let coverage = run.coverage()?;
    let problem = match &baseline.coverage {
        Some(expected) if *expected != coverage => {
            Some(format!("It was recorded with {coverage}, and the baseline with {expected}. {ADVICE}"))
        }
        Some(_) => None,
        None => {
            let seen: foldhash::HashSet<_> = run.counts.keys().map(|(_, callee)| callee).collect();
            let unseen = baseline
                .counts
                .keys()
                .map(|(_, callee)| callee)
                .filter(|it| !seen.contains(it) && !baseline.ignores(it));
            let left_out = coverage.first_left_out(unseen).map(|key| qualified(key));
            left_out.map(|method| format!("It was recorded with {coverage}, which leaves out {method}. {ADVICE}"))
        }
    };
    let problem = problem.or_else(|| coverage.is_attached.then(|| other_work(baseline, run))?);
    problem.map(|problem| format!("{}: {problem}", run.name))
}

/// An attached recording has as many outermost calls as happened to fall into its time, and all others follow from them.
fn other_work(baseline: &Baseline, run: &Run) -> Option<String> {
    let is_outermost = |(caller, callee): &(String, String)| {
        (caller.is_empty() || run.partial_methods.contains(caller))
            && !callee.ends_with("<clinit>")
            && !baseline.ignores(callee)
    };
    let ranges = || baseline.counts.iter().filter(|(pair, _)| is_outermost(pair)).map(|(_, count)| count.range);
    let least = ranges().map(|range| range.least).fold(0, u64::saturating_add);
    let most = ranges().map(|range| range.most).fold(0, u64::saturating_add);
    let found =
        run.counts.iter().filter(|(pair, _)| is_outermost(pair)).map(|(_, calls)| *calls).fold(0, u64::saturating_add);
    let is_alike = (least - least / WORK_TOLERANCE..=most.saturating_add(most / WORK_TOLERANCE)).contains(&found);
    (!is_alike && !baseline.counts.is_empty()).then(|| {
        format!(
            "It is a stretch of a running program with {} outermost calls, and the baseline has {}. Start and stop each \
             recording around the same work, or keep only budgets in the baseline.",
            count(found),
            count(if found < least { least } else { most })
        )
    })
}
