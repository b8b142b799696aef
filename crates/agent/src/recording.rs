//! One recording, as the program's threads and the agent's own share it.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use callreel_control::{Condition, Destination, RecordOptions};
use callreel_model::note::{Mode, Note, Settings};
use callreel_model::{Method, MethodId, ThreadId, Times};
use callreel_recorder::raw::{self, Keeping, MAX_RULES, OnShort, Plan, Rule, Sink, Snapshot, Triggers, lock};
use callreel_recorder::{Options, Outcome, Tracer};

use crate::agent::Agent;
use crate::allocations::Allocations;
use crate::classes::Classes;
use crate::counting::Counting;
use crate::inherited::Rounds;
use crate::jvm::{self, Jni, JvmMethod, Jvmti};
use crate::saver::Saver;
use crate::selection::ClassName;
use crate::thread_ids::ThreadIds;
use crate::warn;

const LONGEST_WAIT_AFTER_ATTACH: Duration = Duration::from_millis(800);

/// Its methods are harmless once it has stopped. None calls into the JVM under a lock that the program's threads take.
pub struct Recording {
    pub agent: &'static Agent,
    pub options: RecordOptions,
    pub tracer: Tracer,
    pub saver: Saver,
    pub classes: Classes,
    pub allocations: Allocations,
    /// Only in `--mode auto`.
    pub counting: Option<Counting>,
    pub rounds: Mutex<Rounds>,
    changes_classes: AtomicBool,
    may_inherit: AtomicBool,
    warnings: Mutex<HashSet<&'static str>>,
    pub threads: ThreadIds,
    probed: Mutex<HashMap<JvmMethod, Option<u32>>>,
}

impl Recording {
    /// Its trace begins with the tracer's first `resume`.
    pub fn new(agent: &'static Agent, options: RecordOptions, sink: Sink, saver: Saver) -> Result<Self, String> {
        if options.when.len() > MAX_RULES {
            return Err(format!("a recording takes at most {MAX_RULES} triggers"));
        }
        let counting =
            (options.mode == Mode::Auto).then(Counting::new).transpose().map_err(|error| error.to_string())?;
        let tracer = Tracer::prepare(
            agent.board.clone(),
            sink,
            tracer_options(agent.jvmti, &options),
            plan(&options, saver.handle(), counting.as_ref().map(|counting| counting.on_short(agent.jvmti))),
        );
        let (rounds, changes_classes, may_inherit, warnings, threads, probed) = Default::default();
        let (tracer, classes) =
            (tracer.map_err(|error| error.to_string())?, Classes::new(&options, agent.jvmti.java_version()));
        let allocations = Allocations::new(&options);
        Ok(Self {
            agent,
            options,
            tracer,
            saver,
            classes,
            allocations,
            counting,
            rounds,
            changes_classes,
            may_inherit,
            warnings,
            threads,
            probed,
        })
    }

    /// Takes no more events, and returns once its files are whole. This needs neither the JVM nor the lifecycle.
    pub fn finish_files(&self) -> Outcome {
        self.allocations.flush(self);
        let outcome = self.tracer.stop();
        self.saver.finish();
        outcome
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

    /// The method's id, if this recording has given it probes.
    pub fn probed_id(&self, jni: Jni<'_>, method: JvmMethod) -> Option<u32> {
        let id = || self.agent.methods.find(&self.agent.jvmti.describe(jni, method)?);
        cached(&self.probed, method, || id().filter(|id| self.classes.is_probed(*id)))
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
        self.counting.iter().for_each(|counting| counting.timers.remove(tid));
        self.threads.end(&self.tracer, tid, name);
    }

    /// Whether threads may have calls under way that it has not seen begin.
    pub fn may_inherit(&self) -> bool {
        self.may_inherit.load(SeqCst)
    }

    /// Begins or resumes in a running program.
    pub fn resume(&self, jni: Jni<'_>) {
        self.may_inherit.store(self.classes.probes_calls(), SeqCst);
        self.tracer.resume();
        if self.may_inherit() {
            lock(&self.rounds).begin(self, jni);
        }
    }

    pub fn set_changes_classes(&self, changes_classes: bool) {
        self.changes_classes.store(changes_classes, SeqCst);
    }

    pub fn changes_classes(&self) -> bool {
        self.changes_classes.load(SeqCst)
    }

    /// The class's new bytes, if it changes.
    pub fn transform(&self, class: ClassName<'_>, bytes: &[u8]) -> Option<Vec<u8>> {
        let traced =
            self.changes_classes().then(|| self.classes.transform(&self.agent.methods, &self.tracer, class, bytes))?;
        self.allocations.transform(self, class.name, traced.as_deref().unwrap_or(bytes)).or(traced)
    }
}

fn cached<T: Copy>(cache: &Mutex<HashMap<JvmMethod, T>>, method: JvmMethod, find: impl FnOnce() -> T) -> T {
    let known = lock(cache).get(&method).copied();
    known.unwrap_or_else(|| {
        let found = find();
        *lock(cache).entry(method).or_insert(found)
    })
}

fn plan(options: &RecordOptions, save: Box<dyn Fn(Snapshot) + Send + Sync>, on_short: Option<OnShort>) -> Plan {
    let rule = |trigger: &callreel_control::Trigger| Rule {
        text: trigger.to_string(),
        condition: match trigger.condition {
            Condition::Slower(limit) => raw::Condition::Slower(limit),
            Condition::Throws => raw::Condition::Throws,
        },
    };
    Plan {
        mode: options.mode,
        keeping: options.ring.map(Keeping::Latest).or(options.buffer.map(Keeping::First)).unwrap_or_default(),
        triggers: Some(Triggers { rules: options.when.iter().map(rule).collect(), most: options.keep, save }),
        measures_heat: options.max_overhead.is_some() || on_short.is_some(),
        on_short,
        options_text: Some(options.choices()),
        longest_wait: is_attached().then_some(LONGEST_WAIT_AFTER_ATTACH),
    }
}

/// Whether the recording that this thread starts was asked for from outside.
fn is_attached() -> bool {
    jvm::is_own_thread() || jvm::is_attaching()
}

fn tracer_options(jvmti: Jvmti, given: &RecordOptions) -> Options {
    let mut options = Options::default();
    (options.timing, options.clocks) = (given.timing, given.clocks);
    (options.max_bytes, options.hardware_counter) = (given.max_bytes, given.hardware_counter);
    options.runtime = "jvm".to_owned();
    options.on_loss = warn;
    let runtime = [c"java.vm.name", c"java.vm.version"].map(|name| jvmti.property(name).unwrap_or_default()).join(" ");
    // Traces get shared, and the program's arguments may hold secrets.
    let program = jvmti.property(c"sun.java.command").and_then(|command| Some(command.split(' ').next()?.to_owned()));
    options.properties.push(("runtime".to_owned(), runtime));
    options.properties.extend(program.map(|program| ("program".to_owned(), program)));
    if is_attached() {
        options.properties.push((Settings::ATTACHED.to_owned(), "yes".to_owned()));
    } else if let Destination::Session(folder) = &given.output {
        let run = folder.file_name().unwrap_or_default().to_string_lossy();
        options.properties.push((Settings::RUN.to_owned(), run.rsplit('-').next().unwrap_or_default().to_owned()));
    }
    if given.skip_trivial {
        options.properties.push((Settings::TRIVIAL_METHODS.to_owned(), "not traced".to_owned()));
    }
    options
}
