//! Sampled stacks as Perfetto's callstack samples, which it draws above a thread's slices and sums into flame graphs.

use foldhash::{HashMap, HashSet};

use super::perfetto_messages::*;

/// Not that of the slices, whose interned data the reader copies for each thread.
const SEQUENCE: u32 = 2;
/// Every frame must name one.
const MAPPING: u64 = 1;

/// What has been interned. A frame and its function both have the frame's number plus one as their id.
#[derive(Default)]
pub(super) struct SampleSequence {
    frames: HashSet<u32>,
    stacks: HashMap<Vec<u32>, u64>,
}

impl SampleSequence {
    /// `labels` are those of all frames.
    pub fn packet(&mut self, (pid, tid): (u32, u32), at_ns: u64, frames: &[u32], labels: &[String]) -> Packet {
        let is_first = self.stacks.is_empty();
        let mut new = InternedData::default();
        new.mappings.extend(is_first.then_some(Mapping { id: MAPPING }));
        let id_of = |frame: &u32| u64::from(*frame) + 1;
        for frame in frames.iter().filter(|frame| self.frames.insert(**frame)) {
            new.functions.push(Interned { id: id_of(frame), name: labels[*frame as usize].clone() });
            new.frames.push(Frame { id: id_of(frame), function: id_of(frame), mapping: MAPPING });
        }
        let id = self.stacks.len() as u64 + 1;
        let stack = *self.stacks.entry(frames.to_vec()).or_insert_with(|| {
            new.stacks.push(Callstack { id, frames: frames.iter().map(id_of).collect() });
            id
        });
        Packet {
            timestamp_ns: Some(at_ns),
            sequence: SEQUENCE,
            flags: if is_first { STATE_CLEARED } else { 0 },
            interned: (stack == id).then(|| Box::new(new)),
            sample: Some(Box::new(Sample { pid, tid, stack })),
            ..Packet::default()
        }
    }
}
