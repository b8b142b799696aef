//! `--jit`: notes each compiled version of a method when it comes and when it goes.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use callreel_model::MethodId;
use callreel_model::note::{Code, CodeUnloaded, MachineCode, Note};
use callreel_recorder::raw::lock;

use crate::agent::Agent;
use crate::collector::Collector;
use crate::jvm::{CodeEvents, HotSpot, Jni, JvmMethod};
use crate::recording::Recording;
use crate::selection::is_named;

/// The JVM's callbacks carry no state.
static LISTENER: Mutex<Option<Arc<Listener>>> = Mutex::new(None);

thread_local! {
    static IS_REPLAYING: Cell<bool> = const { Cell::new(false) };
}

struct Listener {
    recording: Arc<Recording>,
    hotspot: Option<HotSpot>,
    /// The method and the size of the noted code at each address.
    loaded: Mutex<HashMap<u64, (MethodId, usize)>>,
}

struct Jit(CodeEvents);

pub fn start(agent: &Agent, _: Jni<'_>, recording: &Arc<Recording>) -> Result<Box<dyn Collector>, String> {
    let refusal = |reason| format!("--jit does not work on this JVM: {reason}");
    let (events, hotspot) = (CodeEvents::get(agent.jvmti).map_err(refusal)?, HotSpot::open(agent.jvmti));
    *lock(&LISTENER) = Some(Arc::new(Listener { recording: recording.clone(), hotspot, loaded: Mutex::default() }));
    let jit = Jit(events);
    events.switch(true).map_err(refusal)?;
    IS_REPLAYING.set(true);
    let replayed = events.replay();
    IS_REPLAYING.set(false);
    if let Err(reason) = replayed {
        recording.note(Note::Warning(format!("Code that was compiled before the trace is missing: {reason}.")));
    }
    Ok(Box::new(jit))
}

impl Collector for Jit {
    /// Each event is noted as it comes.
    fn flush(&mut self, _: Jni<'_>) {}

    fn stop(self: Box<Self>, _: Jni<'_>) {}
}

impl Drop for Jit {
    fn drop(&mut self) {
        let _ = self.0.switch(false);
        let _listener = lock(&LISTENER).take();
    }
}

pub fn on_load(jni: Jni<'_>, method: JvmMethod, address: u64, bytes: Vec<u8>) -> Option<()> {
    let listener = lock(&LISTENER).clone()?;
    let Listener { recording, hotspot, loaded } = &*listener;
    let loaded_ns = (!IS_REPLAYING.get()).then(|| recording.now_ns());
    let method = recording.agent.jvmti.describe(jni, method).filter(|method| is_named(&recording.options, method))?;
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

pub fn on_unload(address: u64) -> Option<()> {
    let listener = lock(&LISTENER).clone()?;
    lock(&listener.loaded).remove(&address)?;
    listener.recording.note(Note::CodeUnloaded(CodeUnloaded { address, at_ns: listener.recording.now_ns() }));
    Some(())
}
