//! `serve --ddms`: one JVM for both Android's tools and the Dart service.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use callreel_analysis::Selection;
use callreel_android::ddms::server::{Folder, Profiler, Server};
use callreel_android::ddms::{Hello, Record, TraceSettings};
use callreel_control::{ClassDetails, HeapRow, JvmFacts, LoadedClass, Memory, Process, RecordOptions};
use callreel_live::LiveRecording;
use callreel_loopback::is_from_owner;
use callreel_vmservice::server::{Jvm, JvmError};

use super::arbiter::RecordingArbiter;
use crate::output::warn;
use crate::recording::program_name;

#[derive(clap::Args)]
pub struct DdmsArgs {
    /// With --pid: also answer Android's tools, as an app would, on this port of 127.0.0.1. 0 takes any that is free
    #[arg(long, value_name = "PORT", requires = "pid", conflicts_with = "file")]
    ddms: Option<u16>,
    /// The one folder in which those tools may have traces written [default: none]
    #[arg(long, value_name = "FOLDER", requires = "ddms")]
    ddms_dir: Option<PathBuf>,
}

pub struct Ddms {
    server: Server,
    folder: Option<Folder>,
}

#[derive(Clone)]
pub struct SharedJvm {
    arbiter: Arc<Mutex<RecordingArbiter>>,
    options: RecordOptions,
}

impl DdmsArgs {
    /// Called before the JVM is touched.
    pub fn bind(self) -> anyhow::Result<Option<Ddms>> {
        let Some(port) = self.ddms else { return Ok(None) };
        let open = |path| Folder::new(path).with_context(|| format!("no file can be made in --ddms-dir {path:?}"));
        let folder = self.ddms_dir.as_deref().map(open).transpose()?;
        let server =
            Server::bind(port).with_context(|| format!("cannot listen on 127.0.0.1:{port}; give another --ddms"))?;
        Ok(Some(Ddms { server, folder }))
    }
}

impl Ddms {
    /// Lets `other_user` have the JVM first, and then starts to answer.
    pub fn share<T>(
        self,
        recording: LiveRecording,
        other_user: impl FnOnce(SharedJvm) -> Result<T, JvmError>,
    ) -> anyhow::Result<T> {
        let process = Process::find(recording.client().pid())?;
        let hello = hello(&process);
        let jvm_user = process.user;
        let jvm = SharedJvm {
            options: recording.options().clone(),
            arbiter: Arc::new(RecordingArbiter::new(recording).into()),
        };
        let other_user = other_user(jvm.clone())?;
        let address = self.server.address()?;
        let can_write = self.folder.is_some();
        self.server.spawn(hello, jvm, self.folder, move |client| is_from_owner(client, Some(jvm_user)), warn)?;
        let files = if can_write { " and have traces written in --ddms-dir" } else { "" };
        warn(&format!("DDMS is on {address}. Only you, the JVM's user and root can profile the JVM there{files}"));
        Ok(other_user)
    }
}

fn hello(process: &Process) -> Hello {
    let facts = JvmFacts::of(process).ok();
    let version = facts.as_ref().and_then(|facts| facts.version(process)).unwrap_or_default();
    let app = facts.and_then(|facts| facts.program()).unwrap_or_else(|| program_name(&process.arguments()).to_owned());
    Hello { pid: process.pid, vm: format!("{} {version}", Hello::JVM).trim_end().to_owned(), app }
}

impl SharedJvm {
    fn arbiter(&self) -> MutexGuard<'_, RecordingArbiter> {
        self.arbiter.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Profiler for SharedJvm {
    fn start_trace(&mut self, settings: TraceSettings, records: u64) -> anyhow::Result<()> {
        self.arbiter().start_trace(settings, records)
    }

    fn stop_trace(&mut self) -> anyhow::Result<Selection> {
        self.arbiter().stop_trace()
    }

    fn track_allocations(&mut self, is_on: bool) -> anyhow::Result<()> {
        if is_on {
            return self.arbiter().start_tracking();
        }
        self.arbiter().stop_tracking();
        Ok(())
    }

    fn allocations(&mut self) -> anyhow::Result<Vec<Record>> {
        self.arbiter().allocations()
    }

    fn tick(&mut self) {
        self.arbiter().end_trace_if_full();
    }
}

/// Questions about classes and the heap need no recording, so they are answered whoever has the JVM.
impl Jvm for SharedJvm {
    fn pid(&self) -> u32 {
        self.arbiter().own.pid()
    }

    fn options(&self) -> &RecordOptions {
        &self.options
    }

    fn has_ended(&self) -> bool {
        self.arbiter().has_own_ended()
    }

    fn restarts(&self) -> u64 {
        self.arbiter().restarts
    }

    fn trace(&self) -> Result<Selection, JvmError> {
        self.arbiter().own_unless_displaced()?.trace()
    }

    fn loaded_classes(&self) -> Result<Vec<LoadedClass>, JvmError> {
        self.arbiter().own.loaded_classes()
    }

    fn describe(&self, class_id: u64) -> Result<Option<ClassDetails>, JvmError> {
        self.arbiter().own.describe(class_id)
    }

    fn memory(&self) -> Result<Memory, JvmError> {
        self.arbiter().own.memory()
    }

    fn resident_bytes(&self) -> Option<u64> {
        self.arbiter().own.resident_bytes()
    }

    fn heap(&self, collects_first: bool) -> Result<Vec<HeapRow>, JvmError> {
        self.arbiter().own.heap(collects_first)
    }

    fn trace_allocations(&self, class: &str, is_on: bool) -> Result<(), JvmError> {
        self.arbiter().own_unless_displaced()?.trace_allocations(class, is_on)
    }
}
