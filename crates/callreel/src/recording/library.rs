//! The agent's library, which travels inside this binary and must be a file for a JVM to load it.

use std::env;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use callreel_control::{LIBRARY_PREFIX, is_mounted_noexec};

pub const FOLDER_VARIABLE: &str = "CALLREEL_AGENT_DIR";

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));

pub struct Library {
    /// Only this user can write to it.
    pub folder: PathBuf,
    pub path: PathBuf,
}

pub fn bytes() -> anyhow::Result<&'static [u8]> {
    ensure!(!LIBRARY.is_empty(), "this callreel has no agent; build it again without CALLREEL_AGENT_LIBRARY");
    Ok(LIBRARY)
}

/// Makes sure that the library is on disk, in the first folder that is fit for it.
pub fn unpack() -> anyhow::Result<Library> {
    bytes()?;
    let mut problems = Vec::new();
    for folder in candidate_folders() {
        match unpack_into(&folder) {
            Ok(library) => return Ok(library),
            Err(problem) => problems.push(format!("{folder:?}: {problem:#}")),
        }
    }
    bail!(
        "cannot unpack the agent into {}. Set {FOLDER_VARIABLE} to a folder that only you can write and from which \
         programs may run",
        problems.join("; nor into ")
    )
}

fn candidate_folders() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        return vec![chosen.into()];
    }
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    // Services and containers often have no home that they can write to.
    let temporary = absolute("TMPDIR").unwrap_or("/tmp".into()).join(format!("callreel-{}", user_id()));
    cache.map(|cache| cache.join("callreel/agent")).into_iter().chain([temporary]).collect()
}

fn unpack_into(folder: &Path) -> anyhow::Result<Library> {
    // Readable by others, since a JVM that cannot read its agent refuses to start.
    DirBuilder::new().recursive(true).mode(0o755).create(folder).context("it cannot be made")?;
    // What is checked must be what is used, even if a link on the way is changed later.
    let folder = folder.canonicalize()?;
    let metadata = folder.metadata()?;
    ensure!(metadata.uid() == user_id(), "it belongs to another user, who could replace the agent");
    ensure!(
        metadata.mode() & 0o022 == 0,
        "other users can write to it, and so replace the agent (chmod go-w ends that)"
    );
    ensure!(!folder.as_os_str().as_bytes().contains(&b'='), "the JVM cannot load an agent whose path has an = in it");
    ensure!(
        !is_mounted_noexec(&File::open(&folder)?)?,
        "it is on a file system mounted noexec, from which no library can be loaded"
    );

    let path = folder.join(format!("{LIBRARY_PREFIX}-{}.so", env!("CALLREEL_AGENT_HASH")));
    if !fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY) {
        write_atomically(&folder, &path).context("it cannot be written")?;
    }
    Ok(Library { folder, path })
}

/// Writing in place would crash each JVM that has the library mapped, or that loads it half written.
fn write_atomically(folder: &Path, path: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(LIBRARY)?;
    file.as_file().set_permissions(Permissions::from_mode(0o755))?;
    file.persist(path)?;
    Ok(())
}

fn user_id() -> u32 {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}
