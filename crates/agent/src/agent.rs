//! What lasts as long as the JVM, and every feature may use.

use std::sync::{Arc, Mutex, OnceLock};

use callreel_recorder::raw::{ProbeMemory, lock};

use crate::error::Result;
use crate::jvm::{self, Jni, Jvmti, ThreadFields};
use crate::methods::Methods;

/// The JVM's callbacks carry no state, and probes may run until the process is gone, so this is never dropped.
static AGENT: OnceLock<Agent> = OnceLock::new();

pub struct Agent {
    pub jvmti: Jvmti,
    pub probe_memory: Arc<ProbeMemory>,
    pub methods: Methods,
    pub thread_fields: OnceLock<ThreadFields>,
}

impl Agent {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        AGENT.get()
    }

    /// `jvmti` is called only if there is no agent yet.
    pub fn get_or_create(jvmti: impl FnOnce() -> Option<Jvmti>) -> Result<&'static Self> {
        static CREATING: Mutex<()> = Mutex::new(());
        let _creating = lock(&CREATING);
        if let Some(agent) = Self::get() {
            return Ok(agent);
        }
        let jvmti = jvmti().ok_or("it has no JVMTI")?;
        let probe_memory = Arc::new(ProbeMemory::new()?);
        let methods = Methods::new(probe_memory.clone());
        jvm::listen_for_start_and_end(jvmti)?;
        Ok(AGENT.get_or_init(|| Self { jvmti, probe_memory, methods, thread_fields: OnceLock::new() }))
    }

    pub fn find_thread_fields(&self, jni: Jni<'_>) -> Result<()> {
        let fields = ThreadFields::find(jni).ok_or("this JVM's Thread class lacks the fields of OpenJDK's")?;
        self.thread_fields.get_or_init(|| fields);
        jvm::join_system_group(self.jvmti, jni);
        // It stays on: a thread keeps its slot from one recording to the next.
        Ok(jvm::listen_for_thread_ends(self.jvmti)?)
    }
}
