//! The VM, its one isolate, and their events.

use std::env::consts::{ARCH, OS};

use serde_json::{Value, json};

use super::{memory, success};
use crate::server::fault::{Fault, Result};
use crate::server::objects::catalog::ClassKey;
use crate::server::objects::refs::in_full;
use crate::server::objects::{ids, names};
use crate::server::state::State;
use crate::server::streams::ClientId;

const PROTOCOL: (u32, u32) = (4, 21);

pub fn version(_: &mut State, (): ()) -> Result<Value> {
    Ok(json!({"type": "Version", "major": PROTOCOL.0, "minor": PROTOCOL.1}))
}

pub fn protocols(_: &mut State, (): ()) -> Result<Value> {
    let protocol = json!({"protocolName": "VM Service", "major": PROTOCOL.0, "minor": PROTOCOL.1});
    Ok(json!({"type": "ProtocolList", "protocols": [protocol]}))
}

pub fn vm_ref(state: &State) -> Value {
    json!({"type": "@VM", "name": state.vm_name})
}

pub fn isolate_ref(state: &State) -> Value {
    json!({
        "type": "@Isolate",
        "id": ids::ISOLATE,
        "name": state.isolate_name,
        "number": "1",
        "isSystemIsolate": false,
        "isolateGroupId": ids::GROUP,
    })
}

fn group_ref(state: &State) -> Value {
    let name = state.latest().property("program").unwrap_or(state.latest().selection.trace().name());
    json!({"type": "@IsolateGroup", "id": ids::GROUP, "name": name, "number": "1", "isSystemIsolateGroup": false})
}

/// When the recording began. Android's traces do not say.
fn start_ms(state: &State) -> u64 {
    let settings = state.latest().selection.trace().notes().settings.as_ref();
    settings.map_or(0, |settings| settings.started_unix_ns / 1_000_000)
}

/// The machine is the one that serves, since a trace names none.
pub fn vm(state: &mut State, (): ()) -> Result<Value> {
    let trace = state.latest();
    let runtime = trace.property("runtime").or(trace.property("vm")).unwrap_or("an unknown runtime");
    let more = json!({
        "version": format!("{} callreel, serving {runtime}", env!("CARGO_PKG_VERSION")),
        "architectureBits": usize::BITS,
        "hostCPU": ARCH,
        "targetCPU": ARCH,
        "operatingSystem": OS,
        "pid": trace.pid(),
        "startTime": start_ms(state),
        "isolates": [isolate_ref(state)],
        "isolateGroups": [group_ref(state)],
        "systemIsolates": [],
        "systemIsolateGroups": [],
        // DevTools draws no chart of memory without a number here.
        "_currentRSS": state.jvm().and_then(|jvm| jvm.resident_bytes()).unwrap_or(0),
        "_embedder": "callreel",
        "_profilerMode": "Dart",
        "_notes": trace.caveats(),
    });
    Ok(in_full(vm_ref(state), more))
}

pub fn isolate(state: &mut State, (): ()) -> Result<Value> {
    let classes = state.classes()?;
    // DevTools traces allocations only if it can ask this library whether it runs on Android.
    let io = state.catalog.library("dart:io".into());
    let ids: Vec<_> = state.debugger.iter().flat_map(|debugger| debugger.breakpoints.keys()).copied().collect();
    let breakpoints = ids.into_iter().map(|id| state.breakpoint(id)).collect::<Result<Value>>()?;
    let exceptions = state.debugger.as_ref().map(|debugger| debugger.exceptions.0).unwrap_or_default();
    let more = json!({
        "startTime": start_ms(state),
        "runnable": true,
        "livePorts": 0,
        "pauseOnExit": false,
        "pauseEvent": pause_event(state, ())?,
        "rootLib": root_library(state, &classes).unwrap_or_else(|| state.catalog.library_ref(io)),
        "libraries": state.catalog.libraries().map(|library| state.catalog.library_ref(library)).collect::<Value>(),
        "breakpoints": breakpoints,
        "exceptionPauseMode": format!("{exceptions:?}"),
        "extensionRPCs": [],
        "isolateFlags": [],
        "_heaps": memory::heaps(memory::measure(state)?),
    });
    Ok(in_full(isolate_ref(state), more))
}

/// DevTools takes its package for the user's own: that of the main class, or else of any class of the program.
fn root_library(state: &State, classes: &[ClassKey]) -> Option<Value> {
    let catalog = &state.catalog;
    let trace = state.latest();
    let program = trace.property("program").and_then(|command| catalog.find_class(command.split(' ').next()?));
    let mains = trace.selection.methods().iter().filter(|method| method.name == "main");
    let candidates = program.into_iter().chain(mains.filter_map(|method| catalog.find_class(&method.class)));
    let own = candidates.chain(classes.iter().copied()).find(|class| !names::is_platform(&catalog[*class].name));
    let class = &catalog[own.or(classes.first().copied())?];
    let mut library = catalog.library_ref(class.library);
    let script = class.script.or_else(|| catalog.scripts().find(|script| catalog[*script].library == class.library));
    if let Some(script) = script.filter(|_| catalog.has_real_lines) {
        // The Debugger tab shows nothing until it finds a script with this URI.
        library["uri"] = json!(catalog[script].uri);
    }
    Some(library)
}

pub fn group(state: &mut State, is_ours: bool) -> Result<Value> {
    is_ours.then(|| in_full(group_ref(state), json!({"isolates": [isolate_ref(state)]}))).ok_or(Fault::NO_ISOLATE)
}

pub fn pause_event(state: &mut State, (): ()) -> Result<Value> {
    if let Some((_, event)) = state.debugger.as_ref().and_then(|debugger| debugger.pause.as_ref()) {
        return Ok(event.clone());
    }
    Ok(json!({"type": "Event", "kind": "Resume", "isolate": isolate_ref(state), "timestamp": start_ms(state)}))
}

pub fn set_name(state: &mut State, name: String) -> Result<Value> {
    state.isolate_name = name;
    state.notify("Isolate", "IsolateUpdate", json!({"isolateGroup": group_ref(state), "isolate": isolate_ref(state)}));
    success()
}

pub fn set_vm_name(state: &mut State, name: String) -> Result<Value> {
    state.vm_name = name;
    state.notify("VM", "VMUpdate", json!({"vm": vm_ref(state)}));
    success()
}

pub fn listen(state: &mut State, (client, stream): (ClientId, &'static str)) -> Result<Value> {
    state.streams.listen(client, stream).and(success())
}

pub fn cancel(state: &mut State, (client, stream): (ClientId, &'static str)) -> Result<Value> {
    state.streams.cancel(client, stream).and(success())
}

/// `dart devtools URL` puts its own service in front of ours. Dart's VM then turns other clients away; we need not.
pub fn welcome_dds(_: &mut State, _uri: String) -> Result<Value> {
    success()
}
