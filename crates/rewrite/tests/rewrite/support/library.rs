//! Real libraries to rewrite.

use std::path::{Path, PathBuf};

use callreel_testkit::{Jdk, h2_jar, run, tool};

use super::{Classes, read_classes};

pub struct Library {
    pub classes: Classes,
    /// Jars that the classes refer to.
    dependencies: PathBuf,
}

impl Library {
    pub fn h2() -> Self {
        Self { classes: unpack(&[h2_jar()]), dependencies: tool("h2-optional/usr/share/java").join("*") }
    }

    /// The standard library and the coroutines.
    pub fn kotlin() -> Self {
        let jar = |name| tool(&format!("kotlin/libexec/kotlin/lib/{name}.jar"));
        let classes = unpack(&["kotlin-stdlib", "kotlinx-coroutines-core-jvm"].map(jar));
        Self { classes, dependencies: jar("annotations-13.0") }
    }

    /// For a JVM that is to find the library's classes in this folder.
    pub fn class_path(&self, folder: &Path) -> String {
        format!("{}:{}", folder.display(), self.dependencies.display())
    }
}

pub fn unpack(jars: &[PathBuf]) -> Classes {
    let folder = tempfile::tempdir().unwrap();
    for jar in jars {
        run(Jdk::new(8).command("jar").arg("xf").arg(jar).current_dir(folder.path())).success();
    }
    let mut classes = read_classes(folder.path());
    classes.retain(|name, _| !name.starts_with("META-INF/") && name != "module-info");
    classes
}
