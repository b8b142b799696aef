//! `callreel dump`: the file's own events in its own order, in the text form of ART's trace tests.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use callreel_analysis::{Selection, TriggeringCall};
use callreel_model::{Action, Call, ExitMatch, Method, MethodIndex, StackTracker, ThreadIndex};
use callreel_source::RawEvent;
use serde_json::json;

use crate::output::progress::ProgressBar;
use crate::output::text::Plain;
use crate::output::{self, json};
use crate::reading::{Overview, ReaderArgs};

#[derive(clap::Args)]
pub struct Args {
    /// A trace, which may be compressed; - reads stdin
    file: PathBuf,
    /// Keep only the events whose "class method signature source" contains this text
    #[arg(long, value_name = "TEXT")]
    method: Option<String>,
    /// Hide static initialisers and ReferenceQueue.add with all that they call, which differ from run to run
    #[arg(long)]
    stable: bool,
    /// Print JSON, with each event's times
    #[arg(long, conflicts_with = "compensate")]
    json: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

/// What the options make of one method.
struct Rule {
    /// As it is printed.
    text: String,
    passes: bool,
    is_focus: bool,
    is_unstable: bool,
}

/// One thread's open calls, and how many of them are of each sort.
#[derive(Default)]
struct OpenCalls {
    name: String,
    stack: StackTracker,
    shown: usize,
    focus: usize,
    unstable: usize,
}

struct Dump<'a> {
    selection: &'a Selection,
    rules: Vec<Rule>,
    /// `None` for threads that were not chosen.
    threads: Vec<Option<OpenCalls>>,
    trigger: Option<TriggeringCall<'a>>,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.reader.idle = true;
    let selection = args.reader.open(&args.file, &ProgressBar::default())?;
    selection.require_timeline("dump")?;
    let overview = Overview::of(&selection);
    let mut out = output::stdout();
    let mut dump = Dump::new(&selection, &args);
    if args.json {
        write!(out, "{{\"trace\":")?;
        json::value(&mut out, &overview.json())?;
        write!(out, ",\n\"events\":[")?;
    } else {
        writeln!(out, "version={:x}", selection.trace().facts().version)?;
    }
    let mut separator = "";
    selection.trace().raw_events(|event| {
        match dump.follow(event) {
            Some((depth, method)) if args.json => {
                writeln!(out, "{}", std::mem::replace(&mut separator, ","))?;
                dump.write_json(&mut out, event, depth, method)?;
            }
            Some((depth, method)) => dump.write_line(&mut out, event, depth, method)?,
            None => {}
        }
        anyhow::Ok(())
    })?;
    out.write_all(if args.json { b"\n]}\n" } else { b"" })?;
    out.flush()?;
    if !args.json {
        overview.warn();
    }
    Ok(ExitCode::SUCCESS)
}

impl<'a> Dump<'a> {
    fn new(selection: &'a Selection, args: &Args) -> Self {
        let trace = selection.trace();
        let rules = (0..trace.methods().len() as u32).map(MethodIndex).map(|index| {
            let Method { class, name, signature, source } = &**selection.method(selection.translate(index));
            let text = format!("{class} {name} {signature} {source}");
            Rule {
                passes: !selection.is_hidden(index) && args.method.as_ref().is_none_or(|wanted| text.contains(wanted)),
                is_focus: selection.is_focus(index) || args.reader.focus.is_empty(),
                is_unstable: args.stable
                    && (name == "<clinit>" || (class == "java.lang.ref.ReferenceQueue" && name == "add")),
                text: Plain(&text).to_string(),
            }
        });
        let threads = trace.threads().iter().map(|_| None).collect();
        let mut dump = Self { selection, rules: rules.collect(), threads, trigger: selection.triggering_call() };
        for &thread in selection.threads() {
            let mut open =
                OpenCalls { name: Plain(&selection.thread(thread).name).to_string(), ..OpenCalls::default() };
            for &method in trace.inherited(thread) {
                open.enter(method, &dump.rules);
            }
            dump.threads[thread.get()] = Some(open);
        }
        dump
    }

