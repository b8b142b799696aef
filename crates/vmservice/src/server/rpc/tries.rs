//! CPU samples and allocation traces as the protocol of 2015 had them: summed into tries.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::profile::{Profile, Ticks};
use crate::server::data::samples::MAX_DEPTH;
use crate::server::data::window::Window;
use crate::server::envelope::Reply;
use crate::server::fault::Result;
use crate::server::objects::catalog::{Catalog, ClassKey};
use crate::server::state::State;

/// A frame can cost a node in each of the four tries.
const MAX_FRAMES: usize = 4_000_000;

/// The levels of tags between the root and the frames.
pub type TagOrder = &'static [Tag];

#[derive(Clone, Copy)]
pub enum Tag {
    /// The thread's name.
    User,
    /// What it was doing.
    Vm,
}

pub fn tag_order(value: &Value, _: &State) -> Option<TagOrder> {
    Some(match value.as_str()? {
        "UserVM" => &[Tag::User, Tag::Vm],
        "UserOnly" => &[Tag::User],
        "VMUser" => &[Tag::Vm, Tag::User],
        "VMOnly" => &[Tag::Vm],
        "None" => &[],
        _ => return None,
    })
}

pub fn cpu(state: &mut State, (order, window): (TagOrder, Window)) -> Result<Reply> {
    let profile = Profile::of_cpu(state, window, MAX_FRAMES)?;
    Ok(reply(&state.catalog, &profile, order))
}

pub fn allocations(state: &mut State, (order, window, class): (TagOrder, Window, ClassKey)) -> Result<Reply> {
    let profile = Profile::of_allocations(state, Some(class), window, MAX_FRAMES)?;
    Ok(reply(&state.catalog, &profile, order))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CpuProfile {
    #[serde(flatten)]
    head: Value,
    exclusive_code_trie: Vec<u32>,
    inclusive_code_trie: Vec<u32>,
    exclusive_function_trie: Vec<u32>,
    inclusive_function_trie: Vec<u32>,
}

/// The tables list the functions and then the tags. Each function has one code, at the same index.
fn reply(catalog: &Catalog, profile: &Profile, order: TagOrder) -> Reply {
    let (taken, trace) = (&profile.taken, profile.trace.selection.trace());
    let mut counts = IndexMap::<_, u32, RandomState>::default();
    taken.samples.iter().for_each(|it| *counts.entry((it.thread, it.vm_tag, it.stack)).or_default() += 1);

    // By level and name, so that a thread named "Root" is not the root.
    let mut tags = IndexMap::<(Option<usize>, String), u64, RandomState>::default();
    let mut tag = |level, name: &str, count: u32| {
        let entry = tags.entry((level, name.to_owned()));
        let index = profile.functions.len() + entry.index();
        *entry.or_default() += u64::from(count);
        index as u32
    };
    let root = tag(None, "Root", taken.samples.len() as u32);
    let (mut inclusive, mut exclusive) = (Trie::new(root), Trie::new(root));
    for (&(thread, vm_tag, stack), &count) in &counts {
        let levels = order.iter().enumerate().map(|(level, kind)| match kind {
            Tag::User => tag(Some(level), &trace.thread_name(thread), count),
            Tag::Vm => tag(Some(level), vm_tag, count),
        });
        let levels: Vec<_> = levels.collect();
        let cut = taken.stacks[stack].is_cut.then(|| tag(None, "[Truncated]", count));
        let outwards = profile.stacks[stack].iter().chain(&cut);
        inclusive.add(levels.iter().chain(outwards.clone().rev()), count);
        exclusive.add(levels.iter().chain(outwards), count);
    }

    let of_functions = (profile.functions.iter())
        .map(|(function, ticks)| ("Dart", *ticks, catalog.function_ref(*function), catalog.any_code_ref(*function)));
    let of_tags = tags.iter().map(|((_, name), count)| {
        let function = json!({"type": "@Function", "kind": "Tag", "name": name});
        let code = json!({"type": "@Code", "kind": "Tag", "name": name, "function": function});
        ("Tag", Ticks { inclusive: *count, exclusive: 0 }, function, code)
    });
    let entries = of_functions.chain(of_tags).enumerate().map(|(index, (kind, ticks, function, code))| {
        let [all, own] = [ticks.inclusive, ticks.exclusive].map(|ticks| ticks.to_string());
        (
            json!({"kind": kind, "inclusiveTicks": all, "exclusiveTicks": own, "function": function, "codes": [index]}),
            json!({"kind": kind, "inclusiveTicks": all, "exclusiveTicks": own, "code": code, "ticks": []}),
        )
    });
    let (functions, codes): (Vec<_>, Vec<_>) = entries.unzip();
    let (origin_us, extent_us) = taken.span_us();
    let mut head = json!({
        "type": "_CpuProfile",
        "samplePeriod": taken.period_ns / 1000,
        "stackDepth": MAX_DEPTH,
        "sampleCount": taken.samples.len(),
        "timeSpan": extent_us as f64 / 1e6,
        "timeOriginMicros": origin_us,
        "timeExtentMicros": extent_us,
        "_notes": profile.notes,
    });
    (head["functions"], head["codes"]) = (functions.into(), codes.into());
    let (inclusive_code_trie, inclusive_function_trie) = inclusive.flatten();
    let (exclusive_code_trie, exclusive_function_trie) = exclusive.flatten();
    Reply::of(&CpuProfile {
        head,
        exclusive_code_trie,
        inclusive_code_trie,
        exclusive_function_trie,
        inclusive_function_trie,
    })
}

/// Node 0 is the root.
struct Trie {
    nodes: Vec<Node>,
    /// By parent and entry.
    children: HashMap<(u32, u32), u32>,
}

struct Node {
    parent: u32,
    /// In the tables.
    entry: u32,
    count: u32,
}

impl Trie {
    fn new(root: u32) -> Self {
        Self { nodes: vec![Node { parent: 0, entry: root, count: 0 }], children: HashMap::default() }
    }

    fn add<'a>(&mut self, path: impl Iterator<Item = &'a u32>, count: u32) {
        self.nodes[0].count += count;
        path.fold(0, |parent, &entry| {
            let node = *self.children.entry((parent, entry)).or_insert_with(|| {
                self.nodes.push(Node { parent, entry, count: 0 });
                self.nodes.len() as u32 - 1
            });
            self.nodes[node as usize].count += count;
            node
        });
    }

    /// As a trie of codes and one of functions, in pre-order with the heaviest child first.
    fn flatten(self) -> (Vec<u32>, Vec<u32>) {
        let nodes = self.nodes;
        let mut by_parent: Vec<usize> = (1..nodes.len()).collect();
        by_parent.sort_by_key(|node| (nodes[*node].parent, Reverse(nodes[*node].count)));
        let mut children: Vec<&[usize]> = vec![&[]; nodes.len()];
        for siblings in by_parent.chunk_by(|a, b| nodes[*a].parent == nodes[*b].parent) {
            children[nodes[siblings[0]].parent as usize] = siblings;
        }
        let (mut of_codes, mut of_functions, mut pending) = (Vec::new(), Vec::new(), vec![0]);
        while let Some(node) = pending.pop() {
            let (Node { entry, count, .. }, child_count) = (&nodes[node], children[node].len() as u32);
            of_codes.extend([*entry, *count, child_count]);
            of_functions.extend([*entry, *count, 1, *entry, *count, child_count]);
            pending.extend(children[node].iter().rev());
        }
        (of_codes, of_functions)
    }
}
