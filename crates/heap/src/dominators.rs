//! The dominator tree, by the Semi-NCA algorithm. Nothing here recurses, since a list may be millions deep.
//!
//! The algorithm numbers objects in the order of a depth-first search, with 0 for a root above all GC roots.

use std::borrow::Borrow;

use crate::census::Census;
use crate::graph::Graph;

/// A place in the tree's preorder, so all that a node dominates follows it without a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(pub(crate) u32);

pub struct Dominators {
    /// By object. Zero if nothing holds it.
    node_of: Vec<u32>,
    /// The others go by node.
    objects: Vec<u32>,
    ends: Vec<u32>,
    /// The sum of the sizes of all earlier nodes.
    bytes_before: Vec<u64>,
}

/// By the search's numbers.
struct Search {
    parents: Vec<u32>,
    /// The lowest number that refers to each, which becomes its semidominator.
    semis: Vec<u32>,
    /// Each reference from a higher number to a lower, as target and source.
    backward: Vec<(u32, u32)>,
}

impl Node {
    pub const TOP: Self = Self(0);
}

impl Dominators {
    /// A graph that it is given to own is freed as early as can be.
    pub fn of(graph: impl Borrow<Graph>, census: &Census) -> Self {
        let (mut node_of, search) = search(graph);
        let dominators = immediate_dominators(search);
        let (nodes, sizes) = preorder(dominators);
        let mut ends = vec![0; nodes.len()];
        nodes.iter().zip(sizes).for_each(|(node, size)| ends[*node as usize] = node + size);
        let mut objects = vec![0; nodes.len()];
        for (object, number) in (0..).zip(&mut node_of) {
            *number = nodes[*number as usize];
            objects[*number as usize] = object;
        }
        drop(nodes);
        let mut bytes_before = Vec::with_capacity(objects.len() + 1);
        bytes_before.extend([0, 0]);
        let mut sum = 0;
        bytes_before.extend(objects[1..].iter().map(|object| {
            sum += census.bytes(*object);
            sum
        }));
        Self { node_of, objects, ends, bytes_before }
    }

    pub fn node(&self, object: u32) -> Option<Node> {
        Some(Node(self.node_of[object as usize])).filter(|node| *node != Node::TOP)
    }

    /// The top has none.
    pub fn object(&self, node: Node) -> u32 {
        self.objects[node.0 as usize]
    }

    pub fn retained_bytes(&self, Node(node): Node) -> u64 {
        self.bytes_before[self.ends[node as usize] as usize] - self.bytes_before[node as usize]
    }

    /// With itself.
    pub fn retained_objects(&self, Node(node): Node) -> u64 {
        (self.ends[node as usize] - node.max(1)).into()
    }

    pub fn children(&self, Node(node): Node) -> impl Iterator<Item = Node> {
        let inside = move |child: u32| (child < self.ends[node as usize]).then_some(Node(child));
        std::iter::successors(inside(node + 1), move |child| inside(self.ends[child.0 as usize]))
    }

    /// For each group, how many of its objects lie under `top`, and what they retain. An object that another of its
    /// group dominates is in that one's figure already.
    pub(crate) fn sums(&self, top: Node, groups: usize, group_of: impl Fn(u32) -> u32) -> Vec<[u64; 2]> {
        let mut sums = vec![[0; 2]; groups];
        let mut covered_until = vec![0; groups];
        for node in top.0 + 1..self.ends[top.0 as usize] {
            let group = group_of(self.objects[node as usize]) as usize;
            sums[group][0] += 1;
            if node >= covered_until[group] {
                covered_until[group] = self.ends[node as usize];
                sums[group][1] += self.retained_bytes(Node(node));
            }
        }
        sums
    }

    /// The nodes that no other among them dominates.
    pub(crate) fn outermost(&self, mut nodes: Vec<Node>) -> Vec<Node> {
        nodes.sort_unstable();
        nodes.dedup_by(|later, earlier| later.0 < self.ends[earlier.0 as usize]);
        nodes
    }
}

