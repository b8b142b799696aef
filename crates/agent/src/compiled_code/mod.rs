//! `--jit`: notes each compiled version of a method when it comes and when it goes.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use callreel_model::MethodId;
use callreel_model::note::{Code, CodeUnloaded, MachineCode, Note};
use callreel_recorder::raw::lock;

use crate::error::{Context, Result};
use crate::feature::Feature;
use crate::jvm::{CodeEvents, HotSpot, Jni, JvmMethod};
use crate::probe_rules::is_named;
use crate::recording::Recording;

const UNAVAILABLE: &str = "--jit does not work on this JVM";

thread_local! {
    static IS_REPLAYING: Cell<bool> = const { Cell::new(false) };
}

pub struct CompiledCode {
    recording: Arc<Recording>,
    hotspot: OnceLock<Option<HotSpot>>,
    /// While they are on.
    events: Mutex<Option<CodeEvents>>,
    /// The method and the size of the noted code at each address.
    loaded: Mutex<HashMap<u64, (MethodId, usize)>>,
}

impl Feature for CompiledCode {
    fn start(self: Arc<Self>, _: Jni<'_>) -> Result<()> {
        let jvmti = self.recording.agent.jvmti;
        let events = CodeEvents::get(jvmti).context(UNAVAILABLE)?;
        self.hotspot.get_or_init(|| HotSpot::open(jvmti));
        *lock(&self.events) = Some(events);
        events.switch(true).context(UNAVAILABLE)?;
        IS_REPLAYING.set(true);
        let replayed = events.replay();
        IS_REPLAYING.set(false);
        if let Err(reason) = replayed {
            self.recording
                .note(Note::Warning(format!("Code that was compiled before the trace is missing: {reason}.")));
        }
        Ok(())
    }

    fn stop(&self) {
        if let Some(events) = lock(&self.events).take() {
            let _ = events.switch(false);
        }
    }
}

impl CompiledCode {
    pub fn new(recording: Arc<Recording>) -> Self {
        Self { recording, hotspot: OnceLock::new(), events: Mutex::default(), loaded: Mutex::default() }
    }

    pub fn on_load(&self, jni: Jni<'_>, method: JvmMethod, address: u64, bytes: Vec<u8>) -> Option<()> {
        let Self { recording, loaded, .. } = self;
        let hotspot = self.hotspot.get()?;
        let loaded_ns = (!IS_REPLAYING.get()).then(|| recording.now_ns());
        let method =
            recording.agent.jvmti.describe(jni, method).filter(|method| is_named(&recording.options, method))?;
        let method = recording.method_id(method)?;
        // What is compiled during the replay can be reported both ways.
        if lock(loaded).insert(address, (method, bytes.len())) == Some((method, bytes.len())) {
            return None;
        }
        let compilation = hotspot.as_ref().and_then(|hotspot| hotspot.compilation(address));
        recording.note(Note::Code(Code {
            method,
            address,
            loaded_ns,
            tier: compilation.as_ref().map(|it| it.tier),
            architecture: std::env::consts::ARCH.to_owned(),
            machine_code: MachineCode(bytes),
            is_osr: compilation.is_some_and(|it| it.is_osr),
        }));
        Some(())
    }

    pub fn on_unload(&self, address: u64) -> Option<()> {
        lock(&self.loaded).remove(&address)?;
        self.recording.note(Note::CodeUnloaded(CodeUnloaded { address, at_ns: self.recording.now_ns() }));
        Some(())
    }
}
