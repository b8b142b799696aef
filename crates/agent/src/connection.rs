//! What lasts only as long as one connection: the ids of objects, and what it has asked of the debugger.

use std::ffi::CStr;
use std::fs::File;
use std::sync::{Arc, Weak};

use callreel_control::{DebugRequest, Inspection, Reply};

use crate::agent::Agent;
use crate::debugger::Debugger;
use crate::error::Result;
use crate::feature;
use crate::inspector::Inspector;
use crate::jvm::{self, Jni, Retries};
use crate::lifecycle::Lifecycle;

pub const THREAD_NAME: &CStr = c"callreel control";
pub const CANNOT_RUN: &str = "the agent could not run in the JVM, which may be out of memory";

#[derive(Default)]
pub struct ConnectionState {
    inspector: Option<Inspector>,
    debugger: Weak<Debugger>,
}

impl ConnectionState {
    pub fn answer(&mut self, agent: &Agent, inspection: Inspection) -> Reply {
        self.inspect(agent, |inspector, jni| inspector.answer(jni, inspection))
    }

    pub fn walk(&mut self, agent: &Agent, file: File) -> Reply {
        self.inspect(agent, |inspector, jni| inspector.walk(jni, file).map(Reply::done))
    }

    pub fn debug(&mut self, agent: &Agent, request: DebugRequest) -> Reply {
        let Some(debugger) = feature::current::<Debugger>() else {
            return Reply::failed("no recording allows debugging");
        };
        self.debugger = Arc::downgrade(&debugger);
        debugger.answer_at_once(&request).unwrap_or_else(|| {
            self.inspect(agent, |inspector, jni| {
                // Classes must not be changed while a recording ends.
                let _lifecycle = Lifecycle::lock();
                Ok(jni.with_frame(|jni| inspector.show(|shown| debugger.answer(jni, shown, request))))
            })
        })
    }

    fn inspect(&mut self, agent: &Agent, work: impl FnOnce(&Inspector, Jni<'_>) -> Result<Reply>) -> Reply {
        let answered = agent.jvmti.as_own_thread(THREAD_NAME, |jni| match &mut self.inspector {
            Some(inspector) => work(inspector, jni),
            none => work(none.insert(Inspector::new(agent.jvmti)?), jni),
        });
        answered.unwrap_or(Err(CANNOT_RUN.into())).unwrap_or_else(Reply::failed)
    }

    /// No one is left to ask again, so this goes on until the JVM has room for our thread.
    pub fn end(mut self, agent: &Agent) {
        let mut probed = self.debugger.upgrade().map(|debugger| (debugger.release(), debugger));
        let mut retries = Retries::default();
        while self.inspector.is_some() && !jvm::is_exiting() {
            let clean_up = |jni: Jni<'_>| {
                self.inspector = None;
                if let Some((classes, debugger)) = probed.take() {
                    let _lifecycle = Lifecycle::lock();
                    debugger.restore(jni, classes);
                }
            };
            if agent.jvmti.as_own_thread(THREAD_NAME, clean_up).is_none() {
                std::thread::sleep(retries.next_gap());
            }
        }
    }
}
