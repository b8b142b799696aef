//! The first pass over a file that has no index: repairs each thread's events and rewrites them as blocks.
//!
//! - An exit on an empty stack ends a call that began at the thread's first event, around all that came before.
//! - An exit of a method deeper in the stack also ends the calls above it.
//! - An exit of a method that is not on the stack is dropped.
//! - Calls still open at the end stop at the thread's last event.
//! - A time before the thread's previous one is raised to it.

use std::mem;

use callreel_art::read::{self, Input, Metadata, Record};
use callreel_art::write::BlockWriter;
use callreel_model::note::BlockIndex;
use callreel_model::{Action, Call, ExitMatch, MethodId, MethodIndex, StackTracker, ThreadId, Times};
use foldhash::HashMap;

use crate::index::Place;
use crate::limits::{MAX_DEPTH, MAX_UNLISTED};
use crate::names::Names;
use crate::repair::{Inherited, SUPPLIED_EXIT, spool_block};
use crate::sampling::SamplingSigns;
use crate::store::Store;
use crate::{Problem, Progress, Repairs};

const BLOCK_EVENTS: u32 = 1 << 15;
/// After this many events every thread's block is ended, which bounds the memory of unfinished blocks.
const ROUND_EVENTS: u64 = 1 << 22;
/// Later times do not fit the encoding.
const MAX_TIME_NS: u64 = 1 << 61;

/// What a pass over the events found.
#[derive(Default)]
pub(crate) struct Scanned {
    /// Each thread's in order.
    pub blocks: Vec<(Place, BlockIndex)>,
    pub inherited: HashMap<ThreadId, Inherited>,
    pub events: u64,
    pub repairs: Repairs,
    pub signs: SamplingSigns,
}

struct ScannedThread {
    stack: StackTracker,
    first: Times,
    previous: (Action, Times),
    /// In the order of their exits.
    inherited: Vec<MethodIndex>,
    block: BlockWriter,
}

impl ScannedThread {
    #[inline]
    fn close(&mut self, action: Action, at: Times) {
        self.stack.pop();
        self.block.event(action, MethodId::default(), at, false);
    }
}

struct Scanner<'a> {
    metadata: &'a Metadata,
    names: &'a mut Names,
    spool: &'a mut Store,
    threads: Vec<ScannedThread>,
    thread_numbers: HashMap<ThreadId, usize>,
    current: usize,
    found: Scanned,
}

pub(crate) fn scan(
    input: &Store,
    metadata: &Metadata,
    names: &mut Names,
    spool: &mut Store,
    progress: &dyn Progress,
) -> Result<Scanned, Problem> {
    let mut scanner = Scanner {
        metadata,
        names,
        spool,
        threads: Default::default(),
        thread_numbers: Default::default(),
        current: 0,
        found: Default::default(),
    };
    let mut offset = 0;
    progress.begin("indexing", input.size());
    read::records(input, metadata, |record| {
        scanner.take(record)?;
        scanner.found.events += 1;
        if scanner.found.events.is_multiple_of(ROUND_EVENTS) {
            progress.advance(record.offset - mem::replace(&mut offset, record.offset));
            scanner.end_all_blocks()?;
        }
        Ok::<_, Problem>(())
    })?;
    scanner.finish()
}

impl Scanner<'_> {
    #[inline]
    fn take(&mut self, record: Record) -> Result<(), Problem> {
        let Record { thread, action, offset, .. } = record;
        if self.threads.get(self.current).is_none_or(|scanned| scanned.block.thread() != thread) {
            self.switch_to(record)?;
        }
        let scanned = &mut self.threads[self.current];
        let latest = scanned.previous.1;
        let at = Times { wall_ns: record.at.wall_ns.max(latest.wall_ns), cpu_ns: record.at.cpu_ns.max(latest.cpu_ns) };
        self.found.repairs.backward_steps += u64::from(at != record.at);
        self.found.signs.see(mem::replace(&mut scanned.previous, (action, at)), action, at);
        let method = record.method.map(|id| self.names.intern(id));
        if at.wall_ns | at.cpu_ns >= MAX_TIME_NS {
            return Err(Problem::Time { offset });
        } else if self.names.unlisted > MAX_UNLISTED {
            return Err(Problem::TooManyUnlisted { offset, what: "methods" });
        }
        let exit = if action == Action::Unwind { Action::Unwind } else { Action::Return };
        if let (Action::Enter, Some(method)) = (action, method) {
            scanned.stack.push(Call { method, ..Call::default() });
            scanned.block.event(Action::Enter, MethodId(method.0.into()), at, false);
        } else {
            match scanned.stack.match_exit(method) {
                ExitMatch::Open { above } => {
                    self.found.repairs.skipped_exits += above as u64;
                    (0..above).for_each(|_| scanned.close(SUPPLIED_EXIT, at));
                    scanned.close(exit, at);
                }
                ExitMatch::BeforeTrace => {
                    scanned.inherited.push(method.unwrap_or_else(|| self.names.before_trace()));
                    scanned.close(exit, at);
                }
                ExitMatch::Stray => self.found.repairs.stray_exits += 1,
            }
        }
        if scanned.stack.calls().len() + scanned.inherited.len() > MAX_DEPTH {
            return Err(Problem::TooDeep { offset });
        } else if scanned.block.events() >= BLOCK_EVENTS {
            self.found.blocks.push(spool_block(&mut scanned.block, self.spool)?);
        }
        Ok(())
    }

    fn switch_to(&mut self, Record { thread, at, offset, .. }: Record) -> Result<(), Problem> {
        self.current = *self.thread_numbers.entry(thread).or_insert_with(|| {
            self.threads.push(ScannedThread {
                stack: StackTracker::default(),
                first: at,
                previous: (Action::Return, at),
                inherited: Vec::new(),
                block: BlockWriter::new(thread, self.metadata.clocks),
            });
            self.threads.len() - 1
        });
        if self.threads.len() as u64 > self.metadata.threads.len() as u64 + MAX_UNLISTED {
            return Err(Problem::TooManyUnlisted { offset, what: "threads" });
        }
        Ok(())
    }

    fn end_all_blocks(&mut self) -> Result<(), Problem> {
        for scanned in self.threads.iter_mut().filter(|scanned| scanned.block.events() > 0) {
            self.found.blocks.push(spool_block(&mut scanned.block, self.spool)?);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Scanned, Problem> {
        // Closed here, and not by the index, since a thread's last event may be a stray exit that is in no block.
        for scanned in &mut self.threads {
            self.found.repairs.open_at_end += scanned.stack.calls().len() as u64;
            (0..scanned.stack.calls().len()).for_each(|_| scanned.close(SUPPLIED_EXIT, scanned.previous.1));
        }
        self.end_all_blocks()?;
        let inheriting = self.threads.into_iter().filter(|scanned| !scanned.inherited.is_empty());
        self.found.inherited = inheriting
            .map(|scanned| (scanned.block.thread(), Inherited::new(scanned.first, scanned.inherited)))
            .collect();
        Ok(self.found)
    }
}
