//! The nodes of a tree of call paths, which are found by their parent and their last step.

use std::hash::Hash;
use std::ops::{Deref, DerefMut};

use foldhash::HashMap;

/// A node comes after its parent. `K` is a parent with a step, in whatever form the nodes have those.
pub struct PathTree<K, N> {
    nodes: Vec<N>,
    positions: HashMap<K, u32>,
    limit: usize,
}

impl<K, N> Default for PathTree<K, N> {
    fn default() -> Self {
        Self { nodes: Vec::new(), positions: HashMap::default(), limit: u32::MAX as usize }
    }
}

impl<K: Eq + Hash, N> PathTree<K, N> {
    /// The root is at position zero, and [`Self::child_within_limit`] stops at `limit` nodes.
    pub fn with_root(root: N, limit: usize) -> Self {
        Self { nodes: vec![root], positions: HashMap::default(), limit }
    }

    pub fn find(&self, key: &K) -> Option<usize> {
        self.positions.get(key).map(|position| *position as usize)
    }

    /// The position of a node, which `new` makes if there is none.
    #[inline]
    pub fn child(&mut self, key: K, new: impl FnOnce() -> N) -> usize {
        *self.positions.entry(key).or_insert_with(|| {
            self.nodes.push(new());
            self.nodes.len() as u32 - 1
        }) as usize
    }

    /// `None` for a new path in a full tree. Its time then belongs to its parent.
    pub fn child_within_limit(&mut self, key: K, new: impl FnOnce() -> N) -> Option<usize> {
        if self.nodes.len() < self.limit { Some(self.child(key, new)) } else { self.find(&key) }
    }

    /// Takes nodes that were moved or dropped outside the tree.
    pub fn of_nodes(nodes: Vec<N>, key: impl Fn(&N) -> K) -> Self {
        Self { positions: nodes.iter().map(key).zip(0..).collect(), nodes, ..Self::default() }
    }

    pub fn into_nodes(self) -> Vec<N> {
        self.nodes
    }
}

impl<K, N> Deref for PathTree<K, N> {
    type Target = [N];

    #[inline]
    fn deref(&self) -> &[N] {
        &self.nodes
    }
}

impl<K, N> DerefMut for PathTree<K, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [N] {
        &mut self.nodes
    }
}
