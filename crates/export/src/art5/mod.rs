//! The format of our own recordings, with the index and the notes.

mod allocations;
mod carried;
mod counted;
mod sampled;

use std::io::Write;
use std::mem;

use callreel_analysis::{CaveatKind, CountedEdge, Event, LowerBounds, MethodTable, Selection};
use callreel_art::note::NoteWriter;
use callreel_art::write::packets::{self, Steps, Summary};
use callreel_model::note::{
    BlockIndex, EdgeCount, Loss, LossCause, Mode, Note, OpenCall, Settings, Span, Timing, Wait,
};
use callreel_model::{Action, Clocks, MethodId, MethodIndex, ThreadId, ThreadIndex, Times};
use callreel_source::{Block, Progress};

use self::allocations::AllocationNotes;
use self::carried::ThreadIds;
use crate::about::About;
use crate::error::Result;
use crate::export::{Out, User, Writer};
use crate::ids::Ids;
use crate::summary::merge_summary;
use crate::{ExportError, Options};

const BLOCK_EVENTS: u32 = 1 << 15;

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

/// One thread's unfinished block.
#[derive(Default)]
struct Lane {
    thread: ThreadId,
    /// The share of the thread's events that read the clock, which `--compensate` needs.
    stamped_share: f64,
    block: BlockIndex,
    steps: Steps,
    body: Vec<u8>,
}

/// The ids of one selection's methods, which are listed as they are first used.
struct Listed {
    ids: Vec<Option<MethodId>>,
    interpolated: Vec<bool>,
}

