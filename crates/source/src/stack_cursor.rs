//! Finds the calls that were open at some moments of a thread, and decodes only the blocks that hold those.

use callreel_model::{Call, CallSink, Exit, MethodIndex, ThreadId};

use crate::{Block, Replay, SourceError, Trace};

/// A place between two of a thread's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    AfterEvents(u64),
    /// After all the events up to this time.
    Wall(u64),
}

impl Moment {
    /// `number` counts the thread's events from 1.
    fn follows(self, number: u64, wall_ns: u64) -> bool {
        match self {
            Self::AfterEvents(events) => number <= events,
            Self::Wall(ns) => wall_ns <= ns,
        }
    }
}

/// It is fastest for moments in ascending order.
pub struct StackCursor<'a> {
    trace: &'a Trace,
    blocks: &'a [Block],
    replay: Replay,
    block: Option<usize>,
    events: Events,
    /// How many of them `stack` has followed.
    passed: usize,
    stack: Vec<Call>,
}

/// Each one's wall time, and the call if it is an entry.
#[derive(Default)]
struct Events(Vec<(u64, Option<Call>)>);

impl CallSink for Events {
    fn enter(&mut self, call: &Call) {
        self.0.push((call.entered.wall_ns, Some(*call)));
    }

    fn exit(&mut self, _: &Call, _: Option<MethodIndex>, exit: Exit) {
        self.0.push((exit.at.wall_ns, None));
    }
}

impl<'a> StackCursor<'a> {
    /// The thread may have no events.
    pub fn new(trace: &'a Trace, thread: ThreadId) -> Self {
        Self {
            trace,
            blocks: trace.thread_index(thread).map_or(&[], |thread| trace.blocks(thread)),
            replay: Replay::default(),
            block: None,
            events: Events::default(),
            passed: 0,
            stack: Vec::new(),
        }
    }

    /// Outermost first. Calls from earlier blocks have no ids.
    pub fn at(&mut self, moment: Moment) -> Result<&[Call], SourceError> {
        let is_over = |block: &Block| moment.follows(block.events_before + u64::from(block.events), block.last.wall_ns);
        let number = self.blocks.partition_point(is_over);
        let Some(block) = self.blocks.get(number) else { return Ok(&[]) };
        let has_passed =
            |events: &Events, at: usize| moment.follows(block.events_before + at as u64 + 1, events.0[at].0);
        if self.block != Some(number) || self.passed > 0 && !has_passed(&self.events, self.passed - 1) {
            self.block = None;
            self.passed = 0;
            self.events.0.clear();
            self.replay.seek(self.trace, block).clone_into(&mut self.stack);
            self.replay.play(self.trace, block, &mut self.events)?;
            self.block = Some(number);
        }
        // The block's last event comes after the moment, so this ends.
        while has_passed(&self.events, self.passed) {
            match self.events.0[self.passed] {
                (_, Some(call)) => self.stack.push(call),
                (_, None) => drop(self.stack.pop()),
            }
            self.passed += 1;
        }
        Ok(&self.stack)
    }
}
