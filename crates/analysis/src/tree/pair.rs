//! The call trees of an old and a new trace laid over each other, for flame graphs of what changed.

use std::sync::Arc;

use callreel_model::Method;
use callreel_source::{Progress, SourceError};

use crate::{CallTree, Caveat, Estimate, NodeIndex, PathTree, Selection};

#[derive(Clone, Copy, Debug)]
pub struct PairedNode {
    /// Always earlier in the list.
    pub parent: Option<usize>,
    /// The number that was given to its method.
    pub name: usize,
    /// Inclusive on each side's main clock, old and new.
    pub ns: [u64; 2],
    /// Two standard errors of the change. Zero unless samples give some of the time.
    pub error_ns: u64,
    /// Only samples show it, and its method has no probes.
    is_untraced: bool,
}

impl PairedNode {
    fn change(&self) -> f64 {
        self.ns[1] as f64 - self.ns[0] as f64
    }
}

#[derive(Default)]
pub struct TreePair {
    nodes: PathTree<(Option<usize>, usize), PairedNode>,
    caveats: Vec<Caveat>,
    has_old: bool,
    has_stacks: [bool; 2],
}

impl TreePair {
    /// Takes the old trace, and then the new one. Methods are the same if `name` gives them the same number.
    pub fn add(
        &mut self,
        selection: &Selection,
        name: impl FnMut(&Method) -> usize,
        progress: &dyn Progress,
    ) -> Result<(), SourceError> {
        let side = usize::from(std::mem::replace(&mut self.has_old, true));
        let mut tree = CallTree::default();
        tree.add(selection, progress)?;
        self.caveats.extend(tree.caveats());
        self.caveats.dedup();
        self.has_stacks[side] = selection.has_sampled_stacks();
        let names: Vec<_> = tree.methods().all().iter().map(Arc::as_ref).map(name).collect();
        let mut here = Vec::with_capacity(tree.nodes().len());
        for (in_tree, node) in (0..).map(NodeIndex).zip(tree.nodes()) {
            let parent = node.parent().map(|parent| here[parent.get()]);
            let name = names[node.method.get()];
            let new = || PairedNode { parent, name, ns: [0; 2], error_ns: 0, is_untraced: true };
            let index = self.nodes.child((parent, name), new);
            let paired = &mut self.nodes[index];
            paired.ns[side] = paired.ns[side].saturating_add(node.inclusive.main_ns(selection.clocks()));
            let error = tree.sampled(in_tree).as_ref().map(Estimate::error).unwrap_or_default();
            paired.error_ns = (paired.error_ns as f64).hypot(error.main_ns(selection.clocks()) as f64) as u64;
            paired.is_untraced &= node.calls == 0 && !tree.is_counted(node.method);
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
        // A trace without stacks says nothing of untraced code.
        let is_known = |node: &PairedNode| !node.is_untraced || self.has_stacks == [true; 2];
        let differs = |&PairedNode { ns: [old, new], error_ns, .. }: &PairedNode| {
            !is_noise(old, new) && (error_ns == 0 || old.abs_diff(new) > error_ns)
        };
        let mut is_real: Vec<_> = self.nodes.iter().map(|node| is_known(node) && differs(node)).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent.filter(|_| is_real[index]) {
                is_real[parent] |= (0.5..=2.0).contains(&(node.change() / self.nodes[parent].change()));
            }
        }
        is_real
    }
}