impl<'a> Art5<'a> {
    pub fn new(out: Out<'a>, options: Options) -> Self {
        Self {
            out,
            packets: Vec::new(),
            notes: NoteWriter::default(),
            summary: None,
            settings: None,
            ids: Ids::default(),
            methods: MethodTable::default(),
            events: 0,
            guessed_ns: 0,
            allocations: AllocationNotes::default(),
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
        let keeps_calls = filters.threads.is_empty() && filters.focus.is_empty() && filters.hide.is_empty();
        keeps_calls && filters.from_ns.or(filters.until_ns).is_none() && !self.merges
    }

    /// A reader goes by the last settings, so a later trace can still make the whole sampled, counted or adaptive.
    fn note_settings(&mut self, selection: &Selection) {
        let facts = selection.trace().facts();
        let mut settings = self.settings.clone().unwrap_or_else(|| {
            let cost = |ps: Option<u64>| ps.filter(|_| !selection.filters().compensate).unwrap_or(0);
            let (plain_event_ps, stamped_event_ps) = (cost(facts.plain_event_ps), cost(facts.stamped_event_ps));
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
        if facts.timing == Timing::Adaptive {
            settings.timing = Timing::Adaptive;
        }
        if self.settings.replace(settings.clone()).as_ref() != Some(&settings) {
            self.notes.push(&Note::Settings(settings));
        }
    }

    /// The other caveats follow from the settings and the blocks.
    fn note_caveats(&mut self, selection: &Selection) {
        let (facts, notes) = (selection.trace().facts(), selection.trace().notes());
        let cut = facts.cut.iter().map(|cut| format!("It was converted from a file of which this was said: {cut}"));
        for message in cut.chain(facts.losses.iter().cloned()) {
            let recorded = notes.losses.iter().find(|loss| loss.message == message).cloned();
            let loss = recorded.unwrap_or(Loss { cause: LossCause::Other, at_ns: facts.duration_ns, message });
            self.notes.push(&Note::Loss(loss));
        }
        let has_lasting_repairs = facts.repairs.stray_exits + facts.repairs.backward_steps > 0;
        for caveat in selection.caveats() {
            if matches!(caveat.kind, CaveatKind::Compensated | CaveatKind::Warning) {
                self.notes.push(&Note::Warning(caveat.message));
            } else if caveat.kind == CaveatKind::Repaired && has_lasting_repairs {
                self.notes.push(&Note::Warning(format!("Before it was converted: {caveat}")));
            }
        }
        notes.sampling.iter().for_each(|sampling| self.notes.push(&Note::Sampling(sampling.clone())));
        notes.skipped.iter().for_each(|skipped| self.notes.push(&Note::Skipped(skipped.clone())));
        notes.patterns.iter().for_each(|matches| self.notes.push(&Note::PatternMatches(matches.clone())));
        self.guessed_ns = self.guessed_ns.saturating_add(notes.guessed_ns);
    }

    #[inline]
    fn method_id(&mut self, selection: &Selection, listed: &mut Listed, method: MethodIndex) -> MethodId {
        *listed.ids[method.get()].get_or_insert_with(|| {
            let known = self.methods.all().len();
            let index = self.methods.intern(selection.method(method));
            let id = MethodId(u64::from(index.0) + 1);
            if index.get() == known {
                packets::method(&mut self.packets, id, selection.method(method));
            }
            if listed.interpolated[method.get()] {
                self.notes.push(&Note::Interpolated(id));
            }
            id
        })
    }

    fn begin_thread(&mut self, selection: &Selection, index: ThreadIndex) -> Lane {
        let (thread, blocks) = (selection.thread(index), selection.trace().blocks(index));
        let id = ThreadId(self.ids.take(thread.id.0, u32::MAX));
        packets::thread(&mut self.packets, id, &thread.name);
        let total = |figure: fn(&Block) -> u32| blocks.iter().map(|block| f64::from(figure(block))).sum::<f64>();
        let stamped_share = total(|block| block.stamps) / total(|block| block.events);
        Lane { thread: id, stamped_share, ..Lane::default() }
    }

    /// The index marks as supplied only entries that begin a block and exits that end one.
    #[inline]
    fn event(&mut self, lane: &mut Lane, clocks: Clocks, event: &Event, method: MethodId) -> Result {
        let (action, at, is_supplied) = match event {
            Event::Enter(call) => (Action::Enter, call.entered, call.partial),
            Event::Exit(call, exit) => {
                let action = if exit.unwind { Action::Unwind } else { Action::Return };
                (action, exit.at, exit.partial && !call.partial)
            }
        };
        let fits = match (action, is_supplied) {
            (Action::Enter, true) => lane.block.events == lane.block.supplied_entries,
            (_, true) => true,
            (_, false) => lane.block.supplied_exits == 0,
        };
        if !fits || lane.block.events == BLOCK_EVENTS {
            self.end_block(lane)?;
        }
        let Times { wall_ns, cpu_ns } = at;
        let at =
            Times { wall_ns: wall_ns * u64::from(clocks.has_wall()), cpu_ns: cpu_ns * u64::from(clocks.has_cpu()) };
        lane.steps.event(&mut lane.body, clocks, action, method, at);
        let block = &mut lane.block;
        if block.events == 0 {
            block.first = at;
        }
        (block.events, block.last) = (block.events + 1, at);
        if action == Action::Enter {
            block.supplied_entries += u32::from(is_supplied);
            block.opened.push(OpenCall { method, entered: at, partial: is_supplied });
        } else {
            block.supplied_exits += u32::from(is_supplied);
            block.closed += u32::from(block.opened.pop().is_none());
        }
        Ok(())
    }

    fn end_block(&mut self, lane: &mut Lane) -> Result {
        let (thread, events) = (lane.thread, lane.block.events);
        if events > 0 {
            let stamps = (f64::from(events) * lane.stamped_share).round() as u32;
            let guessed_ns = mem::take(&mut self.guessed_ns);
            self.notes.push(&Note::Block(BlockIndex { thread, stamps, guessed_ns, ..mem::take(&mut lane.block) }));
            self.notes.flush(&mut self.packets);
            self.packets.extend(packets::events_header(thread, events, lane.body.len() as u32));
            self.out.write_all(&self.packets)?;
            self.out.write_all(&lane.body)?;
            self.packets.clear();
            lane.body.clear();
            lane.steps = Steps::default();
            self.events += u64::from(events);
        }
        Ok(())
    }

    /// `threads` has the id in the output of each thread that is in it.
    fn note_waits(&mut self, selection: &Selection, listed: &Listed, threads: &[(ThreadIndex, ThreadId)]) {
        let trace = selection.trace();
        for &(index, thread) in threads {
            for wait in selection.recorded_waits(index) {
                let method = wait.method.and_then(|id| listed.ids[selection.translate(trace.method_index(id)?).get()]);
                let wait =
                    clip(selection, wait.span).map(|span| Wait { thread, kind: wait.kind, span, method, stack: None });
                wait.into_iter().for_each(|wait| self.notes.push(&Note::Wait(wait)));
            }
        }
    }

    fn note_waits_and_samples(
        &mut self,
        selection: &Selection,
        listed: &mut Listed,
        threads: &[(ThreadIndex, ThreadId)],
        clocks: Clocks,
        user: &User,
    ) -> Result<ThreadIds> {
        let (filters, notes) = (selection.filters(), selection.trace().notes());
        let mut ids = threads.iter().map(|&(index, id)| (selection.thread(index).id, id)).collect();
        let keeps_times =
            filters.focus.is_empty() && filters.hide.is_empty() && !filters.compensate && clocks.has_wall();
        if selection.has_sampled_stacks() && self.is_whole_copy(selection) {
            self.copy_stacks(selection, listed, &mut ids, clocks);
        } else if selection.has_sampled_stacks() {
            self.note_aligned_stacks(selection, listed, &mut ids, clocks)?;
        } else if keeps_times {
            self.note_waits(selection, listed, threads);
        }
        if keeps_times || selection.has_sampled_stacks() && clocks.has_wall() {
            self.gc_pauses.extend(notes.gc_pauses.iter().filter_map(|pause| clip(selection, *pause)));
        } else if !notes.waits.is_empty() || !notes.gc_pauses.is_empty() {
            user.tell("Waits and GC pauses are left out: they do not fit calls that were filtered or timed anew.");
        }
        Ok(ids)
    }
}

/// The part inside the time range.
fn clip(selection: &Selection, span: Span) -> Option<Span> {
    let filters = selection.filters();
    let start_ns = span.start_ns.max(filters.from_ns.unwrap_or(0));
    let duration_ns = span.end_ns().min(filters.until_ns.unwrap_or(u64::MAX)).checked_sub(start_ns)?;
    Some(Span { start_ns, duration_ns })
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
        self.note_settings(selection);
        self.note_caveats(selection);
        let mut listed = Listed { ids: vec![None; selection.methods().len()], interpolated: selection.interpolated() };
        for &CountedEdge { caller, callee, calls, unwinds, partial } in selection.counted_edges() {
            let caller = caller.map(|caller| self.method_id(selection, &mut listed, caller));
            let callee = self.method_id(selection, &mut listed, callee);
            self.notes.push(&Note::Edge(EdgeCount { caller, callee, calls, unwinds, partial }));
        }
        let (mut walk, mut threads, mut lane) = (selection.walk(), Vec::new(), Lane::default());
        progress.begin("writing", selection.work());
        while let Some(batch) = walk.next_batch()? {
            if threads.last().is_none_or(|(index, _)| *index != batch.thread) {
                self.end_block(&mut lane)?;
                lane = self.begin_thread(selection, batch.thread);
                threads.push((batch.thread, lane.thread));
            }
            for event in batch.events {
                let (Event::Enter(call) | Event::Exit(call, _)) = event;
                let method = self.method_id(selection, &mut listed, call.method);
                self.event(&mut lane, clocks, event, method)?;
            }
            progress.advance(batch.work);
        }
        self.end_block(&mut lane)?;

        self.note_counts(selection, &mut listed);
        let mut ids = self.note_waits_and_samples(selection, &mut listed, &threads, clocks, user)?;
        self.note_interruptions(selection, &mut listed, &mut ids, user);
        self.note_allocations(selection, &mut listed, &mut ids, user);
        self.note_code(selection, &mut listed);
        Ok(())
    }

    fn holds_allocations(&self) -> bool {
        true
    }

    fn finish(mut self: Box<Self>, _: &About, user: &User) -> Result {
        self.keep_counts_before_ring();
        if !self.has_samples_with_pauses {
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
