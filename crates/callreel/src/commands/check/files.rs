//! Finds and reads what `check` was given.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use callreel_analysis::units::counted;
use callreel_answers::Baseline;
use callreel_model::note::Settings;
use callreel_source::{OpenOptions, Trace};

use crate::output::shell::shown;
use crate::output::warn;

/// How much of a file is looked at to tell that it is not text.
const SNIFFED_BYTES: u64 = 512;

pub fn read_baseline(path: &Path, may_be_new: bool) -> anyhow::Result<Baseline> {
    let name = path.display();
    ensure!(path != Path::new("-"), "the baseline must be a file, not stdin");
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && may_be_new => return Ok(Baseline::fresh()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("there is no baseline {name}; add --update to make it")
        }
        opened => opened.with_context(|| format!("cannot read {name}"))?,
    };
    let mut bytes = Vec::new();
    Read::by_ref(&mut file)
        .take(SNIFFED_BYTES)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    let is_trace = bytes.starts_with(b"*version") || encoding_rs::UTF_8.decode(&bytes).0.contains('\0');
    ensure!(!is_trace, "{name} is not a baseline, which is text and comes first: callreel check BASELINE FILE...");
    file.read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    // A garbled name would match nothing, and an update would write a garbled comment back.
    let does_harm =
        |line: &str| line.split('#').take(if may_be_new { usize::MAX } else { 1 }).any(|it| it.contains('\u{FFFD}'));
    if let Some(index) = text.lines().position(does_harm).filter(|_| is_garbled) {
        bail!("{name}: line {}: this is not UTF-8; save the file as UTF-8", index + 1);
    }
    let baseline = if text.trim().is_empty() {
        Baseline::fresh()
    } else {
        Baseline::parse(&text).with_context(|| name.to_string())?
    };
    ensure!(may_be_new || !baseline.is_empty(), "{name} has no counts and no budgets; add --update to fill it");
    Ok(baseline)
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
        let is_own_pid = |text: &str| {
            trace.facts().keys.iter().any(|(key, pid)| key == "pid" && text.split('-').next() == Some(pid))
        };
        let name = stem.rsplit_once('.').filter(|(_, ending)| is_own_pid(ending)).map_or(stem, |(name, _)| name);
        let run = trace.notes().settings.as_ref()?.property(Settings::RUN);
        Some(Self { name: name.to_owned(), run_ns: run.and_then(|run| u128::from_str_radix(run, 16).ok()) })
    }
}
