//! `callreel explain`: where the time went, or why one call was slow, on one screen.

mod overall;
mod slow_call;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use callreel_analysis::{Caveat, CaveatKind};
use callreel_answers::{More, Subject};
use callreel_model::Pattern;
use serde_json::Value;

use crate::output::progress::ProgressBar;
use crate::output::shell::{shell_word, suggestion};
use crate::output::text::paragraph;
use crate::output::{self, json};
use crate::reading::{Overview, ReaderArgs};

#[derive(clap::Args)]
pub struct Args {
    /// A trace, which may be compressed, or a folder of them; - reads stdin
    file: PathBuf,
    /// Compare the slowest call of these methods with a typical one [default: the call that triggered the file, or the worst outlier]
    #[arg(long, value_name = "PATTERN")]
    slowest: Option<Option<Pattern>>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reader: ReaderArgs,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if std::mem::take(&mut args.reader.compensate) {
        output::warn("explain sets the probes' cost apart by itself, so --compensate changes nothing.");
    }
    let progress = ProgressBar::default();
    let mut out = output::stdout();
    let selection = args.reader.open(&args.file, &progress)?;
    let overview = Overview::of(&selection);
    let command = |more: &More| args.command_line(more);
    match &args.slowest {
        None => {
            let explanation = callreel_answers::explain(&selection, &progress)?;
            drop(progress);
            if args.json {
                let mut answer = serde_json::to_value(&explanation)?;
                let findings = answer["findings"].as_array_mut().into_iter().flatten();
                findings.zip(&explanation.findings).for_each(|(json, it)| json["command"] = command(&it.more).into());
                json::sections(&mut out, &overview.json(), &answer)?;
            } else {
                write_framed(&mut out, &overview, |out| overall::write(out, &explanation, command))?;
            }
        }
        Some(pattern) => {
            let subject = pattern.as_ref().map_or(Subject::Unnamed, Subject::Matching);
            let call = callreel_answers::slowest(&selection, subject, &progress)?;
            drop(progress);
            if args.json {
                let mut answer = serde_json::to_value(&call)?;
                answer["command"] = Value::from(command(&call.more));
                json::sections(&mut out, &overview.json(), &answer)?;
            } else {
                write_framed(&mut out, &overview, |out| slow_call::write(out, &call, &command(&call.more)))?;
            }
        }
    }
    out.flush()?;
    if args.json {
        overview.warn_of_faults();
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// With those of the user's filters that the command does not replace, so that its figures are the same.
    fn command_line(&self, more: &More) -> String {
        let own = more.flags.iter().map(|word| shell_word(OsStr::new(word)));
        let words: Vec<_> = own.chain([self.reader.as_words(&more.flags)]).collect();
        suggestion(more.command, &self.file, words.join(" ").trim())
    }
}

/// Whether it holds for most recordings, and so need not come before the answer.
pub fn is_routine(caveat: &Caveat) -> bool {
    use CaveatKind::{Counted, GuessedTime, Idle, Repaired};
    matches!(caveat.kind, Counted | Idle | Repaired | GuessedTime)
}

fn write_framed<W: Write>(
    out: &mut W,
    overview: &Overview,
    body: impl FnOnce(&mut W) -> io::Result<()>,
) -> io::Result<()> {
    // The answer itself tells of the trigger.
    let caveats = overview.caveats().into_iter().filter(|caveat| caveat.kind != CaveatKind::Trigger);
    let (routine, grave): (Vec<_>, Vec<_>) = caveats.partition(is_routine);
    overview.write_headline(out)?;
    grave.iter().try_for_each(|caveat| paragraph(out, "! ", &caveat.message))?;
    body(out)?;
    routine.iter().try_for_each(|caveat| paragraph(out, "! ", &caveat.message))
}
