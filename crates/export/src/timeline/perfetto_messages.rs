//! The parts of Perfetto's protobuf schema that we write.

use prost::Message;

/// The flag of a sequence's first packet.
pub const STATE_CLEARED: u32 = 1;

/// `TracePacket`
#[derive(Clone, PartialEq, Message)]
pub struct Packet {
    #[prost(message, optional, boxed, tag = "5")]
    pub metadata: Option<Box<Metadata>>,
    #[prost(uint64, optional, tag = "8")]
    pub timestamp_ns: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub sequence: u32,
    #[prost(message, optional, tag = "11")]
    pub event: Option<Event>,
    #[prost(message, optional, boxed, tag = "12")]
    pub interned: Option<Box<InternedData>>,
    #[prost(uint32, tag = "13")]
    pub flags: u32,
    #[prost(message, optional, boxed, tag = "59")]
    pub defaults: Option<Box<Defaults>>,
    #[prost(message, optional, boxed, tag = "60")]
    pub track: Option<Box<Track>>,
    #[prost(message, optional, boxed, tag = "66")]
    pub sample: Option<Box<Sample>>,
}

/// `TrackEvent`. Its category and its thread time are repeated fields there, of which we write at most one.
#[derive(Clone, PartialEq, Message)]
pub struct Event {
    #[prost(uint64, tag = "3")]
    pub category: u64,
    #[prost(message, repeated, tag = "4")]
    pub annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    pub kind: i32,
    #[prost(uint64, tag = "10")]
    pub name: u64,
    #[prost(uint64, optional, tag = "12")]
    pub thread_time_ns: Option<u64>,
    #[prost(uint64, optional, tag = "11")]
    pub track: Option<u64>,
    #[prost(string, tag = "23")]
    pub plain_name: String,
    #[prost(fixed64, optional, tag = "47")]
    pub flow: Option<u64>,
    #[prost(fixed64, optional, tag = "48")]
    pub ending_flow: Option<u64>,
}

/// `DebugAnnotation`, with one of its values.
#[derive(Clone, PartialEq, Message)]
pub struct Annotation {
    #[prost(bool, optional, tag = "2")]
    pub flag: Option<bool>,
    #[prost(int64, optional, tag = "4")]
    pub integer: Option<i64>,
    #[prost(double, optional, tag = "5")]
    pub decimal: Option<f64>,
    #[prost(string, optional, tag = "6")]
    pub text: Option<String>,
    #[prost(string, tag = "10")]
    pub name: String,
}

/// `InternedData`
#[derive(Clone, PartialEq, Message)]
pub struct InternedData {
    #[prost(message, repeated, tag = "1")]
    pub categories: Vec<Interned>,
    #[prost(message, repeated, tag = "2")]
    pub names: Vec<Interned>,
    #[prost(message, repeated, tag = "5")]
    pub functions: Vec<Interned>,
    #[prost(message, repeated, tag = "6")]
    pub frames: Vec<Frame>,
    #[prost(message, repeated, tag = "7")]
    pub stacks: Vec<Callstack>,
    #[prost(message, repeated, tag = "19")]
    pub mappings: Vec<Mapping>,
}

/// `PerfSample`
#[derive(Clone, PartialEq, Message)]
pub struct Sample {
    #[prost(uint32, tag = "2")]
    pub pid: u32,
    #[prost(uint32, tag = "3")]
    pub tid: u32,
    #[prost(uint64, tag = "4")]
    pub stack: u64,
}

/// `Callstack`, outermost first.
#[derive(Clone, PartialEq, Message)]
pub struct Callstack {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, repeated, packed = "false", tag = "2")]
    pub frames: Vec<u64>,
}

/// `Frame`
#[derive(Clone, PartialEq, Message)]
pub struct Frame {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub function: u64,
    #[prost(uint64, tag = "3")]
    pub mapping: u64,
}

/// `Mapping`
#[derive(Clone, PartialEq, Message)]
pub struct Mapping {
    #[prost(uint64, tag = "1")]
    pub id: u64,
}

/// `EventCategory`, `EventName` and `InternedString`
#[derive(Clone, PartialEq, Message)]
pub struct Interned {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
}

/// `TracePacketDefaults`
#[derive(Clone, PartialEq, Message)]
pub struct Defaults {
    #[prost(message, optional, tag = "11")]
    pub event: Option<EventDefaults>,
}

/// `TrackEventDefaults`
#[derive(Clone, PartialEq, Message)]
pub struct EventDefaults {
    #[prost(uint64, tag = "11")]
    pub track: u64,
    #[prost(uint64, optional, tag = "31")]
    pub thread_time_track: Option<u64>,
}

/// `TrackDescriptor`
#[derive(Clone, PartialEq, Message)]
pub struct Track {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(message, optional, tag = "3")]
    pub process: Option<ProcessTrack>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<ThreadTrack>,
    #[prost(uint64, tag = "5")]
    pub parent: u64,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<Counter>,
}

/// `ProcessDescriptor`
#[derive(Clone, PartialEq, Message)]
pub struct ProcessTrack {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    #[prost(string, tag = "6")]
    pub name: String,
    #[prost(string, repeated, tag = "8")]
    pub labels: Vec<String>,
}

/// `ThreadDescriptor`
#[derive(Clone, PartialEq, Message)]
pub struct ThreadTrack {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    #[prost(uint32, tag = "2")]
    pub tid: u32,
    #[prost(string, tag = "5")]
    pub name: String,
}

/// `CounterDescriptor`
#[derive(Clone, PartialEq, Message)]
pub struct Counter {
    #[prost(int32, tag = "1")]
    pub kind: i32,
}

/// `ChromeEventBundle`, whose entries the viewer lists on its overview page.
#[derive(Clone, PartialEq, Message)]
pub struct Metadata {
    #[prost(message, repeated, tag = "2")]
    pub entries: Vec<Entry>,
}

/// `ChromeMetadata`
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub value: String,
}
