//! What a JVM tells `record` about its trace: a small file, begun when the JVM starts and completed when it exits.
//!
//! Each line is a key and its percent-encoded fields, separated by spaces. The JVM holds a lock on the file, and the
//! kernel drops that however the JVM dies. So the lock tells a running JVM from a killed one, which a process id that
//! may be reused, or belong to another namespace, cannot.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use callreel_model::note::PatternMatches;

use crate::percent;

/// How a recording went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub calls: u64,
    /// The size of the trace.
    pub bytes: u64,
    /// A sentence for each way in which events were lost.
    pub losses: Vec<String>,
    pub skipped_methods: u64,
    pub skipped_classes: u64,
    pub patterns: Vec<PatternMatches>,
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

impl Receipt {
    pub(crate) fn begin(file: File) -> Self {
        // Waits only while `record` is testing the lock.
        let _ = file.lock();
        let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let arguments = command_line.split(|&byte| byte == 0).filter(|argument| !argument.is_empty());
        let receipt = Self(file);
        receipt.append(&(line("pid", [std::process::id().to_string()]) + &line("arguments", arguments)));
        receipt
    }

    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    pub(crate) fn name_trace(&self, path: &Path) {
        self.append(&line("file", [path.as_os_str().as_bytes()]));
    }

    /// Says why this JVM records nothing.
    pub fn fail(self, reason: &str) {
        self.append(&line("failed", [reason]));
    }

    /// Says that the trace is finished, and how it went.
    pub fn finish(self, summary: &Summary) {
        let mut text: String = summary.losses.iter().map(|loss| line("loss", [loss])).collect();
        text.extend(summary.saved.iter().map(|name| line("saved", [name])));
        for PatternMatches { option, pattern, classes, near } in &summary.patterns {
            text += &line("pattern", [option, pattern, &classes.to_string()].into_iter().chain(near));
        }
        let &Summary { calls, bytes, skipped_methods, skipped_classes, waited_ns, longest_wait_ns, .. } = summary;
        let counts = [calls, bytes, skipped_methods, skipped_classes, waited_ns, longest_wait_ns];
        self.append(&(text + &line("finished", counts.map(|count| count.to_string()))));
    }

    fn append(&self, text: &str) {
        let _ = (&self.0).write_all(text.as_bytes());
    }
}

fn line(key: &str, fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    fields.into_iter().fold(key.to_owned(), |line, field| line + " " + &percent::encode(field.as_ref())) + "\n"
}

impl Jvm {
    pub(crate) fn read(mut receipt: File) -> io::Result<Self> {
        // The lock comes first: a JVM that finishes between the two steps must not look as if it had vanished.
        let running = matches!(receipt.try_lock_shared(), Err(TryLockError::WouldBlock));
        let mut bytes = Vec::new();
        receipt.read_to_end(&mut bytes)?;
        let outcome = if running { Outcome::Running } else { Outcome::Vanished };
        let mut jvm = Self { pid: 0, arguments: Vec::new(), file: None, outcome };
        let mut summary = Summary::default();
        for whole_line in String::from_utf8_lossy(&bytes).split_inclusive('\n').filter_map(|it| it.strip_suffix('\n')) {
            jvm.take_line(whole_line, &mut summary);
        }
        Ok(jvm)
    }

    /// Passes over a line that it does not understand.
    fn take_line(&mut self, line: &str, summary: &mut Summary) -> Option<()> {
        let fields: Vec<_> = line.split(' ').map(percent::decode).collect::<Option<_>>()?;
        let mut texts = fields.iter().map(|field| String::from_utf8_lossy(field).into_owned());
        match texts.next()?.as_str() {
            "pid" => self.pid = texts.next()?.parse().ok()?,
            "arguments" => self.arguments = texts.collect(),
            "file" => self.file = Some(OsString::from_vec(fields.get(1)?.clone()).into()),
            "failed" => self.outcome = Outcome::Failed(texts.next()?),
            "loss" => summary.losses.push(texts.next()?),
            "saved" => summary.saved.push(texts.next()?),
            "pattern" => summary.patterns.push(PatternMatches {
                option: texts.next()?,
                pattern: texts.next()?,
                classes: texts.next()?.parse().ok()?,
                near: texts.collect(),
            }),
            "finished" if !matches!(self.outcome, Outcome::Failed(_)) => {
                let Summary { calls, bytes, skipped_methods, skipped_classes, waited_ns, longest_wait_ns, .. } =
                    summary;
                for count in [calls, bytes, skipped_methods, skipped_classes, waited_ns, longest_wait_ns] {
                    *count = texts.next()?.parse().ok()?;
                }
                self.outcome = Outcome::Finished(std::mem::take(summary));
            }
            _ => {}
        }
        Some(())
    }
}
