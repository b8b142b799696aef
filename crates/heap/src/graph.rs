//! The strong references between objects, and the shortest paths along them.

use std::collections::VecDeque;

const ROOT: u32 = u32::MAX - 1;
const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub struct Graph {
    /// Where each object's targets begin, and where the last one's end.
    pub(crate) starts: Vec<u32>,
    pub(crate) targets: Vec<u32>,
    /// Those on threads' stacks come last.
    pub roots: Vec<u32>,
    pub(crate) lasting_roots: usize,
}

/// For each object, the one before it on a shortest path from a root.
pub(crate) struct Parents(Vec<u32>);

impl Graph {
    pub(crate) fn objects(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    #[inline]
    pub(crate) fn places(&self, object: u32) -> std::ops::Range<usize> {
        self.starts[object as usize] as usize..self.starts[object as usize + 1] as usize
    }

    #[inline]
    pub fn targets(&self, object: u32) -> &[u32] {
        &self.targets[self.places(object)]
    }

    /// A path from a local variable is taken only if there is no other, since that holds nothing for long.
    pub(crate) fn parents(&self) -> Parents {
        let mut parents = vec![UNREACHED; self.objects()];
        let (lasting, locals) = self.roots.split_at(self.lasting_roots);
        self.search(lasting, &mut parents, |_| {});
        self.search(locals, &mut parents, |_| {});
        Parents(parents)
    }

    /// Calls `each` with the object and all that it leads to, but not through a root.
    pub(crate) fn each_reachable(&self, object: u32, each: impl FnMut(u32)) {
        let mut parents = vec![UNREACHED; self.objects()];
        self.roots[..self.lasting_roots].iter().for_each(|root| parents[*root as usize] = ROOT);
        parents[object as usize] = UNREACHED;
        self.search(&[object], &mut parents, each);
    }

    fn search(&self, roots: &[u32], parents: &mut [u32], mut each: impl FnMut(u32)) {
        let mut queue = VecDeque::new();
        let mut offer = |targets: &[u32], parent: u32, queue: &mut VecDeque<u32>| {
            for &target in targets {
                if parents[target as usize] == UNREACHED {
                    parents[target as usize] = parent;
                    queue.push_back(target);
                }
            }
        };
        offer(roots, ROOT, &mut queue);
        while let Some(object) = queue.pop_front() {
            each(object);
            offer(self.targets(object), object, &mut queue);
        }
    }
}

impl Parents {
    /// From the object up to its root. Empty if nothing holds it.
    pub fn path(&self, object: u32) -> impl Iterator<Item = u32> + Clone {
        let first = (self.0[object as usize] != UNREACHED).then_some(object);
        std::iter::successors(first, |object| Some(self.0[*object as usize]).filter(|parent| *parent != ROOT))
    }
}
