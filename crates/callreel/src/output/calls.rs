//! One call with its labels and values, as `calls` and `watch` print it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use callreel_analysis::text::short_name;
use callreel_analysis::units::{counted, duration};
use callreel_analysis::values::{CallValues, readable};
use callreel_analysis::{ListedCall, Selection};
use callreel_control::WatchedCall;
use serde::Serialize;

use super::text::Plain;

#[derive(Serialize)]
pub struct CallRow {
    /// Within its thread. Null for a call that has a label and no events.
    id: Option<u64>,
    thread: String,
    class: String,
    name: String,
    signature: String,
    /// It is no call, and `arguments` are the variables at this line.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    pub start_ns: u64,
    pub wall_ns: u64,
    /// By kind.
    labels: BTreeMap<&'static str, String>,
    #[serde(flatten)]
    values: CallValues,
    threw: bool,
    partial: bool,
    /// Null in `watch`.
    thread_id: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    raw_labels: BTreeMap<&'static str, String>,
    /// How many matching calls before it a limit has left without values.
    pub skipped_before: u64,
}

impl CallRow {
    pub fn of_trace(selection: &Selection, call: &ListedCall) -> Self {
        let method = call.method.map(|method| selection.method(method).as_ref().clone()).unwrap_or_default();
        let raw = call.labels.iter().filter_map(|label| Some((label.kind.name(), label.raw.clone()?)));
        Self {
            id: call.id.map(|id| id.0),
            thread: selection.trace().thread_name(call.thread).into_owned(),
            class: method.class,
            name: method.name,
            signature: method.signature,
            line: call.capture.as_ref().and_then(|capture| capture.line),
            start_ns: call.span.start_ns,
            wall_ns: call.span.duration_ns,
            labels: call.labels.iter().map(|label| (label.kind.name(), label.text.to_string())).collect(),
            values: call.capture.as_ref().map(CallValues::from).unwrap_or_default(),
            threw: call.threw,
            partial: call.partial,
            thread_id: Some(call.thread.0),
            raw_labels: raw.collect(),
            skipped_before: call.capture.as_ref().map_or(0, |capture| capture.skipped_before),
        }
    }

    /// `id` counts the calls that have been printed.
    pub fn of_jvm(id: u64, call: WatchedCall) -> Self {
        Self {
            id: Some(id),
            thread: call.thread,
            class: call.class,
            name: call.name,
            signature: call.signature,
            line: call.line,
            start_ns: call.start_ns,
            wall_ns: call.wall_ns,
            labels: call.labels.into_iter().map(|(kind, text)| (kind.name(), text)).collect(),
            values: CallValues::parse(&call.arguments, call.result.as_deref(), call.exception.as_deref()),
            threw: call.exception.is_some(),
            partial: false,
            thread_id: None,
            raw_labels: BTreeMap::new(),
            skipped_before: call.skipped_before,
        }
    }

    pub fn write_titles(out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{:>8}  {:>8}  call", "at", "took")
    }

    /// A line for the call, and one below it for each label.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        const INDENT: usize = 22;
        if self.skipped_before > 0 {
            writeln!(out, "{:INDENT$}({})", "", skipped(self.skipped_before))?;
        }
        let outcome = match (self.values.exception_text(), &self.values.result) {
            (Some(exception), _) => format!(" threw {exception}"),
            (None, _) if self.threw => " threw".to_owned(),
            (None, result) => result.as_ref().map(|result| format!(" = {}", readable(result))).unwrap_or_default(),
        };
        let arguments = self.values.arguments.as_ref().map(|_| format!("({})", self.values.arguments_text()));
        let call = format!(
            "{}{}{}{outcome}",
            short_name(&format!("{}.{}", self.class, self.name)),
            self.line.map_or(String::new(), |line| format!(":{line} ")),
            arguments.unwrap_or_default()
        );
        let took = format!("{}{}", if self.partial { "≥" } else { "" }, duration(self.wall_ns));
        let took = if self.line.is_some() { "" } else { &took };
        writeln!(out, "{:>8}  {took:>8}  {}  [{}]", duration(self.start_ns), Plain(&call), Plain(&self.thread))?;
        for (kind, text) in &self.labels {
            writeln!(out, "{:INDENT$}{}", "", Plain(self.raw_labels.get(kind).unwrap_or(text)))?;
        }
        Ok(())
    }
}

pub fn skipped(calls: u64) -> String {
    format!("{} not captured: the limit is 10,000 at once, and then 1,000 a second", counted(calls, "matching call"))
}
