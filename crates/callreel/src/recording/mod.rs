//! What the commands that record share: the flags, the agent's library, running a command with it, and reaching a
//! JVM that is running.

pub mod android;
mod archives;
pub mod attached;
mod child;
mod command_line;
pub mod dart;
pub mod ending;
pub mod flags;
mod handover;
pub mod library;
pub mod live;
mod output_path;
pub mod running;
pub mod status;
mod summary;
mod tool_options;

use std::env;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use callreel_control::{Jvm, Outcome, RecordOptions, Session};

pub use archives::without_archive_flags;
pub use child::end_like;
pub use command_line::program_name;
pub use flags::{LiveArgs, RecordArgs};
pub use handover::Handover;
pub use running::{connect_or_attach, warn_of_debugger};
pub use summary::{main_trace, print_stopped};

use crate::output::warn;

/// A shell script often ends a moment before the JVM that it started, above all after Ctrl-C.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(1);

const WHEN_NEEDS_FILE: &str = "--when saves its files beside the trace, so -o must name a plain file";

/// The command itself could not be started.
#[derive(Debug)]
pub struct NotStarted(pub io::Error);

pub struct Recorded {
    pub status: ExitStatus,
    pub jvms: Vec<Jvm>,
}

/// Runs `command` with the agent in each JVM that it starts, and then says on stderr what was recorded.
pub fn launch(
    mut command: Command,
    output: &Path,
    options: &RecordOptions,
) -> anyhow::Result<Result<Recorded, NotStarted>> {
    let path_for_jvms = output_path::checked(output)?;
    let before = output.metadata().ok();
    ensure!(options.when.is_empty() || before.as_ref().is_none_or(|it| it.is_file()), "{WHEN_NEEDS_FILE}");
    let library = library::unpack()?;
    let session = Session::create(&library.folder, &path_for_jvms, options).with_context(|| {
        format!("cannot write to {:?}; set {} to another folder", library.folder, library::FOLDER_VARIABLE)
    })?;
    let inherited = env::var_os(tool_options::VARIABLE).unwrap_or_default();
    let tool_options = tool_options::with_agent(&inherited, &library.path, &session.agent_options());
    tool_options.warnings.iter().for_each(|warning| warn(warning));
    command.env(tool_options::VARIABLE, tool_options.value);
    if !Path::new(command.get_program()).file_name().is_some_and(|name| name == "java" || name == "javac") {
        command.envs(library.preloading());
    }

    let status = match child::run(command) {
        Ok(status) => status,
        Err(error) => return Ok(Err(NotStarted(error))),
    };
    // From here on the command's status must get out, whatever else goes wrong.
    let jvms = match close(session) {
        Ok(jvms) => {
            summary::print(&jvms, status, output, before.is_some_and(|it| it.len() > 0), options);
            jvms
        }
        Err(error) => {
            warn(&format!("cannot tell what was recorded, as the files in {:?} are gone: {error}", library.folder));
            Vec::new()
        }
    };
    Ok(Ok(Recorded { status, jvms }))
}

fn close(session: Session) -> io::Result<Vec<Jvm>> {
    let started = Instant::now();
    while session.jvms()?.iter().any(|jvm| jvm.outcome == Outcome::Running) && started.elapsed() < STRAGGLER_PATIENCE {
        std::thread::sleep(Duration::from_millis(20));
    }
    session.close()
}
