//! One run of `record`: a private folder through which any number of JVMs each get a file and report back.
//!
//! It holds `output` (the absolute `-o` path), `options`, the receipts `jvm-1`, `jvm-2` and so on, and `claims`. A JVM
//! that needs a file appends a byte to that, which is atomic, and the first to do so gets the `-o` name.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::open::{self, OpenError, Opened, Opening};
use crate::options::{Destination, GivenOptions, OptionError, RecordOptions};
use crate::output::{Output, creation_mode};
use crate::receipt::{Jvm, Outcome, Receipt};

const FOLDER_PREFIX: &str = "session-";
const OUTPUT: &str = "output";
const OPTIONS: &str = "options";
const CLAIMS: &str = "claims";
/// An unlocked folder that is younger than this may still be about to get its lock.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The command line's end of a session. Dropping it removes the folder, and JVMs that start later record nothing.
#[derive(Debug)]
pub struct Session {
    folder: PathBuf,
    output: PathBuf,
    opening: Opening,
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
        let session = Self {
            folder,
            output: std::path::absolute(output)?,
            opening: Opening { force: false, ..options.opening() },
            _lock: lock,
        };
        File::create(session.folder.join(CLAIMS))?;
        fs::write(session.folder.join(OPTIONS), options.to_string())?;
        fs::write(session.folder.join(OUTPUT), session.output.as_os_str().as_bytes())?;
        Ok(session)
    }

    /// The text after `-agentpath:LIBRARY=` that makes a JVM join.
    pub fn agent_options(&self) -> String {
        RecordOptions { output: Destination::Session(self.folder.clone()), ..RecordOptions::default() }.to_string()
    }

    /// Turns away any further JVM, and describes those that joined.
    pub fn close(self) -> io::Result<Vec<Jvm>> {
        fs::remove_file(self.folder.join(OUTPUT))?;
        let mut jvms = self.jvms()?;
        let is_name_free = open::start_of_existing(&self.output).is_none()
            && jvms.iter().all(|jvm| jvm.file.is_none() && jvm.outcome != Outcome::Running);
        // Where no JVM has calls, a trace can still tell what the patterns matched and what was skipped.
        let tells_why = |jvm: &Jvm| match &jvm.outcome {
            Outcome::Finished(it) => !it.patterns.is_empty() || it.skipped_classes + it.skipped_methods > 0,
            _ => false,
        };
        if let Some((jvm, number)) = jvms.iter_mut().zip(1..).filter(|(jvm, _)| is_name_free && tells_why(jvm)).last()
            && let Ok(mut file) = open::replace(&self.output, self.opening)
            && fs::read(empty_path(&self.folder, number)).and_then(|trace| file.write_all(&trace)).is_ok()
        {
            jvm.file = Some(self.output.clone());
        }
        Ok(jvms)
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

fn empty_path(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("empty-{number}"))
}

impl RecordOptions {
    /// Parses the agent's options, and puts those of the session that they name, if any, in front of them.
    ///
    /// A session keeps its options in its folder because JDK 8 ignores a `JAVA_TOOL_OPTIONS` of 1,024 bytes or more.
    pub fn load(text: &str) -> Result<Self, OptionError> {
        let options: Self = text.parse()?;
        let Destination::Session(folder) = &options.output else { return Ok(options) };
        // If the session cannot be read, opening the destination says why.
        let Ok(stored) = fs::read_to_string(folder.join(OPTIONS)) else { return Ok(options) };
        GivenOptions::default().with(&stored)?.with(text)?.resolve_text(text)
    }

    /// Opens this process's trace. `None` means that the session is over, so that there is nothing to record.
    pub fn open_output(&self) -> Result<Option<Opened>, OpenError> {
        match &self.output {
            Destination::File(template) => open::open_file(template, self.opening()).map(Some),
            Destination::Descriptor(number) => open::open_descriptor(*number, self.opening()).map(Some),
            Destination::Session(folder) => {
                let Some((receipt, claim)) = self.join(folder)? else { return Ok(None) };
                Ok(Some(Opened { receipt: Some(receipt), ..claim.open()? }))
            }
        }
    }

    /// Joins the session in `folder`, and takes no file yet. `None` means that the session is over.
    pub fn join(&self, folder: &Path) -> Result<Option<(Receipt, Claim)>, OpenError> {
        join(folder, self.opening())
    }

    fn opening(&self) -> Opening {
        Opening { is_ring: self.ring.is_some(), force: self.force, is_private: self.holds_values() }
    }
}

/// The JVM's end: leaves a receipt.
fn join(folder: &Path, opening: Opening) -> Result<Option<(Receipt, Claim)>, OpenError> {
    let join = || {
        let output = PathBuf::from(OsString::from_vec(fs::read(folder.join(OUTPUT))?));
        let claims = File::options().append(true).open(folder.join(CLAIMS))?;
        let (receipt, number) = claim_receipt(folder)?;
        let claim = Claim { output, claims, empty: empty_path(folder, number), receipt: receipt.try_clone()?, opening };
        io::Result::Ok((receipt, claim))
    };
    match join() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        joined => joined.map(Some).map_err(|cause| OpenError::Session { folder: folder.to_owned(), cause }),
    }
}

fn claim_receipt(folder: &Path) -> io::Result<(Receipt, usize)> {
    let mut number = 1;
    loop {
        match File::create_new(receipt_path(folder, number)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            created => return Ok((Receipt::begin(created?), number)),
        }
    }
}

/// A JVM's right to a file, which it uses once it has something to record. That may be after the session has ended.
#[derive(Debug)]
pub struct Claim {
    output: PathBuf,
    claims: File,
    empty: PathBuf,
    receipt: Receipt,
    opening: Opening,
}

impl Claim {
    /// The name that it gets if it is the first.
    pub fn name(&self) -> String {
        self.output.to_string_lossy().into_owned()
    }

    /// Opens a trace that no other JVM has.
    pub fn open(mut self) -> Result<Opened, OpenError> {
        let is_first =
            self.claims.write_all(b"x").and_then(|()| self.claims.stream_position()).is_ok_and(|end| end == 1);
        match open_trace(self.output, is_first, self.opening) {
            Ok((opened, path)) => {
                self.receipt.name_trace(&path);
                Ok(opened)
            }
            Err(error) => {
                self.receipt.fail(&error.to_string());
                Err(error)
            }
        }
    }

    /// For the trace of a JVM that has recorded nothing, which takes no name.
    pub fn open_for_nothing(self) -> io::Result<File> {
        File::create(self.empty).or_else(|_| File::create("/dev/null"))
    }
}

fn open_trace(output: PathBuf, is_first: bool, opening: Opening) -> Result<(Opened, PathBuf), OpenError> {
    if is_first || output == Path::new("/dev/null") {
        match open::open_named(&output, opening) {
            Err(OpenError::InUse(_) | OpenError::NotATrace(_)) => {}
            opened => return Ok((opened?, output)),
        }
    }
    let mut attempt = 1;
    loop {
        let path = sibling(&output, std::process::id(), attempt);
        match File::options().write(true).create_new(true).mode(creation_mode(opening.is_private)).open(&path) {
            Ok(file) => {
                let _ = file.try_lock();
                return Ok((Opened::new(Output::named(file, &path, opening.is_ring)), path));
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
