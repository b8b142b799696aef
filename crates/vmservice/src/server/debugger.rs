//! What the clients have asked of a JVM's debugger, and the events that tell them what has become of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use callreel_control::{DebugRequest, DebugStatus, ExceptionPause, Location, Pause, duration_text};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fault::{Fault, Result};
use super::jvm::JvmError;
use super::objects::catalog::{LibraryKey, ScriptKey};
use super::objects::ids::Id;
use super::objects::with;
use super::rpc::vm::isolate_ref;
use super::state::{State, event};
use super::streams::ClientId;

pub(super) struct Debugger {
    longest_pause: Duration,
    pub breakpoints: BTreeMap<u64, Breakpoint>,
    pub last_breakpoint: u64,
    /// With who asked for it.
    pub exceptions: (ExceptionPause, Option<ClientId>),
    pub undebuggable: BTreeSet<LibraryKey>,
    /// With its event.
    pub pause: Option<(Pause, Value)>,
    expired_pauses: u64,
}

pub(super) struct Breakpoint {
    /// `None` over HTTP.
    pub owner: Option<ClientId>,
    /// As it was asked for, if that was a line.
    pub line: Option<(ScriptKey, u32)>,
    pub resolved: Option<Location>,
}

impl Debugger {
    pub fn new(longest_pause: Duration) -> Self {
        let (breakpoints, exceptions, undebuggable) = Default::default();
        Self {
            longest_pause,
            breakpoints,
            last_breakpoint: 0,
            exceptions,
            undebuggable,
            pause: None,
            expired_pauses: 0,
        }
    }

    pub fn is_in_use(&self) -> bool {
        self.can_stop_threads() || !self.undebuggable.is_empty()
    }

    fn can_stop_threads(&self) -> bool {
        !self.breakpoints.is_empty() || self.exceptions.0 != ExceptionPause::None || self.pause.is_some()
    }
}

impl State {
    pub fn debugger(&mut self) -> Result<&mut Debugger> {
        self.debugger.as_mut().ok_or(Fault::NEEDS_DEBUG)
    }

    pub fn ask_debugger<T: DeserializeOwned>(&mut self, request: DebugRequest) -> Result<T> {
        self.debugger()?;
        Ok(self.heap.client()?.debug(request).map_err(JvmError::from)?)
    }

    pub fn notify_debug(&self, kind: &str, more: Value) {
        self.notify("Debug", kind, with(json!({"isolate": isolate_ref(self)}), more));
    }

    /// Sends the events for what has happened in the JVM since the last time.
    pub fn follow_debugger(&mut self) -> Result<()> {
        if !self.debugger.as_ref().is_some_and(Debugger::can_stop_threads) {
            return Ok(());
        }
        let DebugStatus { pause, expired, resolved } = self.ask_debugger(DebugRequest::Status)?;
        for (id, location) in resolved {
            if let Some(known) = self.debugger()?.breakpoints.get_mut(&id).filter(|known| known.resolved.is_none()) {
                known.resolved = Some(location);
                let breakpoint = self.breakpoint(id)?;
                self.notify_debug("BreakpointResolved", json!({"breakpoint": breakpoint}));
            }
        }
        let debugger = self.debugger()?;
        let has_ended = debugger.pause.take_if(|(known, _)| Some(known.number) != pause).is_some();
        let is_new = pause.is_some() && debugger.pause.is_none();
        if std::mem::replace(&mut debugger.expired_pauses, expired) < expired {
            let limit = duration_text(debugger.longest_pause);
            self.tell(&format!(
                "A stopped thread went on after {limit}, which is the limit. --pause-limit sets another."
            ));
        }
        if has_ended {
            self.notify_debug("Resume", Value::Null);
        }
        match is_new.then(|| self.ask_debugger(DebugRequest::Pause)).transpose()?.flatten() {
            Some(pause) => self.announce(pause),
            None => Ok(()),
        }
    }

    fn announce(&mut self, pause: Pause) -> Result<()> {
        let mut more = json!({"isolate": isolate_ref(self), "atAsyncSuspension": false, "_thread": pause.thread});
        if !pause.frames.is_empty() {
            more["topFrame"] = self.frame(&pause, 0)?;
        }
        let kind = if let Some(exception) = &pause.exception {
            more["exception"] = self.value_ref(exception);
            "PauseException"
        } else {
            let breakpoints: Vec<_> = pause.breakpoints.iter().filter_map(|id| self.breakpoint(*id).ok()).collect();
            if let Some(first) = breakpoints.first() {
                more["breakpoint"] = first.clone();
            }
            more["pauseBreakpoints"] = breakpoints.into();
            "PauseBreakpoint"
        };
        let event = event(kind, more);
        self.streams.send("Debug", event.clone());
        self.debugger()?.pause = Some((pause, event));
        Ok(())
    }

    pub fn breakpoint(&mut self, id: u64) -> Result<Value> {
        let known = self.debugger()?.breakpoints.get(&id).ok_or(Fault::Gone("Expired"))?;
        let (line, resolved) = (known.line, known.resolved.clone());
        let location = match (&resolved, line) {
            (Some(at), _) => self.locate(at).1,
            (None, Some((script, line))) => {
                json!({"type": "UnresolvedSourceLocation", "script": self.catalog.script_ref(script), "line": line})
            }
            (None, None) => Value::Null,
        };
        let keys =
            json!({"breakpointNumber": id, "enabled": true, "resolved": resolved.is_some(), "location": location});
        Ok(self.catalog.reference("Breakpoint", Id::Breakpoint(id), keys))
    }

    pub fn remove_breakpoint(&mut self, id: u64) -> Result<()> {
        let breakpoint = self.breakpoint(id)?;
        self.debugger()?.breakpoints.remove(&id);
        self.ask_debugger::<()>(DebugRequest::Remove { id })?;
        self.notify_debug("BreakpointRemoved", json!({"breakpoint": breakpoint}));
        Ok(())
    }

    pub fn pause_on(&mut self, mode: ExceptionPause, owner: Option<ClientId>) -> Result<()> {
        self.ask_debugger::<()>(DebugRequest::PauseOn(mode))?;
        self.debugger()?.exceptions = (mode, owner.filter(|_| mode != ExceptionPause::None));
        Ok(())
    }

    /// Undoes what that client has asked for, and lets a thread go on that was stopped for it.
    pub fn forget_debugging_of(&mut self, client: ClientId) -> Result<()> {
        let has_others = self.streams.has_clients();
        let debugger = self.debugger()?;
        let own: Vec<_> =
            debugger.breakpoints.iter().filter(|(_, it)| it.owner == Some(client)).map(|(id, _)| *id).collect();
        let has_exceptions = debugger.exceptions.1 == Some(client);
        // It may have taken back what stopped the thread.
        let is_left_alone = debugger.pause.is_some()
            && !has_others
            && debugger.breakpoints.is_empty()
            && debugger.exceptions.0 == ExceptionPause::None;
        if own.is_empty() && !has_exceptions && !is_left_alone {
            return Ok(());
        }
        let removed = own.into_iter().try_for_each(|id| self.remove_breakpoint(id));
        let reset = has_exceptions.then(|| self.pause_on(ExceptionPause::None, None)).transpose();
        if let Some(pause) = self.ask_debugger::<DebugStatus>(DebugRequest::Status)?.pause {
            self.ask_debugger::<()>(DebugRequest::Resume { pause })?;
        }
        removed.and(reset).and(self.follow_debugger())
    }
}
