//! A fast first pass for fixed records that come in long runs of one thread, as they do from Android 14 on.
//!
//! Each run becomes a block where it lies, so nothing is rewritten. Runs are checked in parallel, each without knowing
//! the stack beneath it, and then joined up in order. A file with short runs, or one that needs any repair other than at
//! a thread's two ends, is left to the general scan.

use std::hint::select_unpredictable;
use std::io;

use callreel_art::read::{Input, Metadata, PlainRecords};
use callreel_model::note::{BlockIndex, OpenCall};
use callreel_model::{Action, Clocks, MethodId, ThreadId, Times};
use foldhash::HashMap;

use crate::decode::times;
use crate::index::{Form, Place};
use crate::limits::MAX_DEPTH;
use crate::names::Names;
use crate::repair::Inherited;
use crate::sampling::SamplingSigns;
use crate::scan::Scanned;
use crate::store::Store;
use crate::{Problem, Progress, default_workers, share_out};

/// One task's records, few enough to stay in the cache.
const STRETCH_RECORDS: usize = 1 << 14;
const MAX_RUNS_IN_STRETCH: usize = 64;
const MAX_UNLISTED: usize = 100_000;
/// This many records at the start of each run are looked at for signs of sampling.
const SIGN_RECORDS: u32 = 128;

struct Run {
    place: Place,
    thread: u16,
    events: u32,
    first: Times,
    last: Times,
    /// The methods of the exits whose entries came earlier, in order.
    closed: Vec<MethodId>,
    opened: Vec<(MethodId, Times)>,
}

#[derive(Default)]
struct Worker {
    runs: Vec<Run>,
    /// Ids that the table lacks.
    unlisted: foldhash::HashSet<MethodId>,
    signs: SamplingSigns,
    buffer: Vec<u8>,
    /// The open calls' method ids and record numbers, from index 1.
    stack: Vec<(u32, u32)>,
}

enum Stop {
    Unsuited,
    Io(io::Error),
}

/// `None` if the file is not suited.
pub(crate) fn scan(
    input: &Store,
    metadata: &Metadata,
    names: &mut Names,
    progress: &dyn Progress,
) -> Result<Option<Scanned>, Problem> {
    let Some(layout) = PlainRecords::of(metadata) else { return Ok(None) };
    let records = ((input.size() - layout.offset) / layout.record_bytes as u64) as usize;
    names.intern_all();
    progress.begin("indexing", records as u64);
    let outcome =
        share_out(records.div_ceil(STRETCH_RECORDS), default_workers(), Worker::default, |worker, stretch| {
            let numbers = stretch * STRETCH_RECORDS..records.min((stretch + 1) * STRETCH_RECORDS);
            let offset = layout.offset + (numbers.start * layout.record_bytes) as u64;
            let mut buffer = std::mem::take(&mut worker.buffer);
            let bytes = input.bytes(offset, numbers.len() * layout.record_bytes, &mut buffer).map_err(Stop::Io)?;
            let check = if metadata.clocks == Clocks::Dual { Worker::check::<true> } else { Worker::check::<false> };
            let checked = check(worker, (layout, metadata.clocks), names, offset, bytes);
            worker.buffer = buffer;
            progress.advance(numbers.len() as u64);
            checked.ok_or(Stop::Unsuited)
        });
    match outcome {
        Ok(workers) => Ok(join(workers, metadata, names)),
        Err(Stop::Unsuited) => Ok(None),
        Err(Stop::Io(error)) => Err(error.into()),
    }
}

impl Worker {
    fn check<const TWO_CLOCKS: bool>(
        &mut self,
        (layout, clocks): (PlainRecords, Clocks),
        names: &Names,
        mut offset: u64,
        mut bytes: &[u8],
    ) -> Option<()> {
        self.stack.resize(STRETCH_RECORDS + 1, (0, 0));
        for _ in 0..MAX_RUNS_IN_STRETCH {
            let size = layout.record_bytes;
            let events = Some(run_length::<TWO_CLOCKS>(bytes, size) as u32).filter(|events| *events > 0)?;
            let mut unmatched = Unmatched::default();
            let depth = match_calls(&bytes[..events as usize * size], size, names, &mut self.stack, &mut unmatched)?;
            let Unmatched { closed, unlisted } = unmatched;
            let event = |number: u32| PlainRecords::event::<TWO_CLOCKS>(&bytes[number as usize * size..]);
            let seen = |number: u32| (Action::from_low_bits(event(number).stamp), times(&event(number), clocks));
            for number in 1..events.min(SIGN_RECORDS) {
                self.signs.see(seen(number - 1), seen(number).0, seen(number).1);
            }
            let opened = self.stack[1..=depth]
                .iter()
                .map(|&(method, number)| (MethodId(method.into()), seen(number).1))
                .collect();
            let place = Place { offset, bytes: events * size as u32, form: Form::Records };
            let thread = PlainRecords::thread(bytes);
            let first = seen(0).1;
            let last = seen(events - 1).1;
            self.runs.push(Run { place, thread, events, first, last, closed, opened });
            self.unlisted.extend(unlisted);
            offset += u64::from(place.bytes);
            bytes = &bytes[place.bytes as usize..];
            if bytes.is_empty() {
                return (self.unlisted.len() <= MAX_UNLISTED).then_some(());
            }
        }
        None
    }
}

