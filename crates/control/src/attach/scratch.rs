//! A file that we put where a JVM can see it, for the time of an attach.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use crate::Process;
use crate::process::route;

/// Belongs to the JVM's user, and is removed on drop.
#[derive(Debug)]
pub struct ScratchFile {
    folder: File,
    name: PathBuf,
}

impl ScratchFile {
    pub fn create(process: &Process, folder: File, name: &str, bytes: &[u8]) -> io::Result<Self> {
        let path = route(&folder).join(name);
        let mut file = process.as_its_user(|| {
            // Left by an attach that was killed.
            let _ = fs::remove_file(&path);
            File::options().write(true).create_new(true).mode(0o600).open(&path)
        })?;
        let scratch = Self { folder, name: name.into() };
        file.set_permissions(Permissions::from_mode(0o700))?;
        file.write_all(bytes)?;
        Ok(scratch)
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(route(&self.folder).join(&self.name));
    }
}
