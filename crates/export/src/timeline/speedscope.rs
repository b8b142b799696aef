//! speedscope's own JSON: an evented profile for each thread.

use std::io::Write;

use callreel_model::Method;
use serde_json::{Value, json};

use super::{Marks, Moment, Origin, Process, Timeline, Traits, json, quoted};
use crate::about::About;
use crate::error::Result;
use crate::writer::Out;

pub(crate) struct Speedscope<'a> {
    out: Out<'a>,
    frames: Vec<Value>,
    /// What follows a thread's name, which is the only free text that the viewer shows.
    suffix: String,
    has_profiles: bool,
    /// The times of the thread's first and latest event.
    span: Option<(u64, u64)>,
}

impl<'a> Speedscope<'a> {
    pub fn new(mut out: Out<'a>) -> Result<Self> {
        write!(out, r#"{{"$schema":"https://www.speedscope.app/file-format-schema.json","profiles":["#)?;
        Ok(Self { out, frames: Vec::new(), suffix: String::new(), has_profiles: false, span: None })
    }

    fn event(&mut self, kind: char, frame: u32, ns: u64) -> Result {
        let separator = if self.span.is_some() { "," } else { "" };
        self.span.get_or_insert((ns, ns)).1 = ns;
        Ok(write!(self.out, "{separator}\n{{\"type\":\"{kind}\",\"frame\":{frame},\"at\":{ns}}}")?)
    }
}

impl Timeline for Speedscope<'_> {
    const TRAITS: Traits = Traits {
        viewer: "speedscope",
        comfortable_events: 5_000_000,
        max_depth: None,
        has_details: false,
        has_arguments: false,
        is_added_up: true,
    };

    fn define(&mut self, label: &str, method: &Method) {
        self.frames.push(match &method.source[..] {
            "" => json!({"name": label}),
            file => json!({"name": label, "file": file}),
        });
    }

    fn begin_process(&mut self, process: &Process) -> Result {
        let origin = if process.is_later { format!(" in {}", process.name) } else { String::new() };
        self.suffix = format!("{origin} ({})", process.tags.join("; "));
        Ok(())
    }

    fn begin_thread(&mut self, _: u32, name: &str) -> Result {
        let separator = if std::mem::replace(&mut self.has_profiles, true) { "," } else { "" };
        let name = quoted(&format!("{name}{}", self.suffix));
        writeln!(self.out, "{separator}")?;
        Ok(write!(self.out, r#"{{"type":"evented","name":{name},"unit":"nanoseconds","events":["#)?)
    }

    fn enter(&mut self, frame: u32, at: Moment, _: Origin) -> Result {
        self.event('O', frame, at.ns)
    }

    fn exit(&mut self, frame: u32, at: Moment, _: Marks) -> Result {
        self.event('C', frame, at.ns)
    }

    fn end_thread(&mut self) -> Result {
        let (start, end) = self.span.take().unwrap_or_default();
        Ok(write!(self.out, "\n],\"startValue\":{start},\"endValue\":{end}}}")?)
    }

    fn finish(mut self, about: &About) -> Result {
        let notes: Vec<_> = about.caveats.iter().map(|caveat| &caveat.message).collect();
        let name = quoted(&about.title);
        let notes = json(&json!(notes));
        let frames = json(&self.frames.into());
        writeln!(self.out, "],\n\"name\":{name},\"exporter\":\"callreel\",\"notes\":{notes},")?;
        writeln!(self.out, r#""shared":{{"frames":{frames}}}}}"#)?;
        Ok(self.out.flush()?)
    }
}
