//! Calls and collections on a time axis, as Chrome's JSON or as Perfetto's protobuf.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use callreel_model::MethodIndex;
use foldhash::HashMap;
use serde_json::{Value, json};

use super::{perfetto, success, vm};
use crate::server::data::slices::Slices;
use crate::server::data::window::Window;
use crate::server::fault::Result;
use crate::server::objects::with;
use crate::server::params::{one_of, texts};
use crate::server::state::State;

/// Those of Dart's VM, since clients name them. Calls and collections are served whichever are chosen.
const STREAMS: &[&str] =
    &["API", "Compiler", "CompilerVerbose", "Dart", "Debugger", "Embedder", "GC", "Isolate", "Microtask", "VM"];
/// Viewers take ids for signed, and no thread has this one.
const GC_TRACK: u32 = i32::MAX as u32;

pub struct Settings {
    streams: Vec<&'static str>,
    pub cleared_ns: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { streams: vec!["Dart", "GC"], cleared_ns: 0 }
    }
}

pub struct Timeline {
    pub pid: u32,
    pub process: String,
    pub tracks: Vec<Track>,
    pub names: Vec<String>,
    caveats: Vec<String>,
}

pub struct Track {
    pub id: u32,
    pub name: String,
    /// In the order of their beginnings.
    pub spans: Vec<Span>,
}

pub struct Span {
    /// In [`Timeline::names`].
    pub name: usize,
    pub ns: Range<u64>,
    pub depth: usize,
}

pub fn streams(value: &Value, state: &State) -> Option<Vec<&'static str>> {
    match &texts(value, state)?[..] {
        [only] if only == "all" => Some(STREAMS.to_vec()),
        names => names.iter().map(|name| one_of(STREAMS, name)).collect(),
    }
}

pub fn now(state: &mut State, (): ()) -> Result<Value> {
    Ok(json!({"type": "Timestamp", "timestamp": state.now_ns() / 1000}))
}

pub fn flags(state: &mut State, (): ()) -> Result<Value> {
    let chosen = &state.timeline.streams;
    Ok(json!({"type": "TimelineFlags", "recorderName": "Ring", "availableStreams": STREAMS, "recordedStreams": chosen}))
}

pub fn set_flags(state: &mut State, streams: Vec<&'static str>) -> Result<Value> {
    let event = json!({"vm": vm::vm_ref(state), "updatedStreams": streams});
    state.timeline.streams = streams;
    state.notify("Timeline", "TimelineStreamSubscriptionsUpdate", event);
    success()
}

pub fn clear(state: &mut State, (): ()) -> Result<Value> {
    state.timeline.cleared_ns = state.timeline.cleared_ns.max(state.clearing_time_ns());
    success()
}

pub fn as_json(state: &mut State, window: Window) -> Result<Value> {
    let timeline = Timeline::read(state, window)?;
    let mut events = Vec::new();
    for Track { id, name, spans } in &timeline.tracks {
        events.push(json!({"name": "thread_name", "ph": "M", "pid": timeline.pid, "tid": id, "args": {"name": name}}));
        let stream = if *id == GC_TRACK { "GC" } else { "Dart" };
        events.extend(spans.iter().map(|Span { name, ns, .. }| {
            let name = &timeline.names[*name];
            let start = ns.start / 1000;
            let length = ns.end / 1000 - ns.start / 1000;
            json!({"name": name, "cat": stream, "ph": "X", "pid": timeline.pid, "tid": id, "ts": start, "dur": length})
        }));
    }
    let mut reply = timeline.reply("Timeline");
    reply["traceEvents"] = events.into();
    Ok(reply)
}

pub fn as_perfetto(state: &mut State, window: Window) -> Result<Value> {
    let timeline = Timeline::read(state, window)?;
    Ok(with(timeline.reply("PerfettoTimeline"), json!({"trace": BASE64_STANDARD.encode(perfetto::encode(&timeline))})))
}

impl Timeline {
    /// Calls are cut at the window's ends, so that the replies for adjoining windows can be joined.
    fn read(state: &mut State, window: Window) -> Result<Self> {
        let trace = state.snapshot()?;
        let window = window.not_before(state.timeline.cleared_ns);
        let Slices { slices, caveats, .. } = Slices::of(&trace.selection, &window)?;
        caveats.iter().for_each(|caveat| state.tell(caveat));

        let mut names = vec!["GC pause".to_owned()];
        let mut numbers = HashMap::<MethodIndex, usize>::default();
        let mut name = |method| {
            *numbers.entry(method).or_insert_with(|| {
                names.push(state.catalog.label(trace.function(method)));
                names.len() - 1
            })
        };
        let threads = slices.chunk_by(|a, b| a.thread == b.thread).map(|calls| {
            let thread = trace.selection.thread(calls[0].thread);
            let spans =
                calls.iter().map(|call| Span { name: name(call.method), ns: call.ns.clone(), depth: call.depth });
            Track { id: thread.id.0, name: thread.name.clone(), spans: spans.collect() }
        });
        let mut tracks: Vec<_> = threads.collect();

        let filters = trace.selection.filters();
        let from = window.ns.start.max(filters.from_ns.unwrap_or(0));
        let until = window.ns.end.min(filters.until_ns.unwrap_or(u64::MAX));
        let pauses = trace.selection.trace().notes().gc_pauses.iter();
        let pauses = pauses.map(|it| it.start_ns.max(from)..it.start_ns.saturating_add(it.duration_ns).min(until));
        let spans: Vec<_> = pauses.filter(|ns| !ns.is_empty()).map(|ns| Span { name: 0, ns, depth: 0 }).collect();
        // Pauses are in wall time, which a trace of CPU time alone does not have on its axis.
        if !spans.is_empty() && trace.selection.trace().facts().clocks.has_wall() {
            tracks.push(Track { id: GC_TRACK, name: "GC".into(), spans });
        }
        let process = trace.property("program").unwrap_or(trace.selection.trace().name()).to_owned();
        Ok(Self { pid: trace.pid().unwrap_or(0), process, tracks, names, caveats: [caveats, trace.caveats()].concat() })
    }

    fn reply(&self, kind: &str) -> Value {
        let spans = self.tracks.iter().flat_map(|track| &track.spans);
        let first_us = spans.clone().map(|span| span.ns.start / 1000).min().unwrap_or(0);
        let extent_us = spans.map(|span| span.ns.end / 1000 - first_us).max().unwrap_or(0);
        json!({"type": kind, "timeOriginMicros": first_us, "timeExtentMicros": extent_us, "_notes": self.caveats})
    }
}
