//! The call tree for formats that spell out every stack, and so grow with the square of its depth.
//!
//! Beyond [`WHOLE_DEPTH`], a stack leaves out the frames whose methods are already in it, apart from the innermost.
//! Each method then keeps its calls and both its times. Beyond twice that depth, only the innermost frame is added.

use std::iter;

use callreel_analysis::units::count;
use callreel_analysis::{CallTree, Estimate, NodeIndex};
use callreel_model::{MethodIndex, Times};
use foldhash::HashMap;

use crate::writer::User;

const WHOLE_DEPTH: u32 = 1000;

#[derive(Clone, Copy, Default)]
pub(super) struct Stack<'a> {
    /// Always earlier in the list.
    pub caller: Option<usize>,
    pub method: MethodIndex,
    /// In a tree by thread.
    pub thread: Option<&'a str>,
    /// How many frames it has.
    pub depth: u32,
    pub calls: u64,
    pub exclusive: Times,
    /// The part of its inclusive time that comes from samples, if any does.
    pub sampled: Option<Estimate>,
    /// Allocated, if the innermost frame stands for a class.
    pub objects: u64,
    pub bytes: u64,
}

/// A node of the tree whose callees are being visited.
struct Ancestor {
    node: usize,
    /// The stack that its callees extend.
    base: usize,
    /// Its method, if that is a frame of `base`.
    added: Option<MethodIndex>,
}

pub(super) fn stacks<'a>(tree: &'a CallTree, user: &User) -> Vec<Stack<'a>> {
    let mut stacks = Vec::<Stack>::new();
    let mut ancestors = Vec::<Ancestor>::new();
    let mut deep_stacks = HashMap::default();
    let mut frames_of = vec![0u32; tree.methods().all().len()];
    let mut is_folded = false;
    let mut is_cut = false;
    for (index, node) in tree.nodes().iter().enumerate() {
        let parent = node.parent().map(|parent| parent.get());
        while let Some(left) = ancestors.pop_if(|ancestor| Some(ancestor.node) != parent) {
            if let Some(method) = left.added {
                frames_of[method.get()] -= 1;
            }
        }
        let caller = ancestors.last().map(|parent| parent.base);
        let method = node.method;
        let depth = caller.map_or(0, |caller| stacks[caller].depth) + 1;
        let own = match depth {
            ..=WHOLE_DEPTH => stacks.len(),
            _ => *deep_stacks.entry((caller, method)).or_insert(stacks.len()),
        };
        if own == stacks.len() {
            let thread = caller.map_or(tree.thread_name(node), |caller| stacks[caller].thread);
            stacks.push(Stack { caller, method, thread, depth, ..Stack::default() });
        }
        stacks[own].calls += node.calls;
        stacks[own].exclusive = stacks[own].exclusive.plus(node.exclusive);
        if let Some(estimate) = tree.sampled(NodeIndex(index as u32)) {
            stacks[own].sampled.get_or_insert_default().absorb(&estimate);
        }

        let is_repeat = depth > WHOLE_DEPTH && frames_of[method.get()] > 0;
        let is_too_deep = !is_repeat && depth > 2 * WHOLE_DEPTH;
        is_folded |= is_repeat;
        is_cut |= is_too_deep;
        ancestors.push(match caller.filter(|_| is_repeat || is_too_deep) {
            Some(base) => Ancestor { node: index, base, added: None },
            None => {
                frames_of[method.get()] += 1;
                Ancestor { node: index, base: own, added: Some(method) }
            }
        });
    }
    let [whole, most] = [WHOLE_DEPTH, 2 * WHOLE_DEPTH].map(|depth| count(depth.into()));
    if is_folded {
        user.tell(format!("Recursion deeper than {whole} frames is folded, which changes no method's totals."));
    }
    if is_cut {
        user.tell(format!(
            "Stacks are cut to {most} frames and their innermost one, so methods beyond that depth lose their callees' time."
        ));
    }
    stacks
}

/// A stack, and then its callers up to the root.
pub(super) fn outwards<'a, 't>(stacks: &'a [Stack<'t>], stack: &'a Stack<'t>) -> impl Iterator<Item = &'a Stack<'t>> {
    iter::successors(Some(stack), |stack| stack.caller.map(|caller| &stacks[caller]))
}
