//! Perfetto's protobuf: track events on one sequence, with interned names. The thread's track is a default of the
//! sequence, so that no event repeats it.

use std::io::Write;

use callreel_analysis::values::readable;
use callreel_model::Method;
use callreel_model::note::Task;
use foldhash::HashMap;
use serde_json::Value;

use super::perfetto_messages::*;
use super::perfetto_samples::SampleSequence;
use super::{Argument, Marks, Moment, Origin, Process, Timeline, Traits};
use crate::about::About;
use crate::error::Result;
use crate::writer::Out;

const SEQUENCE: u32 = 1;
const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER_THREAD_TIME_NS: i32 = 1;

pub(crate) struct Perfetto<'a> {
    out: Out<'a>,
    buffer: Vec<u8>,
    /// Those that the next packet must carry.
    new_names: Vec<Interned>,
    labels: Vec<String>,
    samples: SampleSequence,
    tracks: u64,
    /// By the ids of the latest process's threads.
    thread_tracks: HashMap<u32, u64>,
    flows: u64,
    process: u32,
    has_cpu: bool,
    /// Those of the next event.
    arguments: Vec<Annotation>,
}

impl<'a> Perfetto<'a> {
    pub fn new(out: Out<'a>) -> Self {
        Self {
            out,
            buffer: Default::default(),
            new_names: Default::default(),
            labels: Default::default(),
            samples: Default::default(),
            tracks: Default::default(),
            thread_tracks: HashMap::default(),
            flows: 0,
            process: Default::default(),
            has_cpu: Default::default(),
            arguments: Vec::new(),
        }
    }

    #[inline]
    fn write(&mut self, mut packet: Packet) -> Result {
        packet.sequence = SEQUENCE;
        self.encode(&packet)
    }

    /// A trace is its packets, each as field 1.
    #[inline]
    fn encode(&mut self, packet: &Packet) -> Result {
        self.buffer.clear();
        prost::encoding::message::encode(1, packet, &mut self.buffer);
        Ok(self.out.write_all(&self.buffer)?)
    }

    fn add_track(&mut self, track: Track) -> Result<u64> {
        self.tracks += 1;
        self.write(Packet { track: Some(Box::new(Track { uuid: self.tracks, ..track })), ..Packet::default() })?;
        Ok(self.tracks)
    }

    #[inline]
    fn event(&mut self, at: Moment, event: Event) -> Result {
        let interned = (!self.new_names.is_empty())
            .then(|| Box::new(InternedData { names: std::mem::take(&mut self.new_names), ..InternedData::default() }));
        let annotations = std::mem::take(&mut self.arguments);
        let event = Some(Event { thread_time_ns: self.has_cpu.then_some(at.cpu_ns), annotations, ..event });
        self.write(Packet { timestamp_ns: Some(at.ns), event, interned, ..Packet::default() })
    }
}

fn annotation((name, value): Argument) -> Annotation {
    let integer = value.as_i64();
    let text = match &value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => None,
        other => Some(readable(other)),
    };
    Annotation { name, flag: value.as_bool(), integer, decimal: value.as_f64().filter(|_| integer.is_none()), text }
}

impl Timeline for Perfetto<'_> {
    const TRAITS: Traits = Traits {
        viewer: "Perfetto in a browser",
        comfortable_events: 20_000_000,
        max_depth: Some(512),
        has_details: true,
        has_arguments: true,
        is_added_up: false,
    };

    fn define(&mut self, label: &str, _: &Method) {
        self.labels.push(label.to_owned());
        self.new_names.push(Interned { id: self.labels.len() as u64, name: label.to_owned() });
    }

    fn begin_process(&mut self, process: &Process) -> Result {
        if !process.is_later {
            let interned = |origin: Origin| Some(Interned { id: origin as u64, name: origin.category()?.into() });
            let categories = [Origin::Interpolated, Origin::Sampled].into_iter().filter_map(interned).collect();
            let interned = Some(Box::new(InternedData { categories, ..InternedData::default() }));
            self.write(Packet { flags: STATE_CLEARED, interned, ..Packet::default() })?;
        }
        self.process = process.id;
        self.has_cpu = process.has_cpu;
        let labels = process.tags.iter().map(|tag| (*tag).to_owned()).collect();
        let process = Some(ProcessTrack { pid: process.id, name: process.name.to_owned(), labels });
        self.add_track(Track { process, ..Track::default() }).map(drop)
    }

    fn begin_thread(&mut self, id: u32, name: &str) -> Result {
        let thread = Some(ThreadTrack { pid: self.process, tid: id, name: name.to_owned() });
        let track = self.add_track(Track { thread, ..Track::default() })?;
        self.thread_tracks.insert(id, track);
        let counter =
            Track { parent: track, counter: Some(Counter { kind: COUNTER_THREAD_TIME_NS }), ..Track::default() };
        let thread_time_track = self.has_cpu.then(|| self.add_track(counter)).transpose()?;
        let defaults = Some(Box::new(Defaults { event: Some(EventDefaults { track, thread_time_track }) }));
        self.write(Packet { defaults, ..Packet::default() })
    }

    fn enter(&mut self, frame: u32, at: Moment, origin: Origin) -> Result {
        let category = origin as u64;
        self.event(at, Event { kind: SLICE_BEGIN, name: u64::from(frame) + 1, category, ..Event::default() })
    }

    fn exit(&mut self, _: u32, at: Moment, marks: Marks) -> Result {
        self.arguments.extend(marks.names().map(|name| annotation((name.to_owned(), true.into()))));
        self.event(at, Event { kind: SLICE_END, ..Event::default() })
    }

    fn set_arguments(&mut self, arguments: Vec<Argument>) {
        self.arguments.extend(arguments.into_iter().map(annotation));
    }

    fn end_thread(&mut self) -> Result {
        Ok(())
    }

    fn flow(&mut self, origin: u32, thread: u32, task: &Task) -> Result {
        self.flows += 1;
        let instant = |thread: u32, name: &str| Event {
            kind: INSTANT,
            track: self.thread_tracks.get(&thread).copied(),
            plain_name: name.to_owned(),
            ..Event::default()
        };
        let arguments = [("kind", task.kind.name().into()), ("doubtful", task.is_doubtful.into())];
        let annotations = arguments.map(|(name, value)| annotation((name.to_owned(), value))).into();
        let ends = [
            (task.handed_ns, Event { flow: Some(self.flows), ..instant(origin, "hand-off") }),
            (task.span.start_ns, Event { ending_flow: Some(self.flows), annotations, ..instant(thread, "task") }),
        ];
        ends.into_iter().try_for_each(|(ns, event)| {
            self.write(Packet { timestamp_ns: Some(ns), event: Some(event), ..Packet::default() })
        })
    }

    fn sample(&mut self, thread: u32, at_ns: u64, _: u64, frames: &[u32]) -> Result {
        let packet = self.samples.packet((self.process, thread), at_ns, frames, &self.labels);
        self.encode(&packet)
    }

    fn finish(mut self, about: &About) -> Result {
        // Not as events, which would be counted with the calls.
        let notes = (1..).zip(&about.caveats);
        let entries = notes.map(|(number, caveat)| Entry { name: format!("note-{number}"), value: caveat.to_string() });
        self.write(Packet { metadata: Some(Box::new(Metadata { entries: entries.collect() })), ..Packet::default() })?;
        Ok(self.out.flush()?)
    }
}
