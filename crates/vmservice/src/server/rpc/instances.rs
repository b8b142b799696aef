//! Single objects, what refers to them, and snapshots of them all.

use std::sync::Arc;

use callreel_control::Instances;
use callreel_heap::ObjectGraph;
use callreel_model::object::{ObjectKind, Page};
use serde_json::{Value, json};

use super::{success, vm};
use crate::server::fault::{Fault, Result};
use crate::server::heap::dart_format;
use crate::server::objects::catalog::ClassKey;
use crate::server::objects::ids::{Id, Primitive};
use crate::server::objects::refs::in_full;
use crate::server::params::id;
use crate::server::state::{State, event};

const MOST_INSTANCES: usize = 100_000;
/// Of a path, and of a list of referrers.
const MOST_REFERRERS: usize = 1000;
const LATECOMERS: &str = "(classes loaded meanwhile)";

/// Zero is the id of no object.
pub fn target(value: &Value, state: &State) -> Option<u64> {
    if let Id::Object(id) = id(value, state)? { Some(id) } else { None }
}

pub fn request_snapshot(state: &mut State, (): ()) -> Result<Value> {
    state.heap.ensure_present()?;
    if !state.streams.has_listener("HeapSnapshot") {
        return success();
    }
    let graph = state.heap.graph(None)?;
    state.classes()?;
    let unknown = state.catalog.class(LATECOMERS);
    let catalog = &state.catalog;
    let classes = graph.class_ids.iter().map(|id| catalog.find_class_with_id(*id).unwrap_or(unknown));
    let classes: Vec<_> = classes.map(|class| (catalog.class_name(class), &catalog[catalog[class].library])).collect();
    let payload = dart_format::payload(&graph, &state.isolate_name, &classes);
    let event = event("HeapSnapshot", json!({"isolate": vm::isolate_ref(state)}));
    state.streams.send_in_parts("HeapSnapshot", event, &payload).and(success())
}

/// A name that no class of the heap has gives none.
fn find(state: &mut State, class: ClassKey, most: usize) -> Result<Instances> {
    state.heap.ensure_present()?;
    state.classes()?;
    state.catalog[class]
        .jvm_id
        .map_or(Ok(Instances::default()), |id| state.heap.instances(id, most.min(MOST_INSTANCES)))
}

pub fn of_class(state: &mut State, (class, limit): (ClassKey, usize)) -> Result<Value> {
    let Instances { count, first } = find(state, class, limit)?;
    let instances: Value = first.iter().map(|object| state.object_ref(object)).collect();
    Ok(json!({"type": "InstanceSet", "totalCount": count, "instances": instances}))
}

pub fn as_list(state: &mut State, class: ClassKey) -> Result<Value> {
    let instances = find(state, class, MOST_INSTANCES)?;
    let length = instances.first.len();
    state.heap.lists.insert(class, instances);
    Ok(list_ref(state, class, length))
}

fn list_ref(state: &mut State, of: ClassKey, length: usize) -> Value {
    let class = state.catalog.class("java.lang.Object[]");
    let id = Id::Instances(of).text(&state.catalog);
    json!({"type": "@Instance", "id": id, "kind": "List", "class": state.catalog.class_ref(class), "identityHashCode": 0, "length": length})
}

pub fn list(state: &mut State, class: ClassKey, page: Page) -> Result<Value> {
    let all = &state.heap.lists.get(&class).ok_or(Fault::Gone("Expired"))?.first;
    let length = all.len();
    let shown = all[page.within(length)].to_vec();
    let elements: Value = shown.iter().map(|object| state.object_ref(object)).collect();
    Ok(in_full(
        list_ref(state, class, length),
        json!({"offset": page.offset, "count": shown.len(), "elements": elements}),
    ))
}

fn gone(state: &State, id: u64) -> Fault {
    Fault::Gone(if state.heap.has_issued(id) { "Collected" } else { "Expired" })
}

pub fn object(state: &mut State, id: u64, page: Page) -> Result<Value> {
    let details = state.heap.details(id, page)?.ok_or_else(|| gone(state, id))?;
    state.instance(&details, page)
}

/// The graph, and the object's number in it.
fn locate(state: &mut State, id: u64) -> Result<(Arc<ObjectGraph>, u32)> {
    state.heap.details(id, Page::NONE)?.ok_or_else(|| gone(state, id))?;
    let graph = state.heap.graph(Some(id))?;
    let object = graph.object(id).ok_or(Fault::Gone("Collected"))?;
    Ok((graph, object))
}

/// One object's reference to another: both numbers, and the index if the first is an array.
type Link = (u32, Option<u32>, Option<u32>);

/// Each holder under `key`, and how it holds. Those that have been collected meanwhile are left out.
fn holders(state: &mut State, graph: &ObjectGraph, links: &[Link], key: &str) -> Result<Value> {
    let id = |object: u32| u64::from(graph.ids[object as usize]);
    let found = state.heap.referrers(links.iter().map(|(from, to, _)| (id(*from), to.map_or(0, id))).collect())?;
    let mut holders = Vec::new();
    for ((object, field), (.., index)) in found.into_iter().zip(links).filter_map(|(found, link)| Some((found?, link)))
    {
        let mut holder = json!({key: state.object_ref(&object)});
        if let Some(index) = *index {
            holder["parentField"] = index.into();
            holder["parentListIndex"] = index.into();
        } else if let Some(name) = field {
            let statics =
                if matches!(object.kind, ObjectKind::Class(_)) { state.declared_fields(&object)? } else { Vec::new() };
            let catalog = &state.catalog;
            match statics.into_iter().find(|(class, index)| catalog[*class].fields()[*index].0.name == name) {
                Some((class, index)) => holder[key] = catalog.field_ref(class, index),
                None => holder["parentField"] = name.into(),
            }
        }
        holders.push(holder);
    }
    Ok(holders.into())
}

pub fn retaining_path(state: &mut State, (id, limit): (u64, usize)) -> Result<Value> {
    let (graph, object) = locate(state, id)?;
    let (length, is_local, steps) = graph.path(object, limit.min(MOST_REFERRERS));
    let held = std::iter::once(None).chain(steps.iter().map(|(holder, _)| Some(*holder)));
    let links: Vec<_> = steps.iter().zip(held).map(|(&(holder, index), held)| (holder, held, index)).collect();
    let root = match (length, is_local) {
        (0, _) => "none: nothing holds it strongly",
        (_, true) => "stack",
        _ => "class, thread or global reference",
    };
    let elements = holders(state, &graph, &links, "value")?;
    Ok(json!({"type": "RetainingPath", "length": length, "gcRootType": root, "elements": elements}))
}

pub fn inbound(state: &mut State, (id, limit): (u64, usize)) -> Result<Value> {
    let (graph, object) = locate(state, id)?;
    let referrers = graph.referrers(object).take(limit.min(MOST_REFERRERS));
    let links: Vec<_> = referrers.map(|(holder, index)| (holder, Some(object), index)).collect();
    Ok(json!({"type": "InboundReferences", "references": holders(state, &graph, &links, "source")?}))
}

pub fn retained_size(state: &mut State, id: u64) -> Result<Value> {
    let (graph, object) = locate(state, id)?;
    Ok(state.primitive_ref(Primitive::Integer(graph.retained_bytes(object) as i64)))
}

pub fn reachable_size(state: &mut State, id: u64) -> Result<Value> {
    let (graph, object) = locate(state, id)?;
    Ok(state.primitive_ref(Primitive::Integer(graph.reachable_bytes(object) as i64)))
}
