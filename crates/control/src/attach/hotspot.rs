//! HotSpot's attach socket, `.java_pidN` in its temporary folder, which takes one command for each connection.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::scratch::ScratchFile;
use super::{JvmFacts, LoadError, PATIENCE, Waiting};
use crate::Process;

pub fn open(process: &Process, facts: &JvmFacts) -> Result<UnixStream, LoadError> {
    let folders = facts.temporary_folders(process);
    let socket_in = |folder: &PathBuf| folder.join(format!(".java_pid{}", process.inner_pid));
    let connect = || folders.iter().find_map(|folder| process.connect(&socket_in(folder)).ok());
    let path = folders.first().map(socket_in).unwrap_or_default();
    if let Some(socket) = connect() {
        return Ok(socket);
    }
    // With `-Xrs` a JVM opens the socket as it starts, and has no other way to.
    if !facts.will_handle_quit(process) {
        return Err(LoadError::NoSignalHandler(path));
    }
    if !facts.is_run_by_launcher(process) {
        return Err(LoadError::Embedded { name: process.name(), pid: process.pid });
    }
    let _triggers = make_triggers(process, &folders).map_err(LoadError::NoTriggerFile)?;
    // Only once: a JVM answers a signal that does not start its listener with a dump of its threads.
    process.signal(libc::SIGQUIT).map_err(LoadError::Signal)?;
    let waiting = Waiting::new();
    loop {
        if let Some(socket) = connect() {
            return Ok(socket);
        }
        process.check_reachable()?;
        waiting.pause().ok_or_else(|| LoadError::NoAttachSocket(path.clone(), PATIENCE))?;
    }
}

/// The JVM looks in its working folder, and then in one of the temporary ones.
fn make_triggers(process: &Process, folders: &[PathBuf]) -> io::Result<Vec<ScratchFile>> {
    let name = format!(".attach_pid{}", process.inner_pid);
    let make_in = |folder: &Path| ScratchFile::create(process, process.locate(folder)?, &name, &[]);
    let mut made: Vec<_> = folders.iter().filter_map(|folder| make_in(folder).ok()).collect();
    if made.len() < folders.len() {
        match process.working_folder().and_then(|folder| make_in(&folder)) {
            Err(error) if made.is_empty() => return Err(error),
            other => made.extend(other),
        }
    }
    Ok(made)
}

pub fn load(socket: UnixStream, library: &Path, options: &str) -> Result<(), LoadError> {
    let version = b"1";
    let is_absolute = b"true";
    let words = [version, &b"load"[..], library.as_os_str().as_bytes(), is_absolute, options.as_bytes(), b""];
    let answer = exchange(socket, &words.join(&0)).map_err(LoadError::AttachSocket)?;
    interpret(&answer)
}

/// Of the live objects, to a new file. Calls `meanwhile` several times a second, for as long as the JVM takes.
pub fn dump_heap(mut socket: UnixStream, file: &Path, mut meanwhile: impl FnMut()) -> io::Result<String> {
    socket.set_read_timeout(Some(Duration::from_millis(200)))?;
    socket.write_all(&[&b"1"[..], b"dumpheap", file.as_os_str().as_bytes(), b"-live", b"", b""].join(&0))?;
    let mut answer = Vec::new();
    loop {
        match (&socket).take(1 << 16).read_to_end(&mut answer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => meanwhile(),
            read => return read.map(|_| String::from_utf8_lossy(&answer).into_owned()),
        }
    }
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
fn interpret(answer: &str) -> Result<(), LoadError> {
    let Some((status, rest)) = answer.split_once('\n') else { return Err(LoadError::HungUp) };
    let rest = rest.split_whitespace().collect::<Vec<_>>().join(" ");
    match (status, rest.strip_prefix("return code: ").unwrap_or(&rest).parse::<i32>()) {
        ("0", Ok(0)) => Ok(()),
        ("0", Ok(_)) => Err(LoadError::AgentFailed),
        _ if rest.contains("EnableDynamicAgentLoading") => Err(LoadError::Forbidden),
        _ if rest.is_empty() => Err(LoadError::NotLoaded(format!("error {status}"))),
        _ => Err(LoadError::NotLoaded(rest)),
    }
}
