//! Gathers a recording's notes, and builds the index from those that describe blocks.

use std::collections::VecDeque;

use callreel_art::read::{EventsPacket, Found};
use callreel_model::MethodId;
use callreel_model::note::*;

use crate::annotation_index::AnnotationCollector;
use crate::counts::CountsCollector;
use crate::index::{Form, Index, Place};

/// What a callreel recording says beyond its events and annotations. All empty for other files.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub settings: Option<Settings>,
    pub losses: Vec<Loss>,
    pub skipped: Vec<Skipped>,
    pub interpolated: Vec<MethodId>,
    /// The number and the time of all waits, by their kind's position in [`WaitKind::ALL`].
    pub wait_totals: [(u64, u64); WaitKind::ALL.len()],
    pub gc_pauses: Vec<Span>,
    pub patterns: Vec<PatternMatches>,
    pub warnings: Vec<String>,
    /// Wall time in long stretches without a clock reading, which the recorder gave to the likeliest call.
    pub guessed_ns: u64,
    /// The last time at which the program is known to have run.
    pub alive_at_ns: Option<u64>,
    /// All the calls of a trace that only counts.
    pub edges: Vec<EdgeCount>,
    pub paused: Vec<Span>,
    /// A ring had dropped the events before this time.
    pub ring_start_ns: Option<u64>,
    pub trigger: Option<Trigger>,
    pub probes_removed: Vec<ProbesRemoved>,
    pub stacks: Vec<Stack>,
    pub allocated_classes: Vec<AllocatedClass>,
    /// Some allocations are totals by class.
    pub has_allocation_totals: bool,
    pub codes: Vec<Code>,
    pub unloaded_codes: Vec<CodeUnloaded>,
    pub sampling: Option<Sampling>,
    pub countings: Vec<Counting>,
    /// In a long recording, each holds several notes.
    pub counts: Vec<Counts>,
    pub samples: Vec<Samples>,
    pub wait_stacks: Vec<Stack>,
}

impl Notes {
    fn sum(&mut self, annotation: &Annotation) {
        if let AnnotationData::Wait(wait) = &annotation.data {
            let (count, total_ns) = &mut self.wait_totals[wait.kind as usize];
            *count += 1;
            *total_ns = total_ns.saturating_add(wait.span.duration_ns);
        } else if let AnnotationData::Allocation(allocation) = &annotation.data {
            self.has_allocation_totals |= allocation.is_total();
        }
    }

    /// The methods that may have no events, and yet must be named.
    pub(crate) fn method_ids(&self) -> impl Iterator<Item = MethodId> {
        // Every field is spelled out, so that a new one must be considered here.
        #[rustfmt::skip]
        let Self {
            edges, trigger, probes_removed, stacks, codes, countings, counts, samples, wait_stacks,
            settings: _, losses: _, skipped: _, interpolated: _, wait_totals: _, gc_pauses: _, patterns: _, warnings: _,
            guessed_ns: _, alive_at_ns: _, paused: _, ring_start_ns: _, allocated_classes: _, has_allocation_totals: _,
            unloaded_codes: _, sampling: _,
        } = self;
        let frames = stacks.iter().chain(wait_stacks).flat_map(|stack| stack.frames.iter().copied());
        let samples = samples.iter().flat_map(|samples| &samples.samples);
        frames
            .chain(samples.flat_map(|sample| sample.frames.iter().copied()))
            .chain(countings.iter().map(|counting| counting.method))
            .chain(counts.iter().flat_map(|counts| &counts.methods).map(|count| count.method))
            .chain(edges.iter().flat_map(|edge| edge.caller.into_iter().chain([edge.callee])))
            .chain(codes.iter().map(|code| code.method))
            .chain(probes_removed.iter().map(|removed| removed.method))
            .chain(trigger.iter().map(|trigger| trigger.method))
    }
}

