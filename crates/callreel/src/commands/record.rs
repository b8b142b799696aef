//! `callreel record`: runs a command and traces every JVM that it starts.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use callreel_control::{Jvm, Outcome};

use crate::output::warn;
use crate::recording::{self, NotStarted, RecordArgs, Recorded, shell_word, suggestion};

// As a shell reports them.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel record -- java -jar shop.jar
  callreel record --include 'com.acme.**' -o tests.trace -- mvn test")]
pub struct Args {
    /// The first JVM's trace; any others get NAME.PID.trace beside it
    #[arg(short, long, value_name = "FILE", default_value = "callreel.trace")]
    output: PathBuf,
    #[command(flatten)]
    options: RecordArgs,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let program = &args.command[0];
    let mut command = Command::new(program);
    command.args(&args.command[1..]);
    match recording::launch(command, &args.output, &args.options.options()?)? {
        Ok(Recorded { status, jvms }) => {
            if let Some(file) = fullest_trace(&jvms) {
                warn(&format!("next: {}", suggestion("report", file, "")));
            }
            Ok(recording::end_like(status))
        }
        Err(NotStarted(error)) if error.kind() == ErrorKind::NotFound => {
            warn(&format!("cannot run {}: not found. Check its name and PATH", shell_word(program)));
            Ok(NOT_FOUND.into())
        }
        Err(NotStarted(error)) => {
            warn(&format!("cannot run {}: {error}. It must be a program or an executable script", shell_word(program)));
            Ok(NOT_EXECUTABLE.into())
        }
    }
}

fn fullest_trace(jvms: &[Jvm]) -> Option<&Path> {
    let has_no_calls = |jvm: &Jvm| matches!(&jvm.outcome, Outcome::Finished(summary) if summary.calls == 0);
    let files = jvms.iter().filter(|jvm| !has_no_calls(jvm)).filter_map(|jvm| jvm.file.as_deref());
    let sized = files.filter_map(|file| Some((file.metadata().ok()?.len(), file)));
    sized.filter(|(bytes, _)| *bytes > 0).max().map(|(_, file)| file)
}
