//! The checks that need no JVM.

use std::path::Path;
use std::{env, fs};

use callreel_analysis::units::size;
use callreel_control::RecordOptions;
use callreel_recorder::raw::CLOCK_SOURCE;

use super::Check;
use super::Verdict::{Broken, Limited};
use crate::programs;
use crate::recording::library;

const CLOCK_SOURCES: &str = "/sys/devices/system/clocksource/clocksource0";

pub fn checks() -> Vec<Check> {
    let agent =
        library::unpack().map(|library| library.path.display().to_string()).map_err(|error| format!("{error:#}"));
    let found = |name, advice: &str| {
        programs::on_path(name).map(|it| it.display().to_string()).ok_or(format!("{name} is not on PATH. {advice}"))
    };
    vec![
        Check::of("agent", Broken, agent),
        Check::of("clock", Limited, clock()),
        Check::of(
            "this folder",
            Limited,
            room(Path::new("."), "Give -o a file elsewhere, or use --ring or --max-size"),
        ),
        Check::of("temporary files", Limited, room(&env::temp_dir(), "Large compressed traces need it: set TMPDIR")),
        Check::of("browser", Limited, found("xdg-open", "Open the address that `view` prints yourself")),
        Check::of("Android", Limited, found("adb", "`record --android` needs it: install Android's platform tools")),
    ]
}

fn clock() -> Result<String, String> {
    const SLOWER: &str = "the system's clock is read, which makes timed calls dearer";
    let [current, available] = ["current", "available"]
        .map(|which| fs::read_to_string(format!("{CLOCK_SOURCES}/{which}_clocksource")).unwrap_or_default());
    let counter = CLOCK_SOURCE.ok_or(format!("{SLOWER}, as on every processor but x86-64 and Arm"))?;
    match current.trim() {
        current if current == counter => Ok("the processor's counter".to_owned()),
        other if available.split_whitespace().any(|source| source == counter) => Err(format!(
            "{SLOWER}. The kernel keeps time by {other}; as root, write {counter} to {CLOCK_SOURCES}/current_clocksource"
        )),
        _ => Err(format!("{SLOWER}, because the kernel does not trust the processor's counter")),
    }
}

fn room(folder: &Path, advice: &str) -> Result<String, String> {
    let file =
        tempfile::tempfile_in(folder).map_err(|error| format!("{folder:?} cannot be written: {error}. {advice}"))?;
    let free = rustix::fs::fstatvfs(file)
        .map(|it| it.f_bavail.saturating_mul(it.f_frsize))
        .map_err(|error| error.to_string())?;
    let longest = RecordOptions::default().max_bytes;
    if free < longest {
        return Err(format!("only {} is free, and a trace may take {}. {advice}", size(free), size(longest)));
    }
    Ok(format!("{} free", size(free)))
}
