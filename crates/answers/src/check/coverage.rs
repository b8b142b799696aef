//! Whether runs and a baseline saw the same code for the same length of work, so that their counts can be compared.

use callreel_analysis::units::count;

use super::Run;
use crate::Baseline;
use crate::changes::qualified;

/// The work of two attached recordings may differ by one part in this many.
const WORK_TOLERANCE: u64 = 10;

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
