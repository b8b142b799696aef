//! Runs calls in instrumented classes and compares their events.

use std::collections::HashMap;

use callreel_rewrite::Class;
use callreel_testkit::{Jdk, run};
use tempfile::TempDir;

use super::{Classes, LOGGING, compiled, instrument_with, map_classes, write_classes};

/// Added in turn to the methods' numbers, so that each way to push an id gets used.
const ID_BASES: [u32; 5] = [0, 100, 20_000, 40_000, 4_000_000_000];

/// A call, as `Run.java` takes it, and what is to come of it. Events are `+` for enter, `-` for exit, `!` for unwind
/// and `?` for caught, each before the method's name. A constructor goes by its class's name.
pub type Case<'a> = (&'a str, &'a str);

pub struct Program {
    plain: TempDir,
    traced: TempDir,
    names: HashMap<u32, String>,
}

impl Program {
    pub fn new(classes: &Classes) -> Self {
        let mut names = HashMap::new();
        let instrumented = map_classes(classes, |bytes| {
            let class = Class::parse(bytes).unwrap();
            let result = instrument_with(&class, |index| {
                let id = ID_BASES[names.len() % ID_BASES.len()] + names.len() as u32;
                let name = class.methods()[index].name();
                names.insert(id, name.replace("<init>", class.name().rsplit('$').next().unwrap()));
                Some((LOGGING, id))
            });
            assert_eq!(result.skipped, [], "in {}", class.name());
            result.bytes.unwrap()
        });
        let [plain, traced] = [classes, &instrumented].map(|classes| {
            let folder = tempfile::tempdir().unwrap();
            write_classes(folder.path(), classes);
            write_classes(folder.path(), &compiled(&["Probe", "Run"]));
            folder
        });
        Self { plain, traced, names }
    }

    /// Checks the cases on every JDK, and that the calls end the same way without probes.
    #[track_caller]
    pub fn check_everywhere(&self, cases: &[Case]) {
        for jdk in Jdk::all() {
            self.check(&jdk, &["-Xverify:all"], cases);
        }
        self.check_untraced(&Jdk::new(25), cases);
    }

    #[track_caller]
    pub fn check(&self, jdk: &Jdk, options: &[&str], cases: &[Case]) {
        let lines = self.run(&self.traced, jdk, options, cases);
        for (line, (call, expected)) in lines.iter().zip(cases) {
            assert_eq!(line, expected, "{call} on JDK {} with {options:?}", jdk.version);
        }
    }

    #[track_caller]
    pub fn check_untraced(&self, jdk: &Jdk, cases: &[Case]) {
        for (line, (call, expected)) in self.run(&self.plain, jdk, &["-Xverify:all"], cases).iter().zip(cases) {
            assert!(expected.ends_with(&format!(" {line}")), "without probes, {call} {line}");
        }
    }

    /// The option that has the boot loader load the instrumented classes, and so verify none.
    pub fn on_boot_class_path(&self) -> String {
        format!("-Xbootclasspath/a:{}", self.traced.path().display())
    }

    fn run(&self, folder: &TempDir, jdk: &Jdk, options: &[&str], cases: &[Case]) -> Vec<String> {
        let mut java = jdk.command("java");
        java.arg("-XX:TieredStopAtLevel=1").args(options).arg("-cp").arg(folder.path()).arg("Run");
        let stdout = run(java.args(cases.iter().map(|(call, _)| call))).success().stdout;
        assert_eq!(stdout.lines().count(), cases.len(), "{stdout}");
        stdout.lines().map(|line| self.with_names(line)).collect()
    }

    fn with_names(&self, line: &str) -> String {
        let (events, outcome) = line.split_at(line.find(char::is_alphabetic).unwrap());
        let named = |event: &str| format!("{}{} ", &event[..1], self.names[&event[1..].parse().unwrap()]);
        events.split_whitespace().map(named).collect::<String>() + outcome
    }
}
