//! `callreel demo`: records the Java compiler at work and shows the report.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use anyhow::{Context, bail, ensure};
use callreel_control::{Outcome, RecordOptions};

use super::report;
use crate::output::kinds::{Force, Kind};
use crate::output::shell::{shell_word, suggestion};
use crate::output::text::{Plain, paragraph};
use crate::output::{self, warn};
use crate::programs;
use crate::recording::{self, NotStarted, Recorded};

const ROWS: usize = 15;
const SOURCE: &str = include_str!("../../demo/Orders.java");
/// Made by `scripts/remake-demo`.
const RECORDING: &[u8] = include_bytes!("../../demo/javac.trace.gz");
const NEXT_STEPS: [(&str, &str); 4] = [
    ("info", ""),
    ("report", "--view tree"),
    ("report", "--focus '**.JavacParser::parseCompilationUnit'"),
    ("dump", "--method JavaCompiler"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Where to put the trace
    #[arg(short, long, value_name = "FILE", default_value = "callreel-demo.trace")]
    output: PathBuf,
    #[command(flatten)]
    force: Force,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let is_special = args.output.metadata().is_ok_and(|metadata| !metadata.is_file());
    ensure!(!is_special, "the demo reads its trace back, so -o must name a plain file, and {:?} is not", args.output);
    args.force.check(&args.output, Kind::Trace)?;
    let (trace, introduction) = match programs::of_jdk("javac") {
        Some(javac) => match record(&javac, &args.output, args.force)? {
            Ok(trace) => (trace, format!("This is {} compiling one small file.", shell_word(javac.as_os_str()))),
            Err(killed) => return Ok(recording::end_like(killed)),
        },
        None => {
            unpack_recording(&args.output)?;
            let introduction = "No JDK was found through JAVA_HOME or PATH, so this is an embedded recording, made \
                                earlier on another machine: parts of javac compiling one small file.";
            (args.output, introduction.to_owned())
        }
    };
    paragraph(&mut io::stdout(), "", &introduction)?;
    writeln!(io::stdout())?;
    report::print_top(&trace, ROWS)?;

    let mut out = output::stdout();
    writeln!(out, "\nTry next:")?;
    for (command, flags) in NEXT_STEPS {
        writeln!(out, "  {}", Plain(&suggestion(command, &trace, flags)))?;
    }
    writeln!(out, "\nThen record a program of your own:\n  callreel record -- java -jar app.jar")?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Gives the trace, or the status of a compiler that a signal ended.
fn record(javac: &Path, output: &Path, Force { force }: Force) -> anyhow::Result<Result<PathBuf, ExitStatus>> {
    const ADVICE: &str = "Set JAVA_HOME to a working JDK, 8 or later";
    let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let source = folder.path().join("Orders.java");
    fs::write(&source, SOURCE).with_context(|| format!("cannot write {source:?}"))?;
    let mut command = Command::new(javac);
    command.arg(source).env_remove("CLASSPATH").stdin(Stdio::null());
    warn("recording the Java compiler");
    let Recorded { status, jvms } =
        match recording::launch(command, output, &RecordOptions { force, ..RecordOptions::default() })? {
            Ok(recorded) => recorded,
            Err(NotStarted(error)) => bail!("cannot run {javac:?}: {error}. {ADVICE}"),
        };
    if status.signal().is_some() {
        return Ok(Err(status));
    }
    ensure!(status.success(), "{javac:?} failed ({status}). {ADVICE}");
    // A version manager's wrapper may have run another JVM first.
    let finished = jvms.into_iter().filter_map(|jvm| match jvm.outcome {
        Outcome::Finished(summary) => Some((summary.calls, jvm.file?)),
        _ => None,
    });
    let (_, trace) = finished.max().with_context(|| format!("{javac:?} left no trace. {ADVICE}"))?;
    Ok(Ok(if trace == std::path::absolute(output)? { output.to_owned() } else { trace }))
}

fn unpack_recording(output: &Path) -> anyhow::Result<()> {
    let mut trace = Vec::new();
    flate2::read::GzDecoder::new(RECORDING).read_to_end(&mut trace)?;
    fs::write(output, trace).with_context(|| format!("cannot write the trace to {output:?}; choose another with -o"))
}
