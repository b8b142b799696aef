//! The first pass over a file that has no index: repairs each thread's events and rewrites them as blocks.
//!
//! - An exit on an empty stack ends a call that began at the thread's first event, around all that came before.
//! - An exit of a method deeper in the stack also ends the calls above it.
//! - An exit of a method that is not on the stack is dropped.
//! - Calls still open at the end stop at the thread's last event.
//! - A time before the thread's previous one is raised to it.

use std::mem;

use callreel_art::read::{self, Input, Record, Survey};
use callreel_art::write::packets::Steps;
use callreel_model::note::{BlockIndex, OpenCall};
use callreel_model::{Action, Call, Clocks, ExitMatch, MethodId, MethodIndex, StackTracker, ThreadId, Times};
use foldhash::HashMap;

use crate::index::{Index, MAX_DEPTH, Place};
use crate::names::Names;
use crate::sampling::SamplingSigns;
use crate::store::Store;
use crate::{Problem, Progress, Repairs};

/// The most threads, and the most methods, that events may name without the tables listing them.
pub(crate) const MAX_UNLISTED: u64 = 500_000;
const BLOCK_EVENTS: u32 = 1 << 15;
/// After this many events every thread's block is ended, which bounds the memory of unfinished blocks.
const ROUND_EVENTS: u64 = 1 << 22;
/// Later times do not fit the encoding.
const MAX_TIME_NS: u64 = 1 << 61;
/// In the spool, the action that no writer uses marks an exit that repair supplied.
const SUPPLIED_EXIT: Action = Action::Unknown;

pub(crate) struct Scanned {
    pub index: Index,
    pub events: u64,
    pub looks_sampled: bool,
    /// For each thread, the methods of the calls that began before the trace, outermost first.
    pub inherited: HashMap<ThreadId, Vec<MethodIndex>>,
}

/// One thread's progress.
struct Lane {
    stack: StackTracker,
    first: Times,
    previous: (Action, Times),
    /// Innermost first, the order in which their exits come.
    inherited: Vec<MethodIndex>,
    block: BlockIndex,
    floor: usize,
    steps: Steps,
    body: Vec<u8>,
}

struct Scanner<'a> {
    survey: &'a Survey,
    names: &'a mut Names,
    spool: &'a mut Store,
    repairs: &'a mut Repairs,
    lanes: Vec<Lane>,
    lane_numbers: HashMap<ThreadId, usize>,
    current: usize,
    blocks: Vec<(Place, BlockIndex)>,
    signs: SamplingSigns,
}

pub(crate) fn scan(
    (input, survey): (&Store, &Survey),
    names: &mut Names,
    spool: &mut Store,
    repairs: &mut Repairs,
    progress: &dyn Progress,
) -> Result<Scanned, Problem> {
    let (lanes, lane_numbers, blocks, signs) = Default::default();
    let mut scanner = Scanner { survey, names, spool, repairs, lanes, lane_numbers, current: 0, blocks, signs };
    let (mut events, mut offset) = (0, 0);
    progress.begin("indexing", input.size());
    read::records(input, survey, |record| {
        scanner.take(record)?;
        events += 1;
        if events % ROUND_EVENTS == 0 {
            progress.advance(record.offset - mem::replace(&mut offset, record.offset));
            scanner.end_all_blocks()?;
        }
        Ok::<_, Problem>(())
    })?;
    scanner.finish(events, input.size())
}

