//! Turns one block's events into calls with both ends.

use callreel_model::{Call, CallSink, Clocks, Exit, MethodIndex};
use callreel_source::{Block, Replay, SourceError, Trace};

/// The end of a call that outlasts its block.
pub const OPEN: u64 = u64::MAX;

/// A call on the timeline's axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub start: u64,
    pub end: u64,
    /// In the trace's table, until a [`Lens`](super::lens::Lens) translates it.
    pub method: MethodIndex,
    pub depth: u32,
    /// How many calls began before it in its block.
    pub ordinal: u32,
    pub unwind: bool,
    pub partial: bool,
    pub has_entry: bool,
}

impl Slice {
    #[inline]
    pub fn close(&mut self, end: &End) {
        self.end = end.at;
        self.unwind = end.unwind;
        self.partial = end.partial;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct End {
    pub at: u64,
    pub cpu_ns: u64,
    pub unwind: bool,
    pub partial: bool,
}

/// All the calls of the block that was decoded last.
#[derive(Default)]
pub struct Calls {
    /// Those that begin in the block, in that order.
    pub slices: Vec<Slice>,
    /// The CPU times at the two ends of each slice, in a trace with two clocks.
    pub cpu_ns: Vec<[u64; 2]>,
    /// Of the calls from earlier blocks, innermost first.
    pub closes: Vec<End>,
    /// When exceptions ended calls.
    pub throws: Vec<u64>,
    open: Vec<u32>,
    depth: u32,
    clocks: Clocks,
    /// In a trace without times, the next event's place on the axis.
    next_event: Option<u64>,
}

impl Calls {
    #[inline]
    fn place(&mut self, time_ns: u64) -> u64 {
        self.next_event.as_mut().map_or(time_ns, |next| std::mem::replace(next, *next + 1))
    }
}

impl CallSink for Calls {
    #[inline]
    fn enter(&mut self, call: &Call) {
        let start = self.place(call.entered.main_ns(self.clocks));
        let ordinal = self.slices.len() as u32;
        let method = call.method;
        let depth = self.depth;
        let partial = call.partial;
        self.slices.push(Slice {
            start,
            end: OPEN,
            method,
            depth,
            ordinal,
            unwind: false,
            partial,
            has_entry: !partial,
        });
        if self.clocks == Clocks::Dual {
            self.cpu_ns.push([call.entered.cpu_ns; 2]);
        }
        self.open.push(ordinal);
        self.depth += 1;
    }

    #[inline]
    fn exit(&mut self, _: &Call, _: Option<MethodIndex>, Exit { at, unwind, partial }: Exit) {
        let end = End { at: self.place(at.main_ns(self.clocks)), cpu_ns: at.cpu_ns, unwind, partial };
        self.depth -= 1;
        if unwind {
            self.throws.push(end.at);
        }
        let Some(ordinal) = self.open.pop() else { return self.closes.push(end) };
        self.slices[ordinal as usize].close(&end);
        if let Some([_, at_exit]) = self.cpu_ns.get_mut(ordinal as usize) {
            *at_exit = at.cpu_ns;
        }
    }
}

/// Keeps its buffers from one block to the next.
#[derive(Default)]
pub struct Decoder {
    pub replay: Replay,
    calls: Calls,
}

impl Decoder {
    /// `first_event` is where the block starts on the axis of a trace without times.
    pub fn decode(&mut self, trace: &Trace, block: &Block, first_event: Option<u64>) -> Result<&Calls, SourceError> {
        let calls = &mut self.calls;
        calls.slices.clear();
        calls.cpu_ns.clear();
        calls.closes.clear();
        calls.throws.clear();
        calls.open.clear();
        calls.depth = block.depth_before() as u32;
        calls.clocks = trace.facts().clocks;
        calls.next_event = first_event;
        self.replay.seek(trace, block);
        self.replay.play(trace, block, calls)?;
        Ok(calls)
    }
}
