//! Findings on the locks that have names: deadlocks, and who held the others up.

use std::cmp::Reverse;

use callreel_analysis::units::{counted, duration};
use callreel_analysis::views::locks::{HolderRow, StuckRow};
use callreel_analysis::{LockFigures, StuckThread};
use serde_json::json;

use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::names::short;

/// A lock is told if the waits for it take this part of the active time, or if one that held a request up takes so long.
const LEAST_PART: u64 = 20;
const LONG_WAIT_NS: u64 = 50_000_000;
const MOST_LOCKS: usize = 3;

pub(super) fn findings(evidence: &Evidence) -> Vec<Finding> {
    let deadlocks = &evidence.locks.deadlocks;
    let is_stuck = |lock: &LockFigures| deadlocks.iter().flatten().any(|thread| thread.lock == lock.name);
    let matters = |lock: &&LockFigures| {
        let is_long = evidence.has_requests() && lock.longest_ns >= LONG_WAIT_NS;
        (is_long || lock.wait_ns >= (evidence.costs.active_ns() / LEAST_PART).max(1)) && !is_stuck(lock)
    };
    let mut locks: Vec<_> = evidence.locks.locks.iter().filter(matters).collect();
    // Many brief waits are rather a sign of too few cores than of a lock that is held too long.
    locks.sort_by_key(|lock| Reverse((lock.longest_ns >= LONG_WAIT_NS, lock.wait_ns)));
    locks.truncate(MOST_LOCKS);
    deadlocks.iter().map(|threads| deadlock(threads)).chain(contended(evidence, &locks)).collect()
}

fn more() -> More {
    More::new("report", &["--view", "locks"])
}

fn deadlock(threads: &[StuckThread]) -> Finding {
    let since_ns = threads.iter().map(|thread| thread.span.start_ns).max().unwrap_or(0);
    let ns = threads.iter().map(|thread| thread.span.duration_ns).min().unwrap_or(0);
    let message = format!(
        "A deadlock has stopped {} from {} on, for the remaining {}.",
        counted(threads.len() as u64, "thread"),
        duration(since_ns),
        duration(ns)
    );
    Finding {
        details: threads.iter().map(StuckThread::sentence).collect(),
        ns: Some(ns),
        method: threads.first().and_then(|thread| thread.doing.stack.first()).map(|method| method.as_ref().into()),
        figures: json!({"threads": threads.iter().map(StuckRow::from).collect::<Vec<_>>()}),
        ..Finding::new(FindingKind::Deadlock, Tier::Asked, ns, message, more())
    }
}

fn contended(evidence: &Evidence, locks: &[&LockFigures]) -> Option<Finding> {
    let first = locks.first()?;
    let total_ns = locks.iter().map(|lock| lock.wait_ns).fold(0, u64::saturating_add);
    let mut sentences =
        locks.iter().zip(["Threads spent"].into_iter().chain(std::iter::repeat("They spent"))).map(|(lock, who)| {
            let place = lock.waiter.as_deref().map(|method| format!(" in {}", short(method))).unwrap_or_default();
            let holder = lock.holders.first().map(|holder| {
                let how = if holder.wait_ns >= lock.wait_ns / 10 * 9 { "held by" } else { "held longest by" };
                format!(", {how} {}, {}", holder.thread, holder.doing.phrase())
            });
            format!(
                "{who} {} blocked{place} on the lock {}{}.",
                duration(lock.wait_ns),
                without_packages(&lock.name),
                holder.unwrap_or_default()
            )
        });
    let message = sentences.next()?;
    let in_json = |lock: &&LockFigures| json!({"lock": &*lock.name, "wait_ns": lock.wait_ns, "holder": lock.holders.first().map(HolderRow::from)});
    Some(Finding {
        details: sentences.collect(),
        ns: Some(total_ns),
        method: first.waiter.as_deref().map(Into::into),
        figures: json!({"method_ns": first.wait_ns, "locks": locks.iter().map(in_json).collect::<Vec<_>>()}),
        ..Finding::new(FindingKind::Lock, evidence.cause_tier(), total_ns, message, more())
    })
}

/// `Class<Rates>@1b6d3586` for `java.lang.Class<com.acme.Rates>@1b6d3586`.
fn without_packages(lock: &str) -> String {
    lock.split_inclusive('<').filter_map(|name| name.rsplit('.').next()).collect()
}
