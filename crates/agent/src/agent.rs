//! What lasts as long as the JVM, and what the agent does when the JVM loads it, starts, and ends.

use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use callreel_control::RecordOptions;
use callreel_recorder::raw::{Board, lock, spawn_without_signals};

use crate::counting::Tables;
use crate::jvm::{self, AutoProbes, CurrentThread, Jni, Jvmti, Object, ThreadFields};
use crate::lifecycle::{Ending, Lifecycle};
use crate::methods::Methods;
use crate::outlet::Outlet;
use crate::recording::Recording;
use crate::retransform::{self, Changed};
use crate::sampling::OWN_THREADS;
use crate::selection::ClassName;
use crate::server::Server;
use crate::threads::Threads;
use crate::{constructors, probe, warn};

/// The JVM's callbacks carry no state, and probes may run until the process is gone, so this is never dropped.
static AGENT: OnceLock<Agent> = OnceLock::new();
/// How long an exiting JVM waits for a request that is under way.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);
const REFUSED_BY_LOADER: &str = "its class loader does not let it see the probes";

pub struct Agent {
    pub jvmti: Jvmti,
    pub board: Arc<Board>,
    pub threads: Threads,
    pub methods: Methods,
    pub changed: Changed,
    pub thread_fields: OnceLock<ThreadFields>,
    /// Held for the length of each request. Of the program's threads, only one that exits, starts or stops takes it.
    pub lifecycle: Mutex<Lifecycle>,
    /// Each sentence says what the probes cannot note on this JVM.
    pub shortcomings: OnceLock<Vec<String>>,
    recording: Mutex<Option<Arc<Recording>>>,
    probe_class: OnceLock<Result<(), String>>,
    has_leaf_probes: OnceLock<bool>,
    tables: OnceLock<Result<Tables, String>>,
    server: Server,
}

