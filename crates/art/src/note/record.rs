//! The kinds of note, and the order of each one's fields. Both are part of the file format: only append.

use std::sync::Arc;

use callreel_model::Times;
use callreel_model::note::*;

use super::fields::Field;

/// A kind without a variant of `Note` holds annotations.
macro_rules! kinds {
    ($($kind:ident $name:literal $(=> $variant:ident)?,)*) => {
        /// A kind's number is its offset among the reserved method ids.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }

        /// Writes nothing for an annotation, whose record depends on its packet.
        pub(super) fn write(out: &mut Vec<u8>, note: &Note) -> Kind {
            match note {
                $($(Note::$variant(body) => {
                    body.write(out);
                    Kind::$kind
                })?)*
                Note::Annotation(_) => Kind::Annotations,
            }
        }

        /// `Some(None)` for an annotation of an unknown kind, and for a text, which joins those of the packet.
        pub(super) fn read(kind: Kind, mut bytes: &[u8], texts: &mut Vec<Arc<str>>) -> Option<Option<Note>> {
            let bytes = &mut bytes;
            Some(Some(match kind {
                $($(Kind::$kind => Note::$variant(Field::read(bytes)?),)?)*
                Kind::Wait => Wait::read(bytes)?.into(),
                Kind::Allocation => Allocation::read(bytes)?.into(),
                Kind::Annotations => return Some(read_annotation(bytes, texts)?.map(Note::Annotation)),
            }))
        }
    };
}

kinds! {
    Settings "settings" => Settings,
    Block "block" => Block,
    Loss "loss" => Loss,
    Skipped "skipped" => Skipped,
    Interpolated "interpolated" => Interpolated,
    // The first release wrote waits and allocations as kinds of their own.
    Wait "wait",
    GcPause "gc_pause" => GcPause,
    PatternMatches "pattern_matches" => PatternMatches,
    Warning "warning" => Warning,
    AliveAt "alive_at" => AliveAt,
    Edge "edge" => Edge,
    Paused "paused" => Paused,
    RingStart "ring_start" => RingStart,
    Trigger "trigger" => Trigger,
    ProbesRemoved "probes_removed" => ProbesRemoved,
    Stack "stack" => Stack,
    AllocatedClass "allocated_class" => AllocatedClass,
    Allocation "allocation",
    Code "code" => Code,
    CodeUnloaded "code_unloaded" => CodeUnloaded,
    Sampling "sampling" => Sampling,
    Counting "counting" => Counting,
    Counts "counts" => Counts,
    Samples "samples" => Samples,
    WaitStack "wait_stack" => WaitStack,
    Annotations "annotations",
}

/// In place of an annotation's kind: the record is a text, which later ones of its packet name by its position.
const TEXT: u64 = 127;

pub(super) fn write_text(out: &mut Vec<u8>, text: &Arc<str>) {
    TEXT.write(out);
    text.write(out);
}

/// `text` is the position of its shared text, if it has one.
pub(super) fn write_annotation(out: &mut Vec<u8>, after_events: Option<u64>, data: &AnnotationData, text: Option<u64>) {
    (data.kind() as u64).write(out);
    after_events.write(out);
    if let Some(position) = text {
        position.write(out);
    }
    match data {
        AnnotationData::Wait(wait) => wait.write(out),
        AnnotationData::Allocation(allocation) => allocation.write(out),
        AnnotationData::Label(label) => label.write(out),
        AnnotationData::LabelCount(count) => count.write(out),
        AnnotationData::Capture(capture) => capture.write(out),
        AnnotationData::Thrown(thrown) => thrown.write(out),
        AnnotationData::Contention(contention) => contention.write(out),
        AnnotationData::Task(task) => task.write(out),
        AnnotationData::TestCounts(counts) => counts.write(out),
        AnnotationData::Suspension(suspension) => suspension.write(out),
        AnnotationData::Survivor(survivor) => survivor.write(out),
    }
}

