//! Follows the difference between two calls down to the waits, pauses and callees that make it.

use std::cmp::Reverse;

use callreel_analysis::Selection;
use callreel_analysis::text::qualified_name;
use callreel_analysis::units::{count, counted, duration};
use callreel_model::Clocks;
use callreel_model::note::WaitKind;
use serde::Serialize;

use super::tree::{ROOT, SLOW, Sums, TYPICAL, Tree};
use crate::MethodName;
use crate::names::short;
use crate::probes::ProbeCost;
use crate::sampled::Sampled;
use crate::stalls::{Stall, Stalled};

/// A reason holds at least this part of the difference.
pub(super) const LEAST_PART: u64 = 7;

pub(super) const UNNAMED_LOCK: &str = "Another thread held it.";
pub(super) const UNNAMED_PARK: &str = "That is a java.util.concurrent lock, queue or future.";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reason {
    pub kind: ReasonKind,
    pub message: String,
    /// How much more of this the slow call had.
    pub extra_ns: u64,
    /// Where most of it was.
    pub method: MethodName,
    /// From the slow call down to that method.
    pub path: Vec<String>,
    pub thread: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    Sleep,
    Lock,
    /// In `Object.wait`, parked, or any other wait.
    Wait,
    Io,
    GcPause,
    GcStall,
    /// Waiting for callreel's writer.
    Recorder,
    /// Tracing methods that were only counted in the typical call.
    Probes,
    /// In the method's own code, or in counted or untraced code that it calls.
    OwnTime,
    OffCpu,
    MoreCalls,
    /// In no one callee of the method.
    Spread,
    /// In one statement, wherever in the call it ran.
    Query,
    /// Waiting for a task that was running. The reasons inside that follow.
    Task,
    /// Waiting for a task that had not started.
    Queue,
    /// Between two stretches of a coroutine.
    Suspended,
}

struct Search<'a> {
    selection: &'a Selection,
    tree: &'a Tree,
    has_typical: bool,
    thread: &'a str,
    least_ns: u64,
    probe: ProbeCost,
    /// With their nodes, and with remarks that are made once each.
    found: Vec<(Reason, usize, &'static str)>,
}

fn extra(sides: &[Sums; 2], figure: fn(&Sums) -> u64) -> u64 {
    figure(&sides[SLOW]).saturating_sub(figure(&sides[TYPICAL]))
}

/// The reasons, each with its node.
pub(super) fn find(selection: &Selection, tree: &Tree, thread: &str, has_typical: bool) -> Vec<(Reason, usize)> {
    let difference = extra(&tree.nodes[ROOT].sides, |sums| sums.total_ns);
    let least_ns = (difference / LEAST_PART).max(1);
    let probe = ProbeCost::of(selection);
    let mut search = Search { selection, tree, has_typical, thread, least_ns, probe, found: Vec::new() };
    if difference > 0 {
        Stall::all().for_each(|stall| search.stall(stall));
        search.probes();
        let mut pending = Vec::from_iter([ROOT].into_iter().filter(|root| search.is_heavy(*root)));
        while let Some(node) = pending.pop() {
            pending.extend(search.running(node));
        }
    }
    search.found.sort_by_key(|(reason, node, _)| (Reverse(reason.extra_ns), *node));
    let mut made = vec![""];
    let with_remark = |(mut reason, node, remark): (Reason, usize, _)| {
        if !made.contains(&remark) {
            made.push(remark);
            reason.message += &format!(" {remark}");
        }
        (reason, node)
    };
    search.found.into_iter().map(with_remark).collect()
}

