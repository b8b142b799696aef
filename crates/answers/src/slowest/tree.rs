//! The trees of two calls, merged by path.
//!
//! A method that `--mode auto` counted during either call may be traced in the other. So that both trees have one shape,
//! such methods are only *counted nodes* under a *host*, the nearest caller that was traced throughout, and the traced methods
//! that they call are the host's callees. A host's time with that of its counted nodes is exact in both calls.

use std::collections::BTreeMap;

use callreel_analysis::{Event, FrameKind, PathTree, Restriction, Sample, SampledStacks, Selection, Walk};
use callreel_model::note::{Span, WaitKind};
use callreel_model::{Call, Clocks, MethodIndex, Times};
use callreel_source::SourceError;
use foldhash::{HashMap, HashSet};

use super::counted::{counted_during, samples_in};
use super::pick::Spotted;
use crate::sampled::Sampled;
use crate::stalls::{Stall, Stalled, Stalls};

pub(super) const SLOW: usize = 0;
pub(super) const TYPICAL: usize = 1;
pub(super) const ROOT: usize = 0;
/// Beyond these, calls count as their callers' own time.
const MAX_NODES: usize = 500_000;
const MAX_DEPTH: usize = 2000;

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub calls: u64,
    pub total_ns: u64,
    /// Its own time without its stalls.
    pub running_ns: u64,
    /// Of a host: the same with its counted nodes.
    pub hosted_ns: u64,
    /// The CPU time of that, if the trace has both clocks.
    pub cpu_ns: u64,
    /// The running time at and under it.
    pub all_running_ns: u64,
    /// Of a host: the calls of its counted nodes that were traced.
    pub counted_node_calls: u64,
    /// Those at and under it.
    pub all_counted_node_calls: u64,
    /// Of a counted node: that of the sampled time at and under it.
    pub variance: f64,
}

pub(super) struct Node {
    /// Always earlier in the list. The root is its own parent.
    pub parent: usize,
    pub method: MethodIndex,
    /// The node itself, unless it is a counted node.
    pub host: usize,
    pub children: Vec<usize>,
    pub sides: [Sums; 2],
}

pub(super) struct Tree {
    pub nodes: PathTree<(usize, MethodIndex), Node>,
    /// By node. They are part of its own time.
    pub stalled: HashMap<usize, [Stalled; 2]>,
    /// The slow call's running time in untraced code, by node and by the untraced method that it called.
    pub untraced: BTreeMap<(usize, MethodIndex), Sampled>,
    /// The methods that were counted during each call.
    pub counted: [HashSet<MethodIndex>; 2],
}

impl Tree {
    pub fn new(selection: &Selection, slow: &Spotted, typical: Option<&Spotted>) -> Self {
        let root =
            Node { parent: ROOT, method: slow.method, host: ROOT, children: Vec::new(), sides: Default::default() };
        let counted =
            [Some(slow), typical].map(|call| call.map(|it| counted_during(selection, it)).unwrap_or_default());
        Self {
            nodes: PathTree::with_root(root, MAX_NODES),
            stalled: HashMap::default(),
            untraced: BTreeMap::new(),
            counted,
        }
    }

    pub fn is_counted_node(&self, node: usize) -> bool {
        self.nodes[node].host != node
    }

    fn child(&mut self, caller: usize, method: MethodIndex) -> Option<usize> {
        let host = self.nodes[caller].host;
        let is_counted_node = self.counted.iter().any(|counted| counted.contains(&method));
        let parent = if is_counted_node { caller } else { host };
        let next = self.nodes.len();
        let host = if is_counted_node { host } else { next };
        let new = || Node { parent, method, host, children: Vec::new(), sides: Default::default() };
        let child = self.nodes.child_within_limit((parent, method), new)?;
        if child == next {
            self.nodes[parent].children.push(child);
        }
        Some(child)
    }

