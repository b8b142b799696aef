//! Calls summed by the path that led to them.

mod builder;
mod pair;
mod sampled;

use callreel_model::{MethodIndex, ThreadId, Times};
use callreel_source::{Progress, SourceError};
use foldhash::HashMap;
use indexmap::IndexSet;

pub use pair::{PairedNode, TreePair};

use crate::units::count;
use crate::{Caveat, CaveatKind, Estimate, MethodTable, PathTree, Selection};

/// The most paths kept of one trace. Each takes about 150 bytes while the tree is built.
const MAX_PATHS: usize = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeIndex(pub u32);

impl NodeIndex {
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// All the calls of one method by one path. A clock that was not recorded reads zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// In [`CallTree::methods`].
    pub method: MethodIndex,
    /// Those on the timeline. Zero for a node that only samples show.
    pub calls: u64,
    pub inclusive: Times,
    /// The inclusive time less that of the children.
    pub exclusive: Times,
    above: Above,
}

/// A parent's index, or with the top bit set the number of a root's thread name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Above(u32);

impl Above {
    const ROOT: u32 = 1 << 31;

    fn parent(self) -> Option<NodeIndex> {
        (self.0 < Self::ROOT).then_some(NodeIndex(self.0))
    }
}

impl Node {
    /// Always before the node itself in [`CallTree::nodes`].
    pub fn parent(&self) -> Option<NodeIndex> {
        self.above.parent()
    }
}

type Nodes = PathTree<(Above, MethodIndex), Node>;

impl Nodes {
    fn of(nodes: Vec<Node>) -> Self {
        Self::of_nodes(nodes, |node| (node.above, node.method))
    }

    #[inline]
    fn callee(&mut self, above: Above, method: MethodIndex) -> u32 {
        self.child((above, method), || Node { method, above, ..Node::default() }) as u32
    }

    /// Adds nodes that have their calls and inclusive times, and returns where each went.
    fn absorb(&mut self, nodes: &[Node], rename: impl Fn(MethodIndex) -> MethodIndex) -> Vec<u32> {
        let mut here: Vec<u32> = Vec::with_capacity(nodes.len());
        for node in nodes {
            let above = node.parent().map_or(node.above, |parent| Above(here[parent.get()]));
            let index = self.callee(above, rename(node.method));
            let merged = &mut self[index as usize];
            merged.calls += node.calls;
            merged.inclusive = merged.inclusive.plus(node.inclusive);
            merged.exclusive = merged.exclusive.plus(node.inclusive);
            if let Some(parent) = above.parent() {
                let parent = &mut self[parent.get()];
                parent.exclusive = parent.exclusive.since(node.inclusive);
            }
            here.push(index);
        }
        here
    }
}

/// Sums any number of selections by method name.
#[derive(Default)]
pub struct CallTree {
    by_thread: bool,
    /// In place of the usual limit on the paths of one trace.
    pub max_paths: Option<usize>,
    /// The least depth at which a trace had to be cut off.
    cut_at_depth: Option<usize>,
    methods: MethodTable,
    interpolated: Vec<bool>,
    counted: Vec<bool>,
    lower_bounds: Vec<bool>,
    /// Of the nodes that have sampled time.
    sampled: HashMap<NodeIndex, sampled::Sampled>,
    thread_names: IndexSet<String>,
    nodes: Vec<Node>,
}