    /// Returns the event's depth and method if it is to be shown.
    fn follow(&mut self, RawEvent { thread, action, method, at }: RawEvent) -> Option<(usize, MethodIndex)> {
        let open = self.threads[thread.get()].as_mut()?;
        let rules = &self.rules;
        let shown = match (action, method) {
            (Action::Enter, Some(method)) => open.enter(method, rules),
            _ => match open.stack.match_exit(method) {
                ExitMatch::Open { above } => (0..=above).map(|_| open.exit(rules)).last()?,
                ExitMatch::Stray | ExitMatch::BeforeTrace => {
                    open.enter(method?, rules);
                    open.exit(rules)
                }
            },
        };
        let filters = self.selection.filters();
        let time = at.main_ns(self.selection.trace().facts().clocks);
        let shown = shown.filter(|_| self.selection.has_label_at(self.selection.thread(thread).id, at.wall_ns));
        shown.filter(|_| (filters.from_ns.unwrap_or(0)..=filters.until_ns.unwrap_or(u64::MAX)).contains(&time))
    }

    fn write_line(&self, out: &mut impl Write, event: RawEvent, depth: usize, method: MethodIndex) -> io::Result<()> {
        const DOTS: [u8; 256] = [b'.'; 256];
        (0..depth).step_by(DOTS.len()).try_for_each(|done| out.write_all(&DOTS[..DOTS.len().min(depth - done)]))?;
        let arrow = [">> ", "<< ", "<<E ", "?? "][event.action as usize];
        let end = if self.is_triggering(event, method) { " [trigger]\n" } else { "\n" };
        let parts = [arrow, self.thread_name(event.thread), " ", &self.rules[method.get()].text, end];
        parts.iter().try_for_each(|part| out.write_all(part.as_bytes()))
    }

    fn write_json(&self, out: &mut impl Write, event: RawEvent, depth: usize, method: MethodIndex) -> io::Result<()> {
        let is_triggering = self.is_triggering(event, method);
        let method = self.selection.method(self.selection.translate(method));
        let thread = self.selection.thread(event.thread);
        let clocks = self.selection.clocks();
        let has_times = self.selection.trace().facts().has_times;
        let action = ["enter", "return", "unwind", "unknown"][event.action as usize];
        let mut row = json!({
            "thread": thread.name, "thread_id": thread.id.0, "action": action, "depth": depth,
            "class": method.class, "name": method.name, "signature": method.signature,
            "wall_ns": (has_times && clocks.has_wall()).then_some(event.at.wall_ns),
            "cpu_ns": (has_times && clocks.has_cpu()).then_some(event.at.cpu_ns),
        });
        if is_triggering {
            row["trigger"] = true.into();
        }
        json::value(out, &row)
    }

    /// Whether this is the entry or the exit of the call for which a ring was saved.
    fn is_triggering(&self, RawEvent { thread, action, at, .. }: RawEvent, method: MethodIndex) -> bool {
        self.trigger.is_some_and(|call| {
            let wanted_ns = if action == Action::Enter { call.note.span.start_ns } else { call.end_ns() };
            (call.thread, call.method) == (Some(thread), self.selection.translate(method))
                && at.main_ns(self.selection.trace().facts().clocks) == wanted_ns
        })
    }

    fn thread_name(&self, thread: ThreadIndex) -> &str {
        self.threads[thread.get()].as_ref().map_or("", |open| &open.name)
    }
}

impl OpenCalls {
    fn enter(&mut self, method: MethodIndex, rules: &[Rule]) -> Option<(usize, MethodIndex)> {
        let rule = &rules[method.get()];
        self.stack.push(Call { method, ..Call::default() });
        self.focus += usize::from(rule.is_focus);
        self.unstable += usize::from(rule.is_unstable);
        self.shown += usize::from(self.shows(rule));
        self.shows(rule).then_some((self.shown, method))
    }

    fn exit(&mut self, rules: &[Rule]) -> Option<(usize, MethodIndex)> {
        let method = self.stack.pop()?.method;
        let rule = &rules[method.get()];
        let shown = self.shows(rule).then_some((self.shown, method));
        self.shown -= usize::from(shown.is_some());
        self.focus -= usize::from(rule.is_focus);
        self.unstable -= usize::from(rule.is_unstable);
        shown
    }

    /// Whether the innermost call is shown, given its rule.
    fn shows(&self, rule: &Rule) -> bool {
        rule.passes && self.focus > 0 && self.unstable == 0
    }
}
