//! What programs and tools can see of instrumented code.

use std::collections::HashMap;

use callreel_testkit::{Jdk, run};

use crate::support::{
    COUNTING, ClassFile, Classes, LOGGING, Program, compile, compiled, instrument, instrument_all, javap, write_classes,
};

#[test]
fn stack_traces_reflection_and_serial_version_are_unchanged() {
    let observe = |jdk: &Jdk, classes: &Classes| {
        let folder = tempfile::tempdir().unwrap();
        write_classes(folder.path(), classes);
        write_classes(folder.path(), &compiled(&["Counter"]));
        run(jdk.command("java").args(["-Xverify:all", "-cp"]).arg(folder.path()).arg("Observed")).success().stdout
    };
    let classes = compiled(&["Observed"]);
    for jdk in Jdk::all() {
        let untraced = observe(&jdk, &classes);
        for sign in ["Observed.read(Observed.java:32)", "Caused by", "in an overflow: 0", "serialVersionUID"] {
            assert!(untraced.contains(sign), "{sign} is not in {untraced}");
        }
        assert_eq!(untraced.contains("because \"text\" is null"), jdk.version >= 17);
        assert_eq!(observe(&jdk, &instrument_all(&classes, COUNTING)), untraced, "on JDK {}", jdk.version);
    }
}

#[test]
fn doubled_and_misplaced_line_numbers_keep_their_meaning() {
    // Returns the line of the caller's current instruction.
    let line = "new java/lang/Error; dup; invokespecial java/lang/Error <init> ()V
        invokevirtual java/lang/Error getStackTrace ()[Ljava/lang/StackTraceElement;
        sipush 1; byte 50; invokevirtual java/lang/StackTraceElement getLineNumber ()I; ireturn";
    let ask = "invokestatic Lines line (I)I; ireturn";
    let class = ClassFile::new("Lines", 49)
        .method("line", line)
        .method("exact", &format!("iload 0; line 1; line 2; {ask}"))
        .method("later", &format!("line 1; line 2; iload 0; {ask}"))
        .method("inside", &format!("line 1; byte 16; line 3; byte 0; {ask}"));
    Program::new(&class.with_shapes()).check_everywhere(&[
        ("Lines.exact(0)", "+exact +line -line -exact returns 1"),
        ("Lines.later(0)", "+later +line -line -later returns 2"),
        ("Lines.inside(0)", "+inside +line -line -inside returns 3"),
    ]);
}

#[test]
fn unknown_code_attributes_are_dropped_since_their_offsets_would_be_stale() {
    let class = ClassFile::new("Unknown", 52).method("run", "iload 0; attribute Offsets; ireturn");
    assert!(javap(&class.bytes()).contains("Offsets: length"));
    assert!(!javap(&instrument(&class.bytes(), LOGGING).bytes.unwrap()).contains("Offsets: length"));
}

/// Describes each variable's scope and each type annotation of `annotatedCode` by the instructions that they name.
fn anchors(bytes: &[u8]) -> Vec<String> {
    let listing = javap(bytes);
    let method = listing.split("\n\n").find(|part| part.contains(" annotatedCode(")).unwrap();
    let lines: Vec<Vec<_>> = method
        .lines()
        .map(|line| line.split([' ', ',', '=', '{', '}']).filter(|word| !word.is_empty()).collect())
        .collect();
    let number = |word: &str| word.trim_end_matches(':').parse::<usize>();
    let code = lines.iter().take_while(|words| words[0] != "Exception");
    let opcodes: HashMap<_, _> = code.filter_map(|words| Some((number(words[0]).ok()?, words[1]))).collect();
    let caught: Vec<_> =
        lines.iter().filter(|words| words.len() > 3 && words[3] == "Class").map(|words| words[4]).collect();
    let at = |offset: &str| opcodes[&number(offset).unwrap()];
    let scope = |start: &str, length: &str| {
        let end = number(start).unwrap() + number(length).unwrap();
        let last = opcodes.iter().filter(|(offset, _)| **offset < end).max().unwrap().1;
        format!("from {} to {last}", if start == "0" { "the start" } else { at(start) })
    };
    let describe = |words: &Vec<&str>| match words
        [words.iter().position(|word| word.ends_with("):")).map_or(0, |end| end + 1)..]
    {
        [kind, "offset", offset, ..] => Some(format!("{kind} at {}", at(offset))),
        [kind, "start_pc", start, "length", length, ..] => Some(format!("{kind} {}", scope(start, length))),
        [kind, "exception_index", row] => Some(format!("{kind} of {}", caught[number(row).unwrap()])),
        [start, length, _, name @ ("value" | "list"), _] => Some(format!("{name} {}", scope(start, length))),
        _ => None,
    };
    lines.iter().filter_map(describe).collect()
}

#[test]
fn variables_and_type_annotations_follow_their_instructions() {
    let original = &compile(21, &["Annotated"])["Annotated"];
    let before = anchors(original);
    for expected in [
        "value from the start to areturn",
        "list from aload_1 to areturn",
        "INSTANCEOF at instanceof",
        "NEW at new",
        "CAST at checkcast",
        "LOCAL_VARIABLE from aload_1 to areturn",
        "EXCEPTION_PARAMETER of java/lang/RuntimeException",
    ] {
        assert!(before.iter().any(|anchor| anchor == expected), "{expected} is not in {before:#?}");
    }
    let after = anchors(&instrument(original, LOGGING).bytes.unwrap());
    assert_eq!(after, before);
}
