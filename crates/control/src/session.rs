//! One run of `record`: a private folder through which any number of JVMs each get a file and report back.
//!
//! It holds `output` (the absolute `-o` path), `options`, and the receipts `jvm-1`, `jvm-2` and so on. Creating a
//! receipt is atomic, so whoever makes `jvm-1` is the first JVM and gets the `-o` name.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::destination::{self, Destination, OpenError};
use crate::options::RecordOptions;
use crate::receipt::{Jvm, Receipt};

const FOLDER_PREFIX: &str = "session-";
const OUTPUT: &str = "output";
const OPTIONS: &str = "options";
/// An unlocked folder that is younger than this may still be about to get its lock.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The command line's end of a session. Dropping it removes the folder, and JVMs that start later record nothing.
#[derive(Debug)]
pub struct Session {
    folder: PathBuf,
    _lock: File,
}

impl Session {
    /// Starts a session inside `parent`, which only this user may be able to write. `options.output` is not used.
    pub fn create(parent: &Path, output: &Path, options: &RecordOptions) -> io::Result<Self> {
        remove_abandoned(parent);
        // A daemon may remember the name for ever, so no later session may have it.
        let now_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let folder = std::path::absolute(parent)?.join(format!("{FOLDER_PREFIX}{:x}-{now_ns:x}", std::process::id()));
        DirBuilder::new().mode(0o700).create(&folder)?;
        let lock = File::open(&folder)?;
        let _ = lock.try_lock();
        let session = Self { folder, _lock: lock };
        fs::write(session.folder.join(OPTIONS), options.to_string())?;
        fs::write(session.folder.join(OUTPUT), std::path::absolute(output)?.as_os_str().as_bytes())?;
        Ok(session)
    }

    /// The text after `-agentpath:LIBRARY=` that makes a JVM join.
    pub fn agent_options(&self) -> String {
        RecordOptions { output: Destination::Session(self.folder.clone()), ..RecordOptions::default() }.to_string()
    }

    /// Turns away any further JVM, and describes those that joined.
    pub fn close(self) -> io::Result<Vec<Jvm>> {
        fs::remove_file(self.folder.join(OUTPUT))?;
        self.jvms()
    }

    /// The JVMs so far, in the order in which they joined.
    pub fn jvms(&self) -> io::Result<Vec<Jvm>> {
        let mut jvms = Vec::new();
        loop {
            match File::open(receipt_path(&self.folder, jvms.len() + 1)) {
                Ok(receipt) => jvms.push(Jvm::read(receipt)?),
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(jvms),
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Clears up after each `record` that was killed.
fn remove_abandoned(parent: &Path) {
    let is_abandoned = |path: &Path| -> io::Result<bool> {
        let folder = File::open(path)?;
        let age = folder.metadata()?.modified()?.elapsed().unwrap_or_default();
        Ok(age > ABANDONED_AFTER && path.join(OPTIONS).is_file() && folder.try_lock().is_ok())
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_session = entry.file_name().as_bytes().starts_with(FOLDER_PREFIX.as_bytes());
        if is_session && is_abandoned(&entry.path()).unwrap_or(false) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn receipt_path(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("jvm-{number}"))
}

pub(crate) fn stored_options(folder: &Path) -> io::Result<String> {
    fs::read_to_string(folder.join(OPTIONS))
}

/// The JVM's end: leaves a receipt and opens a trace that no other JVM has.
pub(crate) fn join(folder: &Path) -> Result<Option<(File, PathBuf, Receipt)>, OpenError> {
    let joined = fs::read(folder.join(OUTPUT)).and_then(|output| Ok((output, claim_receipt(folder)?)));
    let (output, (receipt, is_first)) = match joined {
        Ok((output, claim)) => (PathBuf::from(OsString::from_vec(output)), claim),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(OpenError::Session { folder: folder.to_owned(), cause }),
    };
    match open_trace(output, is_first) {
        Ok((file, path)) => {
            receipt.name_trace(&path);
            Ok(Some((file, path, receipt)))
        }
        Err(error) => {
            receipt.fail(&error.to_string());
            Err(error)
        }
    }
}

/// Also says whether the receipt is the first.
fn claim_receipt(folder: &Path) -> io::Result<(Receipt, bool)> {
    let mut number = 1;
    loop {
        match File::create_new(receipt_path(folder, number)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            created => return Ok((Receipt::begin(created?), number == 1)),
        }
    }
}

fn open_trace(output: PathBuf, is_first: bool) -> Result<(File, PathBuf), OpenError> {
    if is_first || output == Path::new("/dev/null") {
        match destination::replace(&output) {
            Err(OpenError::InUse(_)) => {}
            opened => return Ok((opened?, output)),
        }
    }
    let mut attempt = 1;
    loop {
        let path = sibling(&output, std::process::id(), attempt);
        match File::create_new(&path) {
            Ok(file) => {
                let _ = file.try_lock();
                return Ok((file, path));
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            Err(cause) => return Err(OpenError::File { path, cause }),
        }
    }
}

/// `NAME.PID.trace`, and then `NAME.PID-2.trace` and so on, since process ids are reused.
fn sibling(output: &Path, pid: u32, attempt: u64) -> PathBuf {
    const LONGEST_NAME_BYTES: usize = 255;
    let ending = if attempt == 1 { format!(".{pid}.trace") } else { format!(".{pid}-{attempt}.trace") };
    let name = output.file_name().unwrap_or_default().as_bytes();
    let stem = name.strip_suffix(b".trace").unwrap_or(name).iter().take(LONGEST_NAME_BYTES - ending.len());
    output.with_file_name(OsString::from_vec(stem.chain(ending.as_bytes()).copied().collect()))
}
