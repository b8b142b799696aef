//! The JVM's events about compiled code.

use std::sync::OnceLock;

use jvmti_bindings::sys::jvmti::*;

use super::jvmti::call;
use super::{Environment, Jvmti};
use crate::error::{Refused, Result};

const EVENTS: [jvmtiEvent; 2] = [JVMTI_EVENT_COMPILED_METHOD_UNLOAD, JVMTI_EVENT_COMPILED_METHOD_LOAD];

#[derive(Clone, Copy)]
pub struct CodeEvents(Jvmti);

impl CodeEvents {
    pub fn get(jvmti: Jvmti) -> Result<Self> {
        static EVENTS: OnceLock<Result<CodeEvents>> = OnceLock::new();
        let create = || {
            let jvmti = jvmti.new_environment(Environment::CompiledCode)?;
            jvmti.add_capabilities(|wanted| wanted.set_can_generate_compiled_method_load_events(true))?;
            Ok(Self(jvmti))
        };
        EVENTS.get_or_init(create).clone()
    }

    pub fn switch(self, is_on: bool) -> Result<(), Refused> {
        EVENTS.into_iter().try_for_each(|event| self.0.switch(event, is_on))
    }

    /// Reports, on this thread, all the code that there is.
    pub fn replay(self) -> Result<(), Refused> {
        // SAFETY: the call takes no pointer.
        unsafe { call!(self.0, GenerateEvents, JVMTI_EVENT_COMPILED_METHOD_LOAD) }
    }
}
