//! The labels, the values and the waits of one thread's calls, as the arguments of their slices.

use callreel_analysis::values::CallValues;
use callreel_analysis::{Joiner, Selection, WaitTotals, Waits};
use callreel_model::note::{Span, Wait};
use callreel_model::{Call, Exit, ThreadId};
use callreel_source::SourceError;
use serde_json::Value;

pub(crate) type Argument = (String, Value);

pub(super) struct Arguments<'a> {
    joiner: Joiner<'a>,
    waits: Waits<'a>,
    next_wait: Option<Wait>,
    latest_ns: u64,
    /// For each open call: when it began, and its own waits.
    open: Vec<(u64, WaitTotals)>,
}

impl<'a> Arguments<'a> {
    pub fn new(selection: &'a Selection, thread: ThreadId) -> Result<Self, SourceError> {
        let mut waits = selection.plain_waits(thread);
        let next_wait = waits.next_ending_from(selection.filters().from_ns.unwrap_or(0))?;
        Ok(Self { joiner: Joiner::new(selection, thread, 0)?, waits, next_wait, latest_ns: 0, open: Vec::new() })
    }

    /// A label goes to each outermost call under it, which is its own if that is traced.
    pub fn enter(&mut self, call: &Call) -> Result<Vec<Argument>, SourceError> {
        self.advance(call.entered.wall_ns)?;
        let caller_ns = self.open.last().map(|(entered_ns, _)| *entered_ns);
        self.open.push((call.entered.wall_ns, WaitTotals::default()));
        let capture = self.joiner.enter(call)?.capture;
        let mut arguments = Vec::new();
        for label in self.joiner.labels().filter(|label| caller_ns.is_none_or(|ns| ns < label.span.start_ns)) {
            arguments.push((label.kind.name().to_owned(), Value::from(&*label.text)));
            arguments.extend(label.raw.as_deref().map(|raw| (format!("raw_{}", label.kind.name()), raw.into())));
        }
        if let Some(values) = capture.as_ref().map(CallValues::from) {
            arguments.extend(values.named_arguments().map(|(name, value)| (format!("argument_{name}"), value.clone())));
            arguments.extend(values.exception_text().map(|text| ("thrown".to_owned(), text.into())));
            arguments.extend(values.result.map(|result| ("result".to_owned(), result)));
        }
        Ok(arguments)
    }

    pub fn exit(&mut self, exit: &Exit) -> Result<Vec<Argument>, SourceError> {
        self.advance(exit.at.wall_ns)?;
        let (_, waits) = self.open.pop().unwrap_or_default();
        Ok(waits.by_kind().map(|(kind, ns)| (format!("{}_wait_ns", kind.name()), ns.into())).collect())
    }

    fn advance(&mut self, now_ns: u64) -> Result<(), SourceError> {
        while let Some(wait) = self.next_wait.filter(|wait| wait.span.start_ns < now_ns) {
            let part = Span::between(wait.span.start_ns.max(self.latest_ns), wait.span.end_ns().min(now_ns));
            if let Some((_, waits)) = self.open.last_mut() {
                waits.add(wait.kind, part.duration_ns);
            }
            if wait.span.end_ns() > now_ns {
                break;
            }
            self.next_wait = self.waits.next_ending_from(0)?;
        }
        self.latest_ns = now_ns;
        Ok(())
    }
}
