//! Each request about a recording, with the reply that belongs to it.

use std::fs::File;

use super::{Client, ClientError};
use crate::{Output, RecordOptions, Reply, Request, Status, Summary};

#[derive(Debug)]
pub enum Effect<T> {
    Done(T),
    /// There was nothing to do, as for a second start.
    Unchanged {
        reason: String,
        status: Status,
    },
}

impl Client {
    pub fn status(&self) -> Result<Status, ClientError> {
        let (Effect::Done(status) | Effect::Unchanged { status, .. }) = self.act(Request::Status, status_in)?;
        Ok(status)
    }

    /// Returns once recording is on. With `ends_with_connection`, it stops when this client is dropped.
    pub fn start(
        &self,
        options: RecordOptions,
        output: Output,
        ends_with_connection: bool,
    ) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Start { options, output, ends_with_connection }, status_in)
    }

    /// Returns once the file is whole and the classes are restored.
    pub fn stop(&self) -> Result<Effect<Summary>, ClientError> {
        self.act(Request::Stop, summary_in)
    }

    pub fn abort(&self) -> Result<Effect<Summary>, ClientError> {
        self.act(Request::Abort, summary_in)
    }

    pub fn pause(&self) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Pause, status_in)
    }

    pub fn resume(&self) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Resume, status_in)
    }

    /// Returns once the file holds all that came before.
    pub fn flush(&self) -> Result<Effect<Status>, ClientError> {
        self.act(Request::Flush, status_in)
    }

    /// Saves the ring to `file`, or else to the next numbered file, whose name it returns.
    pub fn snapshot(&self, file: Option<File>) -> Result<Effect<String>, ClientError> {
        self.act(Request::Snapshot { file }, |reply| if let Reply::Saved { name } = reply { Some(name) } else { None })
    }

    /// Rows of a class, a method with its descriptor, and why that would be skipped, or else "".
    pub fn dry_run(&self, options: RecordOptions) -> Result<Vec<Vec<String>>, ClientError> {
        let rows_in = |reply| if let Reply::Rows(rows) = reply { Some(rows) } else { None };
        self.insist(self.act(Request::DryRun { options }, rows_in)?)
    }

    /// For a caller to whom no change is a failure.
    pub fn insist<T>(&self, effect: Effect<T>) -> Result<T, ClientError> {
        match effect {
            Effect::Done(result) => Ok(result),
            Effect::Unchanged { reason, .. } => Err(ClientError::Refused(self.pid(), reason)),
        }
    }

    fn act<T>(&self, request: Request, result_in: fn(Reply) -> Option<T>) -> Result<Effect<T>, ClientError> {
        let misfit = || ClientError::Other(self.pid(), "its answer does not fit the request".to_owned());
        match self.ask(request)? {
            Reply::Unchanged { reason, status } => Ok(Effect::Unchanged { reason, status }),
            Reply::Failed(reason) => Err(ClientError::Refused(self.pid(), reason)),
            reply => result_in(reply).map(Effect::Done).ok_or_else(misfit),
        }
    }
}

fn status_in(reply: Reply) -> Option<Status> {
    if let Reply::Done(status) = reply { Some(status) } else { None }
}

fn summary_in(reply: Reply) -> Option<Summary> {
    if let Reply::Stopped(summary) = reply { Some(summary) } else { None }
}
