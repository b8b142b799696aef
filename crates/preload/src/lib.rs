//! Keeps the agent away from a JVM that runs no program. `record` has each process of a script load this.
//!
//! A JVM that finds `JAVA_TOOL_OPTIONS` says so in its first line, where launchers look for the version. That happens
//! before any agent is loaded, so only a preloaded library can take ours out of the variable in time. In other programs
//! than `java` this does nothing. The command line's build script compiles it, with `--cfg freestanding`.

#![cfg_attr(freestanding, no_std)]

use core::ffi::{CStr, c_char, c_int, c_void};

#[link(name = "c")]
unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn unsetenv(name: *const c_char) -> c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn read(file: c_int, buffer: *mut c_void, bytes: usize) -> isize;
    fn close(file: c_int) -> c_int;
    #[cfg(freestanding)]
    safe fn abort() -> !;
}

#[cfg(freestanding)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

/// Without it, a program built with AddressSanitizer refuses to run after any preloaded library.
#[unsafe(no_mangle)]
pub extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

extern "C" fn at_load() {
    // SAFETY: the C library sets it to a C string, or leaves it null, before it runs initialisers.
    let name = unsafe { program_invocation_short_name.as_ref().map(|start| CStr::from_ptr(start)) };
    if name != Some(c"java") && name != Some(c"javac") {
        return;
    }
    remove_from(c"LD_PRELOAD", b"libcallreel_preload", b" :");
    let mut command_line = [0; 4096];
    // SAFETY: the path is a C string, the length is the buffer's, and a failed `open` only makes the others fail.
    let length = unsafe {
        let file = open(c"/proc/self/cmdline".as_ptr(), 0);
        let length = read(file, command_line.as_mut_ptr().cast(), command_line.len());
        close(file);
        length
    };
    if command_line.get(..length as usize).is_some_and(runs_no_program) {
        remove_from(c"JAVA_TOOL_OPTIONS", b"libcallreel_agent", b" \t\n");
    }
}

fn runs_no_program(command_line: &[u8]) -> bool {
    let mut arguments = command_line.split(|byte| *byte == 0).skip(1);
    while let Some(argument) = arguments.next() {
        match argument {
            b"-version" | b"--version" | b"-Xshare:dump" | b"--list-modules" => return true,
            b"-cp" | b"-classpath" | b"--class-path" | b"-p" | b"--module-path" | b"--upgrade-module-path" => {
                _ = arguments.next()
            }
            b"--add-modules" | b"--limit-modules" | b"--add-exports" | b"--add-opens" | b"--add-reads" => {
                _ = arguments.next()
            }
            b"--patch-module" | b"--enable-native-access" => _ = arguments.next(),
            _ if !argument.starts_with(b"-") || argument.starts_with(b"--module=") => break,
            _ => {}
        }
    }
    false
}

fn remove_from(variable: &CStr, mark: &[u8], separators: &[u8]) {
    // SAFETY: no other thread runs yet, the process owns the strings of its environment, and the value only shrinks.
    unsafe {
        let value = getenv(variable.as_ptr());
        if value.is_null() {
            return;
        }
        let length = CStr::from_ptr(value).count_bytes();
        match remove_words(core::slice::from_raw_parts_mut(value.cast(), length), mark, separators) {
            0 => _ = unsetenv(variable.as_ptr()),
            length => value.add(length).write(0),
        }
    }
}

/// Moves the words without `mark` to the front, and returns their length. Quotes keep a word together.
fn remove_words(text: &mut [u8], mark: &[u8], separators: &[u8]) -> usize {
    let mut start = 0;
    let mut kept = 0;
    while start < text.len() {
        let mut quote = None;
        let ends_word = |&byte: &u8| {
            match quote {
                Some(open) if byte == open => quote = None,
                None if byte == b'"' || byte == b'\'' => quote = Some(byte),
                _ => {}
            }
            quote.is_none() && separators.contains(&byte)
        };
        let end = text[start..].iter().position(ends_word).map_or(text.len(), |at| start + at + 1);
        if !text[start..end].windows(mark.len()).any(|window| window == mark) {
            text.copy_within(start..end, kept);
            kept += end - start;
        }
        start = end;
    }
    text[..kept].iter().rposition(|byte| !separators.contains(byte)).map_or(0, |last| last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_words_go() {
        for (text, left) in
            [("-a:/x\" \"y/ours=1", ""), ("-Da='b c' -a:ours -Xmx1g", "-Da='b c' -Xmx1g"), ("-Da -a:ours", "-Da")]
        {
            let mut bytes = text.as_bytes().to_vec();
            let length = remove_words(&mut bytes, b"ours", b" ");
            assert_eq!(&bytes[..length], left.as_bytes());
        }
    }

    #[test]
    fn a_program_may_have_a_version_flag_of_its_own() {
        let lines = [
            "java -version",
            "java -Xmx1g -cp a --add-opens a/b=c --version",
            "java -jar a.jar -version",
            "java Main --version",
            "java",
        ];
        assert_eq!(
            lines.map(|line| runs_no_program(line.replace(' ', "\0").as_bytes())),
            [true, true, false, false, false]
        );
    }
}
