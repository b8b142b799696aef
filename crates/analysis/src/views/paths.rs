//! The heaviest part of a call tree, from the top down or from the bottom up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use callreel_model::{Clocks, Method, MethodIndex, Times};
use callreel_source::{Progress, SourceError};
use foldhash::HashMap;

use super::Layout;
use super::row::TreeRow;
use crate::{CallTree, Figures, NodeIndex, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// On the main one of these clocks.
    Time(Clocks),
    Calls,
}

/// Which rows are wanted.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// The methods that lead to the first row.
    pub path: &'a [&'a Method],
    pub is_bottom_up: bool,
    pub weight: Weight,
    pub rows: usize,
    /// For a table that is unfolded by hand. It gets so many of the first row's children before any other row, and must
    /// come quickly.
    pub first_children: Option<usize>,
    /// Top down, the paths to these methods come first. Bottom up, they are the only ones to start from.
    pub sought: Option<&'a dyn Fn(&Method) -> bool>,
}

/// For an interactive table. Bottom up, one row may sum millions of paths.
const MOST_STEPS: usize = 20_000_000;

pub struct Branch<'a> {
    /// How much of the path leads to the first row.
    pub depth: usize,
    pub whole: u64,
    /// How many rows of the whole tree are sought.
    pub found: usize,
    /// Each follows its parent. The first stands for all calls, unless a path leads to it.
    pub rows: Vec<BranchRow<'a>>,
}

pub struct BranchRow<'a> {
    pub row: TreeRow<'a>,
    pub method: Option<&'a Method>,
    pub figures: Figures,
    pub weight: u64,
    /// With those that were left out.
    pub children: usize,
    pub child_weight: u64,
}

/// A call tree, with what it takes to go through it in both directions.
#[derive(Default)]
pub struct Paths {
    tree: CallTree,
    /// One for each of the tree's nodes.
    extents: Vec<Extent>,
}

struct Extent {
    /// With those of all the nodes under it.
    calls_within: u64,
    /// The index after the last node under it.
    end: u32,
    /// Under another node of its method, whose total time holds its own.
    is_reentrant: bool,
}

/// Bottom up, it sums the nodes whose paths end alike.
#[derive(Default)]
struct Sum {
    method: MethodIndex,
    weight: u64,
    figures: Figures,
    /// The squared errors of the inclusive and the exclusive time, each on the wall and the CPU clock.
    squared_errors: [[f64; 2]; 2],
    is_sampled: bool,
    has_counted_caller: bool,
    /// Each node that is summed, and the node on its path that the sum has reached.
    members: Vec<(NodeIndex, NodeIndex)>,
}

