//! What was allocated: by class, by the method that did it, and by stack.

use std::cmp::Reverse;

use callreel_analysis::{AllocationFigures, Allocations, PathTree};
use callreel_model::MethodIndex;
use indexmap::IndexMap;
use serde::Serialize;
use ts_rs::TS;

use super::{NameParts, PageCaveat, caveats, plain};

/// Stacks with less than this part of the bytes are too narrow to draw.
const LEAST_PART: u64 = 4000;

#[derive(Serialize, TS)]
#[ts(rename = "Allocations")]
pub struct AllocationTables {
    classes: Vec<(NameParts, Sum)>,
    sites: Vec<(NameParts, Sum)>,
    /// Each begins with the position of its parent.
    stacks: Vec<(Option<usize>, NameParts, Sum)>,
    caveats: Vec<PageCaveat>,
}

#[derive(Clone, Copy, Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "Allocated")]
struct Sum {
    objects: u64,
    bytes: u64,
    is_estimate: bool,
    /// With `--live`.
    live_bytes: Option<u64>,
}

impl Sum {
    fn add(&mut self, row: &AllocationFigures) {
        self.objects = self.objects.saturating_add(row.count);
        self.bytes = self.bytes.saturating_add(row.bytes);
        self.is_estimate |= !row.exact;
        if let Some(live) = &row.live {
            self.live_bytes = Some(self.live_bytes.unwrap_or(0).saturating_add(live.bytes));
        }
    }
}

/// A step down a stack, from its outer end to the class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step<'a> {
    Root,
    Remark(&'static str),
    Method(MethodIndex),
    Class(&'a str),
}

/// The classes are always all there. The sites and the stacks are those of `class`, or of all.
pub fn allocations(allocations: &Allocations, class: Option<&str>) -> AllocationTables {
    let mut classes = IndexMap::<_, Sum>::new();
    let mut sites = IndexMap::<_, Sum>::new();
    let mut nodes = PathTree::with_root((None, Step::Root, Sum::default()), usize::MAX);
    for row in allocations.rows() {
        classes.entry(row.class).or_default().add(&row);
        if class.is_some_and(|class| plain(row.class) != class) {
            continue;
        }
        let unknown = Step::Remark("(no stack recorded)");
        sites.entry(row.stack.first().copied().map_or(unknown, Step::Method)).or_default().add(&row);
        let outer =
            [row.is_cut.then_some(Step::Remark("(outer frames cut off)")), row.stack.is_empty().then_some(unknown)];
        let frames = row.stack.iter().rev().copied().map(Step::Method);
        let mut node = 0;
        nodes[node].2.add(&row);
        for step in outer.into_iter().flatten().chain(frames).chain([Step::Class(row.class)]) {
            node = nodes.child((node, step), || (Some(node), step, Sum::default()));
            nodes[node].2.add(&row);
        }
    }
    let name = |step: Step| match step {
        Step::Root => NameParts::of_remark("All allocations"),
        Step::Remark(text) => NameParts::of_remark(text),
        Step::Method(method) => NameParts::of(&allocations.methods()[method.get()]),
        Step::Class(class) => NameParts::of_class(class),
    };
    let least = nodes[0].2.bytes / LEAST_PART;
    let mut places = vec![0; nodes.len()];
    let mut stacks = Vec::new();
    for (index, &(parent, step, sum)) in nodes.iter().enumerate().filter(|(_, (.., sum))| sum.bytes >= least) {
        places[index] = stacks.len();
        stacks.push((parent.map(|parent| places[parent]), name(step), sum));
    }
    classes.sort_by_cached_key(|_, sum| Reverse(sum.bytes));
    AllocationTables {
        classes: classes.into_iter().map(|(class, sum)| (NameParts::of_class(class), sum)).collect(),
        sites: sites.into_iter().map(|(site, sum)| (name(site), sum)).collect(),
        stacks,
        caveats: caveats(&allocations.caveats()),
    }
}
