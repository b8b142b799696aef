//! Firefox Profiler's processed format. It knows only samples, so the time between two events is one sample that
//! weighs as much as it lasts. The `fxprof-processed-profile` crate is no help: its weights are whole milliseconds, and
//! it keeps every sample in memory.

use std::io::Write;

use callreel_model::Method;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Decimal, Marks, Moment, Origin, Process, Timeline, Traits, json};
use crate::about::About;
use crate::error::Result;
use crate::spool::Spool;
use crate::writer::Out;

/// The last version whose tables are per thread. The viewer upgrades old versions as it loads them.
const FORMAT_VERSION: u32 = 55;
const INTERVAL_PHASE: u32 = 1;
/// After the first, one for each [`Origin`].
const CATEGORIES: [(&str, &str); 4] =
    [("Other", "grey"), ("Method", "blue"), ("Interpolated times", "lightblue"), ("Sampled times", "green")];

pub(crate) struct Firefox<'a> {
    out: Out<'a>,
    /// Each frame's label and source file.
    frames: Vec<(String, String)>,
    process: (u32, String),
    has_threads: bool,
    /// The samples' stacks go straight out, and these two columns follow them.
    times: Spool,
    weights: Spool,
    thread: Thread,
}

#[derive(Default)]
struct Thread {
    id: u32,
    name: String,
    /// The methods that it uses, by their frame numbers.
    functions: IndexSet<u32, RandomState>,
    /// Positions in `functions`. The viewer adds up a function's frames, whatever their categories.
    frames: IndexSet<(usize, Origin), RandomState>,
    /// Each stack's caller, and its position in `frames`.
    stacks: IndexSet<(Option<usize>, usize), RandomState>,
    stack: Option<usize>,
    first_ns: u64,
    latest_ns: Option<u64>,
    samples: u64,
    /// The start and end of the triggering call, which becomes a marker.
    triggers: Vec<(u64, u64)>,
}

impl<'a> Firefox<'a> {
    pub fn new(mut out: Out<'a>) -> Result<Self> {
        write!(out, r#"{{"libs":[],"threads":["#)?;

        Ok(Self {
            out,
            frames: Default::default(),
            process: Default::default(),
            has_threads: Default::default(),
            times: Spool::new()?,
            weights: Spool::new()?,
            thread: Default::default(),
        })
    }

    /// Gives the time since the latest event to the current stack.
    fn advance(&mut self, ns: u64) -> Result {
        match self.thread.latest_ns.replace(ns) {
            Some(latest) if latest < ns => return self.sample(latest, ns - latest),
            Some(_) => {}
            None => self.thread.first_ns = ns,
        }
        Ok(())
    }

    fn sample(&mut self, at_ns: u64, length_ns: u64) -> Result {
        let separator = if self.thread.samples > 0 { "," } else { "" };
        self.thread.samples += 1;
        match self.thread.stack {
            Some(stack) => write!(self.out, "{separator}{stack}")?,
            None => write!(self.out, "{separator}null")?,
        }
        let weight_ns = if self.thread.stack.is_some() { length_ns } else { 0 };
        self.times.write(|out| write!(out, "{separator}{}", Decimal::<6>(at_ns)))?;
        self.weights.write(|out| write!(out, "{separator}{}", Decimal::<6>(weight_ns)))
    }

    /// Each function has two strings, at twice its position.
    fn tables(&self) -> Value {
        let Thread { id, name, functions, frames, stacks, first_ns, .. } = &self.thread;
        let length = functions.len();
        let all = |value: Value| vec![value; length];
        let all_frames = |value: Value| vec![value; frames.len()];
        let names = || functions.iter().map(|frame| &self.frames[*frame as usize]);
        let files = names().enumerate().map(|(at, (_, file))| (!file.is_empty()).then_some(2 * at + 1));
        let triggers = &self.thread.triggers;
        let each = |cell: &dyn Fn((u64, u64)) -> Value| Value::from_iter(triggers.iter().copied().map(cell));
        json!({
            "name": name, "tid": id, "pid": self.process.0.to_string(), "processName": self.process.1,
            "processType": "default", "isMainThread": false, "processStartupTime": 0, "processShutdownTime": null,
            "registerTime": *first_ns as f64 / 1e6, "unregisterTime": null, "pausedRanges": [],
            "stringArray": Value::from_iter(names().flat_map(|(label, file)| [&label[..], &file[..]]).chain(["trigger"])),
            "stackTable": {
                "length": stacks.len(),
                "prefix": Value::from_iter(stacks.iter().map(|(caller, _)| *caller)),
                "frame": Value::from_iter(stacks.iter().map(|(_, frame)| *frame)),
            },
            "frameTable": {
                "length": frames.len(), "func": Value::from_iter(frames.iter().map(|(function, _)| *function)),
                "category": Value::from_iter(frames.iter().map(|(_, origin)| 1 + *origin as usize)),
                "subcategory": all_frames(0.into()), "address": all_frames((-1).into()),
                "inlineDepth": all_frames(0.into()), "innerWindowID": all_frames(0.into()),
                "nativeSymbol": all_frames(Value::Null), "line": all_frames(Value::Null),
                "column": all_frames(Value::Null),
            },
            "funcTable": {
                "length": length, "name": Value::from_iter((0..length).map(|at| 2 * at)),
                "fileName": Value::from_iter(files), "isJS": all(false.into()), "relevantForJS": all(false.into()),
                "resource": all((-1).into()), "lineNumber": all(Value::Null), "columnNumber": all(Value::Null),
            },
            "resourceTable": {"length": 0, "lib": [], "name": [], "host": [], "type": []},
            "nativeSymbols": {"length": 0, "address": [], "functionSize": [], "libIndex": [], "name": []},
            "markers": {
                "length": triggers.len(), "name": each(&|_| (2 * length).into()), "category": each(&|_| 0.into()),
                "phase": each(&|_| INTERVAL_PHASE.into()), "data": each(&|_| Value::Null),
                "startTime": each(&|(start, _)| (start as f64 / 1e6).into()),
                "endTime": each(&|(_, end)| (end as f64 / 1e6).into()),
            },
        })
    }
}

impl Timeline for Firefox<'_> {
    const TRAITS: Traits = Traits {
        viewer: "Firefox Profiler",
        comfortable_events: 10_000_000,
        max_depth: None,
        has_details: false,
        has_arguments: false,
        is_added_up: true,
    };

