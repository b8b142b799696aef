//! Calls summed by the path that led to them.

use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadIndex, Times};
use callreel_source::{Progress, SourceError};
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::units::count;
use crate::{Caveat, CaveatKind, Fold, MethodTable, Selection};

/// The most paths kept of one trace. Each takes about 150 bytes while the tree is built.
const MAX_PATHS: usize = 4_000_000;
/// The depths at which a tree with more paths is cut off, tried in turn.
const DEPTHS: [usize; 8] = [usize::MAX, 128, 64, 48, 32, 16, 4, 1];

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

#[derive(Default)]
struct Nodes {
    list: Vec<Node>,
    indices: HashMap<(Above, MethodIndex), u32>,
}

impl Nodes {
    #[inline]
    fn child(&mut self, above: Above, method: MethodIndex) -> u32 {
        *self.indices.entry((above, method)).or_insert_with(|| {
            self.list.push(Node { method, above, ..Node::default() });
            self.list.len() as u32 - 1
        })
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
    thread_names: IndexSet<String>,
    nodes: Nodes,
}

/// One worker's tree, by the selection's method indices.
struct Grower<'a> {
    /// The root for each of the trace's threads.
    roots: &'a [Above],
    nodes: Nodes,
    /// The thread's root, then the open calls' nodes.
    path: Vec<Above>,
    max_depth: usize,
    max_paths: usize,
    /// Open calls that have no node, being too deep or too many.
    beyond: usize,
}

impl CallSink for Grower<'_> {
    #[inline]
    fn enter(&mut self, call: &Call) {
        if self.path.len() > self.max_depth || self.nodes.list.len() > self.max_paths {
            self.beyond += 1;
        } else {
            self.path.push(Above(self.nodes.child(self.path[self.path.len() - 1], call.method)));
        }
    }

    #[inline]
    fn exit(&mut self, call: &Call, _: Option<MethodIndex>, exit: Exit) {
        if self.beyond > 0 {
            self.beyond -= 1;
        } else if let Some(Above(index)) = self.path.pop() {
            let node = &mut self.nodes.list[index as usize];
            node.calls += 1;
            node.inclusive = node.inclusive.plus(exit.at.since(call.entered));
        }
    }
}

impl Fold for Grower<'_> {
    fn begin(&mut self, thread: ThreadIndex) {
        self.beyond = 0;
        self.path.clear();
        self.path.push(self.roots[thread.get()]);
    }
}

/// Counts a path once however many workers met it, so that the answer is the same on every run.
fn has_at_most(paths: usize, grown: &[Vec<Node>]) -> bool {
    let mut distinct = HashMap::default();
    let mut fits = |nodes: &Vec<Node>| {
        let mut numbers: Vec<u32> = Vec::with_capacity(nodes.len());
        for node in nodes {
            let (above, next) =
                (node.parent().map_or(node.above, |parent| Above(numbers[parent.get()])), distinct.len());
            numbers.push(*distinct.entry((above, node.method)).or_insert(next as u32));
        }
        distinct.len() <= paths
    };
    grown.iter().map(Vec::len).sum::<usize>() <= paths || grown.iter().all(&mut fits)
}

impl CallTree {
    /// With `by_thread`, threads of different names have separate roots. Without it, all threads are merged.
    pub fn new(by_thread: bool) -> Self {
        Self { by_thread, ..Self::default() }
    }

    pub fn add(&mut self, selection: &Selection, progress: &dyn Progress) -> Result<(), SourceError> {
        let roots = selection.trace().threads().iter().map(|thread| {
            let name = if self.by_thread { self.thread_names.insert_full(thread.name.clone()).0 } else { 0 };
            Above(Above::ROOT | name as u32)
        });
        let roots: Vec<_> = roots.collect();
        let (max_paths, mut grown) = (self.max_paths.unwrap_or(MAX_PATHS), Vec::new());
        for max_depth in DEPTHS {
            // The roots are always kept, so that no time is lost.
            let max_paths = if max_depth == 1 { usize::MAX } else { max_paths };
            let new_grower =
                || Grower { roots: &roots, nodes: Nodes::default(), path: Vec::new(), max_depth, max_paths, beyond: 0 };
            grown.clear();
            grown.extend(selection.fold(progress, new_grower)?.into_iter().map(|grower| grower.nodes.list));
            if has_at_most(max_paths, &grown) {
                self.cut_at_depth =
                    self.cut_at_depth.into_iter().chain((max_depth < usize::MAX).then_some(max_depth)).min();
                break;
            }
        }
        let methods = self.adopt_methods(selection, &grown);
        grown.into_iter().for_each(|nodes| self.absorb(&nodes, &methods));
        self.put_in_order();
        Ok(())
    }

    /// For each of the selection's methods that has a node, its index here.
    fn adopt_methods(&mut self, selection: &Selection, grown: &[Vec<Node>]) -> Vec<MethodIndex> {
        let mut is_used = vec![false; selection.methods().len()];
        grown.iter().flatten().for_each(|node| is_used[node.method.get()] = true);
        let adopted = selection.methods().iter().zip(is_used).zip(selection.interpolated());
        let adopted = adopted.map(|((method, is_used), is_interpolated)| {
            let index = is_used.then(|| self.methods.intern(method))?;
            self.interpolated.resize(self.methods.all().len(), false);
            self.interpolated[index.get()] |= is_interpolated;
            Some(index)
        });
        adopted.map(Option::unwrap_or_default).collect()
    }

    fn absorb(&mut self, nodes: &[Node], methods: &[MethodIndex]) {
        let mut here: Vec<u32> = Vec::with_capacity(nodes.len());
        for node in nodes {
            let above = node.parent().map_or(node.above, |parent| Above(here[parent.get()]));
            let index = self.nodes.child(above, methods[node.method.get()]);
            let merged = &mut self.nodes.list[index as usize];
            merged.calls += node.calls;
            merged.inclusive = merged.inclusive.plus(node.inclusive);
            merged.exclusive = merged.exclusive.plus(node.inclusive);
            if let Some(parent) = above.parent() {
                let parent = &mut self.nodes.list[parent.get()];
                parent.exclusive = parent.exclusive.since(node.inclusive);
            }
            here.push(index);
        }
    }

    /// Sorts the nodes depth first, so that their order does not depend on which worker met a path first.
    fn put_in_order(&mut self) {
        let old = std::mem::take(&mut self.nodes).list;
        let mut by_parent: Vec<u32> = (0..old.len() as u32).collect();
        by_parent.sort_unstable_by_key(|index| (old[*index as usize].above.0, old[*index as usize].method));
        let start_of = |above: u32| by_parent.partition_point(|index| old[*index as usize].above.0 < above);
        let mut pending = vec![(None, start_of(Above::ROOT)..old.len())];
        while let Some((parent, siblings)) = pending.last_mut() {
            let Some(index) = siblings.next().map(|position| by_parent[position]) else {
                pending.pop();
                continue;
            };
            let node = Node { above: parent.unwrap_or(old[index as usize].above), ..old[index as usize] };
            let placed = self.nodes.child(node.above, node.method);
            self.nodes.list[placed as usize] = node;
            pending.push((Some(Above(placed)), start_of(index)..start_of(index + 1)));
        }
    }

    /// Depth first: each node is followed by all that are under it. The order is the same on every run.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes.list
    }

    /// Each has at least one node.
    pub fn methods(&self) -> &MethodTable {
        &self.methods
    }

    /// Whether some calls of the method have interpolated times.
    pub fn is_interpolated(&self, method: MethodIndex) -> bool {
        self.interpolated[method.get()]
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
