//! Chrome's trace-event JSON. Slices are pairs of events, because with equal times only their order says how they nest.

use std::io::Write;

use callreel_model::Method;
use serde_json::{Value, json};

use super::{Decimal, Marks, Moment, Process, Timeline, Traits, json, quoted};
use crate::about::About;
use crate::error::Result;
use crate::export::Out;

pub(crate) struct Chrome<'a> {
    out: Out<'a>,
    /// As JSON strings.
    labels: Vec<String>,
    process: Option<u32>,
    has_cpu: bool,
    /// The fields that every event of the thread has.
    place: String,
}

impl<'a> Chrome<'a> {
    pub fn new(mut out: Out<'a>) -> Result<Self> {
        write!(out, r#"{{"traceEvents":["#)?;
        Ok(Self { out, labels: Vec::new(), process: None, has_cpu: false, place: String::new() })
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
    const TRAITS: Traits =
        Traits { viewer: "chrome://tracing", comfortable_events: 3_000_000, max_depth: Some(512), has_details: true };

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

    fn enter(&mut self, frame: u32, at: Moment, is_interpolated: bool) -> Result {
        self.begin_event(",\n{\"ph\":\"B\",", at)?;
        let category = if is_interpolated { r#","cat":"interpolated""# } else { "" };
        Ok(write!(self.out, r#","name":{}{category}}}"#, self.labels[frame as usize])?)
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

    fn finish(mut self, about: &About) -> Result {
        let notes: Vec<_> = about.caveats.iter().map(|caveat| &caveat.message).collect();
        let other = json(&json!({"source": about.title, "notes": notes}));
        writeln!(self.out, "\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":{other}}}")?;
        Ok(self.out.flush()?)
    }
}