#[derive(Default)]
pub(crate) struct NoteCollector {
    pub notes: Notes,
    pub counts: CountsCollector,
    pub index: Index,
    pub annotations: AnnotationCollector,
    pub has_block_notes: bool,
    /// Why the index cannot be used.
    pub fault: Option<String>,
    awaiting_packet: VecDeque<BlockIndex>,
}

impl NoteCollector {
    pub fn take(&mut self, found: Found) {
        let notes = &mut self.notes;
        match found {
            Found::Note(Note::Block(_)) | Found::Events(_) if self.fault.is_some() => {}
            Found::Events(packet) => {
                if let Err(fault) = self.pair(packet) {
                    self.fault =
                        Some(format!("the note on the events at byte {} is wrong: {fault}", packet.body_offset));
                }
            }
            Found::Note(Note::Block(block)) => {
                self.has_block_notes = true;
                self.awaiting_packet.push_back(block);
            }
            Found::Note(Note::Settings(settings)) => notes.settings = Some(settings),
            Found::Note(Note::Loss(loss)) => notes.losses.push(loss),
            Found::Note(Note::Skipped(skipped)) => notes.skipped.push(skipped),
            Found::Note(Note::Interpolated(method)) => notes.interpolated.push(method),
            Found::Note(Note::Annotation(annotation)) => {
                notes.sum(&annotation);
                self.annotations.rewrite(annotation);
            }
            Found::Annotations { offset, bytes, annotations } => {
                annotations.iter().for_each(|annotation| notes.sum(annotation));
                self.annotations.add_packet(offset, bytes, &annotations);
            }
            Found::Note(Note::GcPause(span)) => notes.gc_pauses.push(span),
            Found::Note(Note::PatternMatches(matches)) => notes.patterns.push(matches),
            Found::Note(Note::Warning(warning)) => notes.warnings.push(warning),
            Found::Note(Note::AliveAt(at_ns)) => notes.alive_at_ns = Some(at_ns),
            Found::Note(Note::Edge(edge)) => notes.edges.push(edge),
            Found::Note(Note::Paused(span)) => notes.paused.push(span),
            Found::Note(Note::RingStart(at_ns)) => {
                notes.ring_start_ns = Some(notes.ring_start_ns.map_or(at_ns, |earlier| earlier.min(at_ns)));
            }
            Found::Note(Note::Trigger(trigger)) => notes.trigger = Some(trigger),
            Found::Note(Note::ProbesRemoved(removed)) => notes.probes_removed.push(removed),
            Found::Note(Note::Stack(stack)) => notes.stacks.push(stack),
            Found::Note(Note::AllocatedClass(class)) => notes.allocated_classes.push(class),
            Found::Note(Note::Code(code)) => notes.codes.push(code),
            Found::Note(Note::CodeUnloaded(unloaded)) => notes.unloaded_codes.push(unloaded),
            Found::Note(Note::Sampling(sampling)) => notes.sampling = Some(sampling),
            Found::Note(Note::Counting(counting)) => notes.countings.push(counting),
            Found::Note(Note::Counts(counts)) => self.counts.add(counts),
            Found::Note(Note::Samples(samples)) => notes.samples.push(samples),
            Found::Note(Note::WaitStack(stack)) => notes.wait_stacks.push(stack),
        }
    }

    fn pair(&mut self, packet: EventsPacket) -> Result<(), &'static str> {
        let note = self.awaiting_packet.pop_front().ok_or("it is missing")?;
        if (note.thread, note.events) != (packet.thread, packet.events) {
            return Err("its thread or count differs from the packet's");
        } else if note.events == 0 {
            return if packet.body_bytes == 0 { Ok(()) } else { Err("it counts no events") };
        }
        self.annotations.pass_events(note.thread, note.events);
        self.notes.guessed_ns = self.notes.guessed_ns.saturating_add(note.guessed_ns);
        self.index.push(Place { offset: packet.body_offset, bytes: packet.body_bytes, form: Form::Packet }, &note)
    }
}
