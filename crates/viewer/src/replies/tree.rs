//! The heaviest part of a call tree, from the top down or from the bottom up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::str::FromStr;

use callreel_analysis::{CallTree, Caveat, Figures, MethodTable, NodeIndex};
use callreel_model::Times;
use foldhash::HashMap;
use serde_json::{Value, json};

use super::figures::{Errors, columns};
use super::marks::Marks;
use super::{Clock, id, notes};

/// All of the root's children are sent, up to this many, so that a table can reach the lightest.
const MOST_CHILDREN: usize = 5000;
/// Bounds the time of a bottom-up answer, in which one row may sum millions of paths.
const MOST_STEPS: usize = 20_000_000;
const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    Time(Clock),
    Calls,
}

impl FromStr for Weight {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "calls" { Ok(Self::Calls) } else { text.parse().map(Self::Time).or(Err("give wall, cpu or calls")) }
    }
}

struct Node {
    figures: Figures,
    /// With those of all the nodes under it.
    calls_within: u64,
    method: u32,
    parent: u32,
    /// The index after the last node under it.
    end: u32,
    /// Under another node of its method, whose total time holds its own.
    is_reentrant: bool,
    /// Some of its total time comes from sampled stacks.
    is_sampled: bool,
}

/// A call tree, depth first, by the page's method ids.
pub struct Paths {
    nodes: Vec<Node>,
    /// Of the nodes that have any.
    errors: HashMap<u32, Errors>,
    marks: Marks,
    caveats: Vec<Caveat>,
}

/// A row of an answer. Bottom up, it sums the nodes whose paths end alike.
#[derive(Default)]
struct Row {
    method: u32,
    weight: u64,
    figures: Figures,
    errors: Errors,
    is_sampled: bool,
    has_counted_caller: bool,
    /// Each node that is summed, and the node on its path that the row has reached.
    members: Vec<(u32, u32)>,
}

impl Paths {
    pub fn new(tree: &CallTree, names: &MethodTable, marks: Marks) -> Self {
        let ids: Vec<_> = tree.methods().all().iter().map(|method| id(names, method)).collect();
        let (mut nodes, mut path) = (Vec::<Node>::with_capacity(tree.nodes().len()), Vec::new());
        let mut errors = HashMap::default();
        let mut open_by_method = vec![0u32; names.all().len()];
        for (index, node) in (0..).zip(tree.nodes()) {
            let (method, parent) = (ids[node.method.get()], node.parent().map_or(NO_PARENT, |parent| parent.0));
            while let Some(left) = path.pop_if(|last| *last != parent) {
                open_by_method[nodes[left as usize].method as usize] -= 1;
            }
            let figures = Figures { calls: node.calls, inclusive: node.inclusive, exclusive: node.exclusive };
            let is_reentrant = open_by_method[method as usize] > 0;
            let sampled = tree.sampled(NodeIndex(index));
            let own = Errors::new(sampled.unwrap_or_default().error(), tree.exclusive_error(NodeIndex(index)));
            errors.extend((own != Errors::default()).then_some((index, own)));
            let (calls_within, is_sampled) = (node.calls, sampled.is_some());
            nodes.push(Node { figures, calls_within, method, parent, end: index + 1, is_reentrant, is_sampled });
            open_by_method[method as usize] += 1;
            path.push(index);
        }
        for index in (0..nodes.len()).rev() {
            let Node { parent, end, calls_within, .. } = nodes[index];
            if let Some(parent) = nodes.get_mut(parent as usize) {
                (parent.end, parent.calls_within) = (parent.end.max(end), parent.calls_within + calls_within);
            }
        }
        Self { nodes, errors, marks, caveats: tree.caveats() }
    }

