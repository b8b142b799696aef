//! Reads a baseline's file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use callreel_answers::Baseline;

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
