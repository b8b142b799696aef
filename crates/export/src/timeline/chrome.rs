//! Chrome's trace-event JSON. Slices are pairs of events, because with equal times only their order says how they nest.

use std::io::Write;

use callreel_model::Method;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Decimal, Marks, Moment, Origin, Process, Timeline, Traits, json, quoted};
use crate::about::About;
use crate::error::Result;
use crate::writer::Out;

pub(crate) struct Chrome<'a> {
    out: Out<'a>,
    /// As JSON strings.
    labels: Vec<String>,
    process: Option<u32>,
    has_cpu: bool,
    /// The fields that every event of the thread has.
    place: String,
    /// The samples' stacks, each as its caller and its frame.
    stacks: IndexSet<(Option<usize>, u32), RandomState>,
    /// As JSON objects. They follow the events.
    samples: Vec<String>,
}

impl<'a> Chrome<'a> {
    pub fn new(mut out: Out<'a>) -> Result<Self> {
        write!(out, r#"{{"traceEvents":["#)?;

        Ok(Self {
            out,
            labels: Default::default(),
            process: Default::default(),
            has_cpu: Default::default(),
            place: Default::default(),
            stacks: Default::default(),
            samples: Default::default(),
        })
    }

    fn write_samples(&mut self) -> Result {
        let stacks = self.stacks.iter().enumerate().map(|(id, (caller, frame))| {
            let parent = caller.map(|caller| format!(r#","parent":"{caller}""#)).unwrap_or_default();
            format!(r#""{id}":{{"category":"sampled","name":{}{parent}}}"#, self.labels[*frame as usize])
        });
        write!(self.out, "\"stackFrames\":{{\n{}}},\n", stacks.collect::<Vec<_>>().join(",\n"))?;
        Ok(write!(self.out, "\"samples\":[\n{}],\n", self.samples.join(",\n"))?)
    }

    fn begin_event(&mut self, start: &str, at: Moment) -> Result {
        self.out.write_all(start.as_bytes())?;
        self.out.write_all(self.place.as_bytes())?;
        write!(self.out, "{}", Decimal::<3>(at.ns))?;
        if self.has_cpu {
            write!(self.out, r#","tts":{}"#, Decimal::<3>(at.cpu_ns))?;
        }
        Ok(())
    }
}

impl Timeline for Chrome<'_> {
    // chrome://tracing refuses JSON of over 256 MB.
    const TRAITS: Traits = Traits {
        viewer: "chrome://tracing",
        comfortable_events: 3_000_000,
        max_depth: Some(512),
        has_details: true,
        has_arguments: false,
        is_added_up: false,
    };

    fn define(&mut self, label: &str, _: &Method) {
        self.labels.push(quoted(label));
    }

    fn begin_process(&mut self, process: &Process) -> Result {
        let separator = if self.process.replace(process.id).is_some() { "," } else { "" };
        let event = |name, args| json(&json!({"ph": "M", "pid": process.id, "name": name, "args": args}));
        let name = event("process_name", json!({"name": process.name}));
        let labels = event("process_labels", json!({"labels": process.tags.join(", ")}));
        self.has_cpu = process.has_cpu;
        Ok(write!(self.out, "{separator}\n{name},\n{labels}")?)
    }

    fn begin_thread(&mut self, id: u32, name: &str) -> Result {
        self.place = format!(r#""pid":{},"tid":{id},"ts":"#, self.process.unwrap_or(0));
        let event = json!({"ph": "M", "pid": self.process, "tid": id, "name": "thread_name", "args": {"name": name}});
        Ok(write!(self.out, ",\n{}", json(&event))?)
    }

    fn enter(&mut self, frame: u32, at: Moment, origin: Origin) -> Result {
        self.begin_event(",\n{\"ph\":\"B\",", at)?;
        write!(self.out, r#","name":{}"#, self.labels[frame as usize])?;
        if let Some(category) = origin.category() {
            write!(self.out, r#","cat":"{category}""#)?;
        }
        Ok(self.out.write_all(b"}")?)
    }

    fn exit(&mut self, _: u32, at: Moment, marks: Marks) -> Result {
        self.begin_event(",\n{\"ph\":\"E\",", at)?;
        if marks.names().next().is_some() {
            write!(self.out, r#","args":{}"#, Value::from_iter(marks.names().map(|name| (name, true))))?;
        }
        Ok(self.out.write_all(b"}")?)
    }

    fn end_thread(&mut self) -> Result {
        Ok(())
    }

    fn sample(&mut self, thread: u32, at_ns: u64, weight_ns: u64, frames: &[u32]) -> Result {
        let stack = frames.iter().fold(None, |caller, frame| Some(self.stacks.insert_full((caller, *frame)).0));
        let at = Decimal::<3>(at_ns);
        let weight = Decimal::<3>(weight_ns);
        let sample =
            |stack| format!(r#"{{"tid":{thread},"ts":{at},"name":"running","sf":"{stack}","weight":{weight}}}"#);
        self.samples.extend(stack.map(sample));
        Ok(())
    }

    fn finish(mut self, about: &About) -> Result {
        let notes: Vec<_> = about.caveats.iter().map(|caveat| &caveat.message).collect();
        let other = json(&json!({"source": about.title, "notes": notes}));
        writeln!(self.out, "\n],")?;
        if !self.samples.is_empty() {
            self.write_samples()?;
        }
        writeln!(self.out, "\"displayTimeUnit\":\"ns\",\n\"otherData\":{other}}}")?;
        Ok(self.out.flush()?)
    }
}
