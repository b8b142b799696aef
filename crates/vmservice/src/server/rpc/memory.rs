//! The heap's size, what is in it, and the switch for tracing a class's allocations.

use std::collections::BTreeMap;

use callreel_control::Memory;
use serde_json::{Value, json};

use super::success;
use crate::server::fault::{Fault, Result};
use crate::server::heap::dump_classes;
use crate::server::jvm::JvmError;
use crate::server::objects::catalog::ClassKey;
use crate::server::objects::with;
use crate::server::params::boolean;
use crate::server::state::{State, unix_ms};

#[derive(Default)]
pub struct Marks {
    collected_ms: Option<u64>,
    reset_ms: Option<u64>,
    reset_ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    count: u64,
    bytes: u64,
}

type Amounts = BTreeMap<ClassKey, Amount>;

fn add(amounts: &mut Amounts, class: ClassKey, count: u64, bytes: u64) {
    let sum = amounts.entry(class).or_default();
    *sum = Amount { count: sum.count.saturating_add(count), bytes: sum.bytes.saturating_add(bytes) };
}

/// In 2015 the word for it was `full`.
pub fn wants_gc(value: &Value, state: &State) -> Option<bool> {
    if value == "full" { Some(true) } else { boolean(value, state) }
}

/// A trace has its collections, and no sizes.
pub fn measure(state: &mut State) -> Result<Memory> {
    if let Some(jvm) = state.jvm() {
        return Ok(jvm.memory()?);
    } else if let Some(used_bytes) = state.heap.dump().map(|dump| dump.census.total_bytes()) {
        return Ok(Memory { used_bytes, capacity_bytes: used_bytes, ..Memory::default() });
    }
    let pauses = &state.latest().selection.trace().notes().gc_pauses;
    let paused_ns = pauses.iter().fold(0, |sum, pause| pause.duration_ns.saturating_add(sum));
    Ok(Memory { pauses: pauses.len() as u64, paused_ns, ..Memory::default() })
}

/// The JVM does not tell its generations apart, so all is old.
pub fn heaps(memory: Memory) -> Value {
    let space = |name, space: Memory| {
        json!({
            "type": "HeapSpace",
            "name": name,
            "used": space.used_bytes,
            "capacity": space.capacity_bytes,
            "external": 0,
            "collections": space.pauses,
            "time": space.paused_ns as f64 / 1e9,
        })
    };
    json!({"new": space("new", Memory::default()), "old": space("old", memory)})
}

fn memory_usage(Memory { used_bytes, capacity_bytes, .. }: Memory) -> Value {
    json!({"type": "MemoryUsage", "heapUsage": used_bytes, "heapCapacity": capacity_bytes, "externalUsage": 0})
}

pub fn usage(state: &mut State, (): ()) -> Result<Value> {
    measure(state).map(memory_usage)
}

pub fn group_usage(state: &mut State, is_ours: bool) -> Result<Value> {
    if is_ours { usage(state, ()) } else { Err(Fault::NO_ISOLATE) }
}

/// A file holds what it holds, but DevTools asks only for the classes that it has switched on.
pub fn trace_class(state: &mut State, (class, enable): (ClassKey, bool)) -> Result<Value> {
    let name = state.catalog[class].name.clone();
    let mut switched = state.jvm().map_or(Ok(()), |jvm| jvm.trace_allocations(&name, enable));
    if switched.is_ok() {
        state.catalog.set_tracing(class, enable);
        // The JVM takes any name, as such a class may yet be loaded, so only the class itself tells whether it worked.
        state.describe(class)?;
        if enable && !state.catalog[class].traces_allocations {
            switched = Err(JvmError::HiddenClass);
        }
    }
    switched.inspect_err(|reason| state.tell(&format!("The tracing of {name} was not switched: {reason}")))?;
    success()
}

pub fn profile(state: &mut State, (gc, reset): (Option<bool>, Option<bool>)) -> Result<Value> {
    allocation_profile(state, gc == Some(true), reset == Some(true), false)
}

pub fn profile_with_heaps(state: &mut State, (gc, reset): (Option<bool>, Option<bool>)) -> Result<Value> {
    allocation_profile(state, gc == Some(true), reset == Some(true), true)
}

