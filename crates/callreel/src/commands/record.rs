//! `callreel record`: traces every JVM that a command starts, or a program that is running.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use callreel_control::{RecordOptions, parse_duration};

use crate::output::kinds::{Force, Kind};
use crate::output::shell::{shell_word, suggestion};
use crate::output::warn;
use crate::recording::android::{self, DeviceArgs};
use crate::recording::{self, NotStarted, RecordArgs, Recorded, attached};

// As a shell reports them.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callreel record -- java -jar shop.jar
  callreel record --include 'com.acme.**' -o tests.trace -- mvn test
  callreel record --pid 4182 --for 10s
  callreel record --pid 4182 --when 'com.acme.Api::order>250ms' -o slow.trace
  callreel record --android com.acme.shop --mode sample --for 10s")]
pub struct Args {
    /// The trace. If a command starts several JVMs, the others get NAME.PID.trace beside it
    #[arg(short, long, value_name = "FILE", default_value = "callreel.trace")]
    output: PathBuf,
    #[command(flatten)]
    force: Force,
    /// Stop after this time, as in 10s [default: at Ctrl-C]
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration, conflicts_with = "command")]
    length: Option<Duration>,
    /// With --pid: list the methods that would be traced, and record nothing
    #[arg(long, requires = "pid", conflicts_with = "command")]
    dry_run: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    options: RecordArgs,
    #[command(flatten, next_help_heading = "With --android")]
    device: DeviceArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// Record this running JVM, and then restore its code
    #[arg(long)]
    pid: Option<u32>,
    /// Record the samples of the Dart VM whose service has this address, as `dart --observe` prints it
    #[arg(long, value_name = "URI")]
    dart: Option<String>,
    /// Record this app on an Android device, through adb. If it is not running, it is started
    #[arg(long, value_name = "PACKAGE")]
    android: Option<String>,
    /// Record the app that speaks DDMS at this address, such as one behind `adb forward`
    #[arg(long, value_name = "HOST:PORT")]
    ddms: Option<String>,
    /// The command and its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(Args { output, force, length, dry_run, target, options, device }: Args) -> anyhow::Result<ExitCode> {
    device.check(target.android.is_some())?;
    anyhow::ensure!(!dry_run || target.pid.is_some(), "--dry-run goes only with --pid");
    if !dry_run {
        force.check(&output, Kind::Trace)?;
    }
    if let Some(uri) = &target.dart {
        return recording::dart::record(uri, &output, options, length).map(|()| ExitCode::SUCCESS);
    }
    let is_android = target.android.is_some() || target.ddms.is_some();
    let options = if is_android { options.options_for_android() } else { options.options() }?;
    match target {
        Target { android: Some(app), .. } => android::record_device(&app, device, &output, &options, length)?,
        Target { ddms: Some(address), .. } => android::record_ddms(&address, &output, &options, length)?,
        Target { pid: Some(pid), .. } if dry_run => attached::dry_run(pid, options)?,
        Target { pid: Some(pid), .. } => attached::record(pid, &output, &options, length)?,
        Target { command, .. } => return launch(&command, &output, &RecordOptions { force: force.force, ..options }),
    }
    Ok(ExitCode::SUCCESS)
}

fn launch(words: &[OsString], output: &Path, options: &RecordOptions) -> anyhow::Result<ExitCode> {
    let program = &words[0];
    let mut command = Command::new(program);
    command.args(recording::without_archive_flags(program, &words[1..]));
    match recording::launch(command, output, options)? {
        Ok(Recorded { status, jvms }) => {
            if let Some(file) = recording::main_trace(&jvms) {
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
