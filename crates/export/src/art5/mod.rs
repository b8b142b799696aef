//! The format of our own recordings, with the index and the notes.

mod allocations;
mod attached;
mod carried;
mod counted;
mod sampled;

use std::io::Write;
use std::mem;

use callreel_analysis::{Event, LowerBounds, MethodTable, Selection};
use callreel_art::note::{Kind, NoteWriter};
use callreel_art::write::BlockWriter;
use callreel_art::write::packets::{self, Summary};
use callreel_model::note::{AnnotationData, Awaited, BlockIndex, Mode, Note, Settings, Span, Timing, Wait};
use callreel_model::note::{Label, TestCounts};
use callreel_model::{Action, Clocks, MethodId, MethodIndex, ThreadId, ThreadIndex, Times};
use callreel_source::{Block, Progress};
use foldhash::HashMap;

use self::allocations::AllocationNotes;
use crate::about::About;
use crate::error::Result;
use crate::ids::Ids;
use crate::summary::merge_summary;
use crate::writer::{Out, User, Writer};
use crate::{ExportError, Options};

const BLOCK_EVENTS: u32 = 1 << 15;
const PENDING_NOTE_BYTES: usize = 1 << 20;

pub(crate) struct Art5<'a> {
    out: Out<'a>,
    /// Packets that go out before the next block.
    packets: Vec<u8>,
    notes: NoteWriter,
    summary: Option<Summary>,
    settings: Option<Settings>,
    ids: Ids,
    methods: MethodTable,
    events: u64,
    /// The trace's guessed time, until a block's note has carried it.
    guessed_ns: u64,
    allocations: AllocationNotes,
    has_trigger: bool,
    /// The highest number of a label so far.
    numbers: u64,
    merges: bool,
    lower_bounds: Option<LowerBounds>,
    /// The earliest of the rings' starts, and of the counts.
    ring_start_ns: Option<u64>,
    counts_start_ns: Option<u64>,
    wait_stacks: u32,
    /// They are written last, since a later trace may rule them out.
    gc_pauses: Vec<Span>,
    /// Some samples hold the time of their pauses, which a reader must not add again.
    has_samples_with_pauses: bool,
}

/// One thread while it is written.
struct ThreadWriter {
    block: BlockWriter,
    /// The share of the thread's events that read the clock, which `--compensate` needs.
    stamped_share: f64,
}

/// One selection while it is written. Its methods and threads are listed as they are first used.
struct Copying<'a> {
    selection: &'a Selection,
    clocks: Clocks,
    user: &'a User<'a>,
    /// The output's id for each of the selection's methods, and for each of the trace's threads.
    methods: Vec<Option<MethodId>>,
    threads: HashMap<ThreadId, ThreadId>,
    interpolated: Vec<bool>,
    /// What is added to the numbers of its labels.
    first_number: u64,
}

impl<'a> Art5<'a> {
    pub fn new(out: Out<'a>, options: Options) -> Self {
        Self {
            out,
            packets: Vec::new(),
            notes: NoteWriter::default(),
            summary: None,
            numbers: 0,
            settings: None,
            ids: Ids::default(),
            methods: MethodTable::default(),
            events: 0,
            guessed_ns: 0,
            allocations: AllocationNotes::new(options.merges),
            has_trigger: false,
            merges: options.merges,
            lower_bounds: None,
            ring_start_ns: None,
            counts_start_ns: None,
            wait_stacks: 0,
            gc_pauses: Vec::new(),
            has_samples_with_pauses: false,
        }
    }

    /// Whether the output has this trace's events and no others, so that its notes mean there what they mean here.
    fn is_whole_copy(&self, selection: &Selection) -> bool {
        let filters = selection.filters();
        let keeps_calls = filters.threads.is_empty()
            && filters.focus.is_empty()
            && filters.hide.is_empty()
            && filters.labels.is_empty();
        keeps_calls && filters.from_ns.or(filters.until_ns).is_none() && !self.merges
    }

