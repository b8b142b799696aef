//! Lets a tree go on below its traced calls, along the sampled stacks.

use callreel_model::{ThreadId, Times};
use foldhash::HashMap;

use super::{Above, Node, Nodes};
use crate::{Estimate, SampledStack, SampledStacks};

/// What samples gave to one node.
#[derive(Clone, Copy, Default)]
pub(super) struct Sampled {
    pub inclusive: Estimate,
    /// Only its error means something: it sums what the node gained and what its traced calls gave to its children.
    pub exclusive: Estimate,
}

impl Sampled {
    pub fn absorb(&mut self, other: &Self) {
        self.inclusive.absorb(&other.inclusive);
        self.exclusive.absorb(&other.exclusive);
    }
}

/// Joins the workers' nodes, and divides the own time of each among the stacks that end in it. With the nodes comes
/// the sampled part of each one's times.
pub(super) fn extend(
    grown: Vec<Vec<Node>>,
    stacks: &SampledStacks,
    mut root_of: impl FnMut(ThreadId) -> Above,
) -> (Vec<Node>, Vec<(usize, Sampled)>) {
    let mut nodes = Nodes::default();
    grown.into_iter().for_each(|found| drop(nodes.absorb(&found, |method| method)));
    // A path that is missing was cut off for its depth, and its time stays where it is.
    let node_of = |thread, stack: &SampledStack| {
        let mut path = stack.traced().peekable();
        path.peek()?;
        Some(path.try_fold(root_of(thread), |above, method| nodes.find(&(above, method)).map(|at| Above(at as u32))))
    };
    let own = |node: Option<Above>| node.map_or(Times::default(), |Above(index)| nodes[index as usize].exclusive);
    let shares = stacks.shares(stacks.samples(), node_of, own);
    let mut sampled = Vec::new();
    let mut given = HashMap::<usize, Estimate>::default();
    for share in shares.iter().filter(|share| share.time != Times::default()) {
        let Some(mut above) = share.group.unwrap_or_else(|| Some(root_of(share.thread))) else { continue };
        let tail = share.stack.tail();
        let estimate = Estimate::of(share);
        if share.group.is_some() && !tail.is_empty() {
            given.entry(above.0 as usize).or_default().absorb(&estimate);
        }
        for (position, frame) in tail.iter().enumerate() {
            above = Above(nodes.callee(above, frame.method));
            let node = &mut nodes[above.0 as usize];
            node.inclusive = node.inclusive.plus(share.time);
            let exclusive = if position + 1 == tail.len() { estimate } else { Estimate::default() };
            sampled.push((above.0 as usize, Sampled { inclusive: estimate, exclusive }));
        }
    }
    for (node, given) in given {
        sampled.push((node, Sampled { exclusive: given.out_of(nodes[node].exclusive), ..Sampled::default() }));
    }
    (nodes.into_nodes(), sampled)
}