/// Also returns each object's number, or zero.
fn search(owner: impl Borrow<Graph>) -> (Vec<u32>, Search) {
    const ABOVE_ROOTS: u32 = u32::MAX;
    let graph: &Graph = owner.borrow();
    let mut numbers = vec![0; graph.objects()];
    let mut parents = vec![ABOVE_ROOTS; graph.objects()];
    let mut next_places = graph.starts.clone();
    let mut count = 1;
    for &root in &graph.roots {
        let mut object = if numbers[root as usize] == 0 { root } else { continue };
        numbers[root as usize] = count;
        count += 1;
        while object != ABOVE_ROOTS {
            let rest = &graph.targets[next_places[object as usize] as usize..graph.places(object).end];
            let Some(skipped) = rest.iter().position(|target| numbers[*target as usize] == 0) else {
                object = parents[object as usize];
                continue;
            };
            next_places[object as usize] += skipped as u32 + 1;
            parents[rest[skipped] as usize] = object;
            object = rest[skipped];
            numbers[object as usize] = count;
            count += 1;
        }
    }

    let mut semis = next_places;
    semis.clear();
    semis.extend(0..count);
    graph.roots.iter().for_each(|root| semis[numbers[*root as usize] as usize] = 0);
    let mut backward = Vec::new();
    for (object, &source) in (0..).zip(&numbers).filter(|(_, number)| **number != 0) {
        for target in graph.targets(object).iter().map(|target| numbers[*target as usize]) {
            let semi = &mut semis[target as usize];
            if source < target {
                *semi = source.min(*semi);
            } else if source > target && *semi != 0 {
                backward.push((target, source));
            }
        }
    }
    drop(owner);
    backward.sort_unstable();
    let mut by_number = vec![0; count as usize];
    for (number, parent) in numbers.iter().zip(parents).filter(|(_, parent)| *parent != ABOVE_ROOTS) {
        by_number[*number as usize] = numbers[parent as usize];
    }
    (numbers, Search { parents: by_number, semis, backward })
}

fn immediate_dominators(Search { parents, mut semis, mut backward }: Search) -> Vec<u32> {
    // For the numbers above the current one: an ancestor, and the lowest semidominator on the way there.
    let mut ancestors = parents.clone();
    let mut lowest = semis.clone();
    let mut path = Vec::new();
    while let Some((target, source)) = backward.pop() {
        let mut top = source as usize;
        while ancestors[top] > target {
            path.push(top as u32);
            top = ancestors[top] as usize;
        }
        while let Some(below) = path.pop().map(|below| below as usize) {
            lowest[below] = lowest[below].min(lowest[top]);
            ancestors[below] = ancestors[top];
            top = below;
        }
        let semi = semis[target as usize].min(lowest[source as usize]);
        semis[target as usize] = semi;
        lowest[target as usize] = semi;
    }
    drop((backward, path));

    // Climbing one step at a time would take quadratic time for a long queue whose items are also held elsewhere.
    let (mut jumps, mut depths, mut dominators) = (ancestors, lowest, parents);
    depths[0] = 0;
    for number in 1..dominators.len() {
        let mut above = dominators[number] as usize;
        while above as u32 > semis[number] {
            above = if jumps[above] > semis[number] { jumps[above] } else { dominators[above] } as usize;
        }
        let jump = jumps[above] as usize;
        let is_even = depths[above] - depths[jump] == depths[jump] - depths[jumps[jump] as usize];
        dominators[number] = above as u32;
        depths[number] = depths[above] + 1;
        jumps[number] = if is_even { jumps[jump] } else { above as u32 };
    }
    dominators
}

/// Each number's node, and the size of its subtree.
fn preorder(dominators: Vec<u32>) -> (Vec<u32>, Vec<u32>) {
    let mut sizes = vec![1; dominators.len()];
    for number in (1..dominators.len()).rev() {
        sizes[dominators[number] as usize] += sizes[number];
    }
    let mut next_free = vec![1; dominators.len()];
    let mut nodes = dominators;
    for number in 1..nodes.len() {
        let dominator = nodes[number] as usize;
        nodes[number] = next_free[dominator];
        next_free[dominator] += sizes[number];
        next_free[number] = nodes[number] + 1;
    }
    (nodes, sizes)
}