    /// A reader goes by the last settings, so a later trace can still make the whole sampled, counted or adaptive.
    fn note_settings(&mut self, selection: &Selection) {
        let facts = selection.trace().facts();
        let mut settings = self.settings.clone().unwrap_or_else(|| {
            let cost = |ps: Option<u64>| ps.filter(|_| !selection.filters().compensate).unwrap_or(0);
            let plain_event_ps = cost(facts.plain_event_ps);
            let stamped_event_ps = cost(facts.stamped_event_ps);
            let recorded = selection.trace().notes().settings.clone().unwrap_or_default();
            Settings { mode: facts.mode, timing: facts.timing, plain_event_ps, stamped_event_ps, ..recorded }
        });
        if facts.is_sampled() {
            settings.mode = Mode::Sample;
        } else if facts.mode == Mode::Auto && settings.mode != Mode::Sample {
            settings.mode = Mode::Auto;
        }
        let options = selection.trace().notes().settings.as_ref().and_then(|recorded| recorded.options.as_ref());
        settings.options.take_if(|shared| Some(&*shared) != options);
        if !self.is_whole_copy(selection) {
            self.lower_bounds = self.lower_bounds.max(selection.lower_bounds_of_copy());
        }
        if let Some(bounds) = self.lower_bounds {
            settings.properties.retain(|(key, _)| key != LowerBounds::PROPERTY);
            settings.properties.push((LowerBounds::PROPERTY.into(), bounds.value().into()));
        }
        let values =
            selection.trace().notes().settings.as_ref().and_then(|recorded| recorded.property(Settings::VALUES));
        if let Some(values) = values.filter(|_| settings.property(Settings::VALUES).is_none()) {
            settings.properties.push((Settings::VALUES.into(), values.into()));
        }
        if facts.timing == Timing::Adaptive {
            settings.timing = Timing::Adaptive;
        }
        if self.settings.replace(settings.clone()).as_ref() != Some(&settings) {
            self.notes.push(&Note::Settings(settings));
        }
    }

    #[inline]
    fn method_id(&mut self, copy: &mut Copying, method: MethodIndex) -> MethodId {
        let selection = copy.selection;
        *copy.methods[method.get()].get_or_insert_with(|| {
            let known = self.methods.all().len();
            let index = self.methods.intern(selection.method(method));
            let id = MethodId(u64::from(index.0) + 1);
            if index.get() == known {
                packets::method(&mut self.packets, id, selection.method(method));
            }
            if copy.interpolated[method.get()] {
                self.notes.push(&Note::Interpolated(id));
            }
            id
        })
    }

    fn write_events(&mut self, copy: &mut Copying, progress: &dyn Progress) -> Result {
        let selection = copy.selection;
        let mut walk = selection.walk();
        let mut current: Option<(ThreadIndex, ThreadWriter)> = None;
        self.guessed_ns = self.guessed_ns.saturating_add(selection.trace().notes().guessed_ns);
        progress.begin("writing", selection.work());
        while let Some(batch) = walk.next_batch()? {
            if let Some((_, mut ended)) = current.take_if(|(index, _)| *index != batch.thread) {
                self.end_block(&mut ended)?;
            }
            let (_, thread) = current.get_or_insert_with(|| (batch.thread, self.begin_thread(copy, batch.thread)));
            for event in batch.events {
                let (Event::Enter(call) | Event::Exit(call, _)) = event;
                let method = self.method_id(copy, call.method);
                self.event(thread, copy.clocks, event, method)?;
            }
            progress.advance(batch.work);
        }
        current.map_or(Ok(()), |(_, mut last)| self.end_block(&mut last))
    }

    fn begin_thread(&mut self, copy: &mut Copying, index: ThreadIndex) -> ThreadWriter {
        let id = self.thread_id(copy, copy.selection.thread(index).id);
        let blocks = copy.selection.trace().blocks(index);
        let total = |figure: fn(&Block) -> u32| blocks.iter().map(|block| f64::from(figure(block))).sum::<f64>();
        let stamped_share = total(|block| block.stamps) / total(|block| block.events);
        ThreadWriter { block: BlockWriter::new(id, copy.clocks), stamped_share }
    }

    #[inline]
    fn event(&mut self, thread: &mut ThreadWriter, clocks: Clocks, event: &Event, method: MethodId) -> Result {
        let (action, at, is_supplied) = match event {
            Event::Enter(call) => (Action::Enter, call.entered, call.partial),
            Event::Exit(call, exit) => {
                let action = if exit.unwind { Action::Unwind } else { Action::Return };
                (action, exit.at, exit.partial && !call.partial)
            }
        };
        if !thread.block.can_take(action, is_supplied) || thread.block.events() == BLOCK_EVENTS {
            self.end_block(thread)?;
        }
        let wall_ns = at.wall_ns * u64::from(clocks.has_wall());
        let cpu_ns = at.cpu_ns * u64::from(clocks.has_cpu());
        thread.block.event(action, method, Times { wall_ns, cpu_ns }, is_supplied);
        Ok(())
    }

