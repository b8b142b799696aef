//! Each request, with the reply that belongs to it.

use std::fs::File;

use callreel_model::note::PatternMatches;
use callreel_model::object::{ObjectDetails, Page};
use serde::de::DeserializeOwned;

use super::{Client, ClientError};
use crate::message::{
    ClassDetails, DebugRequest, HeapRow, Inspection, Instances, LoadedClass, Memory, PlannedMethod, Question, Referrer,
    Reply, Request, SourceFile, Status, WatchedCalls,
};
use crate::{Output, RecordOptions, Summary};

#[derive(Debug)]
pub enum Effect<T> {
    Done(T),
    /// There was nothing to do, as for a second start.
    Unchanged {
        reason: String,
        status: Status,
    },
}

impl<T> Effect<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Effect<U> {
        match self {
            Self::Done(result) => Effect::Done(change(result)),
            Self::Unchanged { reason, status } => Effect::Unchanged { reason, status },
        }
    }
}

impl Client {
    pub fn status(&self) -> Result<Status, ClientError> {
        let (Effect::Done(status) | Effect::Unchanged { status, .. }) = self.act(Request::Status)?;
        Ok(status)
    }

    /// Returns once recording is on. With `ends_with_connection`, it stops when this client is dropped.
    pub fn start(
        &self,
        options: RecordOptions,
        output: Output,
        ends_with_connection: bool,
    ) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Start { options, output, ends_with_connection })
    }

    /// Returns once the file is whole and the classes are restored.
    pub fn stop(&self) -> Result<Effect<Summary>, ClientError> {
        self.act(Request::Stop)
    }

    pub fn abort(&self) -> Result<Effect<Summary>, ClientError> {
        self.act(Request::Abort)
    }

    pub fn pause(&self) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Pause)
    }

    pub fn resume(&self) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Resume)
    }

    /// Returns once the file holds all that came before.
    pub fn flush(&self) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Flush)
    }

    /// Saves the ring to `file`, or else to the next numbered file, whose name it returns.
    pub fn snapshot(&self, file: Option<File>) -> Result<Effect<String>, ClientError> {
        self.act(Request::Snapshot { file })
    }

    /// The calls that have been captured since the last time.
    pub fn take_calls(&self) -> Result<Effect<WatchedCalls>, ClientError> {
        self.act(Request::TakeCalls)
    }

    /// The patterns for calls that have matched nothing so far, with near names.
    pub fn unmatched(&self) -> Result<Effect<Vec<PatternMatches>>, ClientError> {
        self.act(Request::Unmatched)
    }

    /// The methods that a recording would give probes or skip.
    pub fn dry_run(&self, options: RecordOptions) -> Result<Vec<PlannedMethod>, ClientError> {
        self.insist(self.act(Request::DryRun { options })?)
    }

    /// For a caller to whom no change is a failure.
    pub fn insist<T>(&self, effect: Effect<T>) -> Result<T, ClientError> {
        match effect {
            Effect::Done(result) => Ok(result),
            Effect::Unchanged { reason, .. } => Err(ClientError::Refused(self.pid(), reason)),
        }
    }

    fn act<T: DeserializeOwned>(&self, request: Request) -> Result<Effect<T>, ClientError> {
        match self.ask(request)? {
            Reply::Done(result) => {
                serde_json::from_str(result.get()).map(Effect::Done).map_err(|_| ClientError::OtherVersion(self.pid()))
            }
            Reply::Unchanged { reason, status } => Ok(Effect::Unchanged { reason, status }),
            Reply::Failed(reason) => Err(ClientError::Refused(self.pid(), reason)),
        }
    }
}

/// A question's failure. Those who ask name the JVM themselves.
#[derive(Debug, thiserror::Error)]
pub enum AskError {
    #[error(transparent)]
    Client(ClientError),
    /// The agent's reason.
    #[error("{0}")]
    Refused(String),
}

impl Client {
    /// The classes that have objects, most bytes first. Without a collection first, garbage may be counted too.
    pub fn heap(&self, collects_first: bool) -> Result<Vec<HeapRow>, AskError> {
        self.answer(Question::Heap { collects_first })
    }

    /// Cheap enough to poll.
    pub fn memory(&self) -> Result<Memory, AskError> {
        self.answer(Question::Memory)
    }

    /// By id.
    pub fn classes(&self) -> Result<Vec<LoadedClass>, AskError> {
        self.answer(Question::Classes)
    }

    /// `None` if no class has that id, or it has been unloaded.
    pub fn class(&self, id: u64) -> Result<Option<ClassDetails>, AskError> {
        self.answer(Question::Class { id })
    }

    /// For every class of that name, in the running recording. Returns once it is in effect.
    pub fn trace_allocations(&self, class: &str, is_on: bool) -> Result<(), AskError> {
        self.answer(Question::TraceAllocations { class: class.to_owned(), is_on })
    }

    /// Replaces the running recording's `--alloc` list. With `all_others`, each further object that the JVM reports is
    /// recorded too, which needs JDK 11. Returns once it is in effect.
    pub fn choose_allocations(&self, classes: &[String], all_others: bool) -> Result<(), AskError> {
        self.answer(Question::ChooseAllocations { classes: classes.to_vec(), all_others })
    }

    pub fn classes_of(&self, source: SourceFile) -> Result<Vec<LoadedClass>, AskError> {
        self.answer(Question::Source(source))
    }

    /// `Status`, `Pause` and `Evaluate` have results, of the types that are named alike.
    pub fn debug<T: DeserializeOwned>(&self, request: DebugRequest) -> Result<T, AskError> {
        self.reply_to(Request::Debug(request))
    }

    /// Those of exactly that class which are reachable. The program stands still meanwhile.
    pub fn instances(&self, class_id: u64, most: usize) -> Result<Instances, AskError> {
        self.reply_to(Request::Inspect(Inspection::Instances { class_id, most }))
    }

    /// `None` once it has been collected.
    pub fn object(&self, id: u64, page: Page) -> Result<Option<ObjectDetails>, AskError> {
        self.reply_to(Request::Inspect(Inspection::Details { id, page }))
    }

    /// For each pair, the first object, and its field that holds the second.
    pub fn referrers(&self, pairs: Vec<(u64, u64)>) -> Result<Vec<Referrer>, AskError> {
        self.reply_to(Request::Inspect(Inspection::Referrers(pairs)))
    }

    /// Gives every reachable object an id, and writes their references. The program stands still meanwhile.
    pub fn walk(&self, file: File) -> Result<(), AskError> {
        self.reply_to(Request::Walk { file })
    }

    fn answer<T: DeserializeOwned>(&self, question: Question) -> Result<T, AskError> {
        self.reply_to(Request::Ask(question))
    }

    fn reply_to<T: DeserializeOwned>(&self, request: Request) -> Result<T, AskError> {
        self.act(request).and_then(|effect| self.insist(effect)).map_err(|error| match error {
            ClientError::Refused(_, reason) => AskError::Refused(reason),
            error => AskError::Client(error),
        })
    }
}
