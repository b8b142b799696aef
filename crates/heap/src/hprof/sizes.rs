//! What objects take in memory, which a dump does not say. HotSpot's `Unsafe` has the layout in its static fields.

use foldhash::HashMap;

use super::classes::{Class, lineage};
use super::records::{Format, Type};

const UNSAFE: [&str; 2] = ["jdk.internal.misc.Unsafe", "sun.misc.Unsafe"];
pub const STACK_CHUNK: &str = "jdk.internal.vm.StackChunk";
const LENGTH_BYTES: u64 = 4;
/// No object is smaller, so a shorter gap after one is a part of it.
const LEAST_OBJECT_BYTES: u64 = 16;
/// Of the padding that keeps busy fields apart.
const MOST_HIDDEN_BYTES: u64 = 1024;
/// The classes that may have such padding, or several hidden fields. After other objects a
/// long gap is one that the dump lacks.
const PADDED: [&str; 13] = [
    "java.lang.Module",
    "java.lang.Thread",
    "java.lang.invoke.CallSite",
    "java.lang.invoke.MemberName",
    "java.lang.invoke.MethodHandleNatives$CallSiteContext",
    "java.lang.invoke.ResolvedMethodName",
    "java.util.concurrent.ConcurrentHashMap$CounterCell",
    "java.util.concurrent.Exchanger$Node",
    "java.util.concurrent.Exchanger$Slot",
    "java.util.concurrent.ForkJoinPool",
    "java.util.concurrent.ForkJoinPool$WorkQueue",
    "java.util.concurrent.SubmissionPublisher$BufferedSubscription",
    "java.util.concurrent.atomic.Striped64$Cell",
];

pub struct Layout {
    header_bytes: u64,
    reference_bytes: usize,
    /// Where the elements of an array of bytes begin.
    array_base: u64,
    alignment: u64,
    /// Since JDK 15 a field may fill a gap among those of a superclass.
    fills_gaps: bool,
    loader_class: Option<u32>,
    chunk_class: Option<u32>,
    /// None if the dump is not in the order of addresses.
    padded_classes: Vec<u32>,
    is_android: bool,
    pub is_exact: bool,
}

/// The shortest distance from an object of one class to the next object, and how often it was seen.
#[derive(Clone, Copy)]
pub struct Gap(u64, u32);

impl Gap {
    pub const NONE: Self = Self(u64::MAX, 0);

    #[inline]
    pub fn see(&mut self, bytes: u64) {
        if bytes <= self.0 {
            *self = Self(bytes, if bytes == self.0 { self.1.saturating_add(1) } else { 1 });
        }
    }
}