    fn end_block(&mut self, thread: &mut ThreadWriter) -> Result {
        let (note, body) = thread.block.finish();
        let header = packets::events_header(note.thread, note.events, body.len() as u32);
        let stamps = (f64::from(note.events) * thread.stamped_share).round() as u32;
        self.events += u64::from(note.events);
        self.notes.push(&Note::Block(BlockIndex { stamps, guessed_ns: mem::take(&mut self.guessed_ns), ..note }));
        self.write_notes()?;
        self.out.write_all(&header)?;
        Ok(self.out.write_all(&body)?)
    }

    /// There may be any number, so they do not wait for the end.
    fn annotate(&mut self, data: impl Into<AnnotationData>) -> Result {
        self.notes.push(&Note::from(data));
        if self.notes.pending_bytes() < PENDING_NOTE_BYTES { Ok(()) } else { self.write_notes() }
    }

    fn write_notes(&mut self) -> Result {
        self.notes.flush(&mut self.packets);
        self.out.write_all(&self.packets)?;
        self.packets.clear();
        Ok(())
    }
}

/// The part inside the time range.
fn clip(selection: &Selection, span: Span) -> Option<Span> {
    let filters = selection.filters();
    let start_ns = span.start_ns.max(filters.from_ns.unwrap_or(0));
    let duration_ns = span.end_ns().min(filters.until_ns.unwrap_or(u64::MAX)).checked_sub(start_ns)?;
    Some(Span { start_ns, duration_ns })
}

/// A part of a trace may lack what showed that a wait was idle.
fn awaited(selection: &Selection, wait: &Wait) -> Awaited {
    if selection.is_idle(wait) { Awaited::Job } else { wait.awaits }
}

impl Writer for Art5<'_> {
    fn needs(&self, first: Clocks) -> Option<Clocks> {
        Some(first)
    }

    fn add(&mut self, selection: &Selection, clocks: Clocks, progress: &dyn Progress, user: &User) -> Result {
        if self.settings.as_ref().is_some_and(|first| (first.mode == Mode::Count) != selection.only_counts()) {
            let message = "one file cannot hold both counts and a timeline; convert the traces of --mode count apart";
            return Err(ExportError::Limit(message.into()));
        }
        if selection.filters().compensate && selection.has_sampled_stacks() {
            let message =
                "samples do not fit compensated times; convert without --compensate, and give it to the reader";
            return Err(ExportError::Limit(message.into()));
        }
        if self.summary.is_none() {
            packets::header(&mut self.packets, clocks, 0);
        }
        merge_summary(&mut self.summary, selection, clocks, 0);
        let methods = vec![None; selection.methods().len()];
        let interpolated = selection.interpolated();
        let first_number = self.numbers;
        for label in selection.trace().all_annotations::<Label>() {
            self.numbers = self.numbers.max(first_number.saturating_add(label?.number));
        }
        for counts in selection.trace().all_annotations::<TestCounts>() {
            self.numbers = self.numbers.max(first_number.saturating_add(counts?.number));
        }
        let mut copy =
            Copying { selection, clocks, user, methods, threads: HashMap::default(), interpolated, first_number };
        Kind::ALL.into_iter().try_for_each(|kind| self.carry(kind, &mut copy, progress))
    }

    fn holds_allocations(&self) -> bool {
        true
    }

    fn finish(mut self: Box<Self>, _: &About, user: &User) -> Result {
        self.keep_counts_before_ring();
        if self.merges && !self.gc_pauses.is_empty() {
            let sentence = "GC pauses are left out, since each held up only its own JVM. Read one trace to see them.";
            self.notes.push(&Note::Warning(sentence.to_owned()));
            user.tell(sentence);
        } else if !self.has_samples_with_pauses {
            self.gc_pauses.iter().for_each(|pause| self.notes.push(&Note::GcPause(*pause)));
        } else if !self.gc_pauses.is_empty() {
            user.tell("GC pauses are left out, and their time is in the samples that they held up.");
        }
        self.allocations.finish(&mut self.notes);
        self.notes.flush(&mut self.packets);
        packets::summary(&mut self.packets, &Summary { events: self.events, ..self.summary.unwrap_or_default() });
        self.out.write_all(&self.packets)?;
        Ok(self.out.flush()?)
    }
}
