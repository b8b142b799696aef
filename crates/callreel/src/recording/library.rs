//! The agent's library, which travels inside this binary and must be a file for a JVM to load it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, bail, ensure};
use callreel_control::{LIBRARY_PREFIX, is_mounted_noexec};

use crate::output::warn;

pub const FOLDER_VARIABLE: &str = "CALLREEL_AGENT_DIR";

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
static PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

pub struct Library {
    /// Only this user can write to it.
    pub folder: PathBuf,
    pub path: PathBuf,
}

impl Library {
    /// The variable with which a script's `java -version` prints no line about our agent. See the `preload` crate.
    pub fn preloading(&self) -> Option<(&'static str, OsString)> {
        const VARIABLE: &str = "LD_PRELOAD";
        let path = self.folder.join(concat!("libcallreel_preload-", env!("CALLREEL_AGENT_HASH"), ".so"));
        // The variable has no quoting.
        let can_be_listed = !path.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte));
        (can_be_listed && write_unless_there(&self.folder, &path, PRELOAD).is_ok()).then(|| {
            let theirs = env::var_os(VARIABLE).filter(|list| !list.is_empty());
            (VARIABLE, theirs.into_iter().chain([path.into()]).collect::<Vec<_>>().join(OsStr::new(":")))
        })
    }
}

pub fn bytes() -> anyhow::Result<&'static [u8]> {
    ensure!(!LIBRARY.is_empty(), "this callreel has no agent; build it again without CALLREEL_AGENT_LIBRARY");
    Ok(LIBRARY)
}

/// Makes sure that the library is on disk, in the first folder that is fit for it.
pub fn unpack() -> anyhow::Result<Library> {
    bytes()?;
    let mut problems = Vec::new();
    let mut folders: Vec<_> = candidate_folders().into_iter().map(|folder| (exposure(&folder), folder)).collect();
    // Many containers have nothing better than a `/tmp` that lacks the sticky bit.
    folders.sort_by_key(|(exposure, _)| exposure.is_some());
    for (exposure_before, folder) in folders {
        let library =
            check_exposure(exposure_before.as_ref()).and_then(|()| unpack_into(&folder)).and_then(|library| {
                let exposure = exposure(&library.folder);
                check_exposure(exposure.as_ref())?;
                exposure.inspect(|it| warn(&format!("{it}. Set {FOLDER_VARIABLE} to a safer folder")));
                Ok(library)
            });
        match library {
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

/// A folder above the agent's, in which someone else can rename what leads to the agent.
enum Exposure {
    Foreign(PathBuf),
    Writable(PathBuf),
}

impl fmt::Display for Exposure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign(folder) => write!(f, "{folder:?} belongs to another user, who could replace the agent"),
            Self::Writable(folder) => write!(f, "other users can write to {folder:?}, and so replace the agent"),
        }
    }
}

/// `folder` need not exist yet.
fn exposure(folder: &Path) -> Option<Exposure> {
    let folder = std::path::absolute(folder).ok()?;
    let (missing, existing) =
        folder.ancestors().enumerate().find_map(|(up, it)| Some((up, it.canonicalize().ok()?)))?;
    let above = existing.ancestors().skip(usize::from(missing == 0));
    let above: Vec<_> = above.filter_map(|it| Some((it, it.metadata().ok()?))).collect();
    // In a user namespace, root's folders seem to be someone else's.
    let trusted = [user_id(), 0, Path::new("/").metadata().ok()?.uid()];
    // SAFETY: `getegid` takes nothing and cannot fail.
    let trusted_groups = [unsafe { libc::getegid() }, 0];
    let is_writable = |it: &fs::Metadata| {
        let others = if trusted_groups.contains(&it.gid()) { libc::S_IWOTH } else { libc::S_IWOTH | libc::S_IWGRP };
        it.mode() & others != 0 && it.mode() & libc::S_ISVTX == 0
    };
    let foreign = above.iter().find(|(_, it)| !trusted.contains(&it.uid())).map(|it| Exposure::Foreign(it.0.into()));
    foreign.or_else(|| above.iter().find(|(_, it)| is_writable(it)).map(|it| Exposure::Writable(it.0.into())))
}

/// `sudo` may keep the `HOME` of a user, who must not choose the code that root's JVMs load.
fn check_exposure(exposure: Option<&Exposure>) -> anyhow::Result<()> {
    match exposure {
        Some(foreign @ Exposure::Foreign(_)) if user_id() == 0 => bail!("{foreign}"),
        _ => Ok(()),
    }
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
    write_unless_there(&folder, &path, LIBRARY).context("it cannot be written")?;
    Ok(Library { folder, path })
}

/// Writing in place would crash each JVM that has the library mapped, or that loads it half written.
fn write_unless_there(folder: &Path, path: &Path, library: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|bytes| bytes == library) {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(library)?;
    file.as_file().set_permissions(Permissions::from_mode(0o755))?;
    file.persist(path)?;
    Ok(())
}

fn user_id() -> u32 {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}
