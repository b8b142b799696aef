//! Files as another process sees them, which in a container is not as we do.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::Process;
use crate::frame;

const LONGEST_READ_BYTES: u64 = 4 << 20;
/// As in the kernel.
const MOST_LINKS: usize = 40;

impl Process {
    /// Finds an absolute path below its root, with its user's rights. The result serves only to [`route`] to.
    pub(crate) fn locate(&self, path: &Path) -> io::Result<File> {
        // A process with file capabilities hides its root even from its owner, and most likely shares ours.
        let root = handle(&self.entry("root")).or_else(|_| handle(Path::new("/")))?;
        self.as_its_user(|| match locate_in_root(&root, path) {
            // Kernels before 5.6 lack that call, and some containers forbid it.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOSYS | libc::EPERM)) => {
                handle(&route(&root).join(path.strip_prefix("/").unwrap_or(path)))
            }
            located => located,
        })
    }

    pub(crate) fn working_folder(&self) -> io::Result<PathBuf> {
        fs::read_link(self.entry("cwd"))
    }

    /// The start of a plain file. A relative path counts from its working folder.
    pub(crate) fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.locate(&self.working_folder().unwrap_or_default().join(path))?;
        if !file.metadata()?.is_file() {
            return Err(ErrorKind::InvalidInput.into());
        }
        let mut bytes = Vec::new();
        self.as_its_user(|| File::open(route(&file)))?.take(LONGEST_READ_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Connects to the socket at `path`, if it is this very process that listens there.
    pub(crate) fn connect(&self, path: &Path) -> io::Result<UnixStream> {
        let socket = self.locate(path)?;
        let facts = socket.metadata()?;
        if !facts.file_type().is_socket() || facts.uid() != self.user {
            return Err(ErrorKind::NotFound.into());
        }
        let stream = self.as_its_user(|| UnixStream::connect(route(&socket)))?;
        if frame::peer(&stream)?.pid as u32 == self.pid { Ok(stream) } else { Err(ErrorKind::NotFound.into()) }
    }

    /// Whether it sees one of our folders under the same path, and may make files there.
    pub fn can_create_in(&self, folder: &Path) -> bool {
        let ours = folder.metadata().map(|it| (it.dev(), it.ino())).ok();
        let is_ours = |folder: &File| folder.metadata().is_ok_and(|it| Some((it.dev(), it.ino())) == ours);
        self.locate(folder).is_ok_and(|folder| is_ours(&folder) && self.may_write_in(&folder))
    }

    pub(crate) fn may_write_in(&self, folder: &File) -> bool {
        // SAFETY: the path is a C string.
        let access =
            || unsafe { libc::faccessat(folder.as_raw_fd(), c".".as_ptr(), libc::W_OK | libc::X_OK, libc::AT_EACCESS) };
        self.as_its_user(|| Ok(access() == 0)).unwrap_or(false)
    }

    /// Finds a plain file that it has open for writing, by a name that is either its own or ours, or by a link to it.
    ///
    /// The name alone must not be trusted, since it comes from the process and we may be root.
    pub fn written_file(&self, name: &Path) -> Option<WrittenFile> {
        let is_writable = |link: &PathBuf| link.symlink_metadata().is_ok_and(|it| it.mode() & libc::S_IWUSR != 0);
        let links = fs::read_dir(self.entry("fd")).ok()?.flatten().map(|entry| entry.path()).filter(is_writable);
        let open: Vec<_> = links.filter_map(|link| plain_identity(link.metadata())).collect();
        let found = [WrittenFile::find(name, handle), WrittenFile::find(name, |folder| self.locate(folder))];
        found.into_iter().flatten().find(|file| open.contains(&file.identity))
    }
}

#[derive(Debug)]
pub struct WrittenFile {
    folder: File,
    name: PathBuf,
    identity: (u64, u64),
}

impl WrittenFile {
    /// Follows links to the file's own entry, in the view of the file system that `locate` has.
    fn find(path: &Path, locate: impl Fn(&Path) -> io::Result<File>) -> Option<Self> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let (parent, name) = path.parent().zip(path.file_name())?;
            // A link in `/proc`, as behind `/dev/stdout`, means another file to each process.
            let folder = locate(parent).ok().filter(|folder| !is_in_proc(folder))?;
            let entry = route(&folder).join(name);
            match fs::read_link(&entry) {
                Ok(target) => path = parent.join(target),
                Err(_) => {
                    return Some(Self {
                        identity: plain_identity(entry.symlink_metadata())?,
                        folder,
                        name: name.into(),
                    });
                }
            }
        }
        None
    }

    /// Does nothing if the name has since gone, or passed to another file.
    pub fn remove(self) -> io::Result<()> {
        let path = route(&self.folder).join(&self.name);
        if plain_identity(path.symlink_metadata()) == Some(self.identity) { fs::remove_file(path) } else { Ok(()) }
    }
}

fn is_in_proc(file: &File) -> bool {
    is_of_kind(file, libc::PROC_SUPER_MAGIC)
}

/// What is written there counts against a container's memory.
pub fn is_in_memory(file: &File) -> bool {
    is_of_kind(file, libc::TMPFS_MAGIC)
}

fn is_of_kind(file: &File, file_system: impl Into<i128>) -> bool {
    let mut facts = MaybeUninit::uninit();
    // SAFETY: `facts` has room for the result, and is read only after success has filled it.
    unsafe {
        libc::fstatfs(file.as_raw_fd(), facts.as_mut_ptr()) == 0
            && i128::from(facts.assume_init().f_type) == file_system.into()
    }
}

fn plain_identity(metadata: io::Result<fs::Metadata>) -> Option<(u64, u64)> {
    metadata.ok().filter(fs::Metadata::is_file).map(|it| (it.dev(), it.ino()))
}

/// A path that leads to an open file or folder, wherever that is mounted.
pub fn route(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// No library can be loaded from such a mount.
pub fn is_mounted_noexec(file: &File) -> io::Result<bool> {
    mount_of(file).map(|mount| mount.f_flag & libc::ST_NOEXEC != 0)
}

pub fn free_bytes(file: &File) -> io::Result<u64> {
    mount_of(file).map(|mount| mount.f_bavail.saturating_mul(mount.f_frsize))
}

fn mount_of(file: &File) -> io::Result<libc::statvfs> {
    let mut facts = MaybeUninit::uninit();
    // SAFETY: `facts` has room for the result, and is read only after success has filled it.
    unsafe {
        match libc::fstatvfs(file.as_raw_fd(), facts.as_mut_ptr()) {
            0 => Ok(facts.assume_init()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn handle(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH).open(path)
}

/// An absolute link on the way counts from `root` too.
fn locate_in_root(root: &File, path: &Path) -> io::Result<File> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // The kernel's `open_how`: flags, mode and how to resolve.
    let how = [(libc::O_PATH | libc::O_CLOEXEC) as u64, 0, libc::RESOLVE_IN_ROOT];
    // SAFETY: `path` is a C string, `how` has the stated size, and the descriptor is new, so nothing else owns it.
    unsafe {
        match libc::syscall(libc::SYS_openat2, root.as_raw_fd(), path.as_ptr(), &how, size_of_val(&how)) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as i32)),
        }
    }
}
