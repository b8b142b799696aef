//! Builds one worker's tree, and cuts it off at a lesser depth whenever it has too many paths.
//!
//! A node's calls and whole time do not depend on the nodes under it. Dropping the deep ones midway therefore leaves the
//! tree that the lesser depth would have given from the start, and the trace is read only once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex};
use callreel_source::{Progress, SourceError};
use foldhash::HashMap;

use super::{Above, Node, Nodes};
use crate::{Fold, Selection};

/// The depths at which a tree is cut off, tried in turn. The roots are always kept, so that no time is lost.
const DEPTHS: [usize; 8] = [usize::MAX, 128, 64, 48, 32, 16, 4, 1];
const DROPPED: u32 = u32::MAX;

/// Each worker's nodes by the selection's method indices, and the depth at which they had to be cut off.
/// `roots` has one for each of the trace's threads.
pub(super) fn build(
    selection: &Selection,
    roots: &[Above],
    max_paths: usize,
    progress: &dyn Progress,
) -> Result<(Vec<Vec<Node>>, Option<usize>), SourceError> {
    let shared_level = &AtomicUsize::new(0);
    let new_builder = || TreeBuilder {
        roots,
        nodes: Nodes::default(),
        path: Vec::new(),
        level: 0,
        shared_level,
        max_paths,
        beyond: 0,
    };
    let mut grown: Vec<_> =
        selection.fold(progress, new_builder)?.into_iter().map(|builder| builder.nodes.into_nodes()).collect();
    let mut level = shared_level.load(Relaxed);
    loop {
        if level > 0 {
            for nodes in &mut grown {
                cut_off(nodes, DEPTHS[level]);
                nodes.shrink_to_fit();
            }
        }
        if DEPTHS[level] == 1 || has_at_most(max_paths, &grown) {
            return Ok((grown, (level > 0).then_some(DEPTHS[level])));
        }
        level += 1;
    }
}

struct TreeBuilder<'a> {
    roots: &'a [Above],
    nodes: Nodes,
    /// The thread's root, then the open calls' nodes.
    path: Vec<Above>,
    /// A position in [`DEPTHS`].
    level: usize,
    /// The highest of any worker. A depth that is too great for one is too great for all together.
    shared_level: &'a AtomicUsize,
    max_paths: usize,
    /// Open calls that are too deep to have a node.
    beyond: usize,
}

impl TreeBuilder<'_> {
    #[cold]
    fn make_room(&mut self) {
        let depths = depths(&self.nodes);
        let fits = |most: usize| depths.iter().filter(|depth| **depth as usize <= most).count() <= self.max_paths;
        let last = DEPTHS.len() - 1;
        let level = (self.level + 1..last).find(|level| fits(DEPTHS[*level])).unwrap_or(last);
        self.cut_at(level.max(self.shared_level.fetch_max(level, Relaxed)));
    }

    fn cut_at(&mut self, level: usize) {
        let depth = DEPTHS[level];
        let open = self.path.len().saturating_sub(1);
        let mut nodes = std::mem::take(&mut self.nodes).into_nodes();
        let places = cut_off(&mut nodes, depth);
        self.path.truncate(depth + 1);
        self.path.iter_mut().skip(1).for_each(|Above(node)| *node = places[*node as usize]);
        self.level = level;
        self.beyond += open.saturating_sub(depth);
        self.nodes = Nodes::of(nodes);
    }
}

impl CallSink for TreeBuilder<'_> {
    #[inline]
    fn enter(&mut self, call: &Call) {
        if self.path.len() > DEPTHS[self.level] {
            self.beyond += 1;
            return;
        }
        self.path.push(Above(self.nodes.callee(self.path[self.path.len() - 1], call.method)));
        if self.nodes.len() > self.max_paths && DEPTHS[self.level] > 1 {
            self.make_room();
        }
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        if self.beyond > 0 {
            self.beyond -= 1;
        } else if let Some(Above(index)) = self.path.pop() {
            let node = &mut self.nodes[index as usize];
            node.calls += 1;
            node.inclusive = node.inclusive.plus(exit.at.since(call.entered));
        }
    }
}

impl Fold for TreeBuilder<'_> {
    fn begin(&mut self, thread: ThreadIndex) {
        self.beyond = 0;
        self.path.clear();
        self.path.push(self.roots[thread.get()]);
        let level = self.shared_level.load(Relaxed);
        if level > self.level {
            self.cut_at(level);
        }
    }
}

/// A root's is 1.
fn depths(nodes: &[Node]) -> Vec<u32> {
    let mut depths = Vec::with_capacity(nodes.len());
    nodes.iter().for_each(|node| depths.push(node.parent().map_or(1, |parent| depths[parent.get()] + 1)));
    depths
}

/// Drops the nodes below `depth`, and returns the new index of each.
fn cut_off(nodes: &mut Vec<Node>, depth: usize) -> Vec<u32> {
    let mut places = depths(nodes);
    let mut kept = 0;
    for index in 0..nodes.len() {
        if places[index] as usize > depth {
            places[index] = DROPPED;
            continue;
        }
        let node = nodes[index];
        let above = node.parent().map_or(node.above, |parent| Above(places[parent.get()]));
        nodes[kept] = Node { above, ..node };
        places[index] = kept as u32;
        kept += 1;
    }
    nodes.truncate(kept);
    places
}

/// Counts a path once however many workers met it, so that the answer is the same on every run.
fn has_at_most(paths: usize, grown: &[Vec<Node>]) -> bool {
    let mut distinct = HashMap::default();
    let mut fits = |nodes: &Vec<Node>| {
        let mut numbers: Vec<u32> = Vec::with_capacity(nodes.len());
        nodes.iter().all(|node| {
            let above = node.parent().map_or(node.above, |parent| Above(numbers[parent.get()]));
            let next = distinct.len();
            numbers.push(*distinct.entry((above, node.method)).or_insert(next as u32));
            distinct.len() <= paths
        })
    };
    grown.iter().map(Vec::len).sum::<usize>() <= paths || grown.iter().all(&mut fits)
}