impl Paths {
    pub fn tree(&self) -> &CallTree {
        &self.tree
    }

    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        self.tree.add(selection, progress)?;
        let tree = &self.tree;
        let nodes = tree.nodes();
        let mut extents = Vec::with_capacity(nodes.len());
        let mut path = Vec::new();
        let mut open_by_method = vec![0u32; tree.methods().all().len()];
        for (index, node) in (0..).zip(nodes) {
            while let Some(left) = path.pop_if(|last| Some(*last) != node.parent()) {
                open_by_method[nodes[left.get()].method.get()] -= 1;
            }
            let open = &mut open_by_method[node.method.get()];
            extents.push(Extent { calls_within: node.calls, end: index + 1, is_reentrant: *open > 0 });
            *open += 1;
            path.push(NodeIndex(index));
        }
        for (index, node) in nodes.iter().enumerate().rev() {
            let Extent { end, calls_within, .. } = extents[index];
            if let Some(parent) = node.parent().map(|parent| &mut extents[parent.get()]) {
                parent.end = parent.end.max(end);
                parent.calls_within += calls_within;
            }
        }
        self.extents = extents;
        Ok(())
    }

    pub fn heaviest(&self, wanted: Wanted, layout: &Layout) -> Branch<'_> {
        let Wanted { path, is_bottom_up, weight, first_children, .. } = wanted;
        let is_interactive = first_children.is_some();
        let children =
            |of: Option<&Sum>| if is_bottom_up { self.callers(of, weight) } else { self.callees(of, weight) };
        let mut below = children(None);
        let whole = below.iter().map(|sum| sum.weight).fold(0, u64::saturating_add);
        let is_sought: Vec<_> =
            self.tree.methods().all().iter().map(|method| wanted.sought.is_some_and(|it| it(method))).collect();
        let mut found_before = Vec::new();
        if is_bottom_up {
            below.retain(|sum| wanted.sought.is_none() || is_sought[sum.method.get()]);
        } else if wanted.sought.is_some() {
            found_before = self.count_before(&is_sought);
        }
        let found = found_before.last().map_or(below.len(), |found| *found as usize);
        let leads_to_sought = |sum: &Sum| {
            let node = sum.members[0].0.get();
            !found_before.is_empty() && found_before[self.extents[node].end as usize] > found_before[node]
        };
        let mut first = Sum { weight: whole, ..Sum::default() };
        let mut depth = 0;
        for method in path.iter().map(|method| self.tree.methods().find(method)) {
            let Some(next) = below.iter().position(|sum| Some(sum.method) == method) else { break };
            first = below.swap_remove(next);
            below = children(Some(&first));
            depth += 1;
        }
        let mut rows = vec![self.row(&first, 0, None, &below, layout)];
        let most_children = first_children.unwrap_or(wanted.rows);
        let most_rows = wanted.rows.saturating_add(below.len().min(first_children.unwrap_or(0)));
        let mut waiting = Vec::new();
        let mut order = BinaryHeap::new();
        let mut steps = 0;
        loop {
            let parent = rows.len() - 1;
            // Without this, one long chain of callers would fill a short list.
            let divisor = if is_interactive { 1 } else { rows[parent].row.depth as u64 + 1 };
            below.sort_unstable_by_key(|sum| (!leads_to_sought(sum), Reverse(sum.weight), sum.method));
            for sum in below.into_iter().take(most_children) {
                order.push((
                    is_interactive && parent == 0,
                    leads_to_sought(&sum),
                    sum.weight / divisor,
                    Reverse(waiting.len()),
                ));
                waiting.push((parent, sum));
            }
            let Some((comes_first, _, _, Reverse(next))) = order.pop() else { break };
            let (above, sum) = std::mem::take(&mut waiting[next]);
            steps += sum.members.len();
            if rows.len() > most_rows || is_interactive && steps > MOST_STEPS && !comes_first {
                break;
            }
            below = children(Some(&sum));
            rows.push(self.row(&sum, rows.len(), Some(&rows[above].row), &below, layout));
        }
        Branch { depth, whole, found, rows }
    }

    /// For each node, and for the end, how many nodes of these methods come before it.
    fn count_before(&self, methods: &[bool]) -> Vec<u32> {
        let counts = self.tree.nodes().iter().scan(0, |count, node| {
            *count += u32::from(methods[node.method.get()]);
            Some(*count)
        });
        std::iter::once(0).chain(counts).collect()
    }

    fn row(&self, sum: &Sum, id: usize, parent: Option<&TreeRow>, children: &[Sum], layout: &Layout) -> BranchRow<'_> {
        let tree = &self.tree;
        // Bottom up, the figures are those of the outermost row's method.
        let summed = sum.members.first().map(|(summed, _)| tree.nodes()[summed.get()].method);
        let method = summed.map(|_| &tree.methods()[sum.method]);
        let errors = sum.squared_errors.map(|squares| {
            let [wall_ns, cpu_ns] = squares.map(|square| square.sqrt().round() as u64);
            Some(Times { wall_ns, cpu_ns })
        });
        // The traced calls that a counted call made are under its nearest traced caller.
        let is_bounded = |method| tree.is_counted(method) || tree.is_lower_bound(method) || sum.has_counted_caller;
        let row = TreeRow {
            id,
            parent: parent.map(|parent| parent.id),
            depth: parent.map_or(0, |parent| parent.depth + 1),
            method: method.map(Into::into).unwrap_or_default(),
            calls: layout.calls(sum.figures.calls),
            interpolated: summed.is_some_and(|method| tree.is_interpolated(method)),
            sampled: sum.is_sampled,
            lower_bound: summed.is_some_and(is_bounded) || sum.is_sampled && sum.figures.calls == 0,
            times: layout.times(&sum.figures, errors),
        };
        let child_weight = children.iter().map(|child| child.weight).fold(0, u64::saturating_add);
        BranchRow { row, method, figures: sum.figures, weight: sum.weight, children: children.len(), child_weight }
    }

    /// With `is_inside`, the sum has the node's inclusive time already.
    fn add_node(&self, sum: &mut Sum, index: NodeIndex, is_inside: bool) {
        let node = &self.tree.nodes()[index.get()];
        let sampled = self.tree.sampled(index);
        let unless_inside = |time: Times| if is_inside { Times::default() } else { time };
        let inclusive = unless_inside(node.inclusive);
        sum.figures.absorb(&Figures { calls: node.calls, inclusive, exclusive: node.exclusive });
        sum.is_sampled |= sampled.is_some();
        let errors = [unless_inside(sampled.unwrap_or_default().error()), self.tree.exclusive_error(index)];
        for (squares, error) in sum.squared_errors.iter_mut().zip(errors) {
            squares[0] += (error.wall_ns as f64).powi(2);
            squares[1] += (error.cpu_ns as f64).powi(2);
        }
    }

    fn callees(&self, of: Option<&Sum>, weight: Weight) -> Vec<Sum> {
        let above = of.map(|sum| sum.members[0].0);
        let (first, end) = above.map_or((0, self.extents.len() as u32), |at| (at.0 + 1, self.extents[at.get()].end));
        let has_counted_caller = of.is_some_and(|sum| sum.has_counted_caller || self.tree.is_counted(sum.method));
        let within = |index: u32| (index < end).then_some(NodeIndex(index));
        let sums = std::iter::successors(within(first), |index| within(self.extents[index.get()].end)).map(|index| {
            let node = &self.tree.nodes()[index.get()];
            let weight = match weight {
                Weight::Time(clocks) => node.inclusive.main_ns(clocks),
                Weight::Calls => self.extents[index.get()].calls_within,
            };
            let members = vec![(index, index)];
            let mut sum = Sum { method: node.method, weight, has_counted_caller, members, ..Sum::default() };
            self.add_node(&mut sum, index, false);
            sum
        });
        sums.collect()
    }

    fn callers(&self, of: Option<&Sum>, weight: Weight) -> Vec<Sum> {
        let nodes = self.tree.nodes();
        let mut sums = HashMap::<_, Sum>::default();
        let add = |(summed, reached): (NodeIndex, NodeIndex)| {
            let method = nodes[reached.get()].method;
            let sum = sums.entry(method).or_insert_with(|| {
                let has_counted_caller = of.is_some_and(|sum| sum.has_counted_caller || self.tree.is_counted(method));
                Sum { method, has_counted_caller, ..Sum::default() }
            });
            sum.weight = sum.weight.saturating_add(match weight {
                Weight::Time(clocks) => nodes[summed.get()].exclusive.main_ns(clocks),
                Weight::Calls => nodes[summed.get()].calls,
            });
            self.add_node(sum, summed, self.extents[summed.get()].is_reentrant);
            sum.members.push((summed, reached));
        };
        let step_out = |&(summed, reached): &(NodeIndex, NodeIndex)| Some((summed, nodes[reached.get()].parent()?));
        match of {
            Some(sum) => sum.members.iter().filter_map(step_out).for_each(add),
            None => (0..nodes.len() as u32).map(|index| (NodeIndex(index), NodeIndex(index))).for_each(add),
        }
        sums.into_values().collect()
    }
}