impl Layout {
    /// `id_bits` has each bit that is set in any id.
    pub fn find(classes: &[Class], names: &[String], format: Format, id_bits: u64, is_in_order: bool) -> Self {
        let named = |wanted: &'static [&str]| {
            classes.iter().zip(names).filter(|(_, name)| wanted.contains(&name.as_str())).map(|(class, _)| class)
        };
        let constant = |name: &str| {
            let mut statics = named(&UNSAFE).flat_map(|class| &class.statics);
            statics.find(|(field, bits)| *field.name == *name && (4..=24).contains(bits)).map(|(_, bits)| *bits)
        };
        let number_of = |wanted: &str| names.iter().position(|name| name == wanted).map(|class| class as u32);
        let found =
            constant("ARRAY_BYTE_BASE_OFFSET").zip(constant("ARRAY_OBJECT_INDEX_SCALE")).filter(|_| !format.is_android);
        let (array_base, reference_bytes) = found.unwrap_or((if format.id_bytes == 4 { 12 } else { 16 }, 4));
        Self {
            header_bytes: array_base.saturating_sub(LENGTH_BYTES).min(16),
            reference_bytes: reference_bytes as usize,
            array_base,
            alignment: if found.is_some() { 1 << id_bits.trailing_zeros().clamp(3, 8) } else { 8 },
            fills_gaps: named(&["java.lang.Class"])
                .flat_map(|class| &class.fields)
                .any(|field| *field.name == *"classData"),
            loader_class: number_of("java.lang.ClassLoader"),
            chunk_class: number_of(STACK_CHUNK),
            padded_classes: PADDED.into_iter().filter(|_| is_in_order).filter_map(number_of).collect(),
            is_android: format.is_android,
            is_exact: found.is_some(),
        }
    }

    pub fn array_bytes(&self, element: Type, length: u32) -> u64 {
        let element_bytes = element.bytes(self.reference_bytes) as u64;
        (self.array_base.next_multiple_of(element_bytes) + element_bytes * u64::from(length))
            .next_multiple_of(self.alignment)
    }

    /// What its frames add to a `StackChunk`, with a bit for each place that could hold a reference.
    pub fn stack_bytes(&self, words: u32) -> u64 {
        let bytes = 8 * u64::from(words);
        (bytes + 8 * (bytes / self.reference_bytes as u64).div_ceil(64)).next_multiple_of(self.alignment)
    }

    /// For an object whose class the dump lacks.
    pub fn guess_bytes(&self, record_bytes: u32) -> u64 {
        (self.header_bytes + u64::from(record_bytes)).next_multiple_of(self.alignment)
    }

    /// The JDK's classes may have fields and padding that no dump lists. `gaps` show them, by class. Where a class has
    /// too few objects for that, it has what its nearest superclass has.
    pub fn instance_bytes(&self, classes: &[Class], class: u32, gaps: &HashMap<u32, Gap>) -> u64 {
        if self.is_android {
            return u64::from(classes[class as usize].declared_bytes).max(1).next_multiple_of(self.alignment);
        }
        let is_of_jdk =
            |class: u32| classes[class as usize].loader == 0 && classes[class as usize].superclass.is_some();
        let hidden_bytes = |class: u32| {
            let &Gap(gap_bytes, times) =
                gaps.get(&class).filter(|_| self.is_exact && lineage(classes, class).any(is_of_jdk))?;
            let hidden_bytes = gap_bytes.saturating_sub(self.listed_bytes(classes, class));
            let is_padded = lineage(classes, class).any(|class| self.padded_classes.contains(&class));
            (hidden_bytes < LEAST_OBJECT_BYTES || is_padded && times > 1 && hidden_bytes <= MOST_HIDDEN_BYTES)
                .then_some(hidden_bytes)
        };
        self.listed_bytes(classes, class) + lineage(classes, class).find_map(hidden_bytes).unwrap_or(0)
    }

    fn listed_bytes(&self, classes: &[Class], class: u32) -> u64 {
        let lineage: Vec<_> = lineage(classes, class).collect();
        let add = |start, class: &u32| {
            let listed = classes[*class as usize].fields.iter().map(|field| field.kind);
            // HotSpot adds fields of its own to these.
            let injected: &[Type] = match Some(*class) {
                class if class == self.loader_class => &[Type::Long],
                class if class == self.chunk_class => &[Type::Object, Type::Long, Type::Int, Type::Byte],
                _ => &[],
            };
            self.end_of_fields(start, listed.chain(injected.iter().copied()))
        };
        lineage.iter().rev().fold(self.header_bytes, add).next_multiple_of(self.alignment)
    }

    /// What static fields add to the object that stands for their class.
    pub fn static_bytes(&self, class: &Class) -> u64 {
        let real = class.statics.iter().filter(|(field, _)| !field.is_made_up());
        real.map(|(field, _)| field.kind.bytes(self.reference_bytes) as u64)
            .sum::<u64>()
            .next_multiple_of(self.alignment)
    }

    fn end_of_fields(&self, start: u64, fields: impl Iterator<Item = Type> + Clone) -> u64 {
        let sum = |is_wanted: &dyn Fn(Type) -> bool| {
            fields
                .clone()
                .filter(|kind| is_wanted(*kind))
                .map(|kind| kind.bytes(self.reference_bytes) as u64)
                .sum::<u64>()
        };
        let mut references = sum(&|kind| kind == Type::Object);
        let wide = sum(&|kind| matches!(kind, Type::Long | Type::Double));
        let mut narrow = sum(&|_| true) - references - wide;
        if self.fills_gaps {
            return start + references + wide + narrow;
        }
        let mut end = start;
        if wide > 0 && !start.is_multiple_of(8) {
            end += 4;
            if narrow > 0 {
                narrow -= narrow.min(4);
            } else if self.reference_bytes == 4 {
                references -= references.min(4);
            }
        }
        (end + wide + narrow).next_multiple_of(self.reference_bytes as u64) + references
    }
}
