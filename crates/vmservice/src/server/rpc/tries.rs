//! CPU samples and allocation traces as the protocol of 2015 had them: summed into tries.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Serialize, Serializer};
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
struct HeadAndExclusive<'a> {
    #[serde(flatten)]
    head: Value,
    #[serde(serialize_with = "of_codes")]
    exclusive_code_trie: &'a [Node],
    #[serde(serialize_with = "of_functions")]
    exclusive_function_trie: &'a [Node],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Inclusive<'a> {
    #[serde(serialize_with = "of_codes")]
    inclusive_code_trie: &'a [Node],
    #[serde(serialize_with = "of_functions")]
    inclusive_function_trie: &'a [Node],
}

/// The tables list the functions and then the tags. Each function has one code, at the same index.
fn reply(catalog: &Catalog, profile: &Profile, order: TagOrder) -> Reply {
    let taken = &profile.taken;
    let trace = profile.trace.selection.trace();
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
    let mut inclusive = Vec::<Path>::new();
    let mut exclusive = Vec::<Path>::new();
    for (&(thread, vm_tag, stack), &count) in &counts {
        let levels = order.iter().enumerate().map(|(level, kind)| match kind {
            Tag::User => tag(Some(level), &trace.thread_name(thread), count),
            Tag::Vm => tag(Some(level), vm_tag, count),
        });
        let levels: Vec<_> = levels.collect();
        let cut = taken.stacks[stack].is_cut.then(|| tag(None, "[Truncated]", count));
        let outwards = profile.stacks[stack].iter().chain(&cut);
        inclusive.push((levels.iter().chain(outwards.clone().rev()).copied().collect(), count));
        exclusive.push((levels.iter().chain(outwards).copied().collect(), count));
    }

    let methods = (profile.functions.iter())
        .map(|(function, ticks)| ("Dart", *ticks, catalog.function_ref(*function), catalog.any_code_ref(*function)));
    let tags = tags.iter().map(|((_, name), count)| {
        let function = json!({"type": "@Function", "kind": "Tag", "name": name});
        let code = json!({"type": "@Code", "kind": "Tag", "name": name, "function": function});
        ("Tag", Ticks { inclusive: *count, exclusive: 0 }, function, code)
    });
    let entries = methods.chain(tags).enumerate().map(|(index, (kind, ticks, function, code))| {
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
        "_notes": profile.caveats,
    });
    head["functions"] = functions.into();
    head["codes"] = codes.into();
    // The tries can take a hundred megabytes, so each direction gets a thread.
    std::thread::scope(|scope| {
        let second = scope.spawn(|| {
            let nodes = trie(root, &inclusive);
            Reply::of(&Inclusive { inclusive_code_trie: &nodes, inclusive_function_trie: &nodes })
        });
        let nodes = trie(root, &exclusive);
        let first = Reply::of(&HeadAndExclusive { head, exclusive_code_trie: &nodes, exclusive_function_trie: &nodes });
        first.joined(second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Entries of the tables from the root down, and how many samples took them.
type Path = (Vec<u32>, u32);

struct Node {
    entry: u32,
    count: u32,
    children: u32,
}

/// The nodes in pre-order, the heaviest child first. Sorting needs no table of nodes, most of which are on one path.
fn trie(root: u32, paths: &[Path]) -> Vec<Node> {
    let mut paths: Vec<(&[u32], u32)> = paths.iter().map(|(path, count)| (&path[..], *count)).collect();
    paths.sort_unstable();
    let weight = |paths: &[(&[u32], u32)]| paths.iter().map(|(_, count)| count).sum::<u32>();
    // Each is a node, its depth and the paths that pass through it.
    let mut nodes = Vec::new();
    let mut pending = vec![(root, weight(&paths), 0, &paths[..])];
    while let Some((entry, count, depth, through)) = pending.pop() {
        let longer = &through[through.partition_point(|it| it.0.len() == depth)..];
        let first_child = pending.len();
        let branches = longer.chunk_by(|a, b| a.0[depth] == b.0[depth]);
        pending.extend(branches.map(|branch| (branch[0].0[depth], weight(branch), depth + 1, branch)));
        pending[first_child..].sort_by_key(|(_, count, ..)| *count);
        nodes.push(Node { entry, count, children: (pending.len() - first_child) as u32 });
    }
    nodes
}

fn of_codes<S: Serializer>(nodes: &[Node], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(nodes.iter().flat_map(|node| [node.entry, node.count, node.children]))
}

/// Between its count and its children, a node lists its one code and that code's ticks.
fn of_functions<S: Serializer>(nodes: &[Node], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(nodes.iter().flat_map(|it| [it.entry, it.count, 1, it.entry, it.count, it.children]))
}
