//! The agent's life: what it does when the JVM loads it, starts, and ends.

use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, OnceLock, PoisonError};

use callreel_control::{Opened, Receipt, RecordOptions, Summary};
use callreel_model::note::Note;
use callreel_recorder::{Clocks, Options, ThreadRecorder, Tracer};

use crate::classes::Classes;
use crate::jvm::{self, CurrentThread, Jni, Jvmti, Object, ThreadFields};
use crate::selection::ClassName;
use crate::threads::Threads;
use crate::{probe, warn};

/// The JVM's callbacks carry no state, and probes may run until the process is gone, so this is never dropped.
static AGENT: OnceLock<Agent> = OnceLock::new();

pub struct Agent {
    pub jvmti: Jvmti,
    pub tracer: Tracer,
    pub threads: Threads,
    pub classes: Classes,
    pub thread_fields: OnceLock<ThreadFields>,
    pub gc_started_ticks: AtomicU64,
    clocks: Clocks,
    receipt: Mutex<Option<Receipt>>,
}

impl Agent {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        AGENT.get()
    }

    /// Starts recording, before the JVM runs any Java code. After an error the program runs untraced.
    pub fn load(jvmti: Jvmti, options: &RecordOptions) -> Result<(), String> {
        if Self::get().is_some() {
            return Err("the agent was given twice, and only its first options count".to_owned());
        }
        let not_recorded = |error: &dyn std::fmt::Display| format!("this JVM is not recorded: {error}");
        jvmti.add_capabilities().map_err(|error| not_recorded(&error))?;
        let threads = Threads::new().map_err(|error| not_recorded(&error))?;
        let Some(Opened { output, receipt, notice }) = options.open_output().map_err(|error| not_recorded(&error))?
        else {
            return Ok(());
        };
        notice.iter().for_each(|notice| warn(notice));
        let tracer = match Tracer::start(output.file, recorder_options(jvmti, options)) {
            Ok(tracer) => tracer,
            Err(error) => {
                receipt.into_iter().for_each(|receipt| receipt.fail(&error.to_string()));
                return Err(not_recorded(&error));
            }
        };
        AGENT.get_or_init(|| Self {
            jvmti,
            tracer,
            threads,
            classes: Classes::new(options, jvmti.java_version()),
            thread_fields: OnceLock::new(),
            gc_started_ticks: AtomicU64::new(0),
            clocks: options.clocks,
            receipt: Mutex::new(receipt),
        });
        jvm::listen_for_start_and_end(jvmti).map_err(|error| not_recorded(&error))
    }

    /// The JVM can now run Java code, and the program has not begun.
    pub fn on_vm_init(&self, jni: Jni<'_>) {
        match self.install_probes(jni) {
            Ok(()) => self.transform_loaded_classes(jni),
            Err(error) => self.tracer.abandon(format!("nothing is recorded, because {error}")),
        }
    }

    fn install_probes(&self, jni: Jni<'_>) -> Result<(), String> {
        let fields = ThreadFields::find(jni).ok_or("this JVM's Thread class lacks the fields of OpenJDK's")?;
        self.thread_fields.get_or_init(|| fields);
        let bytes = probe::class_bytes(self.jvmti.java_version()).map_err(|error| error.to_string())?;
        let class =
            jni.define_boot_class(&bytes).ok_or("the JVM refused the probe class; is callreel loaded twice?")?;
        if !jni.initialise(class, c"enter", c"(I)J") {
            return Err("the probe class does not work on this JVM; HotSpot 8 to 25 is supported".to_owned());
        }
        if self.tracer.is_plainly_exact() && self.install_leaf_probes(jni) {
            self.classes.probes.get_or_init(|| probe::LEAF_CALLS);
        }
        jvm::listen_for_program(self.jvmti, self.clocks.has_cpu()).map_err(|error| error.to_string())
    }

    /// These probes run code of the JDK, all of which they load as they start. So none of that may be traced.
    fn install_leaf_probes(&self, jni: Jni<'_>) -> bool {
        let traces_jdk = || {
            let is_traced = |name: &str| self.classes.selection.includes(ClassName { name, is_of_jdk: true });
            self.loaded_classes(jni).iter().any(|(_, name, is_of_jdk)| *is_of_jdk && is_traced(name))
        };
        self.jvmti.java_version() >= 22
            && !traces_jdk()
            && jni
                .define_boot_class(probe::LEAF_CLASS_BYTES)
                .is_some_and(|class| jni.initialise(class, c"enter", c"(I)J"))
            && !traces_jdk()
    }

    fn transform_loaded_classes(&self, jni: Jni<'_>) {
        let mut wanted = self.loaded_classes(jni);
        wanted.retain(|(_, name, is_of_jdk)| self.classes.wants(ClassName { name, is_of_jdk: *is_of_jdk }));
        let all: Vec<_> = wanted.iter().map(|(class, ..)| *class).collect();
        // One call is far quicker than many, but one refused class fails it whole.
        if !all.is_empty() && self.jvmti.retransform(&all).is_err() {
            for (class, name, _) in wanted {
                if let Err(error) = self.jvmti.retransform(&[class]) {
                    self.classes.skip(&self.tracer, &name, None, &format!("it was loaded already, and {error}"));
                }
            }
        }
    }

    /// Each class that can be changed, with its name and whether it is the JDK's.
    fn loaded_classes<'a>(&self, jni: Jni<'a>) -> Vec<(Object<'a>, String, bool)> {
        let describe = |class| {
            let is_of_jdk = self.is_jdk_loader(jni, self.jvmti.loader_of(jni, class));
            Some((class, self.jvmti.class_name(class)?, is_of_jdk))
        };
        let classes = self.jvmti.loaded_classes(jni).into_iter();
        classes.filter(|class| self.jvmti.is_modifiable(*class)).filter_map(describe).collect()
    }

    pub fn on_class_load(
        &self,
        jni: Jni<'_>,
        loader: Option<Object<'_>>,
        name: Option<String>,
        bytes: &[u8],
    ) -> Option<Vec<u8>> {
        if self.tracer.board().is_stopped() {
            return None;
        }
        // A loader need not say which class it defines.
        let name = name.or_else(|| Some(callreel_rewrite::Class::parse(bytes).ok()?.name()))?.replace('/', ".");
        let class = ClassName { name: &name, is_of_jdk: self.is_jdk_loader(jni, loader) };
        self.classes.transform(&self.tracer, class, bytes)
    }

    fn is_jdk_loader(&self, jni: Jni<'_>, loader: Option<Object<'_>>) -> bool {
        const JDK_LOADERS: [&str; 5] = [
            "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
            "jdk.internal.reflect.DelegatingClassLoader",
            "sun.misc.Launcher$ExtClassLoader",
            "sun.reflect.DelegatingClassLoader",
            "sun.reflect.misc.MethodUtil",
        ];
        let is_listed = |class| self.jvmti.class_name(class).is_some_and(|name| JDK_LOADERS.contains(&name.as_str()));
        loader.is_none_or(|loader| jni.class_of(loader).is_some_and(is_listed))
    }

    pub fn with_recorder<T>(
        &self,
        thread: Option<CurrentThread>,
        work: impl FnOnce(&mut ThreadRecorder) -> T,
    ) -> Option<T> {
        self.threads.with_recorder(&self.tracer, thread?, work)
    }

    pub fn on_vm_death(&self, jni: Jni<'_>, exiting_thread: Option<CurrentThread>) {
        self.with_recorder(exiting_thread, ThreadRecorder::checkpoint);
        if let Some(fields) = self.thread_fields.get() {
            for thread in self.jvmti.platform_threads(jni) {
                self.threads.rename(&self.tracer, fields.tid(jni, thread), fields.name(jni, thread));
            }
        }
        let loaded = || self.loaded_classes(jni).into_iter().map(|(_, name, is_of_jdk)| (name, is_of_jdk)).collect();
        let patterns = self.classes.selection.scores(loaded);
        for pattern in &patterns {
            self.tracer.note(Note::PatternMatches(pattern.clone()));
        }
        let outcome = self.tracer.stop();
        let skipped = self.classes.skipped_counts();
        if let Some(receipt) = self.receipt.lock().unwrap_or_else(PoisonError::into_inner).take() {
            receipt.finish(&Summary {
                calls: outcome.calls,
                bytes: outcome.bytes,
                losses: outcome.losses,
                skipped_methods: skipped.methods,
                skipped_classes: skipped.classes,
                patterns,
                saved: Vec::new(),
            });
        }
    }
}

fn recorder_options(jvmti: Jvmti, given: &RecordOptions) -> Options {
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
    if given.skip_trivial {
        options.properties.push(("trivial methods".to_owned(), "not traced".to_owned()));
    }
    options
}
