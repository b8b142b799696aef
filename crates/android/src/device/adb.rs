//! Runs the user's `adb` for one device.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::{DeviceError, Result};

const PATIENCE: Duration = Duration::from_secs(60);
const PULL_PATIENCE: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(5);
const LONGEST_OUTPUT_BYTES: u64 = 16 << 20;
/// How adb's own complaints begin. Those of the device's programs have a capital.
const COMPLAINTS: [&str; 2] = ["adb: ", "error: "];

pub struct Adb {
    program: PathBuf,
    serial: Option<String>,
}

struct Output {
    has_succeeded: bool,
    stdout: String,
    stderr: String,
}

/// A port of this machine's loopback that leads to an app's JDWP, until this is dropped.
pub struct Forward<'a> {
    adb: &'a Adb,
    pub port: u16,
}

impl Adb {
    /// Chooses the device with this serial number, or else that of `ANDROID_SERIAL`, or else the only one.
    pub fn connect(serial: Option<String>) -> Result<Self> {
        let adb = Self { program: find_program().ok_or(DeviceError::NoAdb)?, serial: None };
        let serial = serial.or_else(|| env::var("ANDROID_SERIAL").ok().filter(|serial| !serial.is_empty()));
        let serial = choose(&adb.succeed(&["devices"], PATIENCE)?, serial)?;
        Ok(Self { serial: Some(serial), ..adb })
    }

    pub fn serial(&self) -> &str {
        self.serial.as_deref().unwrap_or_default()
    }

    /// All that the command printed, on either stream. Before Android 7 the two are one, and there is no exit status.
    pub(super) fn shell(&self, words: &[&str]) -> Result<String> {
        // adb joins its arguments with spaces and hands them to the device's shell.
        let line = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        let Output { has_succeeded, stdout, stderr } = self.run(&["shell", &line], PATIENCE)?;
        match stderr.lines().find(|line| COMPLAINTS.iter().any(|start| line.starts_with(start))) {
            Some(complaint) if !has_succeeded => Err(DeviceError::Adb(format!("shell {line}"), complaint.to_owned())),
            _ => Ok((stdout + &stderr).replace('\r', "").trim().to_owned()),
        }
    }

    pub(super) fn pull(&self, remote: &str, local: &Path) -> Result {
        self.succeed(&["pull".as_ref(), remote.as_ref(), local.as_os_str()], PULL_PATIENCE).map(drop)
    }

    pub fn forward_to(&self, pid: u32) -> Result<Forward<'_>> {
        let arguments = ["forward", "tcp:0", &format!("jdwp:{pid}")];
        let no_port = || DeviceError::Adb(arguments.join(" "), "it named no port, so it may be too old".to_owned());
        let port = self.succeed(&arguments, PATIENCE)?.trim().parse().map_err(|_| no_port())?;
        Ok(Forward { adb: self, port })
    }

    fn succeed(&self, arguments: &[impl AsRef<OsStr>], patience: Duration) -> Result<String> {
        let Output { has_succeeded, stdout, stderr } = self.run(arguments, patience)?;
        if has_succeeded {
            return Ok(stdout);
        }
        let reason = stderr.lines().last().or(stdout.lines().last()).unwrap_or("it gave no reason");
        Err(DeviceError::Adb(shown(arguments), reason.trim_end_matches('.').to_owned()))
    }

    fn run(&self, arguments: &[impl AsRef<OsStr>], patience: Duration) -> Result<Output> {
        // Not pipes, which a server that adb starts could hold open.
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        let mut command = Command::new(&self.program);
        command.args(self.serial.iter().flat_map(|serial| ["-s", serial])).args(arguments);
        // In a group of its own it is spared the Ctrl-C that ends the recording.
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
        let mut child = command.spawn()?;
        let started = Instant::now();
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(Output { has_succeeded: status.success(), stdout: text(stdout)?, stderr: text(stderr)? });
            } else if started.elapsed() > patience {
                child.kill().and_then(|()| child.wait())?;
                return Err(DeviceError::Hangs(shown(arguments), patience));
            }
            std::thread::sleep(POLL);
        }
    }
}

impl Drop for Forward<'_> {
    fn drop(&mut self) {
        // If the device has gone, so has the forward.
        let _ = self.adb.run(&["forward", "--remove", &format!("tcp:{}", self.port)], PATIENCE);
    }
}

fn find_program() -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let sdks = ["ANDROID_HOME", "ANDROID_SDK_ROOT"].into_iter().filter_map(env::var_os).filter(|sdk| !sdk.is_empty());
    let folders = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    let folders = folders.chain(sdks.map(|sdk| Path::new(&sdk).join("platform-tools")));
    folders.map(|folder| folder.join("adb")).find(|program| program.is_file())
}

/// `listing` is the output of `adb devices`, in which only a device's line has a tab.
fn choose(listing: &str, wanted: Option<String>) -> Result<String> {
    let devices: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
    let serials = || devices.iter().map(|(serial, _)| (*serial).to_owned()).collect();
    let (serial, state) = match (wanted, &devices[..]) {
        (_, []) => return Err(DeviceError::NoDevice),
        (None, [only]) => *only,
        (None, _) => return Err(DeviceError::SeveralDevices(serials())),
        (Some(wanted), _) => match devices.iter().find(|(serial, _)| *serial == wanted) {
            Some(device) => *device,
            None => return Err(DeviceError::UnknownSerial(wanted, serials())),
        },
    };
    match (serial.to_owned(), state.trim()) {
        (serial, "device") => Ok(serial),
        (serial, "unauthorized" | "authorizing") => Err(DeviceError::Unauthorised(serial)),
        (serial, state) if state.starts_with("no permissions") => Err(DeviceError::NoPermission(serial)),
        (serial, state) => Err(DeviceError::NotReady(serial, state.to_owned())),
    }
}

fn quoted(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:".contains(&byte));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn shown(arguments: &[impl AsRef<OsStr>]) -> String {
    arguments.iter().map(|argument| argument.as_ref().to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn text(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LONGEST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