    pub fn add(
        &mut self,
        side: usize,
        selection: &Selection,
        call: &Spotted,
        stalls: &Stalls,
    ) -> Result<(), SourceError> {
        self.add_stretch(side, selection, (ROOT, call), stalls)?;
        self.nodes[ROOT].sides[side].calls = 1;
        let suspended = selection.suspended_calls()?;
        let mut pending = Vec::from_iter(suspended.get(call.thread, call.id).map(|whole| (ROOT, whole)));
        while let Some((node, whole)) = pending.pop() {
            for later in &whole.stretches[1..] {
                let Call { id, method, entered, .. } = later.call;
                let stretch = Spotted { thread: later.thread, id, method, entered, exit: later.exit, ns: 0 };
                self.add_stretch(side, selection, (node, &stretch), stalls)?;
            }
            for gap in suspended.gaps(whole) {
                let waited = Span::between(gap.span.end_ns() - gap.own_ns, gap.span.end_ns());
                let ns = selection.clip(waited).map_or(0, |span| span.duration_ns);
                self.stalled.entry(node).or_default()[side].add(
                    Stall::Wait(WaitKind::Suspended),
                    ns,
                    gap.callee.is_none().into(),
                );
                self.nodes[node].sides[side].total_ns += ns;
                if let Some(callee) = gap.callee {
                    let method = callee.first().call.method;
                    let child =
                        (!selection.is_hidden(method)).then(|| self.child(node, selection.translate(method))).flatten();
                    pending.push((child.unwrap_or(node), callee));
                }
            }
        }
        self.sum_up(side);
        Ok(())
    }

