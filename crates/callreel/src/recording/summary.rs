//! The closing words of `record`, on stderr: each JVM's file, what it holds and what it lacks.

use std::io::{self, Write};
use std::path::Path;

use callreel_analysis::units::{counted, size};
use callreel_control::{Jvm, Outcome, RecordOptions, Summary};
use callreel_model::note::{Mode, PatternMatches};

use crate::output::shell::{shown, suggestion};
use crate::output::text::Plain;
use crate::output::warn;

/// The options of `java` whose value is the next argument.
const OPTIONS_WITH_VALUE: [&str; 14] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--patch-module",
    "--enable-native-access",
    "--source",
];

pub fn print(jvms: &[Jvm], output: &Path, options: &RecordOptions) {
    if jvms.is_empty() {
        let untouched = if output.is_file() { format!(", and {} is as it was", shown(output)) } else { String::new() };
        warn(&format!("the command started no JVM, so nothing was recorded{untouched}"));
        detail("A JVM is recorded only if it inherits JAVA_TOOL_OPTIONS from this command. A daemon that was already");
        detail("running does not (try gradle --no-daemon), nor does a JVM under sudo, ssh or docker.");
    }
    for jvm in jvms {
        print_jvm(jvm, jvms, options);
    }
}

fn print_jvm(jvm: &Jvm, all: &[Jvm], options: &RecordOptions) {
    let who = format!("{}, pid {}", program_name(&jvm.arguments), jvm.pid);
    let Some(file) = &jvm.file else {
        let reason =
            if let Outcome::Failed(reason) = &jvm.outcome { reason } else { "it had not opened its trace yet" };
        return warn(&format!("not recorded ({who}): {reason}"));
    };
    let name = shown(file);
    let size_so_far = file.metadata().ok().filter(|it| it.is_file()).map(|it| format!(", {}", size(it.len())));
    let size_so_far = size_so_far.unwrap_or_default();
    match &jvm.outcome {
        Outcome::Finished(summary) => {
            print_finished(summary, file, &who, options.mode, all);
            let is_empty = summary.calls == 0 && summary.losses.is_empty();
            if is_empty && options.include.is_empty() && options.mode.counts_calls() {
                detail("No traced code ran. The JDK's own classes are traced only if --include names them.");
            }
        }
        Outcome::Running => {
            warn(&format!("{name}: still being recorded{size_so_far} ({who})"));
            detail("This JVM outlived the command. Its trace can be read now, and is complete when the JVM exits.");
        }
        Outcome::Vanished => {
            warn(&format!("{name}: cut short{size_so_far} ({who})"));
            detail("This JVM was killed, crashed or failed to start. Up to its last second is missing from the trace.");
        }
        Outcome::Failed(reason) => warn(&format!("not recorded ({who}): {reason}")),
    }
}

/// For a JVM that goes on running.
pub fn print_stopped(summary: &Summary, file: &Path, pid: u32, mode: Mode) {
    print_finished(summary, file, &format!("pid {pid}"), mode, &[]);
}

fn print_finished(summary: &Summary, file: &Path, who: &str, mode: Mode, all: &[Jvm]) {
    let calls = if mode.counts_calls() { counted(summary.calls, "call") + ", " } else { String::new() };
    warn(&format!("{}: {calls}{} ({who})", shown(file), size(summary.bytes)));
    summary.saved.iter().for_each(|name| detail(&format!("Saved {}", shown(Path::new(name)))));
    summary.losses.iter().for_each(|loss| detail(&format!("Incomplete: {loss}")));
    let skipped = [(summary.skipped_methods, "method"), (summary.skipped_classes, "class")];
    let skipped: Vec<_> = skipped.iter().filter(|(number, _)| *number > 0).map(|&(n, noun)| counted(n, noun)).collect();
    if !skipped.is_empty() {
        detail(&format!("{} could not be traced; see {}", skipped.join(" and "), suggestion("info", file, "")));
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

/// The main class, jar or module for `java`, and the launcher's own name for any other.
pub fn program_name(arguments: &[String]) -> &str {
    let mut arguments = arguments.iter().map(String::as_str);
    let launcher = arguments.next().map_or("a JVM", last_part);
    while let Some(argument) = arguments.next().filter(|_| launcher == "java") {
        if OPTIONS_WITH_VALUE.contains(&argument) {
            arguments.next();
        } else if let Some(module) = argument.strip_prefix("--module=") {
            return last_part(module);
        } else if argument.starts_with('@') {
            // The main class may be in that file, and then what follows belongs to the program.
            break;
        } else if !argument.starts_with('-') {
            return last_part(argument);
        }
    }
    launcher
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jvm_is_named_after_what_it_runs() {
        for (line, name) in [
            ("/jdk/bin/java -Xmx1g -cp a.jar --add-opens a/b=c com.acme.Main x", "com.acme.Main"),
            ("java -jar /opt/shop.jar x", "shop.jar"),
            ("java -p mods --module=shop/com.acme.Main x", "com.acme.Main"),
            ("java @arguments x", "java"),
            ("java -version", "java"),
            ("/jdk/bin/javac A.java", "javac"),
        ] {
            assert_eq!(program_name(&line.split(' ').map(String::from).collect::<Vec<_>>()), name);
        }
    }
}
