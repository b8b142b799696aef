//! The kinds of note, and the order of each one's fields. Both are part of the file format: only append.

use callreel_model::Times;
use callreel_model::note::*;

use super::fields::Field;

macro_rules! kinds {
    ($($variant:ident $name:literal,)*) => {
        /// A kind's number is its offset among the reserved method ids.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }

        pub(super) fn write(out: &mut Vec<u8>, note: &Note) -> Kind {
            match note {
                $(Note::$variant(body) => {
                    body.write(out);
                    Kind::$variant
                })*
            }
        }

        pub(super) fn read(kind: Kind, mut bytes: &[u8]) -> Option<Note> {
            match kind {
                $(Kind::$variant => Field::read(&mut bytes).map(Note::$variant),)*
            }
        }
    };
}

kinds! {
    Settings "settings",
    Block "block",
    Loss "loss",
    Skipped "skipped",
    Interpolated "interpolated",
    Wait "wait",
    GcPause "gc_pause",
    PatternMatches "pattern_matches",
    Warning "warning",
    AliveAt "alive_at",
    Edge "edge",
    Paused "paused",
    RingStart "ring_start",
    Trigger "trigger",
    ProbesRemoved "probes_removed",
    Stack "stack",
    AllocatedClass "allocated_class",
    Allocation "allocation",
    Code "code",
    CodeUnloaded "code_unloaded",
    Sampling "sampling",
    Counting "counting",
    Counts "counts",
    Samples "samples",
    WaitStack "wait_stack",
}

/// The fields after a semicolon were added later, and take their defaults in a record that ends before them. So only
/// a type that is a whole record can gain fields.
macro_rules! layouts {
    ($($type:ident { $($field:ident),* $(; $($added:ident),*)? })*) => {
        $(impl Field for $type {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
                $($(self.$added.write(out);)*)?
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::read(bytes)?,)* $($($added: read_added(bytes)?,)*)? })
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
    Wait { thread, kind, span, method; stack }
    PatternMatches { option, pattern, classes, near }
    EdgeCount { caller, callee, calls, unwinds, partial }
    Trigger { rule, thread, method, span, threw }
    ProbesRemoved { method, at_ns }
    Stack { id, frames, is_cut }
    AllocatedClass { id, name }
    Allocation { thread, at_ns, class, stack, count, bytes, exact }
    Code { method, address, loaded_ns, tier, architecture, machine_code, is_osr }
    CodeUnloaded { address, at_ns }
    Sampling { technique, interval_ns, samples, failed, at_safepoints, cut; repeated }
    Counting { method, at_ns, is_counted }
    Counts { span, methods }
    MethodCount { method, calls, unwinds }
    Samples { thread, samples }
    StackSample { at_ns, cpu_ns, queued_ns, shared, frames, is_cut }
}