    fn define(&mut self, label: &str, method: &Method) {
        self.frames.push((label.to_owned(), method.source.clone()));
    }

    fn begin_process(&mut self, process: &Process) -> Result {
        self.process = (process.id, process.name.to_owned());
        Ok(())
    }

    fn begin_thread(&mut self, id: u32, name: &str) -> Result {
        self.thread = Thread { id, name: name.to_owned(), ..Thread::default() };
        let separator = if std::mem::replace(&mut self.has_threads, true) { "," } else { "" };
        writeln!(self.out, "{separator}")?;
        Ok(write!(self.out, r#"{{"samples":{{"weightType":"tracing-ms","stack":["#)?)
    }

    fn enter(&mut self, frame: u32, at: Moment, origin: Origin) -> Result {
        self.advance(at.ns)?;
        let (function, _) = self.thread.functions.insert_full(frame);
        let (frame, _) = self.thread.frames.insert_full((function, origin));
        self.thread.stack = Some(self.thread.stacks.insert_full((self.thread.stack, frame)).0);
        Ok(())
    }

    fn exit(&mut self, _: u32, at: Moment, marks: Marks) -> Result {
        self.thread.triggers.extend(marks.trigger.map(|entered| (entered.ns, at.ns)));
        self.advance(at.ns)?;
        self.thread.stack = self.thread.stack.and_then(|stack| self.thread.stacks[stack].0);
        Ok(())
    }

    fn end_thread(&mut self) -> Result {
        // A sample is drawn up to the next one, so the last call needs one after it.
        self.sample(self.thread.latest_ns.unwrap_or(0), 0)?;
        write!(self.out, "],\n\"time\":[")?;
        self.times.drain_into(&mut self.out)?;
        write!(self.out, "],\n\"weight\":[")?;
        self.weights.drain_into(&mut self.out)?;
        // The tables continue the thread's object.
        let tables = json(&self.tables());
        Ok(write!(self.out, "],\"length\":{}}},\n{}", self.thread.samples, &tables[1..])?)
    }

    fn finish(mut self, about: &About) -> Result {
        let entry = |label: &str, value: &str| json!({"label": label, "format": "string", "value": value});
        let notes = about.caveats.iter().map(|caveat| entry(caveat.kind.name(), &caveat.message));
        let entries = Value::from_iter([entry("clock", about.clock_name())].into_iter().chain(notes));
        let meta = json!({
            "version": 24, "preprocessedProfileVersion": FORMAT_VERSION, "product": about.one_line(&about.title),
            "importedFrom": "callreel", "interval": 0.001, "startTime": 0, "processType": 0, "symbolicated": true,
            "usesOnlyOneStackType": true, "sourceCodeIsNotOnSearchfox": true, "keepProfileThreadOrder": true,
            "categories": CATEGORIES.map(|(name, color)| json!({"name": name, "color": color, "subcategories": ["Other"]})),
            "markerSchema": [], "extra": [{"label": "callreel", "entries": entries}],
        });
        writeln!(self.out, "],\n\"meta\":{}}}", json(&meta))?;
        Ok(self.out.flush()?)
    }
}
