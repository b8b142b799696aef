//! An open trace: what is known of it, and its index.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use callreel_art::read::{self, Metadata};
use callreel_model::{Action, Method, MethodId, MethodIndex, ThreadId, ThreadIndex, Times};
use foldhash::HashMap;

use crate::annotation_index::AnnotationIndex;
use crate::index::{Block, Index};
use crate::names::Names;
use crate::notes::Notes;
use crate::repair::Inherited;
use crate::store::Store;
use crate::{Facts, Problem, SourceError};

pub struct Trace {
    pub(crate) name: String,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) facts: Facts,
    pub(crate) notes: Notes,
    pub(crate) threads: Vec<Thread>,
    pub(crate) names: Names,
    pub(crate) index: Index,
    pub(crate) annotations: AnnotationIndex,
    pub(crate) inherited: HashMap<ThreadId, Inherited>,
    pub(crate) metadata: Metadata,
    pub(crate) input: Store,
    pub(crate) spool: Store,
}

/// A thread that has events.
#[derive(Clone, Debug)]
pub struct Thread {
    pub id: ThreadId,
    /// Its last name, or `thread-ID` if the file gives none.
    pub name: String,
    pub first: Times,
    pub last: Times,
    pub calls: u64,
    pub(crate) blocks: Range<usize>,
}

/// An event as the file has it, before repair.
#[derive(Clone, Copy, Debug)]
pub struct RawEvent {
    pub thread: ThreadIndex,
    pub action: Action,
    /// `None` for an exit in a layout where exits name no method.
    pub method: Option<MethodIndex>,
    pub at: Times,
}

impl Trace {
    /// The path as it was given, or "stdin".
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The files that were read: none for stdin, and two for a split trace.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// How much of the file was read. One that is being recorded may have grown since.
    pub fn bytes(&self) -> u64 {
        callreel_art::read::Input::size(&self.input)
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// Those with events, by id.
    pub fn threads(&self) -> &[Thread] {
        &self.threads
    }

    pub fn thread_index(&self, id: ThreadId) -> Option<ThreadIndex> {
        self.threads.binary_search_by_key(&id, |thread| thread.id).ok().map(|position| ThreadIndex(position as u32))
    }

    /// Of any thread, with events or without: its last name, or `thread-ID` if the file gives none.
    pub fn thread_name(&self, id: ThreadId) -> Cow<'_, str> {
        thread_name(&self.metadata, id)
    }

    /// In the order of their indices. Some may never be called. Other tables share them, as there may be a million.
    pub fn methods(&self) -> impl ExactSizeIterator<Item = &Arc<Method>> + Clone {
        self.names.methods.iter()
    }

    pub fn method(&self, index: MethodIndex) -> &Method {
        &self.names.methods[index.get()]
    }

    /// The method that a note names.
    pub fn method_index(&self, id: MethodId) -> Option<MethodIndex> {
        self.names.get(id.0)
    }

    /// A thread's blocks, in order. The stack is empty before the first and after the last.
    pub fn blocks(&self, thread: ThreadIndex) -> &[Block] {
        &self.index.blocks[self.threads[thread.get()].blocks.clone()]
    }

    /// The methods of the calls whose exits are in the file and whose entries are not, outermost first.
    pub fn inherited(&self, thread: ThreadIndex) -> &[MethodIndex] {
        self.inherited.get(&self.threads[thread.get()].id).map_or(&[], |calls| &calls.methods)
    }

    /// Reads the file again for its own events, in its own order.
    pub fn raw_events<E: From<SourceError>>(&self, mut each: impl FnMut(RawEvent) -> Result<(), E>) -> Result<(), E> {
        enum Stop<E> {
            Caller(E),
            Problem(Problem),
        }
        impl<E> From<read::ReadError> for Stop<E> {
            fn from(error: read::ReadError) -> Self {
                Self::Problem(error.into())
            }
        }
        let outcome =
            read::records(&self.input, &self.metadata, |read::Record { thread, action, method, at, offset }| {
                let unknown =
                    || Stop::Problem(Problem::Block { offset, what: "a packet names a method that is not listed" });
                let method = method.map(|id| self.method_index(id).ok_or_else(unknown)).transpose()?;
                let thread = self.thread_index(thread).ok_or_else(unknown)?;
                each(RawEvent { thread, action, method, at }).map_err(Stop::Caller)
            });
        outcome.map_err(|stop| match stop {
            Stop::Caller(error) => error,
            Stop::Problem(problem) => problem.of(&self.name).into(),
        })
    }
}

pub(crate) fn thread_name(metadata: &Metadata, id: ThreadId) -> Cow<'_, str> {
    metadata.threads.get(&id).map_or_else(|| format!("thread-{}", id.0).into(), Cow::from)
}
