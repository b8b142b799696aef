//! The dominator tree as a flame graph shows it: the objects of one class under one box are one box.

use std::cmp::Reverse;
use std::collections::VecDeque;

use indexmap::IndexMap;
use serde::Serialize;
use ts_rs::TS;

use crate::dominators::Node;
use crate::heap::Heap;

/// A smaller part of the heap is too narrow to draw.
const LEAST_PART: u64 = 4000;
const MOST_BRANCHES: usize = 6000;
const MOST_DEPTH: usize = 100;

#[derive(Serialize, TS)]
pub struct Branch {
    /// It comes earlier. Only the first, which is the whole heap, has none.
    pub parent: Option<usize>,
    pub class: String,
    /// It is that class itself, with its static fields.
    pub is_static: bool,
    pub objects: u64,
    pub retained_bytes: u64,
    /// The number of the one that retains most.
    pub largest: u32,
}

impl Heap {
    pub fn branches(&self) -> Vec<Branch> {
        let retained_bytes = self.reachable_bytes();
        let objects = self.dominators.retained_objects(Node::TOP);
        let mut branches =
            vec![Branch { parent: None, class: String::new(), is_static: false, objects, retained_bytes, largest: 0 }];
        let mut pending = VecDeque::from([(0, 0, None, vec![Node::TOP])]);
        while let Some((parent, depth, own_group, mut nodes)) = pending.pop_front() {
            let mut groups = IndexMap::<_, Vec<Node>, foldhash::fast::RandomState>::default();
            while let Some(node) = nodes.pop() {
                for child in self.dominators.children(node) {
                    // The links of a list stay in the box of its first.
                    match self.group(child) {
                        group if Some(group) == own_group => {
                            branches[parent].objects += 1;
                            nodes.push(child);
                        }
                        group => groups.entry(group).or_default().push(child),
                    }
                }
            }
            for ((class, is_static), nodes) in groups {
                let [_, bytes] = self.sum(&nodes);
                let largest = nodes.iter().min_by_key(|node| Reverse(self.dominators.retained_bytes(**node)));
                let is_shown =
                    bytes > retained_bytes / LEAST_PART && branches.len() < MOST_BRANCHES && depth < MOST_DEPTH;
                let Some(&largest) = largest.filter(|_| is_shown) else { continue };
                branches.push(Branch {
                    parent: Some(parent),
                    class: self.dump.census.class_names[class as usize].clone(),
                    is_static,
                    objects: nodes.len() as u64,
                    retained_bytes: bytes,
                    largest: self.dominators.object(largest),
                });
                pending.push_back((branches.len() - 1, depth + 1, Some((class, is_static)), nodes));
            }
        }
        branches
    }

    fn group(&self, node: Node) -> (u32, bool) {
        let object = self.dominators.object(node);
        self.dump
            .class_of_object(object)
            .map_or((self.namesake(object), false), |class| (self.namesakes[class as usize], true))
    }

    /// The objects of classes with that name which retain most, largest first.
    pub fn largest(&self, class: &str, most: usize) -> Vec<u32> {
        let census = &self.dump.census;
        let wanted = census.class_names.iter().position(|name| name == class).map(|class| class as u32);
        let mut kept = std::collections::BinaryHeap::new();
        for object in census.objects().filter(|object| Some(self.namesake(*object)) == wanted) {
            kept.push((Reverse(self.retained_bytes(object)), object));
            if kept.len() > most {
                kept.pop();
            }
        }
        kept.into_sorted_vec().into_iter().map(|(_, object)| object).collect()
    }
}
