//! An open trace: what is known of it, and its index.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use callreel_art::read::{self, Layout, Survey};
use callreel_model::note::{Mode, Timing};
use callreel_model::{Action, Clocks, Method, MethodId, MethodIndex, ThreadId, ThreadIndex, Times};
use foldhash::HashMap;

use crate::index::{Block, Index};
use crate::lane::Inherited;
use crate::names::Names;
use crate::notes::Notes;
use crate::store::Store;
use crate::{Problem, Progress, SourceError, files, open, unpack};

pub struct Trace {
    pub(crate) name: String,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) facts: Facts,
    pub(crate) notes: Notes,
    pub(crate) threads: Vec<Thread>,
    pub(crate) names: Names,
    pub(crate) index: Index,
    pub(crate) inherited: HashMap<ThreadId, Inherited>,
    pub(crate) survey: Survey,
    pub(crate) input: Store,
    pub(crate) spool: Store,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct OpenOptions {
    /// Scan and rewrite the events one by one, even if the file carries an index or could be indexed in place.
    pub reindex: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// As in the binary header, such as 0xF3.
    pub version: u16,
    pub layout: Layout,
    /// "gzip" or "zstd".
    pub compression: Option<&'static str>,
    pub clocks: Clocks,
    /// False for a trace that only counts, and for one kind of low-overhead dump. Times then all read zero.
    pub has_times: bool,
    pub mode: Mode,
    /// The file does not say that it is sampled; its events do.
    pub mode_is_inferred: bool,
    pub timing: Timing,
    /// The file's records, before repair.
    pub events: u64,
    /// After repair, and with the counted ones.
    pub calls: u64,
    /// Those that `--mode auto` counted instead of tracing them.
    pub counted_calls: u64,
    /// Where the trace begins on its own time axis: zero, unless a ring had dropped earlier events.
    pub start_ns: u64,
    /// From time zero to the end: by the summary, or up to the last event if that is later.
    pub duration_ns: u64,
    /// What a probe costs that does not read the clock, if that was measured.
    pub plain_event_ps: Option<u64>,
    /// What a probe costs that does.
    pub stamped_event_ps: Option<u64>,
    pub listed_threads: usize,
    pub listed_methods: usize,
    /// Ids that events use and the table lacks.
    pub unlisted_methods: u64,
    /// The summary's `key=value` lines.
    pub keys: Vec<(String, String)>,
    pub repairs: Repairs,
    /// A sentence on how the file is cut.
    pub cut: Option<String>,
    /// A sentence on each way in which events were lost.
    pub losses: Vec<String>,
    /// A sentence on each thing that the recorder could not do, or that reading had to guess.
    pub warnings: Vec<String>,
}

impl Facts {
    pub fn is_complete(&self) -> bool {
        self.cut.is_none() && self.losses.is_empty()
    }

    /// The time that the trace covers.
    pub fn span_ns(&self) -> u64 {
        self.duration_ns.saturating_sub(self.start_ns)
    }

    /// Counts of a sampled trace's calls are not counts of real calls.
    pub fn is_sampled(&self) -> bool {
        self.mode == Mode::Sample
    }
}

/// How often each repair was needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repairs {
    /// Calls that began before the trace.
    pub exits_on_empty_stack: u64,
    pub open_at_end: u64,
    /// Calls that were ended by the exit of a call beneath them.
    pub skipped_exits: u64,
    /// Exits that were dropped, because their method was not on the stack.
    pub stray_exits: u64,
    pub backward_steps: u64,
    /// Entries that the recorder wrote for calls already under way.
    pub supplied_entries: u64,
    /// Exits that the recorder wrote for calls that were still running.
    pub supplied_exits: u64,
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
    /// Opens a file of any layout, or stdin if the path is `-`.
    pub fn open(path: &Path, options: OpenOptions, progress: &dyn Progress) -> Result<Self, SourceError> {
        let name = if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() };
        files::open(path, progress)
            .and_then(|files| open::trace(&name, files, options, progress))
            .map_err(|problem| problem.of(&name))
    }

    /// Opens an uncompressed file that may have no name. What is appended to it later is not seen.
    pub fn from_file(name: &str, file: File) -> Result<Self, SourceError> {
        let size = file.metadata().map_err(|error| Problem::from(error).of(name))?.len();
        let input = unpack::Unpacked { store: Store::File { file, size }, compression: None, is_cut: false };
        open::trace(name, input.into(), OpenOptions::default(), &()).map_err(|problem| problem.of(name))
    }

    /// Opens a trace that is not in a file of its own.
    pub fn from_reader(name: &str, reader: impl std::io::Read, options: OpenOptions) -> Result<Self, SourceError> {
        let unpacked = unpack::unpack(reader, 0, &());
        unpacked.and_then(|input| open::trace(name, input.into(), options, &())).map_err(|problem| problem.of(name))
    }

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
        open::thread_name(&self.survey, id)
    }

    /// In the order of their indices. Some may never be called.
    pub fn methods(&self) -> impl ExactSizeIterator<Item = &Method> + Clone {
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
            read::records(&self.input, &self.survey, |read::Record { thread, action, method, at, offset }| {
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
