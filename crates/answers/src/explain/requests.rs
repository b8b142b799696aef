//! Findings on a server's requests: which took the time, and which one was slowest and why.

use std::cmp::Reverse;

use callreel_analysis::LabelFigures;
use callreel_analysis::units::{count, counted, duration};
use callreel_model::note::LabelKind;
use callreel_source::Progress;
use serde_json::json;

use super::{Evidence, Finding, FindingKind, Tier};
use crate::names::{listed, percent};
use crate::slowest::outlier::{excess_ns, worst_request};
use crate::slowest::slowest_request;
use crate::{AnswerError, More, ReasonKind};

const MOST_NAMED: usize = 3;
/// An outlier exceeds the median by this factor, and by this time.
const OUTLIER_FACTOR: u64 = 3;
const LEAST_EXCESS_NS: u64 = 10_000_000;

pub(super) fn findings(evidence: &Evidence, progress: &dyn Progress) -> Result<Vec<Finding>, AnswerError> {
    Ok(overall(evidence).into_iter().chain(outlier(evidence, progress)?).collect())
}

pub(super) fn is_outlier(label: &LabelFigures) -> bool {
    let median_ns = label.spread().map_or(0, |spread| spread.median_ns);
    excess_ns(label)
        .is_some_and(|excess_ns| excess_ns >= LEAST_EXCESS_NS.max(median_ns.saturating_mul(OUTLIER_FACTOR - 1)))
}

fn overall(evidence: &Evidence) -> Option<Finding> {
    let mut all: Vec<_> = evidence.labels.of_kind(LabelKind::Http).collect();
    all.sort_by_key(|label| (Reverse((label.total_ns, label.count)), &label.text));
    let first = *all.first()?;
    let requests = all.iter().map(|label| label.count).fold(0, u64::saturating_add);
    let total_ns = all.iter().map(|label| label.total_ns).fold(0, u64::saturating_add);
    let has_times = !evidence.selection.only_counts();
    let describe = |label: &&LabelFigures| match label.spread() {
        Some(spread) => {
            let share = percent(label.total_ns, total_ns);
            format!("{share} in {} ({}, median {})", label.text, count(label.count), duration(spread.median_ns))
        }
        None => format!("{} of {}", count(label.count), label.text),
    };
    let named: Vec<_> = all.iter().take(MOST_NAMED).map(describe).collect();
    let took = if has_times { format!(" took {}", duration(total_ns)) } else { " came".to_owned() };
    let message = format!("{}{took}: {}.", counted(requests, "request"), listed(&named));
    Some(Finding {
        ns: has_times.then_some(total_ns),
        figures: json!({"requests": requests, "label": &*first.text, "label_count": first.count, "label_ns": first.total_ns}),
        ..Finding::new(
            FindingKind::Requests,
            Tier::Requests,
            u64::MAX,
            message,
            More::new("report", &["--view", "requests"]),
        )
    })
}

fn outlier(evidence: &Evidence, progress: &dyn Progress) -> Result<Option<Finding>, AnswerError> {
    let worst = worst_request(&evidence.labels, is_outlier);
    let Some((label, (slowest, spread))) = worst.and_then(|it| Some((it, it.slowest.as_ref().zip(it.spread())?)))
    else {
        return Ok(None);
    };
    let ns = slowest.span.duration_ns;
    let message = format!(
        "The slowest {} took {}, {} times its median, at {}.",
        label.text,
        duration(ns),
        count(ns / spread.median_ns.max(1)),
        duration(slowest.span.start_ns)
    );
    let mut reasons =
        slowest_request(evidence.selection, label, progress)?.map(|call| call.reasons).unwrap_or_default();
    // What a task spent its time on says more than the wait for it.
    reasons.truncate(1 + reasons.iter().take_while(|reason| reason.kind == ReasonKind::Task).count());
    let more = More::new("explain", &["--slowest", "--label", &label.text]);
    Ok(Some(Finding {
        details: reasons.iter().map(|reason| reason.message.clone()).collect(),
        ns: Some(ns),
        method: reasons.pop().map(|reason| reason.method),
        figures: json!({
            "label": &*label.text, "median_ns": spread.median_ns, "start_ns": slowest.span.start_ns,
            "thread": slowest.thread_name,
        }),
        ..Finding::new(FindingKind::SlowRequest, Tier::Requests, ns, message, more)
    }))
}