fn allocation_profile(state: &mut State, gc: bool, reset: bool, with_heaps: bool) -> Result<Value> {
    if reset {
        state.memory.reset_ms = Some(unix_ms());
        state.memory.reset_ns = state.clearing_time_ns();
    }
    let (current, accumulated, caveats) = match live_objects(state, gc)? {
        // Where the JVM does not count what is allocated, we repeat what is there, as Dart's VM does.
        Some(live) if !state.jvm().is_some_and(|jvm| jvm.options().count_allocs) => (live.clone(), live, Vec::new()),
        live => {
            let (allocated, caveats) = allocated_objects(state, live.is_none())?;
            (live.unwrap_or_else(|| allocated.clone()), allocated, caveats)
        }
    };
    let mut classes: Vec<_> = current.keys().chain(accumulated.keys()).copied().collect();
    classes.sort_unstable();
    classes.dedup();
    let members = classes.iter().map(|class| {
        let [now, all] = [&current, &accumulated].map(|amounts| amounts.get(class).copied().unwrap_or_default());
        let member = json!({
            "type": "ClassHeapStats",
            "class": state.catalog.class_ref(*class),
            "instancesCurrent": now.count,
            "bytesCurrent": now.bytes,
            "instancesAccumulated": all.count,
            "accumulatedSize": all.bytes,
        });
        // The pairs of 2015: before the last collection, after it, since it, and since the reset.
        let old = json!([null, null, now.count, now.bytes, 0, 0, all.count, all.bytes]);
        with(member, if with_heaps { json!({"new": vec![0; 8], "old": old}) } else { Value::Null })
    });
    let members = members.collect();
    let memory = measure(state)?;
    let mut profile = json!({"type": "AllocationProfile", "memoryUsage": memory_usage(memory), "_notes": caveats});
    profile["members"] = members;
    let dates = [("dateLastServiceGC", state.memory.collected_ms), ("dateLastAccumulatorReset", state.memory.reset_ms)];
    for (key, ms) in dates.into_iter().filter_map(|(key, ms)| Some((key, ms?))) {
        profile[key] = ms.to_string().into();
    }
    Ok(with(profile, if with_heaps { json!({"_heaps": heaps(memory), "heaps": heaps(memory)}) } else { Value::Null }))
}

/// `None` without a JVM or a dump to ask.
fn live_objects(state: &mut State, gc: bool) -> Result<Option<Amounts>> {
    let mut amounts = Amounts::new();
    if let Some(dump) = state.heap.dump() {
        let rows = dump_classes::loaded_classes(dump).zip(dump.census.by_class()).filter(|(_, [count, _])| *count > 0);
        rows.for_each(|(class, [count, bytes])| add(&mut amounts, state.catalog.loaded_class(&class), count, bytes));
        return Ok(Some(amounts));
    }
    let Some(jvm) = state.jvm() else { return Ok(None) };
    for usage in jvm.heap(gc)? {
        add(&mut amounts, state.catalog.loaded_class(&usage.class), usage.objects, usage.bytes);
    }
    if gc {
        state.memory.collected_ms = Some(unix_ms());
    }
    Ok(Some(amounts))
}

fn allocated_objects(state: &mut State, stand_for_live: bool) -> Result<(Amounts, Vec<String>)> {
    let trace = state.snapshot()?;
    let mut amounts = Amounts::new();
    let log = trace.selection.allocation_log()?;
    let classes: Vec<_> = log.classes().iter().map(|name| state.catalog.class(name)).collect();
    for entry in log.entries() {
        let entry = entry?;
        if entry.at_ns >= state.memory.reset_ns {
            add(&mut amounts, classes[entry.class], entry.count, entry.bytes);
        }
    }
    let mut caveats: Vec<_> = log.caveats()?.into_iter().map(|caveat| caveat.message).collect();
    if stand_for_live {
        caveats.push("A trace has no heap, so its memory profile shows the allocations that it recorded.".into());
    }
    caveats.iter().for_each(|caveat| state.tell(caveat));
    Ok((amounts, [caveats, trace.caveats()].concat()))
}
