//! What a JVM tells `record` about its trace: a small file, begun when the JVM starts and completed when it exits.
//!
//! Each line is an [`Entry`] as JSON. The JVM holds a lock on the file, and the
//! kernel drops that however the JVM dies. So the lock tells a running JVM from a killed one, which a process id that
//! may be reused, or belong to another namespace, cannot.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use callreel_model::note::PatternMatches;
use serde::{Deserialize, Serialize};

/// How a recording went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub calls: u64,
    /// The size of the trace.
    pub bytes: u64,
    /// A sentence for each way in which events were lost.
    pub losses: Vec<String>,
    pub skipped_methods: u64,
    pub skipped_classes: u64,
    pub patterns: Vec<PatternMatches>,
    /// A sentence for each path in a condition that led to no value in any call.
    pub condition_errors: Vec<String>,
    /// The files to which the ring was saved.
    pub saved: Vec<String>,
    /// How long the program's threads waited for the writer: in all, and at most at a time.
    pub waited_ns: u64,
    pub longest_wait_ns: u64,
}

/// The JVM's end of a receipt. A failure to write it is ignored, since the trace holds the same facts.
#[derive(Debug)]
pub struct Receipt(File);

/// A JVM that joined a session, as its receipt describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jvm {
    pub pid: u32,
    /// Its command line, where the system tells.
    pub arguments: Vec<String>,
    /// Its trace, once it has had something to record.
    pub file: Option<PathBuf>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Finished(Summary),
    Running,
    /// It ended without finishing its trace: it was killed, crashed or failed to start.
    Vanished,
    /// It recorded nothing, for this reason.
    Failed(String),
}

#[derive(Serialize, Deserialize)]
enum Entry {
    Began { pid: u32, arguments: Vec<String> },
    File(OsString),
    Failed(String),
    Finished(Summary),
}

impl Receipt {
    pub(crate) fn begin(file: File) -> Self {
        // Waits only while `record` is testing the lock.
        let _ = file.lock();
        let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let command_line = String::from_utf8_lossy(&command_line);
        let arguments = command_line.split('\0').filter(|argument| !argument.is_empty()).map(str::to_owned).collect();
        let receipt = Self(file);
        receipt.append(&Entry::Began { pid: std::process::id(), arguments });
        receipt
    }

    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    pub(crate) fn name_trace(&self, path: &Path) {
        self.append(&Entry::File(path.into()));
    }

    /// Says why this JVM records nothing.
    pub fn fail(self, reason: &str) {
        self.append(&Entry::Failed(reason.to_owned()));
    }

    /// Says that the trace is finished, and how it went.
    pub fn finish(self, summary: &Summary) {
        self.append(&Entry::Finished(summary.clone()));
    }

    fn append(&self, entry: &Entry) {
        if let Ok(line) = serde_json::to_string(entry) {
            let _ = (&self.0).write_all((line + "\n").as_bytes());
        }
    }
}

impl Jvm {
    pub(crate) fn read(mut receipt: File) -> io::Result<Self> {
        // The lock comes first: a JVM that finishes between the two steps must not look as if it had vanished.
        let running = matches!(receipt.try_lock_shared(), Err(TryLockError::WouldBlock));
        let mut bytes = Vec::new();
        receipt.read_to_end(&mut bytes)?;
        let outcome = if running { Outcome::Running } else { Outcome::Vanished };
        let mut jvm = Self { pid: 0, arguments: Vec::new(), file: None, outcome };
        // The last entry may be half written.
        for entry in serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok) {
            match entry {
                Entry::Began { pid, arguments } => jvm = Self { pid, arguments, ..jvm },
                Entry::File(path) => jvm.file = Some(path.into()),
                Entry::Failed(reason) => jvm.outcome = Outcome::Failed(reason),
                Entry::Finished(_) if matches!(jvm.outcome, Outcome::Failed(_)) => {}
                Entry::Finished(summary) => jvm.outcome = Outcome::Finished(summary),
            }
        }
        Ok(jvm)
    }
}
