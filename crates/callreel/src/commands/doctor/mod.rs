//! `callreel doctor`: says what works here, by trying it, and how to fix what does not.

mod jvm;
mod machine;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use crate::output::text::paragraph;
use crate::output::{self, json};
use crate::programs;

#[derive(clap::Args)]
#[command(
    after_help = "It makes short trial recordings of `java -version`, and changes nothing in a running JVM. The \
                        exit status is 0 whatever it finds."
)]
pub struct Args {
    /// The JVM to try [default: that of JAVA_HOME, or else of PATH]
    #[arg(long, value_name = "PROGRAM")]
    java: Option<PathBuf>,
    /// Say instead whether this running JVM can be attached to
    #[arg(long, conflicts_with = "java")]
    pid: Option<u32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Check {
    name: &'static str,
    verdict: Verdict,
    /// What was found and, unless all is well, what to do.
    message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Works,
    /// Something is slower, or something that few need is missing.
    Limited,
    /// No call can be recorded.
    Broken,
}

impl Check {
    /// An error gets the verdict `otherwise`.
    fn of(name: &'static str, otherwise: Verdict, outcome: Result<String, String>) -> Self {
        match outcome {
            Ok(message) => Self { name, verdict: Verdict::Works, message },
            Err(message) => Self { name, verdict: otherwise, message },
        }
    }

    fn word(&self) -> &'static str {
        ["ok", "limited", "broken"][self.verdict as usize]
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut checks = machine::checks();
    checks.extend(match args.pid {
        Some(pid) => jvm::of_process(pid),
        None => jvm::of_program(args.java.or_else(|| programs::of_jdk("java"))),
    });
    let can_record = checks.iter().all(|check| check.verdict != Verdict::Broken);
    let mut out = output::stdout();
    if args.json {
        let row = |check: &Check| json!({"name": check.name, "status": check.word(), "message": check.message});
        json::value(
            &mut out,
            &json!({"can_record": can_record, "checks": checks.iter().map(row).collect::<Vec<_>>()}),
        )?;
        writeln!(out)?;
    } else {
        for check in &checks {
            paragraph(&mut out, &format!("{:<8} {:<15} ", check.word(), check.name), &check.message)?;
        }
        let summary =
            if can_record { "callreel can record here." } else { "callreel cannot record here, but can read traces." };
        writeln!(out, "\n{summary}")?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
