//! The VM flags that clients look for, and the facts of the recording as flags that cannot be set.

use serde_json::{Value, json};

use super::{success, vm};
use crate::server::data::samples::MAX_DEPTH;
use crate::server::data::snapshot::Snapshot;
use crate::server::fault::{Fault, Result};
use crate::server::state::State;

const PROFILER: &str = "profiler";
const PERIOD: &str = "profile_period";

pub struct Flags(Vec<Flag>);

struct Flag {
    name: String,
    comment: &'static str,
    value: String,
    is_modified: bool,
}

impl Flags {
    pub fn new(trace: &Snapshot) -> Self {
        let flag = |name: &str, value: &str, comment| Flag {
            name: name.into(),
            comment,
            value: value.into(),
            is_modified: false,
        };
        let mut flags = vec![
            flag(PROFILER, "true", "Whether samples and allocation traces are served."),
            flag(PERIOD, "1000", "Kept for clients that set it. The recording decides the period of samples."),
            flag("max_profile_depth", &MAX_DEPTH.to_string(), "Deeper stacks lose their outer end."),
        ];
        let pauses = ["start", "exit", "unhandled_exceptions"].map(|when| format!("pause_isolates_on_{when}"));
        flags.extend(pauses.iter().map(|name| flag(name, "false", "callreel never pauses a program.")));
        let facts = trace.selection.trace().notes().settings.iter().flat_map(|settings| &settings.properties);
        flags.extend(facts.map(|(name, value)| flag(&name.replace(' ', "_"), value, "A fact of the recording.")));
        Self(flags)
    }

    pub fn require_profiler(&self) -> Result<()> {
        let is_on = self.0.iter().any(|flag| flag.name == PROFILER && flag.value == "true");
        is_on.then_some(()).ok_or(Fault::Disabled("Profiler is disabled."))
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let flag = self.0.iter_mut().find(|flag| flag.name == name).ok_or("flag not found")?;
        let is_valid = match name {
            PROFILER => value.parse::<bool>().is_ok(),
            PERIOD => value.parse::<u32>().is_ok_and(|us| us > 0),
            _ => return Err("cannot change at runtime"),
        };
        is_valid.then(|| (flag.value, flag.is_modified) = (value.into(), true)).ok_or("invalid value")
    }
}

pub fn list(state: &mut State, (): ()) -> Result<Value> {
    let flags = state.flags.0.iter().map(|flag| {
        json!({"name": flag.name, "comment": flag.comment, "modified": flag.is_modified, "valueAsString": flag.value})
    });
    Ok(json!({"type": "FlagList", "flags": flags.collect::<Value>()}))
}

/// A refusal is a result, not an error.
pub fn set(state: &mut State, (name, value): (String, String)) -> Result<Value> {
    if let Err(reason) = state.flags.set(&name, &value) {
        return Ok(json!({"type": "Error", "message": format!("Cannot set flag: {reason}")}));
    }
    state.notify("VM", "VMFlagUpdate", json!({"vm": vm::vm_ref(state), "flag": name, "newValue": value}));
    success()
}