    /// About `budget` rows under the one that `path` leads to, which comes first. Each follows its parent.
    pub fn json(&self, path: &[u32], is_bottom_up: bool, weight: Weight, budget: usize) -> Value {
        let children =
            |row: Option<&Row>| if is_bottom_up { self.callers(row, weight) } else { self.callees(row, weight) };
        let (mut below, mut root) = (children(None), Row::default());
        root.weight = below.iter().map(|row| row.weight).sum();
        let (whole, mut depth) = (root.weight, 0);
        while let Some(next) = path.get(depth).and_then(|method| below.iter().position(|row| row.method == *method)) {
            (root, depth) = (below.swap_remove(next), depth + 1);
            below = children(Some(&root));
        }
        let line = |parent: Option<usize>, row: &Row, children: usize| {
            // The row above all calls has no method. Bottom up, the calls are those of the outermost row's.
            let summed = row.members.first().map(|(summed, _)| self.nodes[*summed as usize].method);
            let bounds = |method| self.marks.of(method).bounds(row.figures.calls, row.has_counted_caller);
            let is_lower_bound = summed.is_some_and(bounds);
            let figures = columns(row.figures, is_lower_bound, row.errors);
            json!([parent, row.method, row.weight, figures, children, row.is_sampled])
        };
        let mut lines = vec![line(None, &root, below.len())];
        let budget = budget + below.len().min(MOST_CHILDREN);
        // The heaviest row that waits is sent next, and the root's children before all others.
        let (mut waiting, mut order, mut steps) = (Vec::new(), BinaryHeap::new(), 0);
        let mut parent = 0;
        loop {
            below.sort_unstable_by_key(|row| (Reverse(row.weight), row.method));
            for row in below.into_iter().take(MOST_CHILDREN) {
                order.push((parent == 0, row.weight, Reverse(waiting.len())));
                waiting.push((parent, row));
            }
            let Some((is_first_level, _, Reverse(next))) = order.pop() else { break };
            let (above, row) = std::mem::take(&mut waiting[next]);
            steps += row.members.len();
            if lines.len() > budget || (steps > MOST_STEPS && !is_first_level) {
                break;
            }
            (below, parent) = (children(Some(&row)), lines.len());
            lines.push(line(Some(above), &row, below.len()));
        }
        json!({"depth": depth, "whole": whole, "rows": lines, "notes": notes(&self.caveats)})
    }

    fn callees(&self, of: Option<&Row>, weight: Weight) -> Vec<Row> {
        let above = of.map(|row| row.members[0].0);
        let (first, end) = above.map_or((0, self.nodes.len() as u32), |at| (at + 1, self.nodes[at as usize].end));
        let has_counted_caller = of.is_some_and(|row| row.has_counted_caller || self.marks.of(row.method).is_counted);
        let within = |index: u32| (index < end).then_some(index);
        let rows = std::iter::successors(within(first), |index| within(self.nodes[*index as usize].end)).map(|index| {
            let Node { method, figures, calls_within, is_sampled, .. } = self.nodes[index as usize];
            let weight = if let Weight::Time(clock) = weight { clock.of(figures.inclusive) } else { calls_within };
            let errors = self.errors.get(&index).copied().unwrap_or_default();
            Row { method, weight, figures, errors, is_sampled, has_counted_caller, members: vec![(index, index)] }
        });
        rows.collect()
    }

    fn callers(&self, of: Option<&Row>, weight: Weight) -> Vec<Row> {
        let mut rows = HashMap::<u32, Row>::default();
        let mut add = |(summed, reached): (u32, u32)| {
            let Some(&Node { method, .. }) = self.nodes.get(reached as usize) else { return };
            let Node { figures, is_reentrant, is_sampled, .. } = self.nodes[summed as usize];
            let row = rows.entry(method).or_insert_with(|| {
                let has_counted_caller =
                    of.is_some_and(|row| row.has_counted_caller || self.marks.of(method).is_counted);
                Row { method, has_counted_caller, ..Row::default() }
            });
            row.weight += if let Weight::Time(clock) = weight { clock.of(figures.exclusive) } else { figures.calls };
            row.figures.absorb(&Figures {
                inclusive: if is_reentrant { Times::default() } else { figures.inclusive },
                ..figures
            });
            if let Some(&errors) = self.errors.get(&summed) {
                row.errors.absorb(&if is_reentrant { Errors { inclusive: [0.0; 2], ..errors } } else { errors });
            }
            row.is_sampled |= is_sampled;
            row.members.push((summed, reached));
        };
        match of {
            Some(row) => {
                row.members.iter().for_each(|&(summed, reached)| add((summed, self.nodes[reached as usize].parent)))
            }
            None => (0..self.nodes.len() as u32).for_each(|index| add((index, index))),
        }
        rows.into_values().collect()
    }
}