impl Scanner<'_> {
    #[inline]
    fn take(&mut self, record: Record) -> Result<(), Problem> {
        let Record { thread, action, offset, .. } = record;
        if self.lanes.get(self.current).is_none_or(|lane| lane.block.thread != thread) {
            self.switch_to(record)?;
        }
        let (lane, clocks) = (&mut self.lanes[self.current], self.survey.clocks);
        let latest = lane.previous.1;
        let at = Times { wall_ns: record.at.wall_ns.max(latest.wall_ns), cpu_ns: record.at.cpu_ns.max(latest.cpu_ns) };
        self.repairs.backward_steps += u64::from(at != record.at);
        self.signs.see(mem::replace(&mut lane.previous, (action, at)), action, at);
        let method = record.method.map(|id| self.names.intern(id));
        if at.wall_ns | at.cpu_ns >= MAX_TIME_NS {
            return Err(Problem::Time { offset });
        } else if self.names.unlisted > MAX_UNLISTED {
            return Err(Problem::TooManyUnlisted { offset, what: "methods" });
        }
        let exit = if action == Action::Unwind { Action::Unwind } else { Action::Return };
        if let (Action::Enter, Some(method)) = (action, method) {
            lane.stack.push(Call { method, entered: at, partial: false });
            lane.write(clocks, Action::Enter, method, at);
        } else {
            match lane.stack.match_exit(method) {
                ExitMatch::Open { above } => {
                    self.repairs.skipped_exits += above as u64;
                    (0..above).for_each(|_| lane.close(clocks, SUPPLIED_EXIT, at));
                    lane.close(clocks, exit, at);
                }
                ExitMatch::BeforeTrace => {
                    lane.inherited.push(method.unwrap_or_else(|| self.names.before_trace()));
                    lane.block.closed += 1;
                    lane.write(clocks, exit, MethodIndex::default(), at);
                }
                ExitMatch::Stray => self.repairs.stray_exits += 1,
            }
        }
        if lane.stack.calls().len() + lane.inherited.len() > MAX_DEPTH {
            return Err(Problem::TooDeep { offset });
        } else if lane.block.events >= BLOCK_EVENTS {
            self.blocks.push(lane.end_block(self.spool)?);
        }
        Ok(())
    }

    fn switch_to(&mut self, Record { thread, at, offset, .. }: Record) -> Result<(), Problem> {
        self.current = *self.lane_numbers.entry(thread).or_insert_with(|| {
            self.lanes.push(Lane::new(thread, at));
            self.lanes.len() - 1
        });
        if self.lanes.len() as u64 > self.survey.threads.len() as u64 + MAX_UNLISTED {
            return Err(Problem::TooManyUnlisted { offset, what: "threads" });
        }
        Ok(())
    }

    fn end_all_blocks(&mut self) -> Result<(), Problem> {
        for lane in self.lanes.iter_mut().filter(|lane| lane.block.events > 0) {
            self.blocks.push(lane.end_block(self.spool)?);
            lane.body = Vec::new();
        }
        Ok(())
    }

    fn finish(mut self, events: u64, end: u64) -> Result<Scanned, Problem> {
        let clocks = self.survey.clocks;
        for lane in &mut self.lanes {
            self.repairs.open_at_end += lane.stack.calls().len() as u64;
            (0..lane.stack.calls().len()).for_each(|_| lane.close(clocks, SUPPLIED_EXIT, lane.previous.1));
        }
        self.end_all_blocks()?;
        let (mut blocks, mut inherited) = (Vec::new(), HashMap::default());
        for Lane { block, first, inherited: mut methods, .. } in
            self.lanes.into_iter().filter(|lane| !lane.inherited.is_empty())
        {
            methods.reverse();
            let mut opening = Lane::new(block.thread, first);
            for &method in &methods {
                opening.stack.push(Call { method, entered: first, partial: true });
                opening.write(clocks, Action::Enter, method, first);
            }
            opening.block.supplied_entries = methods.len() as u32;
            self.repairs.exits_on_empty_stack += methods.len() as u64;
            blocks.push(opening.end_block(self.spool)?);
            inherited.insert(block.thread, methods);
        }
        let mut index = Index::default();
        for (place, note) in blocks.into_iter().chain(self.blocks) {
            // These notes are right by construction, but inherited calls deepen the stacks that came before.
            index.push(place, &note).map_err(|_| Problem::TooDeep { offset: end })?;
        }
        let looks_sampled = inherited.is_empty() && self.signs.is_sampled(self.repairs.open_at_end > 0);
        Ok(Scanned { index, events, looks_sampled, inherited })
    }
}

impl Lane {
    fn new(thread: ThreadId, first: Times) -> Self {
        let (stack, inherited, floor, steps, body) = Default::default();
        let block = BlockIndex { thread, ..BlockIndex::default() };
        Self { stack, first, previous: (Action::Return, first), inherited, block, floor, steps, body }
    }

    #[inline]
    fn write(&mut self, clocks: Clocks, action: Action, method: MethodIndex, at: Times) {
        if self.block.events == 0 {
            self.block.first = at;
        }
        self.block.last = at;
        self.block.events += 1;
        self.steps.event(&mut self.body, clocks, action, MethodId(method.0.into()), at);
    }

    #[inline]
    fn close(&mut self, clocks: Clocks, action: Action, at: Times) {
        self.stack.pop();
        if self.stack.calls().len() < self.floor {
            self.floor -= 1;
            self.block.closed += 1;
        }
        self.write(clocks, action, MethodIndex::default(), at);
    }

    fn end_block(&mut self, spool: &mut Store) -> Result<(Place, BlockIndex), Problem> {
        let next = BlockIndex { thread: self.block.thread, ..BlockIndex::default() };
        let mut note = mem::replace(&mut self.block, next);
        let opened = self.stack.calls()[self.floor..].iter();
        let open_call =
            |&Call { method, entered, partial }| OpenCall { method: MethodId(method.0.into()), entered, partial };
        note.opened = opened.map(open_call).collect();
        note.stamps = note.events;
        let place = Place { offset: spool.append(&self.body)?, bytes: self.body.len() as u32, in_spool: true };
        (self.floor, self.steps) = (self.stack.calls().len(), Steps::default());
        self.body.clear();
        Ok((place, note))
    }
}

/// Ends the calls that an indexed recording leaves open, as one does whose program was killed. Returns their number.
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
