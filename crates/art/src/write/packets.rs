//! The streaming packet layout, 0xF4 and 0xF5, in encoding D with a counter of nanoseconds that starts at zero.

use callreel_model::{Action, Clocks, Method, MethodId, ThreadId, Times};

use crate::layout::*;
use crate::leb128;

/// The longest text that a packet can hold.
pub const MAX_TEXT_BYTES: usize = u16::MAX as usize;
/// Four fields of this size fit a method packet. The JVM allows longer names, which are cut.
const MAX_FIELD_BYTES: usize = MAX_TEXT_BYTES / 4 - 1;

fn base_version(clocks: Clocks) -> u16 {
    if clocks == Clocks::Dual { VERSION_PACKETS_TWO_CLOCKS } else { VERSION_PACKETS_ONE_CLOCK }
}

pub fn header(out: &mut Vec<u8>, clocks: Clocks, monotonic_start_ns: u64) {
    let frequency_hz = if clocks == Clocks::Cpu { FREQUENCY_CPU_ONLY } else { 1_000_000_000 };
    out.extend(MAGIC);
    out.extend((STREAMING | base_version(clocks)).to_le_bytes());
    out.extend(monotonic_start_ns.to_le_bytes());
    out.extend(0u64.to_le_bytes());
    out.extend(frequency_hz.to_le_bytes());
    out.extend([0, 0]);
}

/// Names a thread. A later packet for the same thread renames it.
pub fn thread(out: &mut Vec<u8>, id: ThreadId, name: &str) {
    out.push(PACKET_THREAD);
    out.extend(id.0.to_le_bytes());
    sized_text(out, name);
}

pub fn method(out: &mut Vec<u8>, id: MethodId, method: &Method) {
    let fields = [&method.class, &method.name, &method.signature, &method.source];
    // The line has no way to escape its own separators.
    let fields = fields.map(|field| cut(field, MAX_FIELD_BYTES).replace(['\t', '\n', '\r'], " "));
    method_line(out, id, &(fields.join("\t") + "\n"));
}

pub(crate) fn method_line(out: &mut Vec<u8>, id: MethodId, line: &str) {
    out.push(PACKET_METHOD);
    out.extend(id.0.to_le_bytes());
    sized_text(out, line);
}

/// The keys that end a file.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub clocks: Clocks,
    /// Recording stopped because its space ran out.
    pub overflow: bool,
    pub elapsed_ns: u64,
    pub events: u64,
    pub clock_overhead_ns: u64,
    pub vm: String,
    pub pid: u32,
    /// ART's `alloc-count`, `alloc-size` and `gc-count`, if allocations were counted.
    pub allocations: Option<[u64; 3]>,
}

impl Summary {
    pub const ALLOCATION_KEYS: [&str; 3] = ["alloc-count", "alloc-size", "gc-count"];

    pub(crate) fn allocation_lines(&self) -> String {
        let pairs = Self::ALLOCATION_KEYS.into_iter().zip(self.allocations.into_iter().flatten());
        pairs.map(|(key, number)| format!("{key}={number}\n")).collect()
    }
}

pub fn summary(out: &mut Vec<u8>, summary: &Summary) {
    let Summary { clocks, overflow, elapsed_ns, events, clock_overhead_ns, vm, pid, .. } = summary;
    let allocations = summary.allocation_lines();
    let version = base_version(*clocks);
    let clock = match clocks {
        Clocks::Wall => "wall",
        Clocks::Cpu => "thread-cpu",
        Clocks::Dual => "dual",
    };
    let vm = cut(vm, 64).replace(['\n', '\r', '='], " ");
    out.push(PACKET_SUMMARY);
    sized_text(
        out,
        &format!(
            "*version\n{version}\ndata-file-overflow={overflow}\nclock={clock}\nelapsed-time-nsec={elapsed_ns}\n\
             num-method-calls={events}\nclock-call-overhead-nsec={clock_overhead_ns}\nvm={vm}\npid={pid}\n{allocations}*end\n"
        ),
    );
}

/// The bytes before a packet's events. `events` must be below 2^24.
pub fn events_header(thread: ThreadId, events: u32, body_bytes: u32) -> [u8; EVENTS_HEADER_BYTES] {
    let mut header = [PACKET_EVENTS; EVENTS_HEADER_BYTES];
    header[1..5].copy_from_slice(&thread.0.to_le_bytes());
    header[5..8].copy_from_slice(&events.to_le_bytes()[..3]);
    header[8..].copy_from_slice(&body_bytes.to_le_bytes());
    header
}

/// The running values from which one packet's events are steps. They start at zero in each packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steps {
    /// Time × 4 + action.
    pub stamp: u64,
    pub cpu_ns: u64,
    pub method: u64,
}

impl Steps {
    /// Appends one event. Only an entry stores `method`.
    #[inline]
    pub fn event(&mut self, out: &mut Vec<u8>, clocks: Clocks, action: Action, method: MethodId, at: Times) {
        let time_ns = if clocks == Clocks::Cpu { at.cpu_ns } else { at.wall_ns };
        let stamp = time_ns << 2 | action as u64;
        leb128::write_signed(out, stamp.wrapping_sub(self.stamp) as i64);
        self.stamp = stamp;
        if clocks == Clocks::Dual {
            leb128::write_unsigned(out, at.cpu_ns.wrapping_sub(self.cpu_ns));
            self.cpu_ns = at.cpu_ns;
        }
        if action == Action::Enter {
            leb128::write_signed(out, method.0.wrapping_sub(self.method) as i64);
            self.method = method.0;
        }
    }
}

fn sized_text(out: &mut Vec<u8>, text: &str) {
    let text = cut(text, MAX_TEXT_BYTES);
    out.extend((text.len() as u16).to_le_bytes());
    out.extend(text.as_bytes());
}

fn cut(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

pub const FILLER_BYTES: usize = EVENTS_HEADER_BYTES;

/// The header of a packet of no thread and no events, whose body readers skip.
pub fn filler(body_bytes: u32) -> [u8; FILLER_BYTES] {
    let [a, b, c, d] = body_bytes.to_le_bytes();
    [PACKET_EVENTS, 0, 0, 0, 0, 0, 0, 0, a, b, c, d]
}
