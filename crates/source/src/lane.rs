//! Writes one thread's repaired events to the spool as blocks, and supplies the entries and exits at its two ends.

use std::mem;

use callreel_art::write::packets::Steps;
use callreel_model::note::{BlockIndex, OpenCall};
use callreel_model::{Action, Call, Clocks, MethodId, MethodIndex, StackTracker, ThreadId, Times};
use foldhash::HashMap;

use crate::Problem;
use crate::index::{Form, Index, Place};
use crate::store::Store;

/// In the spool, the action that no writer uses marks an exit that repair supplied.
pub(crate) const SUPPLIED_EXIT: Action = Action::Unknown;

/// A thread's calls that began before the trace.
pub(crate) struct Inherited {
    /// The time of the thread's first event.
    since: Times,
    /// Outermost first.
    pub methods: Vec<MethodIndex>,
}

impl Inherited {
    pub fn new(since: Times, mut in_order_of_exit: Vec<MethodIndex>) -> Self {
        in_order_of_exit.reverse();
        Self { since, methods: in_order_of_exit }
    }
}

pub(crate) struct Lane {
    pub stack: StackTracker,
    pub first: Times,
    pub previous: (Action, Times),
    /// In the order of their exits.
    pub inherited: Vec<MethodIndex>,
    /// The block being written.
    pub block: BlockIndex,
    pub body: Vec<u8>,
    floor: usize,
    steps: Steps,
}

impl Lane {
    pub fn new(thread: ThreadId, first: Times) -> Self {
        let (stack, inherited, floor, steps, body) = Default::default();
        let block = BlockIndex { thread, ..BlockIndex::default() };
        Self { stack, first, previous: (Action::Return, first), inherited, block, floor, steps, body }
    }

    #[inline]
    pub fn write(&mut self, clocks: Clocks, action: Action, method: MethodIndex, at: Times) {
        if self.block.events == 0 {
            self.block.first = at;
        }
        self.block.last = at;
        self.block.events += 1;
        self.steps.event(&mut self.body, clocks, action, MethodId(method.0.into()), at);
    }

    #[inline]
    pub fn close(&mut self, clocks: Clocks, action: Action, at: Times) {
        self.stack.pop();
        if self.stack.calls().len() < self.floor {
            self.floor -= 1;
            self.block.closed += 1;
        }
        self.write(clocks, action, MethodIndex::default(), at);
    }

    pub fn end_block(&mut self, spool: &mut Store) -> Result<(Place, BlockIndex), Problem> {
        let next = BlockIndex { thread: self.block.thread, ..BlockIndex::default() };
        let mut note = mem::replace(&mut self.block, next);
        let opened = self.stack.calls()[self.floor..].iter();
        let open_call =
            |&Call { method, entered, partial }| OpenCall { method: MethodId(method.0.into()), entered, partial };
        note.opened = opened.map(open_call).collect();
        note.stamps = note.events;
        let place = Place { offset: spool.append(&self.body)?, bytes: self.body.len() as u32, form: Form::Spooled };
        (self.floor, self.steps) = (self.stack.calls().len(), Steps::default());
        self.body.clear();
        Ok((place, note))
    }
}

/// Ends the calls that are open after their thread's last block. Returns their number.
pub(crate) fn close_unfinished(index: &mut Index, clocks: Clocks, spool: &mut Store) -> Result<u64, Problem> {
    let mut total = 0;
    for (thread, depth, last) in index.unfinished() {
        let mut closing = Lane::new(thread, last);
        (0..depth).for_each(|_| closing.write(clocks, SUPPLIED_EXIT, MethodIndex::default(), last));
        closing.block.closed = depth;
        let (place, note) = closing.end_block(spool)?;
        index.push(place, &note).map_err(|what| Problem::Block { offset: 0, what })?;
        total += u64::from(depth);
    }
    Ok(total)
}

/// Indexes the blocks, after one for each thread that enters its inherited calls.
pub(crate) fn index_with_inherited(
    blocks: Vec<(Place, BlockIndex)>,
    inherited: &HashMap<ThreadId, Inherited>,
    clocks: Clocks,
    spool: &mut Store,
) -> Result<Index, Problem> {
    let openings = inherited.iter().map(|(&thread, Inherited { since, methods })| {
        let mut opening = Lane::new(thread, *since);
        for &method in methods {
            opening.stack.push(Call { method, entered: *since, partial: true });
            opening.write(clocks, Action::Enter, method, *since);
        }
        opening.block.supplied_entries = methods.len() as u32;
        opening.end_block(spool)
    });
    let mut index = Index::default();
    for block in openings.chain(blocks.into_iter().map(Ok)) {
        let (place, note) = block?;
        // These notes are right by construction, but inherited calls deepen the stacks that came before their exits.
        index.push(place, &note).map_err(|_| Problem::TooDeep { offset: 0 })?;
    }
    Ok(index)
}