impl Agent {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        AGENT.get()
    }

    /// `jvmti` is called only if there is no agent yet.
    pub fn get_or_create(jvmti: impl FnOnce() -> Option<Jvmti>) -> Result<&'static Self, String> {
        static CREATING: Mutex<()> = Mutex::new(());
        let _creating = lock(&CREATING);
        if let Some(agent) = Self::get() {
            return Ok(agent);
        }
        let jvmti = jvmti().ok_or("it has no JVMTI")?;
        jvmti.add_capabilities().map_err(|error| error.to_string())?;
        let board = Arc::new(Board::new().map_err(|error| error.to_string())?);
        let threads = Threads::new(board.clone()).map_err(|error| error.to_string())?;
        jvm::listen_for_start_and_end(jvmti).map_err(|error| error.to_string())?;
        Ok(AGENT.get_or_init(|| Self {
            jvmti,
            methods: Methods::new(board.clone()),
            board,
            threads,
            changed: Changed::default(),
            thread_fields: OnceLock::new(),
            lifecycle: Mutex::default(),
            shortcomings: OnceLock::new(),
            recording: Mutex::default(),
            probe_class: OnceLock::new(),
            has_leaf_probes: OnceLock::new(),
            tables: OnceLock::new(),
            server: Server::default(),
        }))
    }

    pub fn recording(&self) -> Option<Arc<Recording>> {
        lock(&self.recording).clone()
    }

    pub fn set_recording(&self, recording: Option<Arc<Recording>>) {
        let _earlier = std::mem::replace(&mut *lock(&self.recording), recording);
    }

    /// Starts the recording that the agent's own options ask for. With no `jni`, the JVM has yet to start.
    pub fn record(&'static self, jni: Option<Jni<'_>>, options: RecordOptions) -> Result<(), String> {
        let mut lifecycle = lock(&self.lifecycle);
        if lifecycle.is_active() {
            return Err("the agent was given twice, and only its first options count".to_owned());
        }
        let not_recorded = |error: String| format!("this JVM is not recorded: {error}");
        let Some((output, receipt)) = Outlet::of(&options).map_err(|error| not_recorded(error.to_string()))? else {
            return Ok(());
        };
        match jni {
            Some(jni) => lifecycle.start(self, jni, options, output),
            None => lifecycle.start_before_jvm(self, options, output, receipt),
        }
        .map_err(not_recorded)
    }

    /// The JVM can now run Java code, and the program has not begun.
    pub fn on_vm_init(&'static self, jni: Jni<'_>) {
        let mut lifecycle = lock(&self.lifecycle);
        let is_idle = !lifecycle.is_active();
        lifecycle.follow_jvm_start(self, jni);
        // A recording does without the socket.
        if let (Err(error), true) = (self.listen(), is_idle) {
            warn(&error);
        }
    }

    pub fn listen(&'static self) -> Result<(), String> {
        self.server.listen(self).map_err(|error| error.to_string())
    }

    pub fn find_thread_fields(&self, jni: Jni<'_>) -> Result<(), String> {
        let fields = ThreadFields::find(jni).ok_or("this JVM's Thread class lacks the fields of OpenJDK's")?;
        self.thread_fields.get_or_init(|| fields);
        jvm::join_system_group(self.jvmti, jni);
        // It stays on: a thread keeps its slot from one recording to the next.
        jvm::listen_for_thread_ends(self.jvmti).map_err(|error| error.to_string())
    }

    pub fn install_probe_class(&self, jni: Jni<'_>) -> Result<(), String> {
        let install = || {
            let bytes =
                probe::adapted(probe::CLASS_BYTES, self.jvmti.java_version()).map_err(|error| error.to_string())?;
            let class =
                jni.define_boot_class(&bytes).ok_or("the JVM refused the probe class; is callreel loaded twice?")?;
            let works = jvm::bind_probe_class(jni, class) && jni.call_static(class, c"rehearse");
            works.then_some(()).ok_or("the probe class does not work on this JVM; HotSpot 8 to 25 is supported".into())
        };
        self.probe_class.get_or_init(install).clone()
    }

    pub fn install_leaf_probes(&self, jni: Jni<'_>) -> bool {
        let install = || Some(jni.initialise(jni.define_boot_class(probe::LEAF_CLASS_BYTES)?, c"enter", c"(I)J"));
        *self.has_leaf_probes.get_or_init(|| self.jvmti.java_version() >= 22 && install() == Some(true))
    }

    /// Installs the probes that can count, and gives every platform thread a table of counters, now and as it starts.
    pub fn install_auto_probes(&self, jni: Jni<'_>) -> Result<(), String> {
        let is_first = self.tables.get().is_none();
        jvm::listen_for_thread_starts(self.jvmti).map_err(|error| error.to_string())?;
        let install = || {
            let define = |class| jni.define_boot_class(&probe::adapted(class, self.jvmti.java_version()).ok()?);
            let class = define(probe::GATE_CLASS_BYTES).and_then(|_| define(probe::AUTO_CLASS_BYTES));
            let probes = class.and_then(|class| AutoProbes::find(jni, class));
            Ok(Tables::new(probes.ok_or("calls cannot be counted on this JVM; try --mode trace")?, self.board.clone()))
        };
        let tables = self.tables.get_or_init(install).as_ref().map_err(String::clone)?;
        if let Some(fields) = self.thread_fields.get().filter(|_| is_first) {
            jni.with_frame(|jni| {
                for thread in self.jvmti.platform_threads(jni) {
                    tables.add(jni, thread, fields.tid(jni, thread), fields.name(jni, thread).starts_with(OWN_THREADS));
                }
            });
            tables.probes.rehearse(jni);
        }
        Ok(())
    }

    pub fn tables(&self) -> Option<&Tables> {
        self.tables.get()?.as_ref().ok()
    }

    pub fn on_thread_start(&self, jni: Jni<'_>, thread: CurrentThread, object: Object<'_>) {
        self.tables().inspect(|tables| tables.add(jni, object, thread.tid(), jvm::is_own_thread()));
        if let Some(recording) = self.recording().filter(|_| !jvm::is_own_thread()) {
            recording.counting.iter().for_each(|counting| counting.timers.add_own(thread.tid()));
        }
    }

    pub fn on_class_load(&self, jni: Jni<'_>, load: ClassLoad<'_>) -> Option<Vec<u8>> {
        // A loader need not say which class it defines.
        let name =
            load.name.or_else(|| Some(callreel_rewrite::Class::parse(load.bytes).ok()?.name()))?.replace('/', ".");
        let class = ClassName { name: &name, is_of_jdk: retransform::is_jdk_loader(self.jvmti, jni, load.loader) };
        let can_wait = load.redefined.is_some() && !crate::retransform::dry_run::is_under_way();
        let is_wanted = |recording: Arc<Recording>| recording.changes_classes() && recording.classes.wants(class);
        if can_wait
            && self.recording().is_some_and(is_wanted)
            && jvm::defer_class(self.jvmti, retransform::is_retransforming())
        {
            return retransform::on_class_file(self.jvmti, class, load.loader, load.redefined, load.bytes, |_| None);
        }
        let with_probes = |bytes: &[u8]| {
            let recording = self.recording()?;
            let changed = recording.transform(class, bytes)?;
            if !class.is_of_jdk && !retransform::can_reach_probes(self.jvmti, jni, load.loader, &changed) {
                recording.classes.skip_refused(&recording.tracer, &name, REFUSED_BY_LOADER);
                return None;
            }
            Some(changed)
        };
        let transform = |bytes: &[u8]| self.changed.note(&name, || with_probes(bytes));
        retransform::on_class_file(self.jvmti, class, load.loader, load.redefined, load.bytes, transform)
    }

    pub fn on_thread_end(&self, jni: Jni<'_>, thread: CurrentThread, object: Object<'_>) {
        let tid = thread.tid();
        let table = self.tables().and_then(|tables| tables.of(tid));
        let stacks = [table.as_deref().and_then(|table| table.first_chunk()), self.threads.constructors(&thread)];
        let [in_table, in_slot] = stacks.map(|stack| constructors::drop_all(self, stack?));
        self.threads.end(thread, in_table.or(in_slot));
        self.tables().inspect(|tables| tables.remove(jni, object, tid));
        if let Some((recording, fields)) = self.recording().zip(self.thread_fields.get()) {
            recording.end_thread(tid, || fields.name(jni, object));
        }
    }

    pub fn on_vm_death(&'static self, jni: Jni<'_>, exiting_thread: Option<CurrentThread>) {
        jvm::refuse_own_threads();
        self.server.close();
        if let Some(thread) = exiting_thread {
            self.threads.with_recorder(self, jni, thread, |recorder| recorder.checkpoint());
        }
        self.stop_for_exit(jni);
        jvm::see_own_threads_out();
    }

    /// The process can exit without the JVM's own end, as when the heap is too full for that.
    pub fn on_process_exit(&'static self) {
        if self.recording().is_none() || jvm::is_exiting() {
            return;
        }
        self.server.close();
        // This thread may have crashed while it held a lock of ours.
        let (running, finished) = mpsc::channel::<()>();
        let _ = spawn_without_signals("callreel exit", move || {
            if let Some(mut lifecycle) = Lifecycle::try_lock(self) {
                lifecycle.finish_without_jvm();
            }
            drop(running);
        });
        let _ = finished.recv_timeout(2 * EXIT_PATIENCE);
    }

    fn stop_for_exit(&'static self, jni: Jni<'_>) {
        // The request may be waiting for a lock that the exiting thread holds.
        let asked = Instant::now();
        while asked.elapsed() < EXIT_PATIENCE {
            match Lifecycle::try_lock(self) {
                Some(mut lifecycle) => return drop(lifecycle.stop(self, jni, Ending::JvmExits)),
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        self.recording().inspect(|recording| drop(recording.finish_files()));
    }
}

pub struct ClassLoad<'a> {
    pub loader: Option<Object<'a>>,
    pub name: Option<String>,
    pub bytes: &'a [u8],
    pub redefined: Option<Object<'a>>,
}
