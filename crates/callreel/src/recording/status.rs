//! An agent's status for people and as JSON. `None` stands for a JVM without the agent.

use callreel_analysis::units::{count, size};
use callreel_control::{State, Status, size_text};
use serde_json::{Value, json};

use crate::output::text::Plain;

pub fn json(status: Option<&Status>) -> Value {
    let active = status.filter(|status| status.state != State::Idle);
    let state = active.map_or(State::Idle, |it| it.state).name();
    merged(&[json!({"agent": status.is_some(), "state": state}), recording_json(active)])
}

/// One object with the keys of all.
pub fn merged(objects: &[Value]) -> Value {
    objects.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect()
}

pub fn recording_json(active: Option<&Status>) -> Value {
    json!({
        "mode": active.map(|it| it.mode.name()),
        "output": active.map(|it| &it.output),
        "output_mode": active.map(output_mode),
        "buffer_bytes": active.and_then(|it| it.buffer_bytes),
        "calls": active.filter(|it| it.mode.counts_calls()).map(|it| it.calls),
        "bytes": active.map(|it| it.bytes),
        "losses": active.map_or(&[][..], |it| &it.losses),
        "saved": active.map_or(&[][..], |it| &it.saved),
    })
}

pub fn text(status: Option<&Status>) -> String {
    let line = |label: &str, value: &str| format!("{label:<7} {}\n", Plain(value));
    let Some(status) = status else { return line("state", "idle (the agent is not loaded)") };
    let mut text = match status.state {
        State::Idle => return line("state", "idle"),
        State::Full => line("state", "full (recording has ended by itself; `stop` lets another begin)"),
        state => line("state", state.name()),
    };
    text += &(line("mode", status.mode.name()) + &line("output", &status.output));
    text += &match status.buffer_bytes.map(size_text) {
        None => line("buffer", "none (streaming)"),
        Some(size) if status.is_ring => line("buffer", &format!("{size} (a ring, which keeps the latest)")),
        Some(size) => line("buffer", &format!("{size} (stops when full)")),
    };
    if status.mode.counts_calls() {
        text += &line("calls", &count(status.calls));
    }
    text += &line("size", &size(status.bytes));
    text.extend(status.losses.is_empty().then(|| line("losses", "none")));
    text.extend(status.losses.iter().map(|loss| line("losses", loss)));
    text.extend(status.saved.iter().map(|name| line("saved", name)));
    text
}

fn output_mode(status: &Status) -> &'static str {
    match status.buffer_bytes {
        None => "streaming",
        Some(_) if status.is_ring => "ring",
        Some(_) => "buffer",
    }
}
