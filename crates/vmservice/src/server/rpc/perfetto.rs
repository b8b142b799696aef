//! A timeline in Perfetto's protobuf.
//!
//! DevTools joins replies and drops the oldest, and reads some fields by itself. So unlike in `convert`'s files no
//! packet depends on an earlier one: each names its track, and nothing is interned.

use prost::Message;

use super::timeline::{Span, Timeline};

const SEQUENCE: u32 = 1;
const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const PROCESS_TRACK: u64 = 1;

#[derive(Message)]
struct TracePacket {
    #[prost(uint64, optional, tag = "8")]
    timestamp_ns: Option<u64>,
    #[prost(uint32, tag = "10")]
    sequence: u32,
    #[prost(message, optional, tag = "11")]
    event: Option<TrackEvent>,
    #[prost(message, optional, tag = "60")]
    track: Option<TrackDescriptor>,
}

#[derive(Message)]
struct TrackEvent {
    #[prost(int32, tag = "9")]
    kind: i32,
    #[prost(uint64, tag = "11")]
    track: u64,
    #[prost(string, tag = "23")]
    name: String,
}

#[derive(Message)]
struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(message, optional, tag = "3")]
    process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    thread: Option<ThreadDescriptor>,
}

#[derive(Message)]
struct ProcessDescriptor {
    #[prost(uint32, required, tag = "1")]
    pid: u32,
    #[prost(string, tag = "6")]
    name: String,
}

#[derive(Message)]
struct ThreadDescriptor {
    #[prost(uint32, required, tag = "1")]
    pid: u32,
    #[prost(uint32, required, tag = "2")]
    tid: u32,
    #[prost(string, tag = "5")]
    name: String,
}

pub fn encode(timeline: &Timeline) -> Vec<u8> {
    let mut out = Vec::new();
    let pid = timeline.pid;
    let process = Some(ProcessDescriptor { pid, name: timeline.process.clone() });
    describe(&mut out, TrackDescriptor { uuid: PROCESS_TRACK, process, thread: None });
    for track in &timeline.tracks {
        let uuid = PROCESS_TRACK + 1 + u64::from(track.id);
        let thread = Some(ThreadDescriptor { pid, tid: track.id, name: track.name.clone() });
        describe(&mut out, TrackDescriptor { uuid, process: None, thread });
        let mut event = |kind, at_ns, name| {
            let event = Some(TrackEvent { kind, track: uuid, name });
            write(&mut out, TracePacket { timestamp_ns: Some(at_ns), sequence: SEQUENCE, event, track: None });
        };
        let mut open: Vec<&Span> = Vec::new();
        for next in track.spans.iter().map(Some).chain([None]) {
            while let Some(span) = open.pop_if(|span| next.is_none_or(|next| next.depth <= span.depth)) {
                event(SLICE_END, span.ns.end, String::new());
            }
            if let Some(span) = next {
                event(SLICE_BEGIN, span.ns.start, timeline.names[span.name].clone());
                open.push(span);
            }
        }
    }
    out
}

fn describe(out: &mut Vec<u8>, track: TrackDescriptor) {
    write(out, TracePacket { timestamp_ns: None, sequence: SEQUENCE, event: None, track: Some(track) });
}

/// A trace is its packets, each as field 1.
fn write(out: &mut Vec<u8>, packet: TracePacket) {
    prost::encoding::message::encode(1, &packet, out);
}
