//! Breakpoints, the stack of the thread that has stopped, and expressions. All need `--debug`.

use callreel_control::{AskError, BreakAt, DebugRequest, DebugStatus, ExceptionPause, MethodName, NoValue, Scope};
use callreel_model::object;
use serde_json::{Value, json};

use super::success;
use crate::server::debugger::Breakpoint;
use crate::server::fault::{Fault, Result};
use crate::server::jvm::JvmError;
use crate::server::objects::catalog::{FunctionKey, LibraryKey, ScriptKey};
use crate::server::objects::ids::{Id, Primitive};
use crate::server::params::{id, natural};
use crate::server::state::State;
use crate::server::streams::ClientId;

type Owner = Option<ClientId>;

const NO_STEPPING: &str = "callreel cannot step. Set a breakpoint on the next line, and resume";

pub fn script(value: &Value, state: &State) -> Option<ScriptKey> {
    if let Id::Script(script) = id(value, state)? { Some(script) } else { None }
}

pub fn script_with_uri(value: &Value, state: &State) -> Option<ScriptKey> {
    state.catalog.scripts().find(|script| *value == state.catalog[*script].uri)
}

pub fn function(value: &Value, state: &State) -> Option<FunctionKey> {
    if let Id::Function(function) = id(value, state)? { Some(function) } else { None }
}

pub fn library(value: &Value, state: &State) -> Option<LibraryKey> {
    if let Id::Library(library) = id(value, state)? { Some(library) } else { None }
}

pub fn breakpoint(value: &Value, state: &State) -> Option<u64> {
    let Id::Breakpoint(number) = id(value, state)? else { return None };
    state.debugger.as_ref()?.breakpoints.contains_key(&number).then_some(number)
}

pub fn line(value: &Value, state: &State) -> Option<u32> {
    natural(value, state)?.try_into().ok()
}

pub fn mode(value: &Value, _: &State) -> Option<ExceptionPause> {
    let modes = [ExceptionPause::None, ExceptionPause::Unhandled, ExceptionPause::All];
    modes.into_iter().find(|mode| value.as_str().is_some_and(|word| word.eq_ignore_ascii_case(&format!("{mode:?}"))))
}

fn method_name(state: &State, function: FunctionKey) -> MethodName {
    let method = state.catalog.method(function);
    MethodName { class: method.class.clone(), name: method.name.clone(), descriptor: method.signature.clone() }
}

fn add(state: &mut State, owner: Owner, place: BreakAt, line: Option<(ScriptKey, u32)>) -> Result<Value> {
    let debugger = state.debugger()?;
    debugger.last_breakpoint += 1;
    let id = debugger.last_breakpoint;
    state.heap.client()?.debug::<()>(DebugRequest::Add { id, place }).map_err(|error| match error {
        AskError::Refused(reason) => Fault::CannotAddBreakpoint(reason),
        error => JvmError::from(error).into(),
    })?;
    let DebugStatus { resolved, .. } = state.ask_debugger(DebugRequest::Status)?;
    let resolved = resolved.into_iter().find(|(own, _)| *own == id).map(|(_, location)| location);
    state.debugger()?.breakpoints.insert(id, Breakpoint { owner, line, resolved });
    let breakpoint = state.breakpoint(id)?;
    state.notify_debug("BreakpointAdded", json!({"breakpoint": breakpoint}));
    Ok(breakpoint)
}

pub fn add_at_line(state: &mut State, (owner, script, line): (Owner, ScriptKey, u32)) -> Result<Value> {
    add(state, owner, BreakAt::Line(state.catalog.source_file(script), line), Some((script, line)))
}

pub fn add_at_entry(state: &mut State, (owner, function): (Owner, FunctionKey)) -> Result<Value> {
    add(state, owner, BreakAt::Entry(method_name(state, function)), None)
}

pub fn add_at_activation(
    state: &mut State,
    (owner, object, function): (Owner, u64, Option<FunctionKey>),
) -> Result<Value> {
    add(state, owner, BreakAt::Activation(object, function.map(|function| method_name(state, function))), None)
}

pub fn remove(state: &mut State, id: u64) -> Result<Value> {
    state.remove_breakpoint(id).and(success())
}

