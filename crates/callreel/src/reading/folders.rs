//! The traces that one run of a build has left in a folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use callreel_analysis::units::counted;
use callreel_analysis::{Filters, Selection};
use callreel_export::{Export, Format, Options};
use callreel_model::note::Settings;
use callreel_source::{OpenOptions, Progress, Trace};

use crate::output::shell::shown;
use crate::output::warn;

/// A trace, or those of a folder as one.
pub fn open_run(path: &Path, options: OpenOptions, progress: &dyn Progress) -> anyhow::Result<Trace> {
    let paths = traces_of_run(path)?;
    if let [only] = &paths[..] {
        return Ok(Trace::open(only, options, progress)?);
    }
    let name = path.display().to_string();
    let merge = || {
        let mut file = tempfile::tempfile()?;
        let mut export = Export::new(Options { merges: true, ..Options::new(Format::Art5) }, &mut file, &|_| {})?;
        for path in &paths {
            export.add(&Selection::new(Trace::open(path, options, progress)?, &Filters::default())?, progress)?;
        }
        export.finish(&name, &[])?;
        anyhow::Ok(Trace::from_file(&name, file)?)
    };
    merge().with_context(|| format!("cannot add up the traces in {name}"))
}

/// A build tool starts several JVMs, each with a trace of its own.
pub fn traces_of_run(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
    let mut traces = entries.with_context(|| format!("cannot read {}", path.display()))?;
    traces.retain(|path| {
        [".trace", ".trace.gz", ".trace.zst"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
    });
    traces.sort();
    ensure!(!traces.is_empty(), "the folder {} has no file whose name ends in .trace", path.display());
    Ok(without_earlier_runs(traces))
}

/// Each `record -o NAME.trace` replaces that file, and leaves the `NAME.PID.trace` files of the one before.
fn without_earlier_runs(traces: Vec<PathBuf>) -> Vec<PathBuf> {
    if traces.len() < 2 {
        return traces;
    }
    let origins: Vec<_> = traces.iter().map(|path| Origin::of(path)).collect();
    let is_earlier = |own: &Origin| origins.iter().flatten().any(|it| it.name == own.name && it.run_ns > own.run_ns);
    let (earlier, latest): (Vec<_>, Vec<_>) =
        traces.into_iter().zip(&origins).partition(|(_, origin)| origin.as_ref().is_some_and(is_earlier));
    if let Some((first, _)) = earlier.first() {
        warn(&format!(
            "ignoring {} of an earlier run, such as {}",
            counted(earlier.len() as u64, "trace"),
            shown(first)
        ));
    }
    latest.into_iter().map(|(path, _)| path).collect()
}

struct Origin {
    /// What `-o` named, without its ending.
    name: String,
    run_ns: Option<u128>,
}

impl Origin {
    fn of(path: &Path) -> Option<Self> {
        let trace = Trace::open(path, OpenOptions::default(), &()).ok()?;
        let file = path.file_name()?.to_string_lossy();
        let (stem, _) = file.rsplit_once(".trace")?;
        let settings = trace.notes().settings.as_ref()?;
        let is_own_pid = |text: &str| {
            let mut facts = trace.facts().keys.iter().chain(&settings.properties);
            facts.any(|(key, pid)| key == "pid" && text.split('-').next() == Some(pid))
        };
        let name = stem.rsplit_once('.').filter(|(_, ending)| is_own_pid(ending)).map_or(stem, |(name, _)| name);
        let run = settings.property(Settings::RUN);
        Some(Self { name: name.to_owned(), run_ns: run.and_then(|run| u128::from_str_radix(run, 16).ok()) })
    }
}
