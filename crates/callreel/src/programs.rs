//! Finds other programs on this machine.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(name)).find(|it| can_run(it))
}

/// One of the JDK's programs, through `JAVA_HOME` or else `PATH`.
pub fn of_jdk(name: &str) -> Option<PathBuf> {
    let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    home.map(|home| Path::new(&home).join("bin").join(name)).filter(|it| can_run(it)).or_else(|| on_path(name))
}

fn can_run(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}