/// How many records at the start are of one thread, in order of time, and with actions that are known.
#[inline(never)]
fn run_length<const TWO_CLOCKS: bool>(bytes: &[u8], record_bytes: usize) -> usize {
    let thread = PlainRecords::thread(bytes);
    let mut latest = [0; 2];
    let belongs = |record: &&[u8]| {
        let (word, [first, last]) = PlainRecords::fields::<TWO_CLOCKS>(record);
        let [earlier_first, earlier_last] = std::mem::replace(&mut latest, [first, last]);
        PlainRecords::thread(record) == thread
            && first >= earlier_first
            && last >= earlier_last
            && word & 3 != Action::Unknown as u32
    };
    bytes.chunks_exact(record_bytes).take_while(belongs).count()
}

/// Pairs a run's entries and exits, and returns how many calls are left on `stack`. They follow no pattern, so nothing
/// branches on which a record is.
#[inline(never)]
fn match_calls(
    bytes: &[u8],
    record_bytes: usize,
    names: &Names,
    stack: &mut [(u32, u32)],
    found: &mut Unmatched,
) -> Option<usize> {
    let stack = stack.first_chunk_mut::<{ STRETCH_RECORDS + 1 }>()?;
    let mut depth = 0;
    let listed = names.dense();
    // No method has this id, so an exit at depth zero matches nothing.
    stack[0].0 = 1;
    for (number, record) in bytes.chunks_exact(record_bytes).enumerate() {
        let (word, _) = PlainRecords::fields::<false>(record);
        let method = word & !3;
        let is_entry = word & 3 == Action::Enter as u32;
        // Zero for an entry and for an exit of the top. Written as two tests, it is compiled to two branches.
        if (word & 3).wrapping_mul(stack[depth % STRETCH_RECORDS].0 ^ method) == 0 {
            stack[depth % STRETCH_RECORDS + 1] = (method, number as u32);
            depth = depth.wrapping_add(select_unpredictable(is_entry, 1, usize::MAX));
        } else if depth == 0 {
            found.close(method);
        } else {
            return None;
        }
        if listed.get(method as usize).is_none_or(|index| *index == Names::NONE) {
            found.check_listed(method, names);
        }
    }
    Some(depth)
}

#[derive(Default)]
struct Unmatched {
    closed: Vec<MethodId>,
    unlisted: Vec<MethodId>,
}

impl Unmatched {
    #[cold]
    fn close(&mut self, method: u32) {
        self.closed.push(MethodId(method.into()));
    }

    #[cold]
    fn check_listed(&mut self, method: u32, names: &Names) {
        self.unlisted.extend(names.get(method.into()).is_none().then_some(MethodId(method.into())));
    }
}

/// One thread, as far as its runs have been joined.
struct Joined {
    first: Times,
    last: Times,
    stack: Vec<MethodId>,
    inherited: Vec<MethodId>,
}

fn join(workers: Vec<Worker>, metadata: &Metadata, names: &mut Names) -> Option<Scanned> {
    let mut found = Scanned::default();
    let mut runs = Vec::new();
    let mut unlisted = Vec::new();
    for worker in workers {
        found.signs.absorb(&worker.signs);
        runs.extend(worker.runs);
        unlisted.extend(worker.unlisted);
    }
    runs.sort_unstable_by_key(|run| run.place.offset);
    let ids = PlainRecords::thread_ids(metadata);
    let mut threads = HashMap::<ThreadId, Joined>::default();
    for run in &runs {
        let start = || Joined { first: run.first, last: run.first, stack: Vec::new(), inherited: Vec::new() };
        threads.entry(ids[usize::from(run.thread)]).or_insert_with(start).follow(run)?;
    }
    // In order, so that indices do not depend on which worker met an id first.
    unlisted.sort_unstable();
    for id in unlisted {
        names.intern(id);
    }
    for Run { place, thread, events, first, last, closed, opened } in runs {
        let open_call =
            |(id, entered)| OpenCall { method: MethodId(names.intern(id).0.into()), entered, partial: false };
        let thread = ids[usize::from(thread)];
        let closed = closed.len() as u32;
        let opened = opened.into_iter().map(open_call).collect();
        let note = BlockIndex { thread, events, stamps: events, first, last, closed, opened, ..BlockIndex::default() };
        found.events += u64::from(events);
        found.blocks.push((place, note));
    }
    for (id, thread) in threads.into_iter().filter(|(_, thread)| !thread.inherited.is_empty()) {
        let methods = thread.inherited.into_iter().map(|id| names.intern(id)).collect();
        found.inherited.insert(id, Inherited::new(thread.first, methods));
    }
    Some(found)
}

impl Joined {
    /// `None` if the run does not carry on where the thread left off.
    fn follow(&mut self, run: &Run) -> Option<()> {
        for &method in &run.closed {
            match self.stack.pop() {
                Some(top) if top != method => return None,
                Some(_) => {}
                None => self.inherited.push(method),
            }
        }
        self.stack.extend(run.opened.iter().map(|(method, _)| method));
        let is_in_order = self.last.wall_ns <= run.first.wall_ns && self.last.cpu_ns <= run.first.cpu_ns;
        self.last = run.last;
        (is_in_order && self.stack.len() + self.inherited.len() <= MAX_DEPTH).then_some(())
    }
}