impl CallTree {
    /// With `by_thread`, threads of different names have separate roots. Without it, all threads are merged.
    pub fn new(by_thread: bool) -> Self {
        Self { by_thread, ..Self::default() }
    }

    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        let roots: Vec<_> = selection.trace().threads().iter().map(|thread| self.root(selection, thread.id)).collect();
        let (mut grown, cut_at_depth) =
            builder::build(selection, &roots, self.max_paths.unwrap_or(MAX_PATHS), progress)?;
        self.cut_at_depth = self.cut_at_depth.into_iter().chain(cut_at_depth).min();
        let stacks = selection.sampled_stacks()?;
        let mut estimates = Vec::new();
        if !stacks.is_empty() {
            let nodes;
            (nodes, estimates) = sampled::extend(grown, stacks, |thread| self.root(selection, thread));
            grown = vec![nodes];
        }
        let methods = self.adopt_methods(selection, &grown);
        let mut all = Nodes::of(std::mem::take(&mut self.nodes));
        for nodes in grown {
            let here = all.absorb(&nodes, |method| methods[method.get()]);
            for (node, estimate) in estimates.drain(..) {
                self.sampled.entry(NodeIndex(here[node])).or_default().absorb(&estimate);
            }
        }
        self.put_in_order(all.into_nodes());
        Ok(())
    }

    fn root(&mut self, selection: &Selection, thread: ThreadId) -> Above {
        let name = || selection.trace().thread_name(thread).into_owned();
        Above(Above::ROOT | if self.by_thread { self.thread_names.insert_full(name()).0 as u32 } else { 0 })
    }

    /// For each of the selection's methods that has a node, its index here.
    fn adopt_methods(&mut self, selection: &Selection, grown: &[Vec<Node>]) -> Vec<MethodIndex> {
        let mut is_used = vec![false; selection.methods().len()];
        grown.iter().flatten().for_each(|node| is_used[node.method.get()] = true);
        let adopted = selection.methods().iter().zip(is_used).zip(selection.interpolated());
        let marks = selection.counters().iter().zip(selection.lower_bounds());
        let adopted = adopted.zip(marks).map(|(((method, is_used), is_interpolated), (counter, is_lower_bound))| {
            let index = is_used.then(|| self.methods.intern(method))?;
            self.interpolated.resize(self.methods.all().len(), false);
            self.interpolated[index.get()] |= is_interpolated;
            self.counted.resize(self.methods.all().len(), false);
            self.counted[index.get()] |= counter.is_counted;
            self.lower_bounds.resize(self.methods.all().len(), false);
            self.lower_bounds[index.get()] |= is_lower_bound;
            Some(index)
        });
        adopted.map(Option::unwrap_or_default).collect()
    }

    /// Sorts the nodes depth first, so that their order does not depend on which worker met a path first.
    fn put_in_order(&mut self, old: Vec<Node>) {
        let mut by_parent: Vec<_> =
            old.iter().zip(0u32..).map(|(node, index)| (node.above.0, node.method, index)).collect();
        by_parent.sort_unstable();
        // Where each node's children start in `by_parent`. The roots follow those of the last.
        let mut starts = vec![0u32; old.len() + 1];
        old.iter().filter_map(Node::parent).for_each(|parent| starts[parent.get() + 1] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let list = &mut self.nodes;
        let mut pending = vec![(None, starts[old.len()]..old.len() as u32)];
        let old_sampled = std::mem::take(&mut self.sampled);
        list.reserve_exact(old.len());
        while let Some((parent, siblings)) = pending.last_mut() {
            let Some(index) = siblings.next().map(|position| by_parent[position as usize].2 as usize) else {
                pending.pop();
                continue;
            };
            if let Some(estimate) = old_sampled.get(&NodeIndex(index as u32)) {
                self.sampled.insert(NodeIndex(list.len() as u32), *estimate);
            }
            list.push(Node { above: parent.unwrap_or(old[index].above), ..old[index] });
            pending.push((Some(Above(list.len() as u32 - 1)), starts[index]..starts[index + 1]));
        }
    }

    /// Depth first: each node is followed by all that are under it. The order is the same on every run.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Each has at least one node.
    pub fn methods(&self) -> &MethodTable {
        &self.methods
    }

    /// Whether some calls of the method have interpolated times.
    pub fn is_interpolated(&self, method: MethodIndex) -> bool {
        self.interpolated[method.get()]
    }

    /// Whether `--mode auto` counted some calls of the method, so that its nodes may have more calls than they say.
    pub fn is_counted(&self, method: MethodIndex) -> bool {
        self.counted[method.get()]
    }

    /// Whether even the sum of the method's calls over all paths may be too low.
    pub fn is_lower_bound(&self, method: MethodIndex) -> bool {
        self.lower_bounds[method.get()]
    }

    /// The part of a node's inclusive time that comes from sampled stacks, if any does.
    pub fn sampled(&self, node: NodeIndex) -> Option<Estimate> {
        self.sampled.get(&node).map(|sampled| sampled.inclusive).filter(|estimate| estimate.time != Times::default())
    }

    /// Two standard errors of a node's exclusive time.
    pub fn exclusive_error(&self, node: NodeIndex) -> Times {
        self.sampled.get(&node).map_or(Times::default(), |sampled| sampled.exclusive.error())
    }

    /// The thread of a node that has no parent, in a tree by thread.
    pub fn thread_name(&self, root: &Node) -> Option<&str> {
        self.thread_names.get_index(root.above.0.checked_sub(Above::ROOT)? as usize).map(String::as_str)
    }

    /// The node, then its callers up to the root.
    pub fn path(&self, node: NodeIndex) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(&self.nodes()[node.get()]), |node| Some(&self.nodes()[node.parent()?.get()]))
    }

    /// What the tree itself leaves out. The selections have their own caveats.
    pub fn caveats(&self) -> Vec<Caveat> {
        let paths = count(self.max_paths.unwrap_or(MAX_PATHS) as u64);
        let message = |depth| {
            format!(
                "There are over {paths} call paths, so calls deeper than {depth} count as their callers' own time; --focus, --hide or a time range gives fewer."
            )
        };
        self.cut_at_depth
            .map(|depth| Caveat { kind: CaveatKind::Warning, message: message(depth) })
            .into_iter()
            .collect()
    }
}
