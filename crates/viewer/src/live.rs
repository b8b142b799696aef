//! A running JVM, whose recordings the page starts, reads and stops.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use callreel_analysis::text::Plain;
use callreel_analysis::{Filters, Selection};
use callreel_control::{AllocPattern, Client, ClientError, Effect, GivenOptions, RecordOptions, State, Status};
use callreel_live::{LiveError, LiveRecording, copy_ring, default_clocks};
use callreel_model::Pattern;
use callreel_model::note::{AnnotationKind, Mode, PatternMatches};
use callreel_source::Trace;
use indexmap::IndexMap;
use serde::Serialize;
use ts_rs::TS;

use crate::question::Refusal;

/// Every snapshot copies the ring, but only a click asks for one.
const RING_BYTES: u64 = 64 << 20;
const LOST: &str = "The JVM did not write this recording, as happens when it is killed.";
const LOST_BUT_FOR_SHOWN: &str =
    "The JVM did not write this recording, as happens when it is killed. The trace on show stays, and can be saved.";

#[derive(Serialize, TS)]
pub struct LiveStatus {
    pub edition: u64,
    pub jvm: Jvm,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Jvm {
    pid: u32,
    /// Why it does not answer.
    problem: Option<String>,
    recording: Option<Recording>,
    /// The page's recording has ended without the page.
    has_unread: bool,
    mode: &'static str,
    include: Vec<String>,
    /// It changes whenever a class's tick may have, so that every open page lists the classes again.
    ticks_version: String,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct Recording {
    state: &'static str,
    mode: &'static str,
    calls: u64,
    ring_bytes: Option<u64>,
    losses: Vec<String>,
    /// A sentence for each pattern that has matched nothing.
    unmatched: Vec<String>,
    /// Where it goes, if this page did not start it.
    foreign_output: Option<String>,
}

/// A class's name, whether its allocations are traced, and its live objects and their bytes.
#[derive(Serialize, TS)]
pub struct ClassRow(String, bool, u64, u64);

/// The JVM stops the page's recording and restores its code when this is dropped, or when we are killed.
pub struct Live {
    client: Arc<Client>,
    /// The page chooses the mode and what to include. The command line gave the rest.
    options: RecordOptions,
    /// As given, since the default depends on the mode.
    interval: Option<Duration>,
    filters: Filters,
    /// The page's own, until it has been read whole.
    recording: Option<LiveRecording>,
    /// The end of the latest snapshot of that recording.
    shown_until_ns: u64,
    /// What the page shows: so many bytes of a file that may still grow.
    shown: Option<(File, u64)>,
    /// The classes whose allocations the page has switched on or off for all its recordings, whatever `--alloc` says.
    ticks: BTreeMap<String, bool>,
    tick_count: u64,
    /// The recording in which every pattern has matched something, which is then no longer asked.
    all_matched_in: Option<u64>,
}

impl Live {
    /// The clocks of `filters` are the ones to record.
    pub fn new(client: Client, options: RecordOptions, interval: Option<Duration>, filters: Filters) -> Self {
        Self {
            client: Arc::new(client),
            options,
            interval,
            filters,
            recording: None,
            shown_until_ns: 0,
            shown: None,
            ticks: BTreeMap::new(),
            tick_count: 0,
            all_matched_in: None,
        }
    }

    pub(crate) fn jvm(&mut self) -> Jvm {
        let status = self.status();
        let is_ours = status.as_ref().is_ok_and(|status| self.is_ours(status));
        let recording = status.as_ref().ok().filter(|status| status.state != State::Idle).map(|status| Recording {
            state: status.state.name(),
            mode: status.mode.name(),
            calls: status.calls,
            ring_bytes: status.buffer_bytes.filter(|_| status.is_ring),
            losses: status.losses.clone(),
            unmatched: self.unmatched(status),
            foreign_output: (!is_ours).then(|| Plain(&status.output).to_string()),
        });
        let ticks_version = format!("{} {}", status.as_ref().map_or(0, |status| status.number), self.tick_count);
        Jvm {
            pid: self.client.pid(),
            ticks_version,
            problem: status.err().map(|refusal| refusal.message),
            recording,
            has_unread: self.recording.is_some() && !is_ours,
            mode: self.options.mode.name(),
            include: self.options.include.iter().map(Pattern::to_string).collect(),
        }
    }

    fn unmatched(&mut self, status: &Status) -> Vec<String> {
        // The question takes a Java thread, which a recording of someone else's should be spared.
        if self.all_matched_in == Some(status.number) || !self.is_ours(status) {
            return Vec::new();
        }
        let patterns = done(self.client.unmatched()).unwrap_or_default();
        self.all_matched_in = patterns.is_empty().then_some(status.number);
        let sentence = |PatternMatches { pattern, near, .. }| {
            let near = if near.is_empty() { String::new() } else { format!(" Near names: {}", near.join(", ")) };
            Plain(&format!("{pattern} matches nothing that the JVM has loaded so far.{near}")).to_string()
        };
        patterns.into_iter().map(sentence).collect()
    }

    /// Whether the page's recording has ended without the page.
    pub(crate) fn has_unread(&self) -> bool {
        self.recording.is_some() && !self.status().is_ok_and(|status| self.is_ours(&status))
    }

    /// This drops an unread recording.
    pub(crate) fn start(&mut self, mode: Mode, include: Vec<Pattern>) -> Result<(), Refusal> {
        let clocks = self.filters.clocks.unwrap_or(default_clocks(mode));
        let mut rest = RecordOptions { mode, include, clocks, ..self.options.clone() };
        rest.alloc.retain(|class| self.ticks.get(class) != Some(&false));
        let interval = self.interval.filter(|_| rest.takes_samples());
        let timing = Some(rest.timing);
        let given = GivenOptions { mode: Some(mode), interval, timing, keep: None, rest };
        let options = given.resolve().map_err(Refusal::bad)?;
        let name = format!("the viewer, process {}", std::process::id());
        self.recording =
            Some(done(LiveRecording::start(self.client.clone(), options, self.filters.clone(), RING_BYTES, name))?);
        self.shown_until_ns = 0;
        let mut changes = self.ticks.iter().filter(|(class, is_on)| **is_on != self.is_given(class));
        changes.try_for_each(|(class, is_on)| self.client.trace_allocations(class, *is_on).map_err(conflict))
    }

    /// Only the page's own recording is stopped. One that has ended already is just read.
    pub(crate) fn stop(&mut self) -> Result<Selection, Refusal> {
        let status = self.status();
        if status.as_ref().is_ok_and(|status| self.is_ours(status)) {
            done(self.client.stop())?;
        }
        let recording = self.recording.as_ref().ok_or_else(|| conflict("this page has no recording to stop"))?;
        let file = recording.output().map_err(conflict)?;
        // A JVM that does not answer may still write its recording.
        self.recording.take_if(|_| status.is_ok());
        let is_empty = file.metadata().map_err(unspooled)?.len() == 0;
        let trace = (!is_empty).then(|| self.read(&file)).transpose()?.filter(|trace| !self.is_lost(trace));
        let trace = trace.ok_or_else(|| conflict(if self.shown.is_some() { LOST_BUT_FOR_SHOWN } else { LOST }))?;
        self.recording = None;
        self.show(file, trace)
    }

    /// Whether it is the stump of a recording, with nothing in it or ending before a snapshot did.
    fn is_lost(&self, trace: &Trace) -> bool {
        let facts = trace.facts();
        let notes = trace.notes();
        let holds_nothing =
            facts.calls == 0 && !trace.has_annotations(AnnotationKind::Allocation) && notes.codes.is_empty();
        facts.cut.is_some() && (holds_nothing || facts.duration_ns < self.shown_until_ns)
    }

    /// What has been recorded so far. Anyone's ring can be read.
    pub(crate) fn snapshot(&mut self) -> Result<Selection, Refusal> {
        let status = self.status()?;
        let file = done(match &self.recording {
            Some(recording) if recording.is_current(&status) => recording.catch_up(),
            _ => copy_ring(&self.client),
        })?;
        let trace = self.read(&file)?;
        if self.is_ours(&status) {
            self.shown_until_ns = trace.facts().duration_ns;
        }
        self.show(file, trace)
    }

    /// Each name once, with its live objects and their bytes if `counts`, which has the JVM collect its garbage.
    pub(crate) fn classes(&self, counts: bool) -> Result<Vec<ClassRow>, Refusal> {
        let mut rows = IndexMap::<String, (bool, u64, u64)>::new();
        let is_idle = self.status()?.state == State::Idle;
        for class in self.client.classes().map_err(conflict)? {
            let will_be_traced = || self.ticks.get(&class.name).copied().unwrap_or_else(|| self.is_given(&class.name));
            let is_ticked = if is_idle { will_be_traced() } else { class.is_traced };
            rows.entry(class.name).or_default().0 |= is_ticked;
        }
        for counted in if counts { self.client.heap(true).map_err(conflict)? } else { Vec::new() } {
            if let Some((_, objects, bytes)) = rows.get_mut(&counted.class.name) {
                *objects += counted.objects;
                *bytes += counted.bytes;
            }
        }
        Ok(rows
            .into_iter()
            .map(|(name, (is_ticked, objects, bytes))| ClassRow(name, is_ticked, objects, bytes))
            .collect())
    }

    /// In the running recording, if there is one, and in those that the page starts later.
    pub(crate) fn tick(&mut self, class: String, is_on: bool) -> Result<(), Refusal> {
        if self.status()?.state != State::Idle {
            self.client.trace_allocations(&class, is_on).map_err(conflict)?;
        }
        self.ticks.insert(class, is_on);
        self.tick_count += 1;
        Ok(())
    }

    /// Whether `--alloc` names it.
    fn is_given(&self, class: &str) -> bool {
        self.options.alloc.iter().filter_map(|text| AllocPattern::new(text)).any(|pattern| pattern.matches(class))
    }

    /// The file behind what the page shows, and how many of its bytes belong to that.
    pub(crate) fn shown_file(&self) -> Result<(File, u64), Refusal> {
        let (file, size) = self.shown.as_ref().ok_or_else(|| conflict("nothing has been recorded yet"))?;
        Ok((file.try_clone().map_err(unspooled)?, *size))
    }

    fn read(&self, file: &File) -> Result<Trace, Refusal> {
        callreel_live::open(&self.client, file).map_err(|error| match error {
            LiveError::Source(error) => error.into(),
            error => conflict(error),
        })
    }

    fn show(&mut self, file: File, trace: Trace) -> Result<Selection, Refusal> {
        let selection = Selection::new(trace, &Filters { clocks: None, ..self.filters.clone() })?;
        self.shown = Some((file, selection.trace().bytes()));
        Ok(selection)
    }

    fn is_ours(&self, status: &Status) -> bool {
        self.recording.as_ref().is_some_and(|recording| recording.is_current(status))
    }

    fn status(&self) -> Result<Status, Refusal> {
        self.client.status().map_err(conflict)
    }
}

/// To the page no change is a failure. It names the JVM itself, so the agent's reasons go to it bare.
fn done<T>(effect: Result<Effect<T>, impl Into<LiveError>>) -> Result<T, Refusal> {
    match effect.map_err(Into::into) {
        Ok(Effect::Done(result)) => Ok(result),
        Ok(Effect::Unchanged { reason, .. }) | Err(LiveError::Client(ClientError::Refused(_, reason))) => {
            Err(conflict(reason))
        }
        Err(error) => Err(conflict(error)),
    }
}

fn conflict(message: impl Display) -> Refusal {
    Refusal { status: 409, message: message.to_string() }
}

fn unspooled(error: std::io::Error) -> Refusal {
    conflict(LiveError::File(error))
}
