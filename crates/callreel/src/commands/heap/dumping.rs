//! `callreel heap PID -o FILE`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use callreel_analysis::units::size;
use callreel_control::{DumpStep, HeapDump, make_private};
use callreel_source::Progress;
use serde_json::json;

use super::{Args, print};
use crate::output::file::OutputFile;
use crate::output::kinds::Kind;
use crate::output::progress::ProgressBar;
use crate::output::shell::{shown, suggestion};
use crate::output::warn;
use crate::recording::ending::{hold_signals, is_interrupted};

/// On the slow side for a heap of small objects, with the collection that comes first.
const BYTES_A_SECOND: u64 = 100 << 20;

pub fn run(out: &mut impl Write, pid: u32, path: &Path, args: &Args) -> anyhow::Result<()> {
    args.force.check(path, Kind::HeapDump)?;
    let cannot_write = || format!("cannot write {path:?}");
    let mut output = OutputFile::create(path).with_context(cannot_write)?;
    ensure!(!output.is_terminal(), "a dump is not text; give -o a file's name");
    let folder = output.folder().map(Path::canonicalize).transpose().with_context(cannot_write)?;
    let progress = ProgressBar::default();
    let mut told_bytes = 0;
    let mut unfinished = None;
    let tell = |step| match step {
        DumpStep::Begins(heap_bytes, folder) => {
            unfinished = Some(folder);
            hold_signals();
            let seconds = heap_bytes.div_ceil(BYTES_A_SECOND).max(1);
            warn(&format!(
                "JVM {pid} has {} of heap in use. Its program may now pause for about {seconds} s.",
                size(heap_bytes)
            ));
            progress.begin("dumping", 0);
        }
        DumpStep::Written(bytes) => {
            if let Some(folder) = unfinished.take_if(|_| is_interrupted()) {
                warn(&format!(
                    "A JVM cannot stop a dump. If you press Ctrl-C again, remove its folder {} yourself.",
                    shown(&folder)
                ));
            }
            progress.advance(bytes.saturating_sub(told_bytes));
            told_bytes = told_bytes.max(bytes);
        }
    };
    let mut dump = HeapDump::take(pid, folder.as_deref(), tell)
        .with_context(|| format!("cannot dump the heap of process {pid}"))?;
    let bytes = dump.file.metadata()?.len();
    let is_stdout = output.is_stdout();
    if !(dump.is_ours() && output.replace_with(&dump.file)) {
        make_private(output.file()).with_context(cannot_write)?;
        io::copy(&mut dump.file, output.file()).and_then(|_| output.commit()).with_context(cannot_write)?;
    }
    drop(progress);
    if is_stdout {
        return Ok(());
    } else if args.json {
        return print(out, &json!({"pid": pid, "file": path.to_string_lossy(), "file_bytes": bytes}));
    }
    writeln!(
        out,
        "Wrote {} ({}). It holds all the program's data, so only you can read it.",
        shown(path),
        size(bytes)
    )?;
    Ok(writeln!(out, "next: {}", suggestion("heap", path, ""))?)
}
