//! The pinned JDKs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{run, tool};

#[derive(Clone, Debug)]
pub struct Jdk {
    pub version: u32,
    pub home: PathBuf,
}

impl Jdk {
    pub const VERSIONS: [u32; 5] = [8, 11, 17, 21, 25];

    pub fn new(version: u32) -> Self {
        let prefix = tool(&format!("jdk{version}"));
        let nested = prefix.join("lib/jvm");
        Self { version, home: if nested.join("bin").exists() { nested } else { prefix } }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::VERSIONS.into_iter().map(Self::new)
    }

    /// The path of one of the JDK's programs, such as `java`.
    pub fn program(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.program(name));
        command.env_remove("JAVA_TOOL_OPTIONS");
        command
    }

    /// Compiles with every lint on and warnings as errors, which is how the project's Java is linted.
    pub fn compile(&self, sources: &[PathBuf], classes: &Path) {
        std::fs::create_dir_all(classes).expect("the folder for classes can be made");
        let mut javac = self.command("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", "-encoding", "UTF-8", "-d"]);
        run(javac.arg(classes).args(sources)).success();
    }
}
