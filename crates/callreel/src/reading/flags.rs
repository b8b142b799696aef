//! The flags that all readers share, and opening files with them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use callreel_analysis::{Filters, Grouping, Mapping, Selection};
use callreel_control::parse_time_ns;
use callreel_model::{Clocks, Pattern};
use callreel_source::{OpenOptions, Progress, Trace};

use super::folders::open_run;
use crate::output::shell::shell_word;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Choosing what to read")]
pub struct ReaderArgs {
    /// Keep only the threads with this name or id; * stands for any text (repeatable)
    #[arg(long, value_name = "NAME")]
    pub thread: Vec<String>,
    /// Keep only these methods' calls and all that they call, as in com.acme.** or **.Order::total (repeatable)
    #[arg(long, value_name = "PATTERN")]
    pub focus: Vec<Pattern>,
    /// Drop these methods' calls; their own time and their callees go to their callers (repeatable)
    #[arg(long, value_name = "PATTERN")]
    pub hide: Vec<Pattern>,
    /// Keep only the calls under this request, statement or test, as in 'GET /carts/*'; * stands for any text (repeatable)
    #[arg(long, value_name = "TEXT")]
    pub label: Vec<String>,
    /// Include the time in which threads waited for their next job
    #[arg(long)]
    pub idle: bool,
    /// Ignore what came before this time since the trace began, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = parse_time_ns)]
    pub from: Option<u64>,
    /// Ignore what came after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time_ns)]
    pub until: Option<u64>,
    /// The clock to show [default: those recorded]
    #[arg(long, value_enum)]
    pub clock: Option<Clock>,
    /// Restore obfuscated names from this R8 or ProGuard mapping.txt
    #[arg(long, value_name = "FILE")]
    pub mapping: Option<PathBuf>,
    /// Subtract the measured cost of the probes
    #[arg(long)]
    pub compensate: bool,
    /// Read every event instead of trusting the file's index
    #[arg(long)]
    pub reindex: bool,
    #[arg(skip)]
    pub grouping: Grouping,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Clock {
    Wall,
    #[value(alias = "thread-cpu")]
    Cpu,
    Dual,
}

impl ReaderArgs {
    /// Opens one trace, the traces of a folder as one, or stdin if the path is `-`.
    pub fn open(&self, path: &Path, progress: &dyn Progress) -> anyhow::Result<Selection> {
        let filters = self.filters()?;
        Ok(Selection::new(open_run(path, OpenOptions { reindex: self.reindex }, progress)?, &filters)?)
    }

    /// Opens traces one at a time, so that any number fits in memory. Both halves of a split trace may be named.
    pub fn open_each(
        &self,
        paths: &[PathBuf],
        progress: &dyn Progress,
        mut each: impl FnMut(Selection) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        ensure_stdin_once(paths)?;
        let filters = self.filters()?;
        let mut other_halves = HashSet::new();
        for path in paths {
            if !path.canonicalize().is_ok_and(|path| other_halves.remove(&path)) {
                let selection = self.open_with(&filters, path, progress)?;
                other_halves.extend(selection.trace().paths().get(1).and_then(|half| half.canonicalize().ok()));
                each(selection)?;
            }
        }
        Ok(())
    }

    /// The filters as a shell would take them, for a command that is suggested. Those in `replaced` are left out.
    pub fn as_words(&self, replaced: &[String]) -> String {
        let Self { thread, focus, hide, label, idle, from, until, clock, mapping, .. } = self;
        let patterns = |patterns: &[Pattern]| patterns.iter().map(Pattern::to_string).collect();
        let time = |ns: &Option<u64>| ns.iter().map(|ns| format!("{ns}ns")).collect();
        let filters: [(_, Vec<String>); 8] = [
            ("--thread", thread.clone()),
            ("--focus", patterns(focus)),
            ("--hide", patterns(hide)),
            ("--label", label.clone()),
            ("--from", time(from)),
            ("--until", time(until)),
            ("--clock", clock.iter().map(|clock| format!("{clock:?}").to_lowercase()).collect()),
            ("--mapping", mapping.iter().map(|path| path.display().to_string()).collect()),
        ];
        let kept = filters.into_iter().filter(|(flag, _)| !replaced.iter().any(|given| given == flag));
        let kept = kept.flat_map(|(flag, values)| values.into_iter().flat_map(move |value| [flag.to_owned(), value]));
        kept.chain(idle.then(|| "--idle".to_owned()))
            .map(|word| shell_word(word.as_ref()))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// A heap dump has neither calls nor times, so of these flags it takes only `--mapping`.
    pub fn mapping_for_dump(&self) -> anyhow::Result<Option<&Path>> {
        let others = self.as_words(&["--mapping".to_owned()]);
        ensure!(others.is_empty(), "a heap dump has no calls to choose from; leave out {others}");
        Ok(self.mapping.as_deref())
    }

    fn open_with(&self, filters: &Filters, path: &Path, progress: &dyn Progress) -> anyhow::Result<Selection> {
        Ok(Selection::new(Trace::open(path, OpenOptions { reindex: self.reindex }, progress)?, filters)?)
    }

    pub fn filters(&self) -> anyhow::Result<Filters> {
        Ok(Filters {
            threads: self.thread.clone(),
            focus: self.focus.clone(),
            hide: self.hide.clone(),
            labels: self.label.iter().map(|text| text.trim().to_owned()).collect(),
            idle: self.idle,
            from_ns: self.from,
            until_ns: self.until,
            clocks: self.clock.map(|clock| match clock {
                Clock::Wall => Clocks::Wall,
                Clock::Cpu => Clocks::Cpu,
                Clock::Dual => Clocks::Dual,
            }),
            compensate: self.compensate,
            mapping: self.mapping.as_deref().map(read_mapping).transpose()?.map(Arc::new),
            grouping: self.grouping,
        })
    }
}

pub fn ensure_stdin_once(paths: &[impl AsRef<Path>]) -> anyhow::Result<()> {
    let uses = paths.iter().filter(|path| path.as_ref() == Path::new("-")).count();
    ensure!(uses < 2, "stdin (-) can be read only once");
    Ok(())
}

pub(super) fn read_mapping(path: &Path) -> anyhow::Result<Mapping> {
    let parse = |bytes: Vec<u8>| Ok(Mapping::parse(&encoding_rs::UTF_8.decode(&bytes).0)?);
    fs::read(path).map_err(anyhow::Error::from).and_then(parse).with_context(|| format!("--mapping {}", path.display()))
}
