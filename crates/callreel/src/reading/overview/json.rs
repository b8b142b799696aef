//! JSON's `trace` object.

use callreel_analysis::units::{counted, duration};
use callreel_analysis::{Caveat, CaveatKind, Selection, pauses_sentence, wait_phrase};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Timing, WaitKind};
use callreel_source::Notes;
use serde_json::{Map, Value, json};

use super::{File, Overview};
use crate::reading::interruptions;

/// What the object takes from a trace's notes.
pub(super) struct Details {
    /// Those that are not caveats.
    pub notes: Vec<Value>,
    extras: Value,
    trigger: Value,
    ring_start_ns: Option<u64>,
}

impl Details {
    pub fn of(selection: &Selection) -> Self {
        let notes = selection.trace().notes();
        let settings = notes.settings.as_ref();
        let extras = json!({
            "started_unix_ns": settings.map(|settings| settings.started_unix_ns),
            "properties": object(settings.map_or(&[], |settings| &settings.properties)),
            "options": settings.and_then(|settings| settings.options.as_ref()),
            "guessed_ns": notes.guessed_ns,
            "sampling": notes.sampling.as_ref().map(|it| json!({
                "technique": it.technique, "interval_ns": it.interval_ns, "samples": it.samples, "failed": it.failed,
                "at_safepoints": it.at_safepoints, "cut": it.cut, "repeated": it.repeated,
            })),
        });
        Self {
            notes: [listed_notes(notes), interruptions::listed(selection)].concat(),
            ring_start_ns: notes.ring_start_ns,
            trigger: interruptions::trigger(selection),
            extras,
        }
    }
}

impl Overview {
    /// For many traces the figures are sums, and `files` has each one's own object.
    pub fn json(&self) -> Value {
        let mut json = self.files_json();
        if let Some(notes) = json["notes"].as_array_mut() {
            notes.extend(
                self.own_caveats.iter().map(|caveat| json!({"kind": caveat.kind.name(), "message": caveat.message})),
            );
        }
        json
    }

    fn files_json(&self) -> Value {
        if let [file] = &self.files[..] {
            return file.json();
        }
        let files: Vec<_> = self.files.iter().map(File::json).collect();
        let common = |key: &str| files.iter().all(|file| file[key] == files[0][key]).then(|| files[0][key].clone());
        let notes = files.iter().flat_map(|file| {
            let notes = file["notes"].as_array().into_iter().flatten();
            notes.map(|note| merged(note.clone(), json!({"file": file["file"]})))
        });
        json!({
            "version": common("version"),
            "mode": if self.is_sampled() { Some(Mode::Sample.name().into()) } else { common("mode") },
            "timing": common("timing").unwrap_or(Timing::Adaptive.name().into()),
            "clocks": clock_names(self.clocks(), self.has_times()),
            "events": self.sum(|file| file.facts.events),
            "threads": self.sum(|file| file.threads),
            "complete": self.is_complete(),
            "notes": notes.collect::<Vec<_>>(),
            "calls": (!self.is_sampled()).then(|| self.sum(|file| file.facts.calls)),
            "counted_calls": self.sum(|file| file.facts.counted_calls),
            "duration_ns": self.sum(|file| file.facts.span_ns()),
            "files": files,
        })
    }
}

