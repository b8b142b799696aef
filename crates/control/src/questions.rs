//! Questions about a JVM's classes and heap, as they travel in [`Request::Ask`] and [`Reply::Rows`].

use std::str::FromStr;

use crate::{Client, ClientError, Reply, Request};

type Row = Vec<String>;

/// Only those about allocations need a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    Heap { collects_first: bool },
    Memory,
    Classes,
    Class { id: u64 },
    TraceAllocations { class: String, is_on: bool },
    ChooseAllocations { classes: Vec<String>, all_others: bool },
}

/// A class or an array type. The JVM has one for each loader that defines the name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoadedClass {
    /// From 1. It stays the same for the class's life, and no other class ever has it.
    pub id: u64,
    /// As in source code and in allocation notes: `com.acme.Order$Line`, `byte[]`.
    pub name: String,
    /// Whether the running recording traces its allocations.
    pub is_traced: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeapRow {
    /// Id 0 stands for the classes that were loaded while the heap was being counted.
    pub class: LoadedClass,
    pub objects: u64,
    /// Of the objects themselves, without what they refer to.
    pub bytes: u64,
}

/// Of the whole heap. The JVM's tool interface knows nothing of generations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub used_bytes: u64,
    pub capacity_bytes: u64,
    /// The collector's pauses since the agent was first asked about classes or the heap.
    pub pauses: u64,
    pub paused_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub name: String,
    pub descriptor: String,
    pub modifiers: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum AskError {
    #[error(transparent)]
    Client(#[from] ClientError),
    /// The agent's reason.
    #[error("{0}")]
    Refused(String),
    #[error("the agent's answer cannot be read; it may be from another release of callreel")]
    Unreadable,
}

impl Client {
    /// The classes that have objects, most bytes first. Without a collection first, garbage may be counted too.
    pub fn heap(&self, collects_first: bool) -> Result<Vec<HeapRow>, AskError> {
        let rows = self.rows(Question::Heap { collects_first })?;
        rows.iter().map(|row| HeapRow::from_row(row)).collect::<Option<_>>().ok_or(AskError::Unreadable)
    }

    /// Cheap enough to poll.
    pub fn memory(&self) -> Result<Memory, AskError> {
        self.rows(Question::Memory)?.first().and_then(|row| Memory::from_row(row)).ok_or(AskError::Unreadable)
    }

    /// By id.
    pub fn classes(&self) -> Result<Vec<LoadedClass>, AskError> {
        let rows = self.rows(Question::Classes)?;
        rows.iter().map(|row| LoadedClass::from_row(row)).collect::<Option<_>>().ok_or(AskError::Unreadable)
    }

    /// `None` if no class has that id, or it has been unloaded.
    pub fn class(&self, id: u64) -> Result<Option<ClassDetails>, AskError> {
        let rows = self.rows(Question::Class { id })?;
        (!rows.is_empty()).then(|| ClassDetails::from_rows(&rows).ok_or(AskError::Unreadable)).transpose()
    }

    /// For every class of that name, in the running recording. Returns once it is in effect.
    pub fn trace_allocations(&self, class: &str, is_on: bool) -> Result<(), AskError> {
        self.rows(Question::TraceAllocations { class: class.to_owned(), is_on }).map(drop)
    }

    /// Replaces the running recording's `--alloc` list. With `all_others`, each further object that the JVM reports is
    /// recorded too, which needs JDK 11. Returns once it is in effect.
    pub fn choose_allocations(&self, classes: &[String], all_others: bool) -> Result<(), AskError> {
        self.rows(Question::ChooseAllocations { classes: classes.to_vec(), all_others }).map(drop)
    }

    fn rows(&self, question: Question) -> Result<Vec<Row>, AskError> {
        match self.ask(question.into())? {
            Reply::Rows(rows) => Ok(rows),
            Reply::Failed(reason) | Reply::Unchanged { reason, .. } => Err(AskError::Refused(reason)),
            _ => Err(AskError::Unreadable),
        }
    }
}

impl From<Question> for Request {
    fn from(question: Question) -> Self {
        let (question, arguments) = match question {
            Question::Heap { collects_first } => ("heap", vec![collects_first.to_string()]),
            Question::Memory => ("memory", Vec::new()),
            Question::Classes => ("classes", Vec::new()),
            Question::Class { id } => ("class", vec![id.to_string()]),
            Question::TraceAllocations { class, is_on } => ("trace-allocations", vec![class, is_on.to_string()]),
            Question::ChooseAllocations { classes, all_others } => {
                ("choose-allocations", [vec![all_others.to_string()], classes].concat())
            }
        };
        Self::Ask { question: question.to_owned(), arguments }
    }
}

impl Question {
    /// `None` for any other question, and for wrong arguments.
    pub fn parse(question: &str, arguments: &[String]) -> Option<Self> {
        Some(match (question, arguments) {
            ("heap", [collects_first]) => Self::Heap { collects_first: collects_first.parse().ok()? },
            ("memory", []) => Self::Memory,
            ("classes", []) => Self::Classes,
            ("class", [id]) => Self::Class { id: id.parse().ok()? },
            ("trace-allocations", [class, is_on]) => {
                Self::TraceAllocations { class: class.clone(), is_on: is_on.parse().ok()? }
            }
            ("choose-allocations", [all_others, classes @ ..]) => {
                Self::ChooseAllocations { classes: classes.to_vec(), all_others: all_others.parse().ok()? }
            }
            _ => return None,
        })
    }
}

fn cell<T: FromStr>(row: &[String], position: usize) -> Option<T> {
    row.get(position)?.parse().ok()
}

impl LoadedClass {
    pub fn to_row(&self) -> Row {
        vec![self.id.to_string(), self.name.clone(), self.is_traced.to_string()]
    }

    fn from_row(row: &[String]) -> Option<Self> {
        Some(Self { id: cell(row, 0)?, name: cell(row, 1)?, is_traced: cell(row, 2)? })
    }
}

impl HeapRow {
    pub fn to_row(&self) -> Row {
        [vec![self.objects.to_string(), self.bytes.to_string()], self.class.to_row()].concat()
    }

    fn from_row(row: &[String]) -> Option<Self> {
        Some(Self { objects: cell(row, 0)?, bytes: cell(row, 1)?, class: LoadedClass::from_row(row.get(2..)?)? })
    }
}

impl Memory {
    pub fn to_row(&self) -> Row {
        [self.used_bytes, self.capacity_bytes, self.pauses, self.paused_ns].map(|figure| figure.to_string()).into()
    }

    fn from_row(row: &[String]) -> Option<Self> {
        let (used_bytes, capacity_bytes) = (cell(row, 0)?, cell(row, 1)?);
        Some(Self { used_bytes, capacity_bytes, pauses: cell(row, 2)?, paused_ns: cell(row, 3)? })
    }
}

impl ClassDetails {
    /// Each row starts with a word that says what it holds.
    pub fn to_rows(&self) -> Vec<Row> {
        let row = |kind: &str, cells: Row| [vec![kind.to_owned()], cells].concat();
        let member = |kind, Member { name, descriptor, modifiers }: &Member| {
            row(kind, vec![name.clone(), descriptor.clone(), modifiers.to_string()])
        };
        let mut rows = vec![
            row("class", self.class.to_row()),
            row("state", vec![self.modifiers.to_string(), self.is_linked.to_string()]),
        ];
        rows.extend(self.superclass.iter().map(|class| row("superclass", class.to_row())));
        rows.extend(self.interfaces.iter().map(|class| row("interface", class.to_row())));
        rows.extend(self.source_file.iter().map(|file| row("source", vec![file.clone()])));
        rows.extend(self.fields.iter().map(|field| member("field", field)));
        rows.extend(self.methods.iter().map(|method| member("method", method)));
        rows
    }

    fn from_rows(rows: &[Row]) -> Option<Self> {
        let member = |row| Some(Member { name: cell(row, 0)?, descriptor: cell(row, 1)?, modifiers: cell(row, 2)? });
        let mut details = Self::default();
        for row in rows {
            let (kind, row) = row.split_first()?;
            match kind.as_str() {
                "class" => details.class = LoadedClass::from_row(row)?,
                "state" => (details.modifiers, details.is_linked) = (cell(row, 0)?, cell(row, 1)?),
                "superclass" => details.superclass = Some(LoadedClass::from_row(row)?),
                "interface" => details.interfaces.push(LoadedClass::from_row(row)?),
                "source" => details.source_file = Some(cell(row, 0)?),
                "field" => details.fields.push(member(row)?),
                "method" => details.methods.push(member(row)?),
                _ => {}
            }
        }
        Some(details)
    }
}
