//! What the flags ask of an Android runtime, and the file in which its answer ends.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use callreel_analysis::units::{counted, size};
use callreel_android::ddms::TraceSettings;
use callreel_control::{RecordOptions, Runtime};
use callreel_model::Pattern;
use callreel_model::note::AnnotationKind;
use callreel_model::note::Mode;
use callreel_source::Trace;

use crate::output::file::OutputFile;
use crate::output::shell::{shown, suggestion};
use crate::output::warn;

/// The runtime takes the size as an `int`, and the activity manager in whole megabytes.
const MOST_BUFFER_BYTES: u64 = 2047 << 20;

pub struct Job {
    /// `None` if only allocations are wanted.
    pub trace: Option<TraceSettings>,
    /// Each `--alloc`: the pattern for its elements, and its number of brackets. `None` takes everything.
    alloc: Vec<Option<(Pattern, usize)>>,
    pub length: Option<Duration>,
    pub path: PathBuf,
    output: OutputFile,
}

impl Job {
    /// Nothing has been started yet if this fails. `target` is the flag that names the app.
    pub fn new(target: &str, path: &Path, options: &RecordOptions, length: Option<Duration>) -> anyhow::Result<Self> {
        check(target, options)?;
        let interval_us = (options.mode == Mode::Sample).then(|| i32::try_from(options.interval.as_micros()));
        let settings = TraceSettings {
            buffer_bytes: options.buffer.unwrap_or(0) as u32,
            flags: TraceSettings::flags_for(options.clocks, options.count_allocs),
            interval_us: interval_us
                .transpose()
                .ok()
                .context("Android's --interval ends at 35 minutes")?
                .map(|us| us as u32),
        };
        let wanted = |text: &String| {
            let element = text.trim_end_matches("[]");
            let pattern = element.parse::<Pattern>();
            pattern.map(|pattern| (text != "**").then_some((pattern, text.len() - element.len())))
        };
        let output = OutputFile::create(path).with_context(|| format!("cannot write the trace to {path:?}"))?;
        ensure!(!output.is_terminal(), "a trace is not for a terminal; give -o a file");
        Ok(Self {
            trace: (options.mode != Mode::None).then_some(settings),
            alloc: options.alloc.iter().map(wanted).collect::<Result<_, _>>()?,
            length,
            path: path.to_owned(),
            output,
        })
    }

    pub fn wants_allocations(&self) -> bool {
        !self.alloc.is_empty()
    }

    pub fn wants_class(&self, class: &str) -> bool {
        let element = class.trim_end_matches("[]");
        let matches = |(pattern, brackets): &(Pattern, usize)| {
            *brackets == class.len() - element.len() && pattern.is_class(element)
        };
        self.alloc.iter().any(|wanted| wanted.as_ref().is_none_or(matches))
    }

    /// Copies the trace to its place, and says what it holds. Even one that we cannot read is kept.
    pub fn deliver(mut self, mut trace: File, app: &str) -> anyhow::Result<()> {
        let name = shown(&self.path);
        let is_stream = self.output.is_stream();
        let copied = trace.rewind().and_then(|()| io::copy(&mut trace.by_ref(), self.output.file()));
        let bytes = copied.and_then(|bytes| self.output.commit().map(|()| bytes));
        // Not as a cause, or a reader that has closed the pipe would count as a success.
        let bytes = bytes.map_err(|error| anyhow::anyhow!("cannot write the trace to {name}: {error}"))?;
        trace.rewind()?;
        let trace = Trace::from_file(&name, trace).context("what the app sent has been saved, but cannot be read")?;
        let facts = trace.facts();
        let allocations = trace.annotation_count(AnnotationKind::Allocation);
        let is_sampled = self.trace.is_some_and(|settings| settings.interval_us.is_some()) || facts.is_sampled();
        let amounts = [
            self.trace.filter(|_| !is_sampled).map(|_| counted(facts.calls, "call")),
            self.trace
                .filter(|_| is_sampled)
                .map(|_| format!("samples of {}", counted(trace.threads().len() as u64, "thread"))),
            (!self.alloc.is_empty()).then(|| counted(allocations, "allocation")),
            Some(size(bytes)),
        ];
        warn(&format!("{name}: {} ({app})", amounts.into_iter().flatten().collect::<Vec<_>>().join(", ")));
        facts.cut.iter().chain(&facts.losses).for_each(|loss| warn(&format!("incomplete: {loss}")));
        if is_sampled && !facts.is_sampled() && facts.calls > 0 {
            warn(
                "the file does not show that it is sampled, so reports will count calls that are only runs of samples",
            );
        }
        if !is_stream {
            let view = if self.trace.is_some() { "" } else { "--view allocations" };
            warn(&format!("next: {}", suggestion("report", &self.path, view)));
        }
        Ok(())
    }
}

fn check(target: &str, options: &RecordOptions) -> anyhow::Result<()> {
    let filters = options.include.len() + options.exclude.len();
    ensure!(
        filters == 0,
        "Android records every method, so {target} takes no --include or --exclude. Read the trace with \
         --focus or --hide"
    );
    if matches!(options.mode, Mode::Auto | Mode::Count) {
        bail!("--mode {} is for JVMs, and does not go with {target}", options.mode.name());
    }
    if let Some(flag) = options.refused_by(Runtime::Android) {
        bail!("--{flag} is for JVMs, and does not go with {target}");
    }
    ensure!(options.buffer.is_none_or(|bytes| bytes <= MOST_BUFFER_BYTES), "Android's --buffer ends at 2047M");
    if options.mode == Mode::None {
        ensure!(!options.alloc.is_empty(), "--mode none needs --alloc to record anything");
        let has_trace_flags = options.count_allocs || options.buffer.is_some();
        ensure!(
            !has_trace_flags,
            "on Android, --buffer and --count-allocs belong to a trace; add --mode trace or sample"
        );
    }
    Ok(())
}
