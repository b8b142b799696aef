//! Names and commands as a user would type them.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::text::is_active;

/// A command that can be pasted into the shell from which we were started.
pub fn suggestion(command: &str, file: &Path, flags: &str) -> String {
    let program = env::args_os().next().unwrap_or("callreel".into());
    format!("{} {command} {} {flags}", shell_word(&program), shown(file)).trim_end().to_owned()
}

/// Relative to the working folder if it lies within, and never mistakable for a flag.
pub fn shown(file: &Path) -> String {
    let relative = env::current_dir().ok().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(file);
    let lead = if relative.as_os_str().as_bytes().starts_with(b"-") { "." } else { "" };
    shell_word(Path::new(lead).join(relative).as_os_str())
}

/// Quotes a word if a shell would need that, and so that a terminal shows all of it as text.
pub fn shell_word(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+,:@%".contains(c);
    match word.to_str().filter(|text| !text.contains(is_active)) {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Some(text) => format!("'{}'", text.replace('\'', r"'\''")),
        None => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}
