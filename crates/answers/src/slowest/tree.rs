//! The trees of two calls, merged by path.

use callreel_analysis::{Event, Restriction, Selection, Walk};
use callreel_model::{Clocks, MethodIndex, Times};
use callreel_source::SourceError;
use foldhash::HashMap;

use super::pick::Spotted;
use crate::stalls::{Stalled, Stalls};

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
    /// Its own CPU time, if the trace has both clocks.
    pub cpu_ns: u64,
    /// The running time at and under it.
    pub all_running_ns: u64,
}

pub(super) struct Node {
    /// Always earlier in the list. The root is its own parent.
    pub parent: usize,
    pub method: MethodIndex,
    pub children: Vec<usize>,
    pub sides: [Sums; 2],
}

pub(super) struct Tree {
    pub nodes: Vec<Node>,
    /// By node. They are part of its own time.
    pub stalled: HashMap<usize, [Stalled; 2]>,
    indices: HashMap<(usize, MethodIndex), usize>,
}

impl Tree {
    pub fn new(method: MethodIndex) -> Self {
        let root = Node { parent: ROOT, method, children: Vec::new(), sides: Default::default() };
        Self { nodes: vec![root], stalled: HashMap::default(), indices: HashMap::default() }
    }

    fn child(&mut self, parent: usize, method: MethodIndex) -> Option<usize> {
        let (known, next) = (self.indices.get(&(parent, method)).copied(), self.nodes.len());
        if known.is_some() || next == MAX_NODES {
            return known;
        }
        self.indices.insert((parent, method), next);
        self.nodes[parent].children.push(next);
        self.nodes.push(Node { parent, method, children: Vec::new(), sides: Default::default() });
        Some(next)
    }

    pub fn add(
        &mut self,
        side: usize,
        selection: &Selection,
        call: &Spotted,
        stalls: &Stalls,
    ) -> Result<(), SourceError> {
        let (clocks, recorded) = (selection.clocks(), selection.trace().facts().clocks);
        let [from_ns, until_ns] = [call.entered, call.exit.at].map(|at| Some(at.main_ns(recorded)));
        let mut walk = Walk::new(selection, Restriction { threads: Some(vec![call.thread]), from_ns, until_ns });
        let (mut stalls, mut latest) = (stalls.of(call.thread), call.entered);
        // The open calls' nodes, and how many deeper ones have none.
        let (mut path, mut beyond) = (Vec::<usize>::new(), 0);
        'events: while let Some(batch) = walk.next_batch()? {
            for event in batch.events {
                let at = match event {
                    Event::Enter(entered) => entered.entered,
                    Event::Exit(_, exit) => exit.at,
                };
                if let Some(&node) = path.last() {
                    let (from, until) = (latest.main_ns(clocks), at.main_ns(clocks));
                    let stalled = (until > stalls.next_start()).then(|| stalls.between(from, until));
                    self.add_gap(side, node, at.since(latest), stalled.filter(|it| it.total_ns() > 0), clocks);
                    latest = at;
                }
                match (event, path.last()) {
                    (Event::Enter(it), None) if (it.method, it.entered) == (call.method, call.entered) => {
                        path.push(ROOT)
                    }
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
                        // A coarse clock gives an earlier call of no length the same start.
                        self.nodes[node].sides[side].calls += u64::from(node != ROOT || at == call.exit.at);
                        if node == ROOT && at == call.exit.at {
                            break 'events;
                        }
                    }
                }
            }
        }
        for index in (1..self.nodes.len()).rev() {
            let (Sums { total_ns, all_running_ns, .. }, parent) =
                (self.nodes[index].sides[side], self.nodes[index].parent);
            self.nodes[parent].sides[side].total_ns += total_ns;
            self.nodes[parent].sides[side].all_running_ns += all_running_ns;
        }
        Ok(())
    }

    fn add_gap(&mut self, side: usize, node: usize, gap: Times, stalled: Option<Stalled>, clocks: Clocks) {
        let sums = &mut self.nodes[node].sides[side];
        let running_ns = gap.main_ns(clocks) - stalled.map_or(0, |stalled| stalled.total_ns());
        sums.total_ns += gap.main_ns(clocks);
        sums.running_ns += running_ns;
        sums.all_running_ns += running_ns;
        sums.cpu_ns += gap.cpu_ns;
        if let Some(stalled) = stalled {
            self.stalled.entry(node).or_default()[side].absorb(&stalled);
        }
    }

    /// The node, then its callers up to the root.
    pub fn path(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| (*node != ROOT).then(|| self.nodes[*node].parent))
    }
}
