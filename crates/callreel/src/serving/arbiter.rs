//! A JVM holds one recording. This gives it to Android's tools, and starts the Dart service's own anew afterwards.
//!
//! A trace has a recording to itself. Allocation tracking is switched on in that if there is one, and otherwise gets
//! one that records nothing else. Its records are carried over from each recording to the next.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, bail};
use callreel_analysis::Selection;
use callreel_android::ddms::{MAX_RECORDS, Record, TraceSettings, latest_records};
use callreel_control::{AskError, LoadedClass, RecordOptions, State, parse_alloc};
use callreel_live::LiveRecording;
use callreel_model::Clocks;
use callreel_model::note::AnnotationKind;
use callreel_model::note::Mode;
use callreel_vmservice::server::JvmError;

use crate::output::warn;
use crate::recording::live;

/// What a trace's recording holds beyond its tool's buffer, for allocations and other notes.
const NOTES_BYTES: u64 = 64 << 20;
/// Enough for the most records that one reply holds, several times over.
const TRACKING_RING_BYTES: u64 = 8 << 20;
const SHORTEST_INTERVAL: Duration = Duration::from_micros(10);
const JDK_PACKAGES: [&str; 9] =
    ["java.", "javax.", "jdk.", "sun.", "com.sun.", "org.w3c.", "org.xml.", "org.ietf.", "org.jcp."];

pub struct RecordingArbiter {
    /// The Dart service's. While it is displaced it is over, but its connection still takes questions.
    pub own: LiveRecording,
    pub restarts: u64,
    displacement: Option<Displacement>,
    borrowed: Option<LiveRecording>,
    trace: Option<Trace>,
    tracking: Option<Tracking>,
    /// Allocations before this time of `borrowed` are from a tracking that has ended.
    tracked_since_ns: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Displacement {
    ToRestart,
    /// The Dart service's recording had been ended by someone else.
    Unwanted,
}

enum Trace {
    Running {
        records: u64,
    },
    /// It waits for its tool's stop.
    Over(anyhow::Result<Box<Selection>>),
}

#[derive(Default)]
struct Tracking {
    /// From the recordings before `borrowed`, newest first.
    earlier: Vec<Record>,
    /// Why allocations have gone unseen since it began.
    gap: Option<String>,
}

impl RecordingArbiter {
    pub fn new(own: LiveRecording) -> Self {
        Self { own, restarts: 0, displacement: None, borrowed: None, trace: None, tracking: None, tracked_since_ns: 0 }
    }

    pub fn own_unless_displaced(&self) -> Result<&LiveRecording, JvmError> {
        if self.displacement.is_some() { Err(JvmError::TakenByDdms) } else { Ok(&self.own) }
    }

    pub fn has_own_ended(&self) -> bool {
        self.displacement.map_or_else(|| self.own.has_ended(), |displacement| displacement == Displacement::Unwanted)
    }

    pub fn start_trace(&mut self, settings: TraceSettings, records: u64) -> anyhow::Result<()> {
        let RecordOptions { include, exclude, time, skip_trivial, timing, max_bytes, .. } = self.own.options().clone();
        let defaults = RecordOptions { include, exclude, time, skip_trivial, timing, max_bytes, ..Default::default() };
        let interval = settings.interval_us.map(|us| Duration::from_micros(us.into()).max(SHORTEST_INTERVAL));
        let options = RecordOptions {
            mode: if interval.is_some() { Mode::Sample } else { Mode::Trace },
            interval: interval.unwrap_or(defaults.interval),
            // Only the wall clock tells which events came first, and so which fit the buffer.
            clocks: if settings.clocks() == Clocks::Wall { Clocks::Wall } else { Clocks::Dual },
            count_allocs: settings.counts_allocations(),
            // An event of ours is smaller than a record of version 3.
            buffer: Some(u64::from(settings.effective_buffer_bytes()) + NOTES_BYTES),
            ..defaults
        };
        if self.borrowed.is_some() {
            // A failure is told with the records.
            let _ = self.close();
        }
        self.open(options).inspect_err(|_| self.hand_back())?;
        self.trace = Some(Trace::Running { records });
        self.resume_tracking();
        Ok(())
    }

    pub fn stop_trace(&mut self) -> anyhow::Result<Selection> {
        match self.trace.take().context("no trace is running")? {
            Trace::Over(selection) => selection.map(|selection| *selection),
            Trace::Running { .. } => {
                let selection = self.close();
                self.hand_back();
                selection
            }
        }
    }

    /// Also notices that the JVM has exited, or that someone else has stopped the recording.
    pub fn end_trace_if_full(&mut self) {
        let (Some(Trace::Running { records }), Some(recording)) = (&self.trace, &self.borrowed) else { return };
        let is_full = recording.client().status().is_ok_and(|it| it.state == State::Full || it.calls > *records);
        if is_full || recording.has_ended() {
            let selection = self.stop_trace();
            self.trace = Some(Trace::Over(selection.map(Box::new)));
        }
    }

    pub fn start_tracking(&mut self) -> anyhow::Result<()> {
        if let Err(error) = self.track() {
            self.stop_tracking();
            return Err(error);
        }
        self.tracking = Some(Tracking::default());
        Ok(())
    }

