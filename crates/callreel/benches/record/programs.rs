//! The real programs. Each has a job in `jobs/`, and is on the class path, so default flags give all its methods probes.

use serde_json::Value;

use crate::lab::{calls, rows};
use crate::sections::is_named;

#[derive(Clone, Copy)]
pub struct Program {
    /// On the command line, and to `Turns.java`.
    pub name: &'static str,
    package: &'static str,
    /// The oldest of our JDKs that can load the pinned build.
    oldest_jdk: u32,
    /// For a traced and an untraced JVM together.
    pub seconds: f64,
}

pub const ALL: [Program; 6] = [
    Program { name: "h2", package: "org.h2.", oldest_jdk: 11, seconds: 25.0 },
    // It has by far the most code: after 50 s the JIT is still at work, in the untraced JVM too.
    Program { name: "javac", package: "com.sun.tools.javac.", oldest_jdk: 8, seconds: 90.0 },
    Program { name: "xalan", package: "org.apache.xalan.", oldest_jdk: 8, seconds: 20.0 },
    Program { name: "jackson", package: "com.fasterxml.jackson.", oldest_jdk: 17, seconds: 15.0 },
    Program { name: "jsoup", package: "org.jsoup.", oldest_jdk: 8, seconds: 15.0 },
    Program { name: "lucene", package: "org.apache.lucene.", oldest_jdk: 8, seconds: 25.0 },
];

/// Those that the command line names, or else all.
pub fn chosen() -> Vec<Program> {
    let named: Vec<_> = ALL.into_iter().filter(|program| is_named(program.name)).collect();
    if named.is_empty() { ALL.to_vec() } else { named }
}

/// The chosen programs' names for an order to a crowd of threads, which needs jobs that can be made small.
pub fn for_crowds() -> String {
    let mut names: Vec<_> = chosen().iter().map(|program| program.name).collect();
    // Its smallest job is a whole source file, so it joins only when it is asked for.
    names.retain(|name| *name != "javac" || is_named(name));
    names.join(" ")
}

impl Program {
    pub fn runs_on(&self, jdk: u32) -> bool {
        jdk >= self.oldest_jdk
    }

    /// A program that got no probes would meet every target.
    pub fn assert_recorded(&self, report: &Value) {
        let own = rows(report).filter(|row| row["class"].as_str().unwrap().starts_with(self.package));
        let calls: u64 = own.map(calls).sum();
        assert!(calls > 100_000, "only {calls} calls of {} were recorded", self.name);
    }
}
