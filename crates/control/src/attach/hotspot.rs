//! HotSpot's attach socket, `/tmp/.java_pidN`, which takes one command for each connection.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::scratch::ScratchFile;
use super::{JvmFacts, PATIENCE, Waiting};
use crate::Process;

pub const LAUNCH_ADVICE: &str = "Start it with -agentpath:$(callreel agent)=idle to control it without attaching";

pub fn open(process: &Process, facts: &JvmFacts) -> Result<UnixStream, String> {
    let path = PathBuf::from(format!("/tmp/.java_pid{}", process.inner_pid));
    if let Ok(socket) = process.connect(&path) {
        return Ok(socket);
    }
    // With `-Xrs` a JVM opens the socket as it starts, and has no other way to.
    if !facts.will_handle_quit(process) {
        return Err(format!(
            "it does not handle SIGQUIT, as with -Xrs, and its attach socket {path:?} is not there. {LAUNCH_ADVICE}"
        ));
    }
    if !facts.is_run_by_launcher(process) {
        return Err(format!(
            "{:?} embeds a JVM, and may take SIGQUIT, which attaching needs, as an order to exit. If you know that it \
             does not, run `jcmd {} VM.version` once, after which no signal is needed. {LAUNCH_ADVICE}",
            process.name(),
            process.pid
        ));
    }
    let _trigger = make_trigger(process).map_err(|error| {
        format!("no file can be made in its /tmp or its working folder, as attaching needs: {error}")
    })?;
    // Only once: a JVM answers a signal that does not start its listener with a dump of its threads.
    process.signal(libc::SIGQUIT).map_err(|error| format!("it cannot be signalled: {error}"))?;
    let waiting = Waiting::new();
    loop {
        if let Ok(socket) = process.connect(&path) {
            return Ok(socket);
        }
        process.check_reachable().map_err(|error| error.to_string())?;
        waiting.pause().ok_or_else(|| {
            format!(
                "it did not open {path:?} within {PATIENCE:?}. It may hang, or have a /tmp that it cannot write; and \
                 JDK 8 never opens that socket again once it was removed. {LAUNCH_ADVICE}"
            )
        })?;
    }
}

fn make_trigger(process: &Process) -> io::Result<ScratchFile> {
    let name = format!(".attach_pid{}", process.inner_pid);
    let make_in = |folder: &Path| ScratchFile::create(process, process.locate(folder)?, &name, &[]);
    make_in(Path::new("/tmp")).or_else(|_| make_in(&process.working_folder()?))
}

pub fn load(socket: UnixStream, library: &Path, options: &str) -> Result<(), String> {
    let (version, is_absolute) = (b"1", b"true");
    let words = [version, &b"load"[..], library.as_os_str().as_bytes(), is_absolute, options.as_bytes(), b""];
    let answer = exchange(socket, &words.join(&0)).map_err(|error| format!("its attach socket failed: {error}"))?;
    interpret(&answer)
}

fn exchange(mut socket: UnixStream, command: &[u8]) -> io::Result<String> {
    socket.set_read_timeout(Some(3 * PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    socket.write_all(command)?;
    let mut answer = Vec::new();
    socket.take(1 << 16).read_to_end(&mut answer)?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

/// The first line is the command's status, which from JDK 21 on is 0 even after a failure. Then comes the agent's own
/// result, bare in JDK 8, or else what went wrong.
fn interpret(answer: &str) -> Result<(), String> {
    let Some((status, rest)) = answer.split_once('\n') else { return Err("it hung up; it may be exiting".into()) };
    let rest = rest.split_whitespace().collect::<Vec<_>>().join(" ");
    match (status, rest.strip_prefix("return code: ").unwrap_or(&rest).parse::<i32>()) {
        ("0", Ok(0)) => Ok(()),
        ("0", Ok(_)) => Err("the agent could not start, and says why on the JVM's stderr".into()),
        _ if rest.contains("EnableDynamicAgentLoading") => {
            Err(format!("it forbids loading agents; -XX:+EnableDynamicAgentLoading allows that. {LAUNCH_ADVICE}"))
        }
        _ if rest.is_empty() => Err(format!("it could not load the agent's library (error {status})")),
        _ => Err(format!("it could not load the agent's library: {rest}")),
    }
}
