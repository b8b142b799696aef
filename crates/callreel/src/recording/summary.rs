//! The closing words of `record`, on stderr: each JVM's file, what it holds and what it lacks.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitStatus;

use callreel_analysis::units::{counted, duration, size};
use callreel_control::{Jvm, Outcome, RecordOptions, Summary};
use callreel_model::note::{Mode, PatternMatches};

use super::archives;
use super::command_line::{is_build_tool, program_name};
use crate::output::shell::{shown, suggestion};
use crate::output::text::Plain;
use crate::output::warn;

/// `had_trace` says whether `output` held something before the command.
pub fn print(jvms: &[Jvm], status: ExitStatus, output: &Path, had_trace: bool, options: &RecordOptions) {
    let is_untouched =
        had_trace && output.is_file() && jvms.iter().all(|jvm| jvm.file.is_none() && jvm.outcome != Outcome::Running);
    let untouched = if is_untouched { format!(", and {} is as it was", shown(output)) } else { String::new() };
    jvms.iter().for_each(|jvm| print_jvm(jvm, jvms, options));
    if jvms.is_empty() && status.success() {
        warn(&format!("the command started no JVM, so nothing was recorded{untouched}"));
        detail("A JVM is recorded only if it inherits JAVA_TOOL_OPTIONS from this command. A daemon that was already");
        detail("running does not (try gradle --no-daemon), nor does a JVM under sudo, ssh or docker.");
    } else if jvms.is_empty() {
        warn(&format!("the command failed ({status}) and started no JVM, so nothing was recorded{untouched}"));
        // HotSpot refuses with this status.
        if status.code() == Some(1) {
            archives::HIDDEN_FLAGS.into_iter().for_each(detail);
        }
    } else if is_untouched {
        warn(&format!("nothing was recorded{untouched}"));
    }
}

/// The trace to look at first: that of the program or the tests, and not of the tool that ran them.
pub fn main_trace(jvms: &[Jvm]) -> Option<&Path> {
    let candidates = jvms.iter().filter_map(|jvm| {
        let file = jvm.file.as_deref()?;
        let bytes = file.metadata().ok().map(|it| it.len()).filter(|bytes| *bytes > 0)?;
        let is_void =
            matches!(&jvm.outcome, Outcome::Finished(it) if it.calls == 0 || later_damage(file, it).is_some());
        (!is_void).then_some((!is_build_tool(&jvm.arguments), bytes, file))
    });
    candidates.max().map(|(.., file)| file)
}

fn print_jvm(jvm: &Jvm, all: &[Jvm], options: &RecordOptions) {
    let who = format!("{}, pid {}", program_name(&jvm.arguments), jvm.pid);
    let so_far = |file: &Path| file.metadata().ok().filter(|it| it.is_file()).map(|it| format!(", {}", size(it.len())));
    match (&jvm.outcome, jvm.file.as_deref()) {
        (Outcome::Finished(summary), file) => {
            if let Some(damage) = file.and_then(|file| later_damage(file, summary)) {
                return warn(&format!("{damage} ({who})"));
            }
            print_finished(summary, file, &who, options.mode, all);
            let is_empty = summary.calls == 0 && summary.losses.is_empty();
            if is_empty && options.include.is_empty() && options.mode.counts_calls() {
                detail("No traced code ran. The JDK's own classes are traced only if --include names them.");
            }
        }
        (Outcome::Running, Some(file)) => {
            warn(&format!("{}: still being recorded{} ({who})", shown(file), so_far(file).unwrap_or_default()));
            detail("This JVM outlived the command. Its trace can be read now, and is complete when the JVM exits.");
        }
        (Outcome::Running, None) => {
            warn(&format!("no calls yet ({who})"));
            detail("This JVM outlived the command. It gets a trace once it runs traced code.");
        }
        (Outcome::Vanished, Some(file)) => {
            warn(&format!("{}: cut short{} ({who})", shown(file), so_far(file).unwrap_or_default()));
            detail("This JVM was killed, crashed or failed to start. Up to its last second is missing from the trace.");
        }
        (Outcome::Vanished, None) => {
            warn(&format!(
                "not recorded ({who}): it was killed, crashed or failed to start before it had written any calls"
            ));
        }
        (Outcome::Failed(reason), _) => warn(&format!("not recorded ({who}): {reason}")),
    }
}

/// What the rest of the command did to a trace that its JVM had finished.
fn later_damage(file: &Path, summary: &Summary) -> Option<String> {
    let fate = match file.metadata() {
        Err(_) if summary.bytes > 0 => "deleted or moved",
        Ok(now) if now.is_file() && now.len() < summary.bytes && summary.losses.is_empty() => "truncated or replaced",
        _ => return None,
    };
    Some(format!("{}: lost, as something else {fate} it; choose another place with -o", shown(file)))
}

/// For a JVM that goes on running.
pub fn print_stopped(summary: &Summary, file: &Path, pid: u32, mode: Mode) {
    print_finished(summary, Some(file), &format!("pid {pid}"), mode, &[]);
}

fn print_finished(summary: &Summary, file: Option<&Path>, who: &str, mode: Mode, all: &[Jvm]) {
    let calls = if mode.counts_calls() { counted(summary.calls, "call") + ", " } else { String::new() };
    match file {
        Some(file) => warn(&format!("{}: {calls}{} ({who})", shown(file), size(summary.bytes))),
        None => warn(&format!("{calls}no trace ({who})")),
    }
    summary.saved.iter().for_each(|name| detail(&format!("Saved {}", shown(Path::new(name)))));
    summary.losses.iter().for_each(|loss| detail(&format!("Incomplete: {loss}")));
    if summary.waited_ns > 0 {
        let all = duration(summary.waited_ns);
        let longest = duration(summary.longest_wait_ns);
        detail(&format!(
            "The output could not keep up, so threads waited {all} for it, and at most {longest} at a time."
        ));
    }
    let skipped = [(summary.skipped_methods, "method"), (summary.skipped_classes, "class")];
    let skipped: Vec<_> = skipped.iter().filter(|(number, _)| *number > 0).map(|&(n, noun)| counted(n, noun)).collect();
    if !skipped.is_empty() {
        let more = file.map(|file| format!("; see {}", suggestion("info", file, ""))).unwrap_or_default();
        detail(&format!("{} could not be traced{more}", skipped.join(" and ")));
    }
    for matches in &summary.patterns {
        let PatternMatches { option, pattern, classes, near } = matches;
        let result = match classes {
            0 if near.is_empty() || matched_anywhere(matches, all) => "no class".to_owned(),
            0 => format!("no class. Near names: {}", near.join(", ")),
            _ => counted(*classes, "class"),
        };
        detail(&format!("--{option} {pattern} matched {result}"));
    }
    summary.condition_errors.iter().for_each(|error| detail(&format!("Error in {error}")));
}

/// A pattern for the tests that Maven forks is not misspelt just because Maven itself has no such class.
fn matched_anywhere(wanted: &PatternMatches, jvms: &[Jvm]) -> bool {
    let matched =
        |it: &PatternMatches| (&it.option, &it.pattern) == (&wanted.option, &wanted.pattern) && it.classes > 0;
    jvms.iter().any(|jvm| matches!(&jvm.outcome, Outcome::Finished(summary) if summary.patterns.iter().any(matched)))
}

pub fn detail(text: &str) {
    // A closed stderr must not change the exit status.
    let _ = writeln!(io::stderr(), "  {}", Plain(text));
}
