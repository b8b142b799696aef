//! A dump with its dominators and its paths.

use callreel_source::Progress;

use crate::census::ClassRow;
use crate::dominators::{Dominators, Node};
use crate::error::HeapError;
use crate::graph::Parents;
use crate::hprof::Dump;

pub struct Heap {
    pub dump: Dump,
    pub dominators: Dominators,
    pub(crate) parents: Parents,
    /// For each class, the first that has its name.
    pub(crate) namesakes: Vec<u32>,
}

impl Heap {
    pub fn of(dump: Dump, progress: &dyn Progress) -> Result<Self, HeapError> {
        let graph = dump.graph(progress, |_, _, _| {})?;
        progress.begin("finding holders", 2);
        let parents = graph.parents();
        progress.advance(1);
        let dominators = Dominators::of(graph, &dump.census);
        progress.advance(1);
        Ok(Self { namesakes: dump.census.namesakes(), dump, dominators, parents })
    }

    pub fn classes(&self) -> Vec<ClassRow> {
        let retained: Vec<_> = self.sums_by_class(Node::TOP).into_iter().map(|[_, bytes]| bytes).collect();
        self.dump.census.rows(Some(&retained))
    }

    /// Of the objects that the roots hold through strong references.
    pub fn reachable_bytes(&self) -> u64 {
        self.dominators.retained_bytes(Node::TOP)
    }

    /// Zero if nothing holds it.
    pub fn retained_bytes(&self, object: u32) -> u64 {
        self.dominators.node(object).map_or(0, |node| self.dominators.retained_bytes(node))
    }

    /// The first class that has the name of the object's.
    pub fn namesake(&self, object: u32) -> u32 {
        self.namesakes[self.dump.census.class(object) as usize]
    }

    /// The objects under the node, and what they retain, by the first class of each name.
    pub(crate) fn sums_by_class(&self, node: Node) -> Vec<[u64; 2]> {
        self.dominators.sums(node, self.namesakes.len(), |object| self.namesake(object))
    }

    pub(crate) fn class_name(&self, node: Node) -> &str {
        self.dump.census.class_name(self.dominators.object(node))
    }
}