impl File {
    fn json(&self) -> Value {
        let facts = &self.facts;
        let repairs = &self.facts.repairs;
        let caveats = self.caveats.iter().filter(|caveat| !Overview::is_itemised(caveat.kind));
        let caveats = caveats.map(|Caveat { kind, message }| match kind {
            CaveatKind::GuessedTime => {
                json!({"kind": kind.name(), "message": message, "total_ns": self.details.extras["guessed_ns"]})
            }
            CaveatKind::Ring => {
                json!({"kind": kind.name(), "message": message, "start_ns": self.details.ring_start_ns})
            }
            CaveatKind::Trigger => {
                merged(json!({"kind": kind.name(), "message": message}), self.details.trigger.clone())
            }
            _ => json!({"kind": kind.name(), "message": message}),
        });
        let nanoseconds = |ps: Option<u64>| ps.map(|ps| ps as f64 / 1000.0);
        let trace = json!({
            "version": facts.version,
            "mode": facts.mode.name(),
            "timing": facts.timing.name(),
            "clocks": clock_names(facts.clocks, facts.has_times),
            "events": facts.events,
            "threads": self.threads,
            "complete": facts.is_complete(),
            "notes": caveats.chain(self.details.notes.iter().cloned()).collect::<Vec<_>>(),
            "file": self.name,
            "layout": facts.layout.to_string(),
            "calls": (!facts.is_sampled()).then_some(facts.calls),
            "counted_calls": facts.counted_calls,
            "start_ns": facts.start_ns,
            "duration_ns": facts.span_ns(),
            "listed_threads": facts.listed_threads,
            "listed_methods": facts.listed_methods,
            "unlisted_methods": facts.unlisted_methods,
            "probe_cost": {"plain_ns": nanoseconds(facts.plain_event_ps), "stamped_ns": nanoseconds(facts.stamped_event_ps)},
            "repairs": {
                "exits_on_empty_stack": repairs.exits_on_empty_stack,
                "open_at_end": repairs.open_at_end,
                "skipped_exits": repairs.skipped_exits,
                "stray_exits": repairs.stray_exits,
                "backward_steps": repairs.backward_steps,
                "supplied_entries": repairs.supplied_entries,
                "supplied_exits": repairs.supplied_exits,
            },
            "keys": object(&facts.keys),
        });
        merged(trace, self.details.extras.clone())
    }
}

fn listed_notes(notes: &Notes) -> Vec<Value> {
    let skipped = notes.skipped.iter().map(|skipped| {
        let class = &skipped.class;
        let reason = &skipped.reason;
        let (kind, what) = match &skipped.method {
            Some(method) => ("skipped_method", format!("{class}.{method}")),
            None => ("skipped_class", class.clone()),
        };
        let message = format!("{what} was not traced: {reason}");
        json!({"kind": kind, "message": message, "class": class, "method": skipped.method, "reason": reason})
    });
    let patterns = notes.patterns.iter().map(|matches| {
        let option = &matches.option;
let pattern = &matches.pattern;
let classes = matches.classes;
let near = &matches.near;
        let hint = if near.is_empty() { String::new() } else { format!("; near names: {}", near.join(", ")) };
        let message = format!("--{option} {pattern} matched {}{hint}", counted(classes, "class"));
        json!({"kind": "pattern", "message": message, "option": option, "pattern": pattern, "classes": classes, "near": near})
    });
    let waits = WaitKind::ALL.into_iter().filter_map(|kind| {
        let (count, total_ns) = Some(notes.wait_totals[kind as usize]).filter(|(count, _)| *count > 0)?;
        let (time, times) = (duration(total_ns), counted(count, "time"));
        let message = format!("Threads spent {time} {} ({times}), in calls or between them", wait_phrase(kind));
        Some(json!({"kind": "wait", "message": message, "wait": kind.name(), "count": count, "total_ns": total_ns}))
    });
    let pauses = total(notes.gc_pauses.iter().map(|pause| pause.duration_ns)).map(|(count, total_ns)| {
        json!({"kind": "gc_pause", "message": pauses_sentence(count, total_ns), "count": count, "total_ns": total_ns})
    });
    skipped.chain(patterns).chain(waits).chain(pauses).collect()
}

fn total(durations: impl Iterator<Item = u64>) -> Option<(u64, u64)> {
    durations.map(|ns| (1, ns)).reduce(|(count, total), (_, ns)| (count + 1, total.saturating_add(ns)))
}

fn clock_names(clocks: Clocks, has_times: bool) -> Vec<&'static str> {
    if has_times { clocks.names() } else { Vec::new() }
}

/// The values of a key that repeats are joined.
fn object(pairs: &[(String, String)]) -> Map<String, Value> {
    let mut object = Map::new();
    for (key, value) in pairs {
        let earlier = object.get(key).and_then(Value::as_str);
        object
            .insert(key.clone(), earlier.map_or_else(|| value.clone(), |earlier| format!("{earlier}, {value}")).into());
    }
    object
}

fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
