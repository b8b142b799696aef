//! The call trees of an old and a new trace laid over each other, for flame graphs of what changed.

use callreel_model::Method;
use callreel_source::{Progress, SourceError};
use foldhash::HashMap;

use crate::{CallTree, Caveat, Selection};

#[derive(Clone, Copy, Debug)]
pub struct PairedNode {
    /// Always earlier in the list.
    pub parent: Option<usize>,
    /// The number that was given to its method.
    pub name: usize,
    /// Inclusive on each side's main clock, old and new.
    pub ns: [u64; 2],
}

impl PairedNode {
    fn change(&self) -> f64 {
        self.ns[1] as f64 - self.ns[0] as f64
    }
}

#[derive(Default)]
pub struct TreePair {
    nodes: Vec<PairedNode>,
    indices: HashMap<(Option<usize>, usize), usize>,
    caveats: Vec<Caveat>,
    has_old: bool,
}

impl TreePair {
    /// Takes the old trace, and then the new one. Methods are the same if `name` gives them the same number.
    pub fn add(
        &mut self,
        selection: &Selection,
        name: impl FnMut(&Method) -> usize,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        let (side, mut tree) = (usize::from(std::mem::replace(&mut self.has_old, true)), CallTree::default());
        tree.add(selection, progress)?;
        self.caveats.extend(tree.caveats());
        self.caveats.dedup();
        let names: Vec<_> = tree.methods().all().iter().map(name).collect();
        let mut here = Vec::with_capacity(tree.nodes().len());
        for node in tree.nodes() {
            let (parent, name) = (node.parent().map(|parent| here[parent.get()]), names[node.method.get()]);
            let index = *self.indices.entry((parent, name)).or_insert_with(|| {
                self.nodes.push(PairedNode { parent, name, ns: [0; 2] });
                self.nodes.len() - 1
            });
            let sum = &mut self.nodes[index].ns[side];
            *sum = sum.saturating_add(node.inclusive.main_ns(selection.clocks()));
            here.push(index);
        }
        Ok(())
    }

    pub fn nodes(&self) -> &[PairedNode] {
        &self.nodes
    }

    /// The time of all roots, old and new.
    pub fn whole_ns(&self) -> [u64; 2] {
        let roots = || self.nodes.iter().filter(|node| node.parent.is_none());
        [0, 1].map(|side| roots().map(|root| root.ns[side]).fold(0, u64::saturating_add))
    }

    /// What the trees leave out. The selections have their own caveats.
    pub fn caveats(&self) -> &[Caveat] {
        &self.caveats
    }

    /// For each node, whether its change is beyond the noise, or mostly that of a callee whose change is.
    pub fn real_changes(&self, is_noise: impl Fn(u64, u64) -> bool) -> Vec<bool> {
        let mut is_real: Vec<_> = self.nodes.iter().map(|node| !is_noise(node.ns[0], node.ns[1])).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent.filter(|_| is_real[index]) {
                is_real[parent] |= (0.5..=2.0).contains(&(node.change() / self.nodes[parent].change()));
            }
        }
        is_real
    }
}
