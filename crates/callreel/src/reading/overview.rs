//! What is said about the traces behind an output, as JSON's `trace` object and as the lines above a table.

use std::io::{self, Write};

use anyhow::bail;
use callreel_analysis::units::{counted, duration};
use callreel_analysis::{Caveat, CaveatKind, Selection};
use callreel_model::Clocks;
use callreel_model::note::{Mode, Timing, WaitKind};
use callreel_source::{Facts, Notes};
use serde_json::{Map, Value, json};

use super::interruptions;
use crate::output::text::paragraph;

/// Outlives the traces that it describes.
#[derive(Default)]
pub struct Overview {
    files: Vec<File>,
    /// About the output, not about any one trace.
    own_caveats: Vec<Caveat>,
}

struct File {
    name: String,
    facts: Facts,
    clocks: Clocks,
    threads: u64,
    has_allocations: bool,
    caveats: Vec<Caveat>,
    /// The recording's notes that are not caveats, as JSON.
    notes: Vec<Value>,
    json_extras: Value,
    trigger: Value,
    ring_start_ns: Option<u64>,
}

impl Overview {
    pub fn of(selection: &Selection) -> Self {
        Self { files: vec![File::new(selection)], own_caveats: Vec::new() }
    }

    /// Fails if the traces have no clock in common.
    pub fn add(&mut self, selection: &Selection) -> anyhow::Result<()> {
        let file = File::new(selection);
        let clashes =
            |other: &&File| other.clocks != file.clocks && ![other.clocks, file.clocks].contains(&Clocks::Dual);
        if let Some(other) = self.files.iter().find(clashes) {
            bail!("{} and {} have no clock in common, so their times cannot be added", other.name, file.name);
        }
        self.files.push(file);
        Ok(())
    }

    /// Whether there is a note for each item, which JSON and `info` give in place of the caveat that sums them up.
    pub fn is_itemised(kind: CaveatKind) -> bool {
        matches!(kind, CaveatKind::Skipped | CaveatKind::Paused | CaveatKind::ProbesRemoved)
    }

    pub fn add_caveats(&mut self, caveats: Vec<Caveat>) {
        self.own_caveats.extend(caveats);
    }

    /// Those that every trace has.
    pub fn clocks(&self) -> Clocks {
        self.files.iter().map(|file| file.clocks).find(|clocks| *clocks != Clocks::Dual).unwrap_or(Clocks::Dual)
    }

    pub fn has_times(&self) -> bool {
        self.files.iter().all(|file| file.facts.has_times)
    }

    /// If any trace only counts, the calls have no times and no threads.
    pub fn only_counts(&self) -> bool {
        self.files.iter().any(|file| file.facts.mode == Mode::Count)
    }

    /// If any trace is sampled, no figure is a count of calls.
    pub fn is_sampled(&self) -> bool {
        self.files.iter().any(|file| file.facts.is_sampled())
    }

    pub fn has_allocations(&self) -> bool {
        self.files.iter().any(|file| file.has_allocations)
    }

    pub fn is_complete(&self) -> bool {
        self.files.iter().all(|file| file.facts.is_complete())
    }

    /// With many traces, each sentence names its file, or says how many share it.
    pub fn caveats(&self) -> Vec<Caveat> {
        if let [file] = &self.files[..] {
            return [&file.caveats[..], &self.own_caveats].concat();
        }
        let mut shared = indexmap::IndexMap::<&str, (CaveatKind, &str, u64)>::new();
        for file in &self.files {
            for Caveat { kind, message } in &file.caveats {
                shared.entry(message).or_insert((*kind, &file.name, 0)).2 += 1;
            }
        }
        let named = shared.into_iter().map(|(message, (kind, first, files))| {
            let others = if files > 1 { format!(" and {}", counted(files - 1, "other")) } else { String::new() };
            Caveat { kind, message: format!("{first}{others}: {message}") }
        });
        let mut caveats: Vec<_> = named.chain(self.own_caveats.clone()).collect();
        if self.files.iter().any(|file| file.clocks != self.clocks()) {
            let message = "Only the clock that every file has is shown.".into();
            caveats.push(Caveat { kind: CaveatKind::Warning, message });
        }
        caveats.sort_by_key(|caveat| caveat.kind as u8);
        caveats
    }

    /// For outputs that have no room for the caveats.
    pub fn warn(&self) {
        crate::output::warn_of(&self.caveats());
    }

    /// For outputs that carry the caveats but go to a program or a file, where the user may never see them.
    pub fn warn_of_faults(&self) {
        let mut faults = self.caveats();
        faults.retain(|caveat| matches!(caveat.kind, CaveatKind::Cut | CaveatKind::Loss | CaveatKind::Warning));
        crate::output::warn_of(&faults);
    }

    /// One line, such as `app.trace: 1,200 calls on 3 threads in 1.25 s, wall clock`.
    pub fn write_headline(&self, out: &mut impl Write) -> io::Result<()> {
        let name = match &self.files[..] {
            [file] => file.name.clone(),
            files => counted(files.len() as u64, "trace"),
        };
        if self.files.iter().all(|file| file.facts.mode == Mode::None && file.facts.events == 0) {
            let span = duration(self.sum(|file| file.facts.span_ns()));
            return paragraph(out, "", &format!("{name}: {span}, recorded without calls"));
        }
        let amount = match self.is_sampled() {
            true => "samples".to_owned(),
            false => counted(self.sum(|file| file.facts.calls), "call"),
        };
        let threads = counted(self.sum(|file| file.threads), "thread");
        let clocks = match self.clocks() {
            Clocks::Wall => "wall clock",
            Clocks::Cpu => "thread CPU clock",
            Clocks::Dual => "wall and thread CPU clocks",
        };
        let time = format!(" in {}, {clocks}", duration(self.sum(|file| file.facts.span_ns())));
        if self.only_counts() {
            return paragraph(out, "", &format!("{name}: {amount}, counted without times"));
        }
        paragraph(out, "", &format!("{name}: {amount} on {threads}{}", if self.has_times() { &time } else { "" }))
    }

