//! A heap dump on show.

use std::sync::OnceLock;

use callreel_heap::{Branch, ClassRow, Dump, Growth, Heap, HeapError, Holder};
use callreel_model::object::{MOST_ITEMS_OF_PAGE, ObjectKind, ObjectRef, Page, Value};
use serde::Serialize;
use ts_rs::TS;

use crate::replies::PageCaveat;

const MOST_LISTED: usize = 200;

pub struct HeapDocument {
    pub(crate) heap: Heap,
    pub(crate) overview: HeapOverview,
    branches: OnceLock<Vec<Branch>>,
}

#[derive(Serialize, TS)]
pub struct HeapOverview {
    dump: DumpFacts,
    reachable_bytes: u64,
    holders: Vec<Holder>,
    classes: Vec<ClassRow>,
    /// The dump that this one is compared with.
    old: Option<(DumpFacts, Growth)>,
}

#[derive(Serialize, TS)]
struct DumpFacts {
    name: String,
    objects: u64,
    bytes: u64,
    caveats: Vec<PageCaveat>,
}

/// A value, with its number and what it retains if it is an object.
#[derive(Serialize, TS)]
pub struct HeapValue {
    text: String,
    object: Option<u32>,
    retained_bytes: Option<u64>,
}

#[derive(Serialize, TS)]
pub struct HeapObject {
    value: HeapValue,
    bytes: u64,
    /// From a root. Empty if nothing holds it.
    path: Vec<(String, HeapValue)>,
    /// Its fields, or one page of its elements.
    members: Vec<(String, HeapValue)>,
    /// Of an array.
    length: Option<u64>,
    page_length: usize,
}

impl DumpFacts {
    fn of(dump: &Dump) -> Self {
        let caveats = dump.caveats().into_iter().map(|(kind, message)| PageCaveat { kind, message }).collect();
        Self { name: dump.name.clone(), objects: dump.objects, bytes: dump.census.total_bytes(), caveats }
    }
}

impl HeapDocument {
    pub fn new(heap: Heap, old: Option<Heap>) -> Result<Self, HeapError> {
        let overview = HeapOverview {
            dump: DumpFacts::of(&heap.dump),
            reachable_bytes: heap.reachable_bytes(),
            holders: heap.holders()?,
            classes: heap.classes(),
            old: old.map(|old| Ok((DumpFacts::of(&old.dump), Growth::of(&old, &heap)?))).transpose()?,
        };
        Ok(Self { heap, overview, branches: OnceLock::new() })
    }

    pub(crate) fn branches(&self) -> &Vec<Branch> {
        self.branches.get_or_init(|| self.heap.branches())
    }

    pub(crate) fn instances(&self, class: &str) -> Result<Vec<HeapValue>, HeapError> {
        self.heap.largest(class, MOST_LISTED).into_iter().map(|object| self.value_of(object)).collect()
    }

    pub(crate) fn object(&self, object: u32, offset: usize) -> Result<HeapObject, HeapError> {
        let details = self.heap.dump.details(object, Page { offset, count: MOST_ITEMS_OF_PAGE })?;
        let elements =
            details.items.into_iter().enumerate().map(|(at, (_, value))| (format!("[{}]", offset + at), value));
        let path = self.heap.path(object)?.into_iter().map(|step| Ok((step.to_string(), self.value_of(step.object)?)));
        Ok(HeapObject {
            bytes: details.bytes,
            path: path.collect::<Result<_, _>>()?,
            members: details
                .fields
                .into_iter()
                .chain(elements)
                .map(|(name, value)| (name, self.value(value)))
                .collect(),
            length: details.object.length.filter(|_| details.object.kind == ObjectKind::List),
            page_length: MOST_ITEMS_OF_PAGE,
            value: self.value(Value::Object(details.object)),
        })
    }

    fn value_of(&self, object: u32) -> Result<HeapValue, HeapError> {
        Ok(self.value(Value::Object(self.heap.dump.reference(object)?)))
    }

    fn value(&self, value: Value) -> HeapValue {
        let object = if let Value::Object(object) = &value { Some(object.id as u32 - 1) } else { None };
        let text = match value {
            Value::Null => "null".to_owned(),
            Value::Boolean(flag) => flag.to_string(),
            Value::Char(unit) => format!("'{}'", String::from_utf16_lossy(&[unit])),
            Value::Integer(number) => number.to_string(),
            Value::Float(text) => text,
            Value::Redacted => "(redacted)".to_owned(),
            Value::Object(object) => described(object),
        };
        HeapValue { text, object, retained_bytes: object.map(|object| self.heap.retained_bytes(object)) }
    }
}

fn described(ObjectRef { class, kind, length, text, .. }: ObjectRef) -> String {
    match (kind, text, length) {
        (ObjectKind::Class(_), Some(name), _) => format!("class {name}"),
        (_, Some(text), _) if length > Some(text.encode_utf16().count() as u64) => format!("\"{text}…"),
        (_, Some(text), _) => format!("\"{text}\""),
        (_, None, Some(length)) => class.replacen("[]", &format!("[{length}]"), 1),
        (_, None, None) => class,
    }
}
