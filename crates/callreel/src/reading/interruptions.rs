//! Pauses, removed probes and the triggering call, as notes in JSON.

use callreel_analysis::Selection;
use callreel_analysis::text::readable_name;
use callreel_analysis::units::duration;
use callreel_model::note::Span;
use serde_json::{Value, json};

pub fn listed(selection: &Selection) -> Vec<Value> {
    let pauses = selection.trace().notes().paused.iter().map(|&Span { start_ns, duration_ns }| {
        let message = format!("Recording was paused at {}, for {}", duration(start_ns), duration(duration_ns));
        json!({"kind": "paused", "message": message, "start_ns": start_ns, "duration_ns": duration_ns})
    });
    let removed = selection.removed_probes().map(|(method, at_ns)| {
        let method = selection.method(method);
        let message =
            format!("{} lost its probes at {}, so its count is a lower bound", readable_name(method), duration(at_ns));
        json!({
            "kind": "probes_removed", "message": message, "class": method.class, "name": method.name,
            "signature": method.signature, "at_ns": at_ns,
        })
    });
    pauses.chain(removed).collect()
}

/// The keys that the trigger's note has besides its message.
pub fn trigger(selection: &Selection) -> Value {
    let Some(call) = selection.triggering_call() else { return Value::Null };
    let note = call.note;
    let method = selection.method(call.method);
    json!({
        "rule": note.rule, "class": method.class, "name": method.name, "signature": method.signature,
        "thread": selection.trace().thread_name(note.thread), "thread_id": note.thread.0,
        "start_ns": note.span.start_ns, "duration_ns": note.span.duration_ns, "threw": note.threw,
    })
}
