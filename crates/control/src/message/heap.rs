//! Questions about a JVM's classes and heap, and their answers.

use callreel_model::object::{ObjectRef, Page};
use serde::{Deserialize, Serialize};

/// Only those about allocations need a recording.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    Heap {
        collects_first: bool,
    },
    Memory,
    Classes,
    Class {
        id: u64,
    },
    /// The classes that were compiled from it.
    Source(SourceFile),
    TraceAllocations {
        class: String,
        is_on: bool,
    },
    ChooseAllocations {
        classes: Vec<String>,
        all_others: bool,
    },
}

/// About single objects. Their ids hold for as long as the connection lasts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inspection {
    Instances {
        class_id: u64,
        most: usize,
    },
    Details {
        id: u64,
        page: Page,
    },
    /// Each with an object that it refers to.
    Referrers(Vec<(u64, u64)>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instances {
    pub count: u64,
    pub first: Vec<ObjectRef>,
}

/// With the name of its field that holds the other object, if one does. `None` once it has been collected.
pub type Referrer = Option<(ObjectRef, Option<String>)>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// With dots. Empty for the default one.
    pub package: String,
    pub name: String,
}

impl SourceFile {
    pub fn may_hold(&self, class: &str) -> bool {
        class.rsplit_once('.').map_or("", |(package, _)| package) == self.package
    }
}

/// A class or an array type. The JVM has one for each loader that defines the name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedClass {
    /// From 1. It stays the same for the class's life, and no other class ever has it.
    pub id: u64,
    /// As in source code and in allocation notes: `com.acme.Order$Line`, `byte[]`.
    pub name: String,
    /// Whether the running recording traces its allocations.
    pub is_traced: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeapRow {
    /// Id 0 stands for the classes that were loaded while the heap was being counted.
    pub class: LoadedClass,
    pub objects: u64,
    /// Of the objects themselves, without what they refer to.
    pub bytes: u64,
}

/// Of the whole heap. The JVM's tool interface knows nothing of generations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    pub used_bytes: u64,
    pub capacity_bytes: u64,
    /// The collector's pauses since the agent was first asked about classes or the heap.
    pub pauses: u64,
    pub paused_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClassDetails {
    pub class: LoadedClass,
    /// The access flags of the class file format, here and in members.
    pub modifiers: u32,
    pub superclass: Option<LoadedClass>,
    /// Those that it names itself. Empty until it is linked.
    pub interfaces: Vec<LoadedClass>,
    pub source_file: Option<String>,
    /// The JVM tells a class's members only once it has linked it. Until then both lists are empty.
    pub is_linked: bool,
    /// Its own, as they are declared.
    pub fields: Vec<Member>,
    /// Its own, by name and descriptor, so that positions last.
    pub methods: Vec<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub descriptor: String,
    pub modifiers: u32,
    /// Those on which a method has code, in order.
    pub lines: Vec<u32>,
}
