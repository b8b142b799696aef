//! The few objects that hold the most: where a branch of the dominator tree fans out, as the program's fields see it.

use std::cmp::Reverse;

use callreel_model::packages;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;
use ts_rs::TS;

use crate::dominators::Node;
use crate::error::HeapError;
use crate::heap::Heap;
use crate::paths::{self, Step, Via};

const MOST_HOLDERS: usize = 10;
/// A holder has at least this part of the reachable heap, and each of its objects a smaller one.
const LEAST_PART: u64 = 100;
const LEAST_PART_OF_OBJECT: u64 = 1000;
const MOST_DEPTH: usize = 64;
/// Those that wait for `finalize` are on two lists at once, which share them out by chance. They are one holder.
const FINALIZER: &str = "java.lang.ref.Finalizer";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct Holder {
    pub class: String,
    pub retained_bytes: u64,
    /// From the root to the largest of its objects.
    pub path: Vec<String>,
    /// Of the objects that it retains.
    pub count: u64,
    /// Objects of one class that are held alike, as by each thread of a pool, are one holder.
    pub objects: u64,
    /// Other paths hold them too, so no one object does.
    pub is_shared: bool,
    /// The class that makes up most of it, and how many of its objects the largest has.
    pub mostly: Option<(String, u64)>,
    /// The field with the `ThreadLocal` that the path goes through.
    pub thread_local: Option<String>,
    /// The largest one's number.
    pub object: u32,
}

/// What holders have alike in any dump of one program.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub class: String,
    /// `None` stands for a run of steps inside arrays and collections. Shared objects have no steps.
    pub steps: Vec<Option<Via>>,
}

pub(crate) fn is_collection(class: &str) -> bool {
    class.ends_with("[]") || is_utility(class)
}

fn is_utility(class: &str) -> bool {
    (class.starts_with("java.util.") || class.starts_with("android.util.")) && !class.ends_with("[]")
}

fn is_platform(class: &str) -> bool {
    is_collection(class) || packages::is_platform(class)
}

impl Heap {
    /// Largest first.
    pub fn holders(&self) -> Result<Vec<Holder>, HeapError> {
        let least_bytes = self.reachable_bytes() / LEAST_PART;
        let large = self.candidates()?.into_iter().filter(|(_, nodes)| self.sum(nodes)[1] >= least_bytes);
        large.take(MOST_HOLDERS).map(|(route, nodes)| self.holder(&route, &nodes)).collect()
    }

    /// Largest first.
    pub(crate) fn candidates(&self) -> Result<IndexMap<Route, Vec<Node>>, HeapError> {
        let least_bytes = (self.reachable_bytes() / LEAST_PART_OF_OBJECT).max(1);
        let is_large =
            |node: &Node| self.dominators.retained_bytes(*node) >= least_bytes && self.class_name(*node) != FINALIZER;
        let mut found = IndexMap::<Route, Vec<Node>>::new();
        let tops = self.dominators.children(Node::TOP).filter(is_large);
        for node in self.dominators.outermost(tops.flat_map(|top| self.descend(top, least_bytes)).collect()) {
            let steps = self.route(&self.path(self.dominators.object(node))?);
            found.entry(Route { class: self.class_name(node).to_owned(), steps }).or_default().push(node);
        }
        let mut small = HashMap::<_, u64>::default();
        for node in self.dominators.children(Node::TOP).filter(|node| !is_large(node)) {
            *small.entry(self.namesake(self.dominators.object(node))).or_default() +=
                self.dominators.retained_bytes(node);
        }
        // The JDK's own classes, names and constants are always there, and are no one's leak.
        let least_shared_bytes = |class: &str| {
            if is_platform(class) && class != FINALIZER {
                (self.reachable_bytes() / 5).max(4 << 20)
            } else {
                least_bytes
            }
        };
        for (class, bytes) in small {
            let class = &self.dump.census.class_names[class as usize];
            if bytes >= least_shared_bytes(class) && class != "java.lang.Class" {
                let nodes = self.shared(class).filter(|node| !is_large(node)).collect();
                found.insert(Route { class: class.clone(), steps: Vec::new() }, nodes);
            }
        }
        found.sort_by_cached_key(|route, nodes| (Reverse(self.sum(nodes)[1]), route.class.clone()));
        Ok(found)
    }

    /// The objects of that class which no other object dominates.
    pub(crate) fn shared(&self, class: &str) -> impl Iterator<Item = Node> {
        let class = self.dump.census.class_names.iter().position(|name| name == class).map(|class| class as u32);
        self.dominators
            .children(Node::TOP)
            .filter(move |node| Some(self.namesake(self.dominators.object(*node))) == class)
    }

    /// The objects and the bytes that they retain.
    pub(crate) fn sum(&self, nodes: &[Node]) -> [u64; 2] {
        let figures =
            nodes.iter().map(|node| [self.dominators.retained_objects(*node), self.dominators.retained_bytes(*node)]);
        figures.fold([0, 0], |sum, one| [sum[0] + one[0], sum[1] + one[1]])
    }

