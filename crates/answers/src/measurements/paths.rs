//! The call paths in which threads ran.
//!
//! A whole call tree can have millions of paths and takes several times as long to build as a profile. This one has
//! only the stacks that were current at evenly spaced moments, and those of every gap between events that is longer than
//! that spacing. Its paths are real, and its times are estimates.

use callreel_analysis::PathTree;

/// Beyond this many, time goes to the deepest path that is known.
const MAX_NODES: usize = 2_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PathNode {
    /// Always earlier in the list.
    pub parent: u32,
    pub method: u32,
    /// With this path as the whole stack, and the thread not stalled.
    pub running_ns: u64,
    /// Of the part of that time that comes from the samples of `--mode auto`.
    pub variance: f64,
}

pub(crate) struct Paths {
    /// The first is the root, which has no method.
    pub nodes: PathTree<(u32, u32), PathNode>,
}

impl Paths {
    pub const ROOT: u32 = 0;

    pub fn new() -> Self {
        Self { nodes: PathTree::with_root(PathNode::default(), MAX_NODES) }
    }

    pub fn child(&mut self, parent: u32, method: u32) -> u32 {
        let new = || PathNode { parent, method, ..PathNode::default() };
        self.nodes.child_within_limit((parent, method), new).map_or(parent, |child| child as u32)
    }

    pub fn add(&mut self, node: u32, ns: u64) {
        let sum = &mut self.nodes[node as usize].running_ns;
        *sum = sum.saturating_add(ns);
    }

    pub fn absorb(&mut self, other: Self) {
        if self.nodes.len() == 1 {
            *self = other;
            return;
        }
        let mut here = vec![Self::ROOT];
        for node in &other.nodes[1..] {
            let index = self.child(here[node.parent as usize], node.method);
            self.add(index, node.running_ns);
            here.push(index);
        }
    }
}