    /// The sentences of the notes of some kinds. Many traces have too many, so they give none.
    pub fn messages(&self, kinds: &[&str]) -> Vec<String> {
        let notes = self.files.iter().filter(|_| self.files.len() == 1).flat_map(|file| &file.notes);
        let chosen = notes.filter(|note| kinds.iter().any(|kind| note["kind"] == *kind));
        chosen.filter_map(|note| note["message"].as_str()).map(str::to_owned).collect()
    }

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
            "duration_ns": self.sum(|file| file.facts.span_ns()),
            "files": files,
        })
    }

    fn sum(&self, figure: impl Fn(&File) -> u64) -> u64 {
        self.files.iter().map(figure).fold(0, u64::saturating_add)
    }
}

impl File {
    fn new(selection: &Selection) -> Self {
        let (trace, notes) = (selection.trace(), selection.trace().notes());
        let settings = notes.settings.as_ref();
        let json_extras = json!({
            "started_unix_ns": settings.map(|settings| settings.started_unix_ns),
            "properties": object(settings.map_or(&[], |settings| &settings.properties)),
            "guessed_ns": notes.guessed_ns,
            "sampling": notes.sampling.as_ref().map(|it| json!({
                "technique": it.technique, "interval_ns": it.interval_ns, "samples": it.samples, "failed": it.failed,
                "at_safepoints": it.at_safepoints, "cut": it.cut,
            })),
        });
        Self {
            name: trace.name().to_owned(),
            facts: trace.facts().clone(),
            clocks: selection.clocks(),
            threads: trace.threads().len() as u64,
            has_allocations: selection.has_allocations(),
            caveats: selection.caveats(),
            notes: [listed_notes(notes), interruptions::listed(selection)].concat(),
            ring_start_ns: notes.ring_start_ns,
            trigger: interruptions::trigger(selection),
            json_extras,
        }
    }

    fn json(&self) -> Value {
        let (facts, repairs) = (&self.facts, &self.facts.repairs);
        let caveats = self.caveats.iter().filter(|caveat| !Overview::is_itemised(caveat.kind));
        let caveats = caveats.map(|Caveat { kind, message }| match kind {
            CaveatKind::GuessedTime => {
                json!({"kind": kind.name(), "message": message, "total_ns": self.json_extras["guessed_ns"]})
            }
            CaveatKind::Ring => json!({"kind": kind.name(), "message": message, "start_ns": self.ring_start_ns}),
            CaveatKind::Trigger => merged(json!({"kind": kind.name(), "message": message}), self.trigger.clone()),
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
            "notes": caveats.chain(self.notes.iter().cloned()).collect::<Vec<_>>(),
            "file": self.name,
            "layout": facts.layout.to_string(),
            "calls": (!facts.is_sampled()).then_some(facts.calls),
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
        merged(trace, self.json_extras.clone())
    }
}

fn listed_notes(notes: &Notes) -> Vec<Value> {
    let skipped = notes.skipped.iter().map(|skipped| {
        let (class, reason) = (&skipped.class, &skipped.reason);
        let (kind, what) = match &skipped.method {
            Some(method) => ("skipped_method", format!("{class}.{method}")),
            None => ("skipped_class", class.clone()),
        };
        let message = format!("{what} was not traced: {reason}");
        json!({"kind": kind, "message": message, "class": class, "method": skipped.method, "reason": reason})
    });
    let patterns = notes.patterns.iter().map(|matches| {
        let (option, pattern, classes, near) = (&matches.option, &matches.pattern, matches.classes, &matches.near);
        let hint = if near.is_empty() { String::new() } else { format!("; near names: {}", near.join(", ")) };
        let message = format!("--{option} {pattern} matched {}{hint}", counted(classes, "class"));
        json!({"kind": "pattern", "message": message, "option": option, "pattern": pattern, "classes": classes, "near": near})
    });
    let waits = WaitKind::ALL.into_iter().filter_map(|kind| {
        let (count, total_ns) =
            total(notes.waits.iter().filter(|wait| wait.kind == kind).map(|wait| wait.span.duration_ns))?;
        let message =
            format!("Threads spent {} {} ({})", duration(total_ns), wait_phrase(kind), counted(count, "time"));
        Some(json!({"kind": "wait", "message": message, "wait": kind.name(), "count": count, "total_ns": total_ns}))
    });
    let pauses = total(notes.gc_pauses.iter().map(|pause| pause.duration_ns)).map(|(count, total_ns)| {
        let message = format!(
            "{} took {}, which is part of whatever calls were running",
            counted(count, "GC pause"),
            duration(total_ns)
        );
        json!({"kind": "gc_pause", "message": message, "count": count, "total_ns": total_ns})
    });
    skipped.chain(patterns).chain(waits).chain(pauses).collect()
}

fn total(durations: impl Iterator<Item = u64>) -> Option<(u64, u64)> {
    durations.map(|ns| (1, ns)).reduce(|(count, total), (_, ns)| (count + 1, total.saturating_add(ns)))
}

fn wait_phrase(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::Monitor => "blocked on monitors",
        WaitKind::Wait => "in Object.wait",
        WaitKind::Sleep => "asleep",
        WaitKind::Park => "parked",
        WaitKind::Recorder => "waiting for callreel's writer",
        WaitKind::Other => "in other waits",
    }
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