pub fn resume(state: &mut State, step: Option<String>) -> Result<Value> {
    let (pause, event) = state.debugger()?.pause.as_ref().ok_or(Fault::MustBePaused)?;
    let (pause, event) = (pause.number, event.clone());
    if step.is_some() {
        // DevTools disables its buttons until it is told of a pause.
        state.streams.send("Debug", event);
        return Err(Fault::CannotResume(NO_STEPPING));
    }
    state.ask_debugger::<()>(DebugRequest::Resume { pause })?;
    state.follow_debugger().and(success())
}

pub fn set_pause_mode(state: &mut State, (owner, mode): (Owner, Option<ExceptionPause>)) -> Result<Value> {
    mode.map_or_else(success, |mode| pause_on(state, (owner, mode)))
}

pub fn pause_on(state: &mut State, (owner, mode): (Owner, ExceptionPause)) -> Result<Value> {
    state.pause_on(mode, owner)?;
    let settings = json!({"_exceptions": format!("{mode:?}").to_lowercase()});
    state.notify_debug("_DebuggerSettingsUpdate", json!({"_debuggerSettings": settings}));
    success()
}

pub fn set_debuggable(state: &mut State, (library, is_on): (LibraryKey, bool)) -> Result<Value> {
    state.ask_debugger::<()>(DebugRequest::Debuggable { package: state.catalog.package(library), is_on })?;
    let undebuggable = &mut state.debugger()?.undebuggable;
    _ = if is_on { undebuggable.remove(&library) } else { undebuggable.insert(library) };
    success()
}

/// It has no frames while no thread is stopped.
pub fn stack(state: &mut State, limit: Option<usize>) -> Result<Value> {
    let pause = state.debugger()?.pause.as_ref().map(|(pause, _)| pause.clone()).unwrap_or_default();
    let count = pause.frames.len().min(limit.unwrap_or(usize::MAX));
    let frames = (0..count).map(|index| state.frame(&pause, index)).collect::<Result<Value>>()?;
    let is_truncated = pause.is_cut || count < pause.frames.len();
    Ok(json!({"type": "Stack", "frames": frames, "messages": [], "truncated": is_truncated, "_thread": pause.thread}))
}

pub fn evaluate_in_frame(state: &mut State, (index, expression): (usize, String)) -> Result<Value> {
    let (pause, _) = state.debugger()?.pause.as_ref().ok_or(Fault::MustBePaused)?;
    if index >= pause.frames.len() {
        return Err(Fault::BadParameter("frameIndex", index.to_string()));
    }
    value_of(state, Scope::Frame(index), expression)
}

pub fn evaluate(state: &mut State, (expression, target): (Option<String>, Option<String>)) -> Result<Value> {
    // DevTools traces allocations only if it can ask this. The service is not on a phone, whatever the trace came from.
    if expression.as_deref() == Some("Platform.isAndroid") {
        return Ok(state.primitive_ref(Primitive::Boolean(false)));
    }
    state.debugger()?;
    let target = target.ok_or(Fault::MissingParameter("targetId"))?;
    let scope = match Id::parse(&target, &state.catalog) {
        Some(Id::Object(id)) => Scope::Object(id),
        Some(Id::Class(class)) => Scope::Class(state.catalog[class].jvm_id.ok_or(Fault::Gone("Expired"))?),
        Some(Id::Library(_)) => Scope::Anywhere,
        _ => return Err(Fault::BadParameter("targetId", target)),
    };
    value_of(state, scope, expression.ok_or(Fault::MissingParameter("expression"))?)
}

fn value_of(state: &mut State, scope: Scope, expression: String) -> Result<Value> {
    match state.ask_debugger::<Result<object::Value, NoValue>>(DebugRequest::Evaluate { scope, expression })? {
        Ok(value) => Ok(state.value_ref(&value)),
        Err(NoValue::Expression(reason)) => Err(Fault::BadExpression(reason)),
        Err(NoValue::NotPaused) => Err(Fault::MustBePaused),
        Err(NoValue::Gone) => Err(Fault::Gone("Collected")),
    }
}