impl Search<'_> {
    fn name(&self, node: usize) -> String {
        short(self.selection.method(self.tree.nodes[node].method))
    }

    fn is_heavy(&self, node: usize) -> bool {
        !self.tree.is_counted_node(node) && self.all_extra(node) >= self.least_ns
    }

    /// The extra running time, less what the probes of calls that were counted in the typical call may have taken.
    fn beyond_probes(&self, node: usize, ns: fn(&Sums) -> u64, counted_node_calls: fn(&Sums) -> u64) -> u64 {
        let sides = &self.tree.nodes[node].sides;
        let calls = if self.has_typical { extra(sides, counted_node_calls) } else { 0 };
        extra(sides, ns).saturating_sub(self.probe.most_ns(calls))
    }

    fn all_extra(&self, node: usize) -> u64 {
        self.beyond_probes(node, |sums| sums.all_running_ns, |sums| sums.all_counted_node_calls)
    }

    fn probes(&mut self) {
        let sides = &self.tree.nodes[ROOT].sides;
        let ns = extra(sides, |sums| sums.all_running_ns) - self.all_extra(ROOT);
        if ns >= self.least_ns {
            let took = duration(ns);
            let calls = counted(sides[SLOW].all_counted_node_calls, "call");
            let what = format!("Up to {took} went to tracing {calls} of methods that were at other times only counted");
            let usual = count(sides[TYPICAL].all_counted_node_calls);
            self.say(ReasonKind::Probes, ROOT, ns, what, usual, "That would not happen untraced.");
        }
    }

    /// The deepest of a host's counted nodes that is sure to hold most of its extra time, or else the host.
    fn heaviest_counted_node(&self, host: usize, extra_ns: u64) -> usize {
        let holds_most = |node: &usize| {
            let sides = &self.tree.nodes[*node].sides;
            let ns = extra(sides, |sums| sums.all_running_ns);
            let more = Sampled { ns, variance: sides[SLOW].variance + sides[TYPICAL].variance };
            self.tree.is_counted_node(*node) && ns > extra_ns / 2 && more.is_certain()
        };
        let next = |node: &usize| self.tree.nodes[*node].children.iter().copied().find(holds_most);
        std::iter::successors(Some(host), next).last().unwrap_or(host)
    }

    /// Says in which counted node and in which untraced method a host's extra time lies, as far as any holds most of it.
    fn whereabouts(&self, host: usize, place: usize, extra_ns: u64) -> String {
        let sums = self.tree.nodes[place].sides[SLOW];
        let time = Sampled { ns: sums.all_running_ns, variance: sums.variance };
        let counted_node =
            (place != host).then(|| format!(" Of that, {time} was in {} or its callees.", self.name(place)));
        let mut callees = self.tree.untraced.iter();
        let untraced = callees.find(|((node, _), time)| *node == place && time.ns > extra_ns / 2 && time.is_certain());
        let untraced = untraced
            .map(|((_, callee), time)| format!(" Samples put {time} in {}.", short(self.selection.method(*callee))));
        counted_node.into_iter().chain(untraced).collect()
    }

    /// `usual` is how the typical call compares.
    fn say(
        &mut self,
        kind: ReasonKind,
        node: usize,
        extra_ns: u64,
        what: String,
        usual: String,
        remark: &'static str,
    ) -> &mut Reason {
        let method = |node: usize| self.selection.method(self.tree.nodes[node].method);
        let mut path: Vec<_> = self.tree.path(node).map(|node| qualified_name(method(node))).collect();
        path.reverse();
        let usual = if self.has_typical { format!(", against {usual} in the typical call") } else { String::new() };
        let message = format!("{what}{usual}.");
        self.found.push((
            Reason {
                kind,
                message,
                extra_ns,
                method: method(node).as_ref().into(),
                path,
                thread: self.thread.to_owned(),
            },
            node,
            remark,
        ));
        let last = self.found.len() - 1;
        &mut self.found[last].0
    }

    /// Many short stalls in different callees are one reason.
    fn stall(&mut self, stall: Stall) {
        let extra = |sides: &[Stalled; 2]| sides[SLOW].ns(stall).saturating_sub(sides[TYPICAL].ns(stall));
        let mut whole = [Stalled::default(); 2];
        self.tree
            .stalled
            .values()
            .for_each(|sides| [SLOW, TYPICAL].into_iter().for_each(|side| whole[side].absorb(&sides[side])));
        let most = self.tree.stalled.iter().max_by_key(|(node, sides)| (extra(sides), Reverse(**node)));
        let Some((&node, sides)) = most.filter(|_| extra(&whole) >= self.least_ns) else { return };
        let ns = whole[SLOW].ns(stall);
        let there_ns = sides[SLOW].ns(stall);
        let times = whole[SLOW].times(stall);
        let (kind, noun, remark) = match stall {
            Stall::GcPause => {
                (ReasonKind::GcPause, "pause", "A pause stops every thread, so the garbage may be another's.")
            }
            Stall::Wait(WaitKind::Monitor) => (ReasonKind::Lock, "wait", UNNAMED_LOCK),
            Stall::Wait(WaitKind::Sleep) => (ReasonKind::Sleep, "sleep", ""),
            Stall::Wait(WaitKind::Park) => (ReasonKind::Wait, "wait", UNNAMED_PARK),
            Stall::Wait(WaitKind::Io) => (ReasonKind::Io, "call", "That is a socket, a file or a pipe."),
            Stall::Wait(WaitKind::Gc) => {
                (ReasonKind::GcStall, "stall", "The heap was full, and ZGC had yet to free memory.")
            }
            Stall::Wait(WaitKind::Suspended) => {
                (ReasonKind::Suspended, "time", "A coroutine holds no thread meanwhile.")
            }
            Stall::Wait(WaitKind::Breakpoint) => {
                (ReasonKind::Wait, "stop", "That would not happen without the debugger.")
            }
            Stall::Wait(WaitKind::Recorder) => (ReasonKind::Recorder, "wait", "That would not happen untraced."),
            Stall::Wait(WaitKind::Wait | WaitKind::Other) | Stall::Idle => (ReasonKind::Wait, "wait", ""),
        };
        let times = if times > 1 { format!(" ({})", counted(times, noun)) } else { String::new() };
        let share = if there_ns < ns - ns / 20 { format!(", {} of it", duration(there_ns)) } else { String::new() };
        let what = format!("It spent {} {}{times}{share} in {}", duration(ns), stall.phrase(), self.name(node));
        self.say(kind, node, extra(&whole), what, time_or_none(whole[TYPICAL].ns(stall)), remark);
    }

    /// Explains a heavy node's running time, and returns the callees that are left to explain.
    fn running(&mut self, index: usize) -> Vec<usize> {
        let node = &self.tree.nodes[index];
        let [slow, typical] = node.sides;
        let above = self.tree.nodes[node.parent].sides;
        let name = self.name(index);
        let whole_extra = self.all_extra(index);
        let each = |sums: Sums| sums.all_running_ns as f64 / sums.calls as f64;
        let is_repeated = match typical.calls {
            0 => self.has_typical && slow.calls >= 10 * above[SLOW].calls,
            calls => slow.calls as f64 >= 1.5 * calls as f64 && each(slow) <= 2.0 * each(typical),
        };
        if is_repeated {
            let caller = self.name(node.parent);
            let calls = counted(slow.calls, "time");
            let took = duration(slow.total_ns);
            let what = format!("{caller} called {name} {calls}, for {took}");
            self.say(ReasonKind::MoreCalls, index, whole_extra, what, count(typical.calls), "");
            return Vec::new();
        }
        let children: Vec<_> = node.children.iter().copied().filter(|child| self.is_heavy(*child)).collect();
        let own_extra = self.beyond_probes(index, |sums| sums.hosted_ns, |sums| sums.counted_node_calls);
        let own_extra = Some(own_extra).filter(|ns| *ns >= self.least_ns);
        let held: u64 = children.iter().map(|child| self.all_extra(*child)).sum();
        if held + own_extra.unwrap_or(0) < whole_extra / 2 {
            let what = format!("{name} ran for {}, in no one callee above all", duration(slow.all_running_ns));
            self.say(ReasonKind::Spread, index, whole_extra, what, time_or_none(typical.all_running_ns), "");
            return Vec::new();
        }
        if let Some(own_extra) = own_extra {
            let took = duration(slow.hosted_ns);
            let clocks = self.selection.clocks();
            let (kind, verb, remark) = match clocks {
                Clocks::Wall => (
                    ReasonKind::OwnTime,
                    "spent",
                    "No noted wait or GC pause accounts for it; --clock dual tells work from time off the processor.",
                ),
                Clocks::Dual if extra(&node.sides, |sums| sums.cpu_ns) < own_extra / 4 => {
                    (ReasonKind::OffCpu, "spent", "It was mostly off the processor: in I/O, or waiting for a core.")
                }
                _ => (ReasonKind::OwnTime, "worked for", ""),
            };
            let cpu = if clocks == Clocks::Dual {
                format!(" ({} of CPU time)", duration(slow.cpu_ns))
            } else {
                String::new()
            };
            let any_counted = self.tree.counted.iter().any(|methods| !methods.is_empty());
            let callees = if any_counted { "counted or untraced" } else { "untraced" };
            let what = format!("{name} {verb} {took}{cpu} in its own code or in {callees} code that it calls");
            // The counted nodes' times have their probes in them.
            let with_probes = extra(&node.sides, |sums| sums.hosted_ns);
            let place = self.heaviest_counted_node(index, with_probes);
            let whereabouts = self.whereabouts(index, place, with_probes);
            self.say(kind, place, own_extra, what, time_or_none(typical.hosted_ns), remark).message += &whereabouts;
        }
        children
    }
}

pub(super) fn time_or_none(ns: u64) -> String {
    if ns == 0 { "none".into() } else { duration(ns) }
}
