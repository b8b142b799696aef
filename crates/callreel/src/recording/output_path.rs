//! Checks `-o` before the command runs, and without touching what is there: a long run must not end with nothing.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

const STREAM_ADVICE: &str = "the command's own output goes there. To stream a trace, use a named pipe or -o >(PROGRAM)";

/// Returns a name that means the same file in every JVM, whatever its working folder and its descriptors.
pub fn checked(output: &Path) -> anyhow::Result<PathBuf> {
    check(output).with_context(|| format!("cannot write the trace to {output:?}"))?;
    let output = std::path::absolute(output)?;
    // A shell's >(PROGRAM) names one of our descriptors, which a JVM that Maven forks does not inherit.
    Ok(match output.strip_prefix("/dev/fd").or(output.strip_prefix("/proc/self/fd")) {
        Ok(number) => Path::new("/proc/self/fd").canonicalize()?.join(number),
        Err(_) => output,
    })
}

fn check(output: &Path) -> anyhow::Result<()> {
    ensure!(output != Path::new("-"), STREAM_ADVICE);
    let names_folder = output.is_dir() || output.as_os_str().as_bytes().ends_with(b"/");
    ensure!(!names_folder, "it names a folder; give -o a file, such as {:?}", output.join("app.trace"));
    match output.metadata() {
        Ok(_) if output == Path::new("/dev/null") => {}
        Ok(metadata) => {
            let streams = [is_open_as(&metadata, io::stdout().as_fd()), is_open_as(&metadata, io::stderr().as_fd())];
            ensure!(!streams.contains(&true), STREAM_ADVICE);
            // Opening and closing a pipe would tell its reader that the trace is over.
            if !metadata.file_type().is_fifo() {
                File::options().write(true).open(output).context("it cannot be replaced; choose another with -o")?;
            }
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let folder = folder_of(&std::path::absolute(output)?);
            ensure!(folder.exists(), "the folder {folder:?} does not exist; make it, or choose another with -o");
            tempfile::tempfile_in(&folder)
                .with_context(|| format!("no file can be made in {folder:?}; choose another folder with -o"))?;
        }
        Err(error) => return Err(error).context("choose another name with -o"),
    }
    Ok(())
}

fn is_open_as(file: &Metadata, descriptor: BorrowedFd) -> bool {
    let open = descriptor.try_clone_to_owned().and_then(|copy| File::from(copy).metadata());
    open.is_ok_and(|open| (open.dev(), open.ino()) == (file.dev(), file.ino()))
}

/// Where a file that does not exist yet would be made. A loop of links cannot get here, as it is not "not found".
fn folder_of(missing: &Path) -> PathBuf {
    let folder = missing.parent().unwrap_or(missing);
    fs::read_link(missing).map_or_else(|_| folder.to_owned(), |target| folder_of(&folder.join(target)))
}
