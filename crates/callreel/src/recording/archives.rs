//! The options of `java` with which it writes an archive of its classes, and cannot have an agent.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::command_line::options_of_java;
use crate::output::warn;

/// For the summary of a command that failed before any JVM was recorded.
pub const HIDDEN_FLAGS: [&str; 2] = [
    "If HotSpot said above that it cannot dump a CDS archive with an agent, then a script or an options file has",
    "-XX:ArchiveClassesAtExit or -XX:+AutoCreateSharedArchive. Leave that out for this run.",
];

/// The arguments without such options, if the program is `java`. The archive would hold classes with probes, or none.
pub fn without_archive_flags(program: &OsStr, arguments: &[OsString]) -> Vec<OsString> {
    let texts: Vec<_> = arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let is_java = Path::new(program).file_name().is_some_and(|name| name == "java");
    let options = if is_java { options_of_java(&texts) } else { &[] };
    let trains = options.iter().any(|option| option == "-XX:AOTMode=record");
    let writes_archive = |option: &String| {
        ["-XX:ArchiveClassesAtExit=", "-XX:AOTCacheOutput="].iter().any(|start| option.starts_with(start))
            || ["-XX:+AutoCreateSharedArchive", "-XX:+RecordDynamicDumpInfo"].contains(&option.as_str())
            || trains && ["-XX:AOTMode=", "-XX:AOTConfiguration="].iter().any(|start| option.starts_with(start))
    };
    for option in options.iter().filter(|option| writes_archive(option)) {
        warn(&format!("running without {option}, since a traced JVM cannot write an archive of its classes"));
    }
    let kept = arguments.iter().enumerate().filter(|(at, _)| !options.get(*at).is_some_and(writes_archive));
    kept.map(|(_, argument)| argument.clone()).collect()
}