    pub(crate) fn holder(&self, route: &Route, nodes: &[Node]) -> Result<Holder, HeapError> {
        let largest = nodes
            .iter()
            .copied()
            .min_by_key(|node| Reverse(self.dominators.retained_bytes(*node)))
            .unwrap_or(Node::TOP);
        let object = self.dominators.object(largest);
        let path = self.path(object)?;
        let [count, retained_bytes] = self.sum(nodes);
        Ok(Holder {
            class: route.class.clone(),
            retained_bytes,
            path: paths::texts(&path),
            count,
            objects: nodes.len() as u64,
            is_shared: route.steps.is_empty(),
            mostly: self.mostly(largest),
            thread_local: self.thread_local(&path),
            object,
        })
    }

    fn mostly(&self, node: Node) -> Option<(String, u64)> {
        let is_plumbing =
            |class: &str| class == "java.lang.Object[]" || class.starts_with("java.") && class.contains('$');
        let sums =
            self.dump.census.class_names.iter().zip(self.sums_by_class(node)).filter(|(class, _)| !is_plumbing(class));
        let half = self.dominators.retained_bytes(node) / 2;
        let large = sums.filter(|(_, [count, bytes])| *bytes > half && *count > 1);
        large
            .max_by_key(|(class, [_, bytes])| (!is_platform(class), *bytes))
            .map(|(class, [count, _])| (class.clone(), count))
    }

    /// Goes down while a few children hold most of a node.
    fn descend(&self, top: Node, least_bytes: u64) -> Vec<Node> {
        let retained = |node: &Node| self.dominators.retained_bytes(*node);
        let mut found = Vec::new();
        let mut chains = vec![vec![top]];
        while let Some(mut chain) = chains.pop() {
            let node = chain[chain.len() - 1];
            let class = self.class_name(node);
            // A collection is the holder itself, unless one item is nearly all of it, or it is a loader's list of classes.
            let most_bytes = if is_collection(class) { retained(&node) - retained(&node) / 5 } else { least_bytes };
            let is_loaded_above = |child: &Node| {
                let loader = self.dump.loader_of(self.dominators.object(*child));
                loader.and_then(|loader| self.dominators.node(loader)).is_some_and(|loader| chain.contains(&loader))
            };
            let is_large = |child: &Node| {
                retained(child) >= most_bytes || retained(child) >= least_bytes && is_loaded_above(child)
            };
            let large: Vec<_> = self.dominators.children(node).filter(is_large).collect();
            let is_again = |above: &Node| {
                !is_platform(self.class_name(*above))
                    && large.iter().any(|child| self.class_name(*child) == self.class_name(*above))
            };
            let holds_most = large.iter().map(retained).sum::<u64>() >= retained(&node) / 2
                || class == "java.lang.Class"
                || large.iter().any(is_loaded_above);
            let finalizers = self.dominators.children(node).filter(|child| self.class_name(*child) == FINALIZER);
            let is_backlog = finalizers.map(|child| retained(&child)).sum::<u64>() > retained(&node) / 2;
            if let Some(first) = chain.iter().position(is_again) {
                // A list or a tree of the program's own.
                chain.truncate(first + 1);
            } else if holds_most && !is_backlog && !large.is_empty() && chain.len() < MOST_DEPTH {
                chains.extend(large.into_iter().map(|child| [&chain[..], &[child]].concat()));
                continue;
            }
            found.push(self.outside_collections(&chain));
        }
        found
    }

    fn outside_collections(&self, mut chain: &[Node]) -> Node {
        while let [above @ .., parent, last] = chain {
            let parent = self.class_name(*parent);
            let is_backing = self.class_name(*last).ends_with("[]")
                && is_platform(parent)
                && !parent.ends_with("[]")
                && parent != "java.lang.Class";
            let is_item =
                parent.ends_with("[]") && above.last().is_some_and(|owner| is_utility(self.class_name(*owner)));
            if !(is_utility(parent) || is_item || is_backing) || self.class_name(*last) == "java.lang.Class" {
                break;
            }
            chain = &chain[..chain.len() - 1];
        }
        chain[chain.len() - 1]
    }

    fn route(&self, path: &[Step]) -> Vec<Option<Via>> {
        let general = |(position, step): (usize, &Step)| match &step.via {
            Via::Root(kind, method, _) => Some(Via::Root(*kind, method.clone(), None)),
            _ if position > 0 && is_collection(self.dump.census.class_name(path[position - 1].object)) => None,
            via => Some(via.clone()),
        };
        let mut steps: Vec<_> = path.iter().enumerate().map(general).collect();
        steps.dedup_by(|later, earlier| later.is_none() && earlier.is_none());
        steps
    }
}