    pub fn stop_tracking(&mut self) {
        self.tracking = None;
        match (&self.trace, self.borrowed.as_ref()) {
            (Some(Trace::Running { .. }), Some(recording)) => {
                let switched = recording.client().choose_allocations(&[], false).map_err(Into::into);
                match switched.and_then(|()| anyhow::Ok(recording.read()?)) {
                    Ok(selection) => {
                        let last_ns = selection.trace().annotations_end_ns(AnnotationKind::Allocation);
                        self.tracked_since_ns = last_ns.map_or(0, |ns| ns + 1);
                    }
                    Err(error) => warn(&format!("DDMS: allocations may be tracked until the trace ends: {error:#}")),
                }
            }
            _ => {
                if let Some(Err(error)) = self.borrowed.take().map(|recording| recording.stop()) {
                    warn(&format!("DDMS: {error:#}"));
                }
                self.hand_back();
            }
        }
    }

    pub fn allocations(&mut self) -> anyhow::Result<Vec<Record>> {
        let Tracking { earlier, gap } = self.tracking.as_ref().context("allocations are not being tracked")?;
        let (Some(recording), None) = (&self.borrowed, gap) else {
            bail!("allocation tracking broke off; switch it off and on again: {}", gap.as_deref().unwrap_or_default());
        };
        let selection = recording.read()?;
        if recording.has_ended() {
            warn("DDMS: the JVM has exited or its recording was stopped, so the allocations end there");
        }
        selection.trace().notes().warnings.iter().for_each(|warning| warn(&format!("DDMS: {warning}")));
        joined(&selection, self.tracked_since_ns, earlier)
    }

    fn open(&mut self, options: RecordOptions) -> anyhow::Result<()> {
        if self.displacement.is_none() {
            let displacement = if self.own.has_ended() { Displacement::Unwanted } else { Displacement::ToRestart };
            self.own.stop()?;
            self.displacement = Some(displacement);
            if displacement == Displacement::ToRestart {
                warn("DDMS: Android's tools take the JVM, so the Dart service's recording ends");
            }
        }
        self.borrowed = Some(self.successor(options)?);
        self.tracked_since_ns = 0;
        Ok(())
    }

    /// Another recording of the JVM, read through the same filters. The one before must be over.
    fn successor(&self, options: RecordOptions) -> anyhow::Result<LiveRecording> {
        live::start(self.own.client().pid(), options, self.own.filters().clone())
    }

    /// Ends the borrowed recording, and keeps its allocations if they are being tracked.
    fn close(&mut self) -> anyhow::Result<Selection> {
        let recording = self.borrowed.take().context("nothing is being recorded")?;
        let selection =
            recording.stop().map_err(Into::into).and_then(|()| recording.read()).map_err(anyhow::Error::from);
        match (&mut self.tracking, &selection) {
            (Some(Tracking { earlier, .. }), Ok(selection)) => {
                *earlier = joined(selection, self.tracked_since_ns, earlier)?
            }
            (Some(Tracking { gap, .. }), Err(error)) => *gap = Some(format!("{error:#}")),
            (None, _) => {}
        }
        selection
    }

    /// With no recording in the JVM, gives it to whoever is next.
    fn hand_back(&mut self) {
        if self.tracking.is_some() {
            return self.resume_tracking();
        }
        if self.displacement.take() == Some(Displacement::ToRestart) {
            match self.successor(self.own.options().clone()) {
                Ok(own) => {
                    self.own = own;
                    self.restarts += 1;
                    warn("DDMS: the Dart service has the JVM again, with a new recording");
                }
                Err(error) => warn(&format!("DDMS: the Dart service cannot have the JVM again: {error:#}")),
            }
        }
    }

    fn resume_tracking(&mut self) {
        if self.tracking.is_some()
            && let Err(error) = self.track()
            && let Some(tracking) = &mut self.tracking
        {
            tracking.gap = Some(format!("{error:#}"));
        }
    }

    /// Probes see every object of the program's own classes. The JVM's events add the JDK's classes and arrays.
    fn track(&mut self) -> anyhow::Result<()> {
        let named = self.own.options().alloc.clone();
        let wants_all = named.is_empty();
        let classes = if wants_all { program_patterns(&self.own.client().classes()?) } else { named };
        if self.borrowed.is_none() {
            let mode = Mode::None;
            let ring = Some(TRACKING_RING_BYTES);
            self.open(RecordOptions { mode, ring, alloc: classes.clone(), ..RecordOptions::default() })?;
        }
        let client = self.own.client();
        match client.choose_allocations(&classes, wants_all) {
            Err(AskError::Refused(reason)) if wants_all => {
                client.choose_allocations(&classes, false)?;
                warn(&format!("DDMS: arrays and objects of the JDK's classes are not tracked: {reason}"));
                Ok(())
            }
            chosen => Ok(chosen?),
        }
    }
}

fn joined(selection: &Selection, since_ns: u64, earlier: &[Record]) -> anyhow::Result<Vec<Record>> {
    Ok(latest_records(selection, since_ns)?.into_iter().chain(earlier.iter().cloned()).take(MAX_RECORDS).collect())
}

/// A few patterns that cover the loaded classes outside the JDK, and those that will be loaded beside them.
fn program_patterns(classes: &[LoadedClass]) -> Vec<String> {
    let is_programs = |name: &&str| !JDK_PACKAGES.iter().any(|package| name.starts_with(package));
    let pattern = |name: &str| match name.splitn(3, '.').collect::<Vec<_>>()[..] {
        [top, second, _] => format!("{top}.{second}.**"),
        [top, _] => format!("{top}.*"),
        _ => "*".to_owned(),
    };
    let patterns = classes.iter().map(|class| class.name.as_str()).filter(is_programs).map(pattern);
    let patterns: BTreeSet<_> = patterns.chain(["*".to_owned()]).collect();
    patterns.into_iter().filter_map(|pattern| parse_alloc(&pattern).ok()).collect()
}
