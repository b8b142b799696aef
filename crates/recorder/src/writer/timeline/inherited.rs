//! Calls that were under way when an epoch began. They begin with the epoch, and end when they are first missed.

use callreel_model::note::{Awaited, WaitKind};

use super::{Timeline, Tools};
use crate::job::{Observer, StackSnapshot};
use crate::writer::block::Block;
use crate::writer::output::Batch;

#[derive(Clone, Default)]
pub struct Inherited {
    is_seen: bool,
    has_joined: bool,
    /// From which depth up another thread missed the calls, and when. The thread's earlier events may be yet to come,
    /// so the calls stay open until it says so too.
    missed: Vec<(usize, u64)>,
}

impl Timeline {
    pub fn see(&mut self, tools: &Tools<'_>, batch: &mut Batch, stack_snapshot: &StackSnapshot, epoch_start_ns: u64) {
        let at_ns = tools.scale.since_start(stack_snapshot.ticks);
        let methods = &stack_snapshot.methods;
        if at_ns < epoch_start_ns && matches!(stack_snapshot.by, Observer::Other(_)) {
            return;
        }
        let is_first = !std::mem::replace(&mut self.inherited.is_seen, true);
        if is_first {
            self.advance_to(epoch_start_ns);
            self.supply_entries(tools, batch, methods);
        }
        let frames = self.stack.iter().take_while(|frame| frame.is_supplied());
        let depth = frames.zip(methods).take_while(|(frame, method)| frame.method == **method).count();
        match stack_snapshot.by {
            Observer::Joining => {
                self.cursor.cut_wait_short(batch, at_ns);
                self.end_calls_above(tools, batch, depth, at_ns);
                self.supply_entries(tools, batch, &methods[depth..]);
                self.advance_to(at_ns);
                self.inherited.has_joined = true;
                self.cursor.cpu_base_ns = self.cursor.now.cpu_ns;
            }
            Observer::Itself => self.end_calls_above(tools, batch, depth, at_ns),
            Observer::Other(_) if self.inherited.has_joined => {
                if self.inherited.missed.last().is_none_or(|(known, _)| depth < *known) {
                    self.inherited.missed.push((depth, at_ns));
                }
            }
            Observer::Other(wait) => {
                self.follow_from_outside(tools, batch, depth, wait, if is_first { epoch_start_ns } else { at_ns });
            }
        }
    }

    fn follow_from_outside(
        &mut self,
        tools: &Tools<'_>,
        batch: &mut Batch,
        depth: usize,
        wait: Option<(WaitKind, Awaited)>,
        at_ns: u64,
    ) {
        if depth < self.stack.len() || wait != self.cursor.wait.map(|wait| (wait.kind, wait.awaits)) {
            self.cursor.cut_wait_short(batch, at_ns);
            self.end_calls_above(tools, batch, depth, at_ns);
            self.advance_to(at_ns);
            if let (Some((kind, awaits)), Some(frame)) = (wait, self.stack.last()) {
                self.cursor.begin_wait(kind, awaits, Some(frame.method));
            }
        }
    }

    fn advance_to(&mut self, wall_ns: u64) {
        self.cursor.now.wall_ns = self.cursor.now.wall_ns.max(wall_ns);
    }

    fn supply_entries(&mut self, tools: &Tools<'_>, batch: &mut Batch, methods: &[u32]) {
        let mut block = Block::begin(batch, &mut self.stack, self.cursor.thread, tools.shared.options.clocks);
        block.supply_entries(methods, self.cursor.now);
        block.end();
    }

    /// Each ends at `wall_ns`, or when it was missed if that is earlier.
    pub(super) fn end_calls_above(&mut self, tools: &Tools<'_>, batch: &mut Batch, depth: usize, wall_ns: u64) {
        let now = &mut self.cursor.now;
        let mut block = Block::begin(batch, &mut self.stack, self.cursor.thread, tools.shared.options.clocks);
        while let Some(frame) = block.stack.last().filter(|_| block.stack.len() > depth) {
            let missed =
                self.inherited.missed.iter().find(|(from, _)| frame.is_supplied() && *from < block.stack.len());
            now.wall_ns = missed.map_or(wall_ns, |(_, missed_ns)| wall_ns.min(*missed_ns)).max(now.wall_ns);
            block.supply_exit(*now);
        }
        block.end();
    }
}
