//! Compiles, instruments and runs the tests' classes.

mod assembler;
mod library;
mod program;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use assembler::ClassFile;
use callreel_rewrite::{AllocationProbes, Class, Probes, SkipReason, replace_in_constants};
use callreel_testkit::{Jdk, run};
pub use library::{Library, unpack};
pub use program::Program;

pub const LOGGING: Probes =
    Probes { class: "Probe", enter: "enter", exit: "exit", unwind: "unwind", caught: "caught", around_super: None };
pub const COUNTING: Probes = Probes { class: "Counter", ..LOGGING };
pub const ALLOCATING: AllocationProbes = AllocationProbes {
    class: "Counter",
    constructed: Some("constructed"),
    cloning: Some(["cloning", "superCloning"]),
    returning: Some(("get", "made")),
};

/// Class files by their internal names.
pub type Classes = BTreeMap<String, Vec<u8>>;

fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/java").join(file)
}

/// The named classes of `tests/java` and those nested in them, compiled for Java 8 with all debug information.
pub fn compiled(names: &[&str]) -> Classes {
    static ALL: LazyLock<Classes> = LazyLock::new(|| {
        compile(
            8,
            &[
                "Accessors",
                "Annotated",
                "Counter",
                "Hot",
                "Lambdas",
                "Link",
                "Observed",
                "Operations",
                "Probe",
                "Run",
                "Shapes",
            ],
        )
    });
    let is_wanted = |name: &str| names.iter().any(|wanted| name.split('$').next() == Some(wanted));
    ALL.iter().filter(|(name, _)| is_wanted(name)).map(|(name, bytes)| (name.clone(), bytes.clone())).collect()
}

pub fn compile(jdk: u32, names: &[&str]) -> Classes {
    let folder = tempfile::tempdir().unwrap();
    let mut javac = Jdk::new(jdk).command("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-g", "-Xlint:all", "-Werror", "-d"]).arg(folder.path());
    run(javac.args(names.iter().map(|name| source(&format!("{name}.java"))))).success();
    read_classes(folder.path())
}

pub fn read_classes(root: &Path) -> Classes {
    let mut classes = Classes::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if let Some(name) = path.strip_prefix(root).unwrap().to_str().unwrap().strip_suffix(".class") {
                classes.insert(name.to_owned(), fs::read(&path).unwrap());
            }
        }
    }
    classes
}

pub fn write_classes(root: &Path, classes: &Classes) {
    for (name, bytes) in classes {
        let path = root.join(format!("{name}.class"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

/// Writes a file of class names for a Java program to load.
pub fn write_list<'a>(folder: &Path, names: impl Iterator<Item = &'a String>) -> PathBuf {
    let path = folder.join("names");
    fs::write(&path, names.map(|name| name.replace('/', ".") + "\n").collect::<String>()).unwrap();
    path
}

/// Gives every method probes, with its index as its id.
pub fn instrument(bytes: &[u8], probes: Probes) -> Instrumented {
    instrument_with(&Class::parse(bytes).unwrap(), |index| Some((probes, index as u32)))
}

/// What one plan made of a class.
pub struct Instrumented {
    pub bytes: Option<Vec<u8>>,
    pub skipped: Vec<(usize, SkipReason)>,
}

pub fn instrument_with<'p>(class: &Class, probes: impl FnMut(usize) -> Option<(Probes<'p>, u32)>) -> Instrumented {
    let rewritten = class.rewrite(&[class.plan_calls(probes)]);
    Instrumented { bytes: rewritten.bytes, skipped: rewritten.skipped.concat() }
}

pub fn instrument_all(classes: &Classes, probes: Probes) -> Classes {
    map_classes(classes, |bytes| {
        let result = instrument(bytes, probes);
        assert_eq!(result.skipped, []);
        result.bytes.unwrap_or_else(|| bytes.to_vec())
    })
}

pub fn map_classes(classes: &Classes, mut change: impl FnMut(&[u8]) -> Vec<u8>) -> Classes {
    classes.iter().map(|(name, bytes)| (name.clone(), change(bytes))).collect()
}

pub fn with_version(bytes: &[u8], major: u8) -> Vec<u8> {
    let minor = if major == 45 { 3 } else { 0 };
    [&bytes[..4], &[0, minor, 0, major], &bytes[8..]].concat()
}

/// Turns each stack map into an attribute that nobody knows.
pub fn without_stack_maps(bytes: &[u8]) -> Vec<u8> {
    replace_in_constants(bytes, &[("StackMapTable", "Forgotten")]).unwrap()
}

/// What the JDK's own class-file reader makes of a class.
pub fn javap(bytes: &[u8]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Subject.class");
    fs::write(&path, bytes).unwrap();
    run(Jdk::new(17).command("javap").args(["-J-XX:TieredStopAtLevel=1", "-v", "-p"]).arg(path)).success().stdout
}
