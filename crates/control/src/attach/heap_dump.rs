//! Has a JVM write a dump of its own heap, which needs no agent.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{JvmFacts, LoadError, Waiting, hotspot};
use crate::process::{free_bytes, is_in_memory, own_user, route};
use crate::{Process, size_text};

const FILE_NAME: &str = "heap.hprof";
/// For the names of classes and fields.
const FIXED_BYTES: u64 = 16 << 20;
/// It writes a dump in parts, and then joins them in another file.
const FIRST_JAVA_WITH_PARTS: u32 = 22;

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error(transparent)]
    Attach(#[from] LoadError),
    #[error("{0}. Make room, or give -o a name on another disk")]
    NoRoom(String),
    #[error("it has no place for the file: {}. Give -o a folder with room that it sees under the same path", .0.join("; "))]
    NoPlace(Vec<String>),
    #[error("it says: {0}")]
    Failed(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub enum DumpStep {
    /// The JVM is about to stop the program. Its heap has this many bytes in use, and it writes to this folder.
    Begins(u64, PathBuf),
    Written(u64),
}

/// A file in a private folder that the JVM sees. Both are removed on drop.
pub struct HeapDump {
    pub file: File,
    _folder: Folder,
}

struct Folder {
    process: Process,
    parent: File,
    name: String,
}

impl HeapDump {
    /// `destination` is our folder in which the file is to end up, if there is one.
    pub fn take(pid: u32, destination: Option<&Path>, mut tell: impl FnMut(DumpStep)) -> Result<Self, DumpError> {
        let process = Process::find(pid).map_err(LoadError::from)?;
        let facts = attachable(&process)?;
        let heap_bytes = facts.heap_bytes(&process);
        // In a dump each reference takes eight bytes, and each object has a longer header.
        let dump_bytes = heap_bytes.saturating_mul(2).saturating_add(FIXED_BYTES);
        let release = facts.version(&process).and_then(|version| version.split(['.', '-']).next()?.parse::<u32>().ok());
        let is_joined = release.is_none_or(|release| release >= FIRST_JAVA_WITH_PARTS);
        let shared = destination.filter(|folder| process.can_create_in(folder));
        let is_copied = shared.is_none() || process.user != own_user();
        let needed_bytes = dump_bytes.saturating_mul(1 + u64::from(is_joined || is_copied));
        if let Some(folder) = destination {
            let bytes = if shared.is_some() { needed_bytes } else { dump_bytes };
            check_room(&File::open(folder)?, bytes)
                .map_err(|error| DumpError::NoRoom(format!("{folder:?}: {error}")))?;
        }
        let socket = hotspot::open(&process, &facts)?;
        let (parent, path) = match shared {
            Some(folder) => (process.locate(folder)?, folder.to_owned()),
            None => own_place(&process, needed_bytes)?,
        };
        let folder = Folder::create(process, parent)?;
        tell(DumpStep::Begins(heap_bytes, path.join(&folder.name)));
        let path = path.join(&folder.name).join(FILE_NAME);
        let answer = hotspot::dump_heap(socket, &path, || tell(DumpStep::Written(folder.bytes())))?;
        if answer.is_empty() {
            return Err(LoadError::HungUp.into());
        } else if !answer.contains("Heap dump file created") {
            return Err(DumpError::Failed(answer.lines().last().unwrap_or_default().to_owned()));
        }
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let open = || File::options().read(true).custom_flags(flags).open(folder.route().join(FILE_NAME));
        Ok(Self { file: folder.process.as_its_user(open)?, _folder: folder })
    }

    /// Whether it may simply be given another name. That of another user is to be copied.
    pub fn is_ours(&self) -> bool {
        self.file.metadata().is_ok_and(|facts| facts.uid() == own_user() && facts.mode() & 0o077 == 0)
    }
}

fn attachable(process: &Process) -> Result<JvmFacts, LoadError> {
    let waiting = Waiting::new();
    loop {
        process.check_reachable()?;
        match JvmFacts::of(process).and_then(|facts| facts.check_attachable(process).map(|()| facts)) {
            Err(obstacle) if obstacle.may_pass() && waiting.pause().is_some() => {}
            facts => return Ok(facts?),
        }
    }
}

fn check_room(folder: &File, needed_bytes: u64) -> io::Result<()> {
    let rounded = |bytes: u64| size_text(bytes >> 20 << 20);
    match free_bytes(folder)? {
        free if free < needed_bytes => {
            Err(io::Error::other(format!("the dump may need {}, and {} is free", rounded(needed_bytes), rounded(free))))
        }
        _ => Ok(()),
    }
}

/// A folder of the JVM's, and its path there.
fn own_place(process: &Process, needed_bytes: u64) -> Result<(File, PathBuf), DumpError> {
    let check = |path: &Path| {
        let folder = process.locate(path)?;
        if is_in_memory(&folder) {
            return Err(io::Error::other("it is in memory, which the program may need"));
        }
        check_room(&folder, needed_bytes)?;
        process.may_write_in(&folder).then_some(folder).ok_or(io::ErrorKind::PermissionDenied.into())
    };
    let mut problems = Vec::new();
    for path in ["/tmp", "/var/tmp"].map(PathBuf::from).into_iter().chain(process.working_folder()) {
        match check(&path) {
            Ok(folder) => return Ok((folder, path)),
            Err(error) => problems.push(format!("{path:?}: {error}")),
        }
    }
    Err(DumpError::NoPlace(problems))
}

impl Folder {
    fn create(process: Process, parent: File) -> io::Result<Self> {
        let name = format!(".callreel-heap-{:x}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        process.as_its_user(|| DirBuilder::new().mode(0o700).create(route(&parent).join(&name)))?;
        Ok(Self { process, parent, name })
    }

    fn route(&self) -> PathBuf {
        route(&self.parent).join(&self.name)
    }

    fn bytes(&self) -> u64 {
        let files = fs::read_dir(self.route()).into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.process.as_its_user(|| fs::remove_dir_all(self.route()));
    }
}
