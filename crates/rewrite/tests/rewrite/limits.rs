//! Methods at and beyond the limits of the format and of the JIT, and damaged ones.

use callreel_rewrite::SkipReason;

use crate::support::{ClassFile, LOGGING, Program, instrument};

/// The probes of a first method that cannot throw and has one local: `iconst_0; invokestatic; lstore_1` on entry, and
/// `lload_1; invokestatic` on exit.
const GROWTH: usize = 9;
/// Four methods, their names and types, four descriptors and the class.
const PROBE_CONSTANTS: usize = 18;

fn of_length(length: usize) -> ClassFile {
    ClassFile::new("Big", 52).method("run", &format!("nops {}; iload 0; ireturn; locals 1", length - 3))
}

fn skip_reason(class: &ClassFile) -> Option<SkipReason> {
    let result = instrument(&class.bytes(), LOGGING);
    assert_eq!(result.bytes.is_some(), result.skipped.is_empty());
    result.skipped.first().map(|&(_, reason)| reason)
}

fn skip_reason_of(body: &str) -> Option<SkipReason> {
    skip_reason(&ClassFile::new("Subject", 52).method("run", body))
}

#[test]
fn code_grows_up_to_65535_bytes_and_no_further() {
    Program::new(&of_length(65_535 - GROWTH).with_shapes()).check_everywhere(&[("Big.run(4)", "+run -run returns 4")]);
    assert_eq!(skip_reason(&of_length(65_536 - GROWTH)), Some(SkipReason::TooLarge));
}

#[test]
fn no_method_is_pushed_past_the_jits_limit() {
    let too_large = Some(SkipReason::TooLargeToCompile);
    let reasons = [8000 - GROWTH, 8001 - GROWTH, 8000, 8001].map(|length| skip_reason(&of_length(length)));
    assert_eq!(reasons, [None, too_large, too_large, None]);
}

#[test]
fn a_skipped_method_keeps_its_bytes_and_its_neighbours_get_probes() {
    let small = "iload 0; ireturn";
    let class = ClassFile::new("Mixed", 52)
        .method("before", small)
        .method("full", "iinc 0 12345; iload 0; ireturn; stack 65535")
        .method("after", small);
    let original = class.bytes();
    let result = instrument(&class.bytes(), LOGGING);
    assert_eq!(result.skipped, [(1, SkipReason::StackTooDeep)]);
    let bytes = result.bytes.unwrap();
    let start = original.windows(4).position(|limits| limits == [0xff, 0xff, 0, 8]).unwrap();
    let code = &original[start - 6..start + 21];
    assert!(bytes.windows(code.len()).any(|window| window == code));
    assert_eq!(crate::support::javap(&bytes).matches("// Method Probe.enter").count(), 2);
}

#[test]
fn the_constant_pool_fills_to_its_last_entry() {
    let with_room = |room| of_length(3).with_room_for_constants(room);
    Program::new(&with_room(PROBE_CONSTANTS).with_shapes()).check_everywhere(&[("Big.run(4)", "+run -run returns 4")]);
    for room in [0, PROBE_CONSTANTS - 1] {
        assert_eq!(skip_reason(&with_room(room)), Some(SkipReason::ConstantPoolFull));
    }
}

#[test]
fn locals_and_stack_must_have_room() {
    let reason = |limit| skip_reason_of(&format!("iload 0; ireturn; {limit}"));
    assert_eq!(["locals 65532", "locals 65533"].map(reason), [None, Some(SkipReason::TooManyLocals)]);
    assert_eq!(["stack 65532", "stack 65533"].map(reason), [None, Some(SkipReason::StackTooDeep)]);
}

#[test]
fn tables_must_have_room() {
    let lines = format!("{}iload 0; ireturn", "line 1; ".repeat(65_535));
    assert_eq!(skip_reason_of(&lines), Some(SkipReason::TableFull("line number table")));

    let handlers = "catch try end handler; ".repeat(40_000);
    let split = format!("{handlers}try: iload 0; ireturn; iload 0; end: ireturn; handler: athrow");
    assert_eq!(skip_reason_of(&split), Some(SkipReason::TableFull("exception table")));

    let frames = format!("{}iload 0; ireturn; locals 60000", "frame I; nop; frame; nop; ".repeat(100));
    assert_eq!(skip_reason_of(&frames), Some(SkipReason::TableFull("stack map")));
}

#[test]
fn a_branch_whose_only_island_is_out_of_reach_is_reported() {
    let body = "iload 0; ifeq far; nops 32761; iload 0; ireturn; far: frame I; iload 0; ireturn";
    assert_eq!(skip_reason_of(body), Some(SkipReason::BranchTooFar));
}

#[test]
fn damaged_code_is_reported_with_its_place() {
    // The class has no other constants, so its code always starts at byte 94.
    for (body, problem) in [
        ("nop; byte 203", "unknown opcode 203 at byte 95"),
        ("nop; iload 8; ireturn", "invalid local variable at byte 95"),
        ("lconst_1; lstore 7; return", "invalid local variable at byte 95"),
        ("iload 0", "invalid end of code at byte 96"),
        ("nop; goto inside; byte 16; inside: byte 0; ireturn", "invalid branch target at byte 95"),
        ("nop; byte 17; byte 0", "data ends too early at byte 97"),
        ("a: return; catch a a a", "invalid exception handler at byte 97"),
        ("return; locals 0", "invalid method descriptor at byte 72"),
    ] {
        assert_eq!(skip_reason_of(body).unwrap().to_string(), format!("its code cannot be read: {problem}"), "{body}");
    }
}