fn read_annotation(bytes: &mut &[u8], texts: &mut Vec<Arc<str>>) -> Option<Option<Annotation>> {
    let number = u64::read(bytes)?;
    if number == TEXT {
        texts.push(Field::read(bytes)?);
    }
    let Some(kind) = AnnotationKind::ALL.get(number as usize) else { return Some(None) };
    let after_events = Field::read(bytes)?;
    let text = |bytes: &mut &[u8]| texts.get(u64::read(bytes)? as usize).cloned();
    let data = match kind {
        AnnotationKind::Wait => Wait::read(bytes)?.into(),
        AnnotationKind::Allocation => Allocation::read(bytes)?.into(),
        AnnotationKind::Label => Label { text: text(bytes)?, ..Label::read(bytes)? }.into(),
        AnnotationKind::LabelCount => LabelCount::read(bytes)?.into(),
        AnnotationKind::Capture => Capture::read(bytes)?.into(),
        AnnotationKind::Thrown => Thrown { class: text(bytes)?, ..Thrown::read(bytes)? }.into(),
        AnnotationKind::Contention => Contention { lock: text(bytes)?, ..Contention::read(bytes)? }.into(),
        AnnotationKind::Task => Task::read(bytes)?.into(),
        AnnotationKind::TestCounts => TestCounts::read(bytes)?.into(),
        AnnotationKind::Suspension => Suspension::read(bytes)?.into(),
        AnnotationKind::Survivor => Survivor::read(bytes)?.into(),
    };
    Some(Some(Annotation { after_events, data }))
}

/// The fields after a semicolon were added later, and take their defaults in a record that ends before them. So only
/// a type that is a whole record can gain fields. The field after `without` is a shared text.
macro_rules! layouts {
    ($($type:ident $(without $shared:ident)? { $($field:ident),* $(; $($added:ident),*)? })*) => {
        $(impl Field for $type {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
                $($(self.$added.write(out);)*)?
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::read(bytes)?,)* $($($added: read_added(bytes)?,)*)? $($shared: Arc::default())? })
            }
        })*
    };
}

fn read_added<T: Field + Default>(bytes: &mut &[u8]) -> Option<T> {
    if bytes.is_empty() { Some(T::default()) } else { T::read(bytes) }
}

layouts! {
    Settings { mode, timing, plain_event_ps, stamped_event_ps, started_unix_ns, properties; options }
    BlockIndex { thread, events, stamps, first, last, closed, opened, supplied_entries, supplied_exits, guessed_ns }
    OpenCall { method, entered, partial }
    Times { wall_ns, cpu_ns }
    Loss { cause, at_ns, message }
    Skipped { class, method, reason }
    Span { start_ns, duration_ns }
    Wait { thread, kind, span, method; stack, awaits }
    Label without text { thread, kind, span, raw, method, threw, partial, is_continued, hides_outer, number }
    LabelCount { labels, method, count }
    Capture { thread, span, method, arguments, result, exception, partial, skipped_before; line }
    Thrown without class { thread, span, site, count, message }
    Contention without lock { thread, span, holders, partial }
    Task { thread, kind, span, origin, handed_ns, number, is_doubtful, partial }
    TestCounts { test, number, calls, statements }
    Suspension { thread, at_ns, method, continuation, is_resumption, awaited }
    PatternMatches { option, pattern, classes, near }
    EdgeCount { caller, callee, calls, unwinds, partial }
    Trigger { rule, thread, method, span, threw; is_running }
    ProbesRemoved { method, at_ns }
    Stack { id, frames, is_cut }
    AllocatedClass { id, name }
    Allocation { thread, at_ns, class, stack, count, bytes, exact }
    Survivor { allocation }
    Code { method, address, loaded_ns, tier, architecture, machine_code, is_osr }
    CodeUnloaded { address, at_ns }
    Sampling { technique, interval_ns, samples, failed, at_safepoints, cut; repeated }
    Counting { method, at_ns, is_counted }
    Counts { span, methods }
    MethodCount { method, calls, unwinds }
    Samples { thread, samples }
    StackSample { at_ns, cpu_ns, queued_ns, shared, frames, is_cut }
}