    /// Adds the stretch's own time to `root`, and its callees beneath that.
    fn add_stretch(
        &mut self,
        side: usize,
        selection: &Selection,
        (root, call): (usize, &Spotted),
        stalls: &Stalls,
    ) -> Result<(), SourceError> {
        let clocks = selection.clocks();
        let recorded = selection.trace().facts().clocks;
        let [from_ns, until_ns] = [call.entered, call.exit.at].map(|at| Some(at.main_ns(recorded)));
        let mut walk = Walk::new(selection, Restriction { threads: Some(vec![call.thread]), from_ns, until_ns });
        let mut ahead = stalls.of(call.thread);
        let mut latest = call.entered;
        ahead.skip_to(latest.main_ns(clocks));
        let mut samples = samples_in(selection, call)?.into_iter().peekable();
        let mut placed = Vec::new();
        // The open calls' nodes, and how many deeper ones have none.
        let mut path = Vec::<usize>::new();
        let mut beyond = 0;
        'events: while let Some(batch) = walk.next_batch()? {
            for event in batch.events {
                let at = match event {
                    Event::Enter(entered) => entered.entered,
                    Event::Exit(_, exit) => exit.at,
                };
                if let Some(&node) = path.last() {
                    let from = latest.main_ns(clocks);
                    let until = at.main_ns(clocks);
                    let stalled = (until > ahead.next_start()).then(|| ahead.between(from, until));
                    self.add_gap(side, node, at.since(latest), stalled.filter(|it| it.total_ns() > 0), clocks);
                    while let Some(sample) = samples.next_if(|sample| sample.moment_ns() < at.wall_ns) {
                        placed.push((sample, node));
                    }
                    latest = at;
                }
                match (event, path.last()) {
                    (Event::Enter(it), None) if it.id == call.id => path.push(root),
                    (_, None) => {}
                    (Event::Enter(it), Some(&parent)) => {
                        let node =
                            if beyond == 0 && path.len() < MAX_DEPTH { self.child(parent, it.method) } else { None };
                        beyond += u32::from(node.is_none());
                        path.extend(node);
                    }
                    (Event::Exit(..), Some(_)) if beyond > 0 => beyond -= 1,
                    (Event::Exit(..), Some(&node)) => {
                        path.pop();
                        if path.is_empty() {
                            break 'events;
                        }
                        self.nodes[node].sides[side].calls += 1;
                        let host = self.nodes[node].host;
                        self.nodes[host].sides[side].counted_node_calls += u64::from(host != node);
                        self.nodes[host].sides[side].all_counted_node_calls += u64::from(host != node);
                    }
                }
            }
        }
        stalls.check()?;
        self.divide(side, selection.sampled_stacks()?, placed, clocks);
        Ok(())
    }

    fn sum_up(&mut self, side: usize) {
        for index in (1..self.nodes.len()).rev() {
            let sums = self.nodes[index].sides[side];
            let parent = self.nodes[index].parent;
            let is_under_counted = self.is_counted_node(parent);
            let above = &mut self.nodes[parent].sides[side];
            above.total_ns += sums.total_ns;
            above.all_running_ns += sums.all_running_ns;
            above.all_counted_node_calls += sums.all_counted_node_calls;
            above.variance += if is_under_counted { sums.variance } else { 0.0 };
        }
    }

    /// Moves own time to the counted methods that samples and waits show. Each sample comes with the node that was open.
    fn divide(&mut self, side: usize, stacks: &SampledStacks, mut placed: Vec<(Sample, usize)>, clocks: Clocks) {
        placed.retain(|(sample, node)| stacks.stack(sample).traced().next_back() == Some(self.nodes[*node].method));
        let nodes: HashMap<_, _> = placed.iter().map(|(sample, node)| (stacks.stack(sample), *node)).collect();
        let own = |node: usize| {
            let paused_ns = self.stalled.get(&node).map_or(0, |sides| sides[side].ns(Stall::GcPause));
            let ns = self.nodes[node].sides[side].total_ns - paused_ns;
            Times { wall_ns: ns, cpu_ns: ns }
        };
        let samples = placed.iter().map(|(sample, _)| sample);
        for share in stacks.shares(samples, |_, stack| nodes.get(stack).copied(), own) {
            let Some(giver) = share.group else { continue };
            let mut taker = giver;
            for frame in share.stack.tail().iter().filter(|frame| frame.kind == FrameKind::Counted) {
                if self.counted[side].contains(&frame.method) {
                    taker = self.child(taker, frame.method).unwrap_or(taker);
                }
            }
            let time = Sampled::of(&share, clocks);
            match share.wait {
                Some(kind) => self.move_wait(side, [giver, taker], Stall::Wait(kind), time.ns),
                None => self.move_running(side, [giver, taker], time),
            }
            if let Some(callee) = share.stack.untraced_callee().filter(|_| side == SLOW && share.wait.is_none()) {
                self.untraced.entry((taker, callee)).or_default().absorb(time);
            }
        }
    }

    fn move_wait(&mut self, side: usize, [giver, taker]: [usize; 2], stall: Stall, ns: u64) {
        let ns = self.stalled.entry(giver).or_default()[side].take(stall, ns);
        self.stalled.entry(taker).or_default()[side].add(stall, ns, 0);
        self.nodes[giver].sides[side].total_ns -= ns;
        self.nodes[taker].sides[side].total_ns += ns;
    }

    fn move_running(&mut self, side: usize, [giver, taker]: [usize; 2], time: Sampled) {
        if giver == taker {
            return;
        }
        let from = &mut self.nodes[giver].sides[side];
        let ns = time.ns.min(from.running_ns);
        for sum in [&mut from.total_ns, &mut from.running_ns, &mut from.all_running_ns] {
            *sum -= ns;
        }
        let to = &mut self.nodes[taker].sides[side];
        for sum in [&mut to.total_ns, &mut to.running_ns, &mut to.all_running_ns] {
            *sum += ns;
        }
        to.variance += time.variance;
    }

    fn add_gap(&mut self, side: usize, node: usize, gap: Times, stalled: Option<Stalled>, clocks: Clocks) {
        let sums = &mut self.nodes[node].sides[side];
        let running_ns = gap.main_ns(clocks) - stalled.map_or(0, |stalled| stalled.total_ns());
        sums.total_ns += gap.main_ns(clocks);
        sums.running_ns += running_ns;
        sums.all_running_ns += running_ns;
        let host = self.nodes[node].host;
        self.nodes[host].sides[side].hosted_ns += running_ns;
        self.nodes[host].sides[side].cpu_ns += gap.cpu_ns;
        if let Some(stalled) = stalled {
            self.stalled.entry(node).or_default()[side].absorb(&stalled);
        }
    }

    /// The node, then its callers up to the root.
    pub fn path(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| (*node != ROOT).then(|| self.nodes[*node].parent))
    }
}
