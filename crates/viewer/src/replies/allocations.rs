//! What was allocated: by class, by the method that did it, and by stack.

use std::cmp::Reverse;

use callreel_analysis::text::Plain;
use callreel_analysis::{AllocationRow, Allocations};
use callreel_model::MethodIndex;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{name_parts, notes};

/// Stacks with less than this part of the bytes are too narrow to draw.
const LEAST_PART: u64 = 4000;

#[derive(Clone, Copy, Default)]
struct Sum {
    objects: u64,
    bytes: u64,
    is_estimate: bool,
}

impl Sum {
    fn add(&mut self, row: &AllocationRow) {
        (self.objects, self.bytes) = (self.objects.saturating_add(row.count), self.bytes.saturating_add(row.bytes));
        self.is_estimate |= !row.exact;
    }

    fn json(self) -> Value {
        json!([self.objects, self.bytes, self.is_estimate])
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
pub fn allocations(allocations: &Allocations, class: Option<&str>) -> Value {
    let (mut classes, mut sites) = (IndexMap::<_, Sum>::new(), IndexMap::<_, Sum>::new());
    let mut nodes = IndexMap::from([((None, Step::Root), Sum::default())]);
    for row in allocations.rows() {
        classes.entry(row.class).or_default().add(&row);
        if class.is_some_and(|class| Plain(row.class).to_string() != class) {
            continue;
        }
        let unknown = Step::Remark("(no stack recorded)");
        sites.entry(row.stack.first().copied().map_or(unknown, Step::Method)).or_default().add(&row);
        let outer =
            [row.is_cut.then_some(Step::Remark("(outer frames cut off)")), row.stack.is_empty().then_some(unknown)];
        let frames = row.stack.iter().rev().copied().map(Step::Method);
        let mut parent = None;
        for step in
            [Step::Root].into_iter().chain(outer.into_iter().flatten()).chain(frames).chain([Step::Class(row.class)])
        {
            let node = nodes.entry((parent, step));
            parent = Some(node.index());
            node.or_default().add(&row);
        }
    }
    let name = |step: Step| match step {
        Step::Root => json!(["", "All allocations", ""]),
        Step::Remark(text) => json!(["", text, ""]),
        Step::Method(method) => json!(name_parts(&allocations.methods()[method.get()])),
        Step::Class(class) => json!([Plain(class).to_string(), "", ""]),
    };
    let (least, mut places, mut lines) = (nodes[0].bytes / LEAST_PART, vec![0; nodes.len()], Vec::new());
    for (index, (&(parent, step), sum)) in nodes.iter().enumerate().filter(|(_, (_, sum))| sum.bytes >= least) {
        places[index] = lines.len();
        lines.push(json!([parent.map(|parent| places[parent]), name(step), sum.json()]));
    }
    classes.sort_by_cached_key(|_, sum| Reverse(sum.bytes));
    json!({
        "classes": classes.iter().map(|(class, sum)| json!([name(Step::Class(class)), sum.json()])).collect::<Value>(),
        "sites": sites.iter().map(|(site, sum)| json!([name(*site), sum.json()])).collect::<Value>(),
        "stacks": lines,
        "notes": notes(&allocations.caveats()),
    })
}
