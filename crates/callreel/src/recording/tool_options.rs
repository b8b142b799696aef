//! `JAVA_TOOL_OPTIONS`, which every JVM reads and every child process inherits.
//!
//! HotSpot splits it at white space. Single or double quotes may enclose any part of an option, and there are no escapes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use callreel_control::LIBRARY_PREFIX;

pub const VARIABLE: &str = "JAVA_TOOL_OPTIONS";
const LONGEST_FOR_JDK_8: usize = 1023;

pub struct ToolOptions {
    pub value: OsString,
    pub warnings: Vec<String>,
}

/// The user's options as they were written, and then our agent. Last, so that it sees what other agents made of a class.
pub fn with_agent(inherited: &OsStr, library: &Path, agent_options: &str) -> ToolOptions {
    let (ours, mut options): (Vec<_>, Vec<_>) =
        split(inherited.as_bytes()).into_iter().partition(|it| is_our_agent(it));
    let agent = [b"-agentpath:", &quote(library.as_os_str().as_bytes())[..], b"=", agent_options.as_bytes()].concat();
    options.push(&agent);
    let value = options.join(&b' ');
    let mut warnings = Vec::new();
    if !ours.is_empty() {
        warnings.push("another callreel is recording already; this command's JVMs go to this recording instead".into());
    }
    if value.len() > LONGEST_FOR_JDK_8 {
        warnings.push(format!(
            "with the agent, {VARIABLE} has {} bytes. JDK 8 ignores all of it above {LONGEST_FOR_JDK_8}: for that JDK, \
             move some options to the command line",
            value.len()
        ));
    }
    ToolOptions { value: OsString::from_vec(value), warnings }
}

/// Each option keeps its quotes.
fn split(text: &[u8]) -> Vec<&[u8]> {
    let mut open_quote = None;
    let ends_option = |&byte: &u8| {
        match open_quote {
            Some(quote) if byte == quote => open_quote = None,
            None if is_quote(byte) => open_quote = Some(byte),
            _ => {}
        }
        open_quote.is_none() && is_space(byte)
    };
    text.split(ends_option).filter(|option| !option.is_empty()).collect()
}

fn is_our_agent(option: &[u8]) -> bool {
    let unquoted = String::from_utf8_lossy(option).replace(['"', '\''], "");
    let library = unquoted.strip_prefix("-agentpath:").and_then(|rest| rest.split('=').next());
    library.and_then(|path| path.rsplit('/').next()).is_some_and(|name| name.starts_with(LIBRARY_PREFIX))
}

fn quote(text: &[u8]) -> Vec<u8> {
    let quoted = |&byte: &u8| match byte {
        b'"' => vec![b'\'', byte, b'\''],
        _ if is_quote(byte) || is_space(byte) => vec![b'"', byte, b'"'],
        _ => vec![byte],
    };
    text.iter().flat_map(quoted).collect()
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

/// As C's `isspace`.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_agent_is_replaced() {
        let kept = r#"-Da="x  -agentpath:/libcallreel_agent.so" -agentpath:/other.so=/libcallreel_agent.so"#;
        let inherited = format!(" '-agentpath:/a b/libcallreel_agent-1.so=file=x'\n{kept} ");
        let options = with_agent(inherited.as_ref(), Path::new("/it's/lib.so"), "fd=3");
        assert_eq!(options.value, *format!(r#"{kept} -agentpath:/it"'"s/lib.so=fd=3"#));
        assert_eq!(options.warnings.len(), 1);
    }
}
