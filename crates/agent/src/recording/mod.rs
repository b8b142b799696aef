//! One recording, as the program's threads and the agent's own share it.

mod outlet;
mod saver;
mod settings;
mod thread_ids;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use callreel_control::RecordOptions;
use callreel_model::note::Note;
use callreel_model::{Method, MethodId, ThreadId, Times};
use callreel_recorder::Tracer;
use callreel_recorder::raw::{MAX_RULES, OnShort, lock};

use crate::agent::Agent;
use crate::error::{Error, Result};
pub use outlet::{Outlet, Target};
use saver::Saver;
use thread_ids::ThreadIds;

/// Its methods are harmless once it has stopped. None calls into the JVM under a lock that the program's threads take.
pub struct Recording {
    pub agent: &'static Agent,
    pub options: RecordOptions,
    pub tracer: Tracer,
    pub outlet: Arc<Outlet>,
    pub saver: Saver,
    pub threads: ThreadIds,
    warnings: Mutex<HashSet<&'static str>>,
}

impl Recording {
    /// Its trace begins with the tracer's first `resume`.
    pub fn new(
        agent: &'static Agent,
        options: RecordOptions,
        target: Target,
        on_short: Option<OnShort>,
    ) -> Result<Self> {
        if options.when.len() > MAX_RULES {
            return Err(Error::TooManyTriggers);
        }
        let (outlet, sink) = target;
        let saver = Saver::new(outlet.clone(), &options)?;
        let plan = settings::plan(&options, saver.handle(), on_short);
        let tracer =
            Tracer::prepare(agent.probe_memory.clone(), sink, settings::tracer_options(agent.jvmti, &options), plan)?;
        let threads = ThreadIds::new(options.raw_values);
        Ok(Self { agent, options, tracer, outlet, saver, threads, warnings: Mutex::default() })
    }

    /// Also true before it has begun, and after it has stopped.
    pub fn is_paused(&self) -> bool {
        !self.tracer.takes_events()
    }

    pub fn now_ns(&self) -> u64 {
        self.tracer.now_ns()
    }

    pub fn note(&self, note: Note) {
        self.tracer.note(note);
    }

    pub fn warn_once(&self, sentence: &'static str) {
        if lock(&self.warnings).insert(sentence) {
            self.note(Note::Warning(sentence.to_owned()));
        }
    }

    /// `methods` is the thread's stack, outermost first.
    pub fn sample(&self, thread: ThreadId, at: Times, methods: &[MethodId]) {
        self.tracer.sample(thread, at, methods.iter().map(|method| method.0 as u32).collect());
    }

    pub fn method_id(&self, method: Method) -> Option<MethodId> {
        self.agent.methods.id(&method).ok().map(|id| MethodId(id.into()))
    }

    pub fn known_thread(&self, tid: u64) -> Option<ThreadId> {
        self.threads.known(tid)
    }

    /// Lists the thread in the trace, if need be.
    pub fn thread_id(&self, tid: u64, name: impl FnOnce() -> String) -> Option<ThreadId> {
        self.threads.id(&self.tracer, tid, name)
    }

    pub fn rename_thread(&self, tid: u64, name: impl FnOnce() -> String) {
        self.threads.rename(&self.tracer, tid, name);
    }

    pub fn end_thread(&self, tid: u64, name: impl FnOnce() -> String) {
        self.threads.end(&self.tracer, tid, name);
    }
}
