//! Findings on time in which threads did not run: locks, sleeps, other waits and the collector's pauses.

use std::cmp::Reverse;

use callreel_analysis::units::{counted, duration};
use callreel_model::note::{Settings, WaitKind};
use foldhash::HashMap;
use serde_json::json;

use super::{Evidence, Finding, FindingKind, Tier};
use crate::More;
use crate::names::{listed, percent};
use crate::stalls::{Stall, Stalls};

/// A stall is told if it takes this part of the active time.
const LEAST_PART: u64 = 20;

pub(super) fn findings(evidence: &Evidence) -> Vec<Finding> {
    let stalled = |kinds: &'static [WaitKind]| {
        move |method: usize| {
            let stalled = &evidence.costs.methods[method].stalled;
            kinds.iter().map(|kind| stalled.ns(Stall::Wait(*kind))).fold(0, u64::saturating_add)
        }
    };
    // A lone thread is never waiting for work that another thread has.
    let may_be_idle = if evidence.measurements.threads.len() > 1 { Tier::Doubtful } else { Tier::Plain };
    // In other runtimes' traces a sleep has no mark but the name of a method that idle threads also sit in.
    let sleep_tier = if evidence.selection.has_waits() { Tier::Plain } else { may_be_idle };
    // The locks that have names have a finding of their own.
    let lock = place(evidence, FindingKind::Lock, Tier::Plain, "blocked on locks", stalled(&[WaitKind::Monitor]))
        .filter(|_| evidence.locks.locks.is_empty());
    let settings = evidence.selection.trace().notes().settings.as_ref();
    let is_idle_apart =
        settings.is_some_and(|it| it.property(Settings::IDLE_TIME).is_some()) && !evidence.selection.filters().idle;
    let io_tier = if is_idle_apart { Tier::Plain } else { may_be_idle };
    let sleep = place(evidence, FindingKind::Sleep, sleep_tier, "asleep", stalled(&[WaitKind::Sleep]));
    let mut for_locks = HashMap::<_, u64>::default();
    for lock in &evidence.locks.locks {
        let ns = for_locks.entry(lock.waiter.as_deref()).or_default();
        *ns = ns.saturating_add(lock.wait_ns);
    }
    let waits = |method: usize| {
        let ns = stalled(&[WaitKind::Wait, WaitKind::Park, WaitKind::Other])(method);
        let for_locks_ns = for_locks.get(&Some(evidence.method(method))).copied().unwrap_or(0);
        ns.saturating_sub(for_locks_ns.saturating_sub(stalled(&[WaitKind::Monitor])(method)))
    };
    let mut wait = place(evidence, FindingKind::Wait, may_be_idle, "waiting to be woken", waits);
    let mut io = place(evidence, FindingKind::Io, io_tier, "in I/O", stalled(&[WaitKind::Io]));
    let mut gc = place(
        evidence,
        FindingKind::GcStalls,
        Tier::Plain,
        "waiting for the garbage collector",
        stalled(&[WaitKind::Gc]),
    );
    let off_cpu = |method: usize| evidence.costs.methods[method].off_cpu_ns;
    let mut off_cpu = place(evidence, FindingKind::OffCpu, may_be_idle, "off the processor", off_cpu);
    for (finding, meaning) in [
        (
            &mut wait,
            if is_idle_apart {
                "That is a wait for another thread, as for a future or a pool's connection."
            } else {
                "That may be idle time, a wait for a result, or a java.util.concurrent lock."
            },
        ),
        (&mut io, "That is a socket, a file or a pipe, and may be a wait for the next request."),
        (&mut gc, "ZGC stalls a thread that allocates faster than it frees memory. Allocate less, or raise -Xmx."),
        (&mut off_cpu, "That is I/O or a wait that was not noted, or a machine with no core to spare."),
    ] {
        if let Some(finding) = finding {
            finding.details.push(meaning.into());
        }
    }
    [lock, sleep, wait, io, gc, off_cpu, pauses(evidence)].into_iter().flatten().collect()
}

/// Says in which methods a kind of time was spent.
fn place(evidence: &Evidence, kind: FindingKind, tier: Tier, how: &str, ns: impl Fn(usize) -> u64) -> Option<Finding> {
    let total = evidence.called().map(&ns).fold(0, u64::saturating_add);
    let mut places = Vec::<(usize, u64)>::new();
    for (method, ns) in evidence.highest(8, &ns) {
        match places.iter_mut().find(|(overload, _)| evidence.name(*overload) == evidence.name(method)) {
            Some((_, sum)) => *sum = sum.saturating_add(ns),
            None => places.push((method, ns)),
        }
    }
    places.sort_by_key(|(_, ns)| Reverse(*ns));
    places.truncate(3);
    let &(first, first_ns) = places.first().filter(|_| total >= evidence.costs.active_ns() / LEAST_PART)?;
    places.retain(|(method, ns)| *method == first || *ns >= total / 10);
    let wheres = match &places[..] {
        _ if first_ns == total => format!(" in {}", evidence.name(first)),
        places => {
            let each = places.iter().map(|&(method, ns)| format!("{} in {}", duration(ns), evidence.name(method)));
            format!(", of which {}", listed(&each.collect::<Vec<_>>()))
        }
    };
    let who = if evidence.measurements.threads.len() > 1 { "Threads" } else { "The thread" };
    let message = format!("{who} spent {} {how}{wheres}.", duration(total));
    Some(Finding {
        ns: Some(total),
        method: Some(evidence.method(first).into()),
        figures: json!({"method_ns": first_ns}),
        ..Finding::new(kind, tier, total, message, More::view("callers", evidence.method(first)))
    })
}

fn pauses(evidence: &Evidence) -> Option<Finding> {
    let held_ns = evidence.costs.whole.stalled.ns(Stall::GcPause);
    let stalls = Stalls::new(evidence.selection);
    let longest = stalls.pauses().max_by_key(|pause| pause.duration_ns);
    let longest = longest.filter(|_| held_ns >= (evidence.costs.active_ns() / LEAST_PART).max(1))?;
    let pauses = stalls.pauses().count() as u64;
    let total = stalls.pauses().map(|pause| pause.duration_ns).fold(0, u64::saturating_add);
    let [from, until] = [longest.start_ns, longest.start_ns + longest.duration_ns].map(|ns| format!("{ns}ns"));
    let longest = longest.duration_ns;
    let message = format!(
        "The garbage collector stopped the program for {}, {} of the elapsed time, in {}{}.",
        duration(total),
        percent(total, evidence.span_ns()),
        counted(pauses, "pause"),
        if pauses > 1 { format!(" of up to {}", duration(longest)) } else { String::new() },
    );
    let (details, more) = match evidence.selection.has_allocations() {
        true => (Vec::new(), More::new("report", &["--view", "allocations"])),
        false => (
            vec!["Record with --count-allocs to see what fills the heap. The command shows what the longest pause held up.".into()],
            More::new("report", &["--view", "tree", "--from", &from, "--until", &until]),
        ),
    };
    Some(Finding {
        details,
        ns: Some(total),
        figures: json!({"pauses": pauses, "longest_ns": longest, "thread_ns": held_ns}),
        ..Finding::new(FindingKind::GcPauses, Tier::Plain, held_ns, message, more)
    })
}
