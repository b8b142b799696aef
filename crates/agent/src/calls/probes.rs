//! The probe classes and what they use. A JVM cannot unload them, and a call may still run probed code after a stop, so
//! all this lasts as long as the JVM.

use std::sync::OnceLock;

use super::counting::Tables;
use super::threads::Threads;
use super::{Calls, constructors};
use crate::agent::Agent;
use crate::error::{Error, Result};
use crate::jvm::{self, AutoProbes, CurrentThread, Jni, Object};
use crate::probe;
use crate::sampler_thread::OWN_THREADS;

static PROBES: OnceLock<CallProbes> = OnceLock::new();

pub struct CallProbes {
    pub agent: &'static Agent,
    pub threads: Threads,
    /// Each sentence says what the probes cannot note on this JVM.
    pub shortcomings: OnceLock<Vec<String>>,
    probe_class: OnceLock<Result<()>>,
    has_leaf_probes: OnceLock<bool>,
    tables: OnceLock<Result<Tables>>,
}

impl CallProbes {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        PROBES.get()
    }

    pub(super) fn get_or_create(agent: &'static Agent) -> Result<&'static Self> {
        if let Some(probes) = Self::get() {
            return Ok(probes);
        }
        let threads = Threads::new(agent.probe_memory.clone())?;
        Ok(PROBES.get_or_init(|| Self {
            agent,
            threads,
            shortcomings: OnceLock::new(),
            probe_class: OnceLock::new(),
            has_leaf_probes: OnceLock::new(),
            tables: OnceLock::new(),
        }))
    }

    pub(super) fn install(&self, jni: Jni<'_>) -> Result<()> {
        let install = || {
            let bytes = probe::adapted(probe::CLASS_BYTES, self.agent.jvmti.java_version())?;
            let class =
                jni.define_boot_class(&bytes).ok_or("the JVM refused the probe class; is callreel loaded twice?")?;
            let works = self.agent.jvmti.bind_probe_class(jni, class) && jni.call_static(class, c"rehearse");
            works.then_some(()).ok_or("the probe class does not work on this JVM; HotSpot 8 to 25 is supported".into())
        };
        self.probe_class.get_or_init(install).clone()
    }

    pub(super) fn install_leaf_probes(&self, jni: Jni<'_>) -> bool {
        let install = || Some(jni.initialise(jni.define_boot_class(probe::LEAF_CLASS_BYTES)?, c"enter", c"(I)J"));
        *self.has_leaf_probes.get_or_init(|| self.agent.jvmti.java_version() >= 22 && install() == Some(true))
    }

    /// Installs the probes that can count, and gives every platform thread a table of counters, now and as it starts.
    pub(super) fn install_auto_probes(&self, jni: Jni<'_>) -> Result<()> {
        let is_first = self.tables.get().is_none();
        jvm::listen_for_thread_starts(self.agent.jvmti)?;
        let install = || {
            let define = |class| jni.define_boot_class(&probe::adapted(class, self.agent.jvmti.java_version()).ok()?);
            let class = define(probe::GATE_CLASS_BYTES).and_then(|_| define(probe::AUTO_CLASS_BYTES));
            let probes = class.and_then(|class| AutoProbes::find(jni, class));
            Ok(Tables::new(
                probes.ok_or("calls cannot be counted on this JVM; try --mode trace")?,
                self.agent.probe_memory.clone(),
            ))
        };
        let tables = self.tables.get_or_init(install).as_ref().map_err(Error::clone)?;
        if let Some(fields) = self.agent.thread_fields.get().filter(|_| is_first) {
            jni.with_frame(|jni| {
                for thread in self.agent.jvmti.platform_threads(jni) {
                    tables.add(jni, thread, fields.tid(jni, thread), fields.name(jni, thread).starts_with(OWN_THREADS));
                }
            });
            tables.probes.rehearse(jni);
        }
        Ok(())
    }

    pub(super) fn tables(&self) -> Option<&Tables> {
        self.tables.get()?.as_ref().ok()
    }

    pub fn on_thread_start(&self, jni: Jni<'_>, thread: CurrentThread, object: Object<'_>) {
        if let Some(tables) = self.tables() {
            tables.add(jni, object, thread.tid(), jvm::is_own_thread());
        }
        if let Some(calls) = Calls::current().filter(|_| !jvm::is_own_thread())
            && let Some(counting) = &calls.counting
        {
            counting.timers.add_own(thread.tid());
        }
    }

    pub fn on_thread_end(&self, jni: Jni<'_>, thread: CurrentThread, object: Object<'_>) {
        let tid = thread.tid();
        let table = self.tables().and_then(|tables| tables.of(tid));
        let stacks = [table.as_deref().and_then(|table| table.first_chunk()), self.threads.constructors(&thread)];
        let [in_table, in_slot] = stacks.map(|stack| constructors::drop_all(self, stack?));
        self.threads.end(thread, in_table.or(in_slot));
        if let Some(tables) = self.tables() {
            tables.remove(jni, object, tid);
        }
        if let Some(calls) = Calls::current()
            && let Some(counting) = &calls.counting
        {
            counting.timers.remove(tid);
        }
    }
}
