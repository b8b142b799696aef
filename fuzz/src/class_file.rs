//! The class-file parser and the rewriter.

use std::hint::black_box;

use callreel_rewrite::{AllocationProbes, Class, Probes, replace_in_constants, with_separate_member_owner};

const PROBES: Probes = Probes {
    class: "fuzz/Probe",
    enter: "enter",
    exit: "exit",
    unwind: "unwind",
    caught: "caught",
    around_super: Some(["beforeThis", "beforeSuper", "after"]),
};

pub fn check(bytes: &[u8]) {
    black_box(replace_in_constants(bytes, &[("java/lang/Object", "fuzz/Renamed")]).ok());
    black_box(with_separate_member_owner(bytes, "java/lang/Object"));
    let Ok(class) = Class::parse(bytes) else { return };
    black_box((class.name(), class.source_file()));
    for method in class.methods() {
        black_box((method.is_trivial(), method.has_annotation("Ljava/lang/Deprecated;")));
    }
    let constructed = Some("new");
    let cloning = Some(["clone", "super"]);
    let returning = Some(("get", "made"));
    let allocating = AllocationProbes { class: PROBES.class, constructed, cloning, returning };
    if let Some(rewritten) = class.rewrite(&[class.plan_allocations(allocating)]).bytes {
        Class::parse(&rewritten).expect("a class with allocation probes parses");
    }
    // Small and large ids are pushed by different instructions.
    let calls = class.plan_calls(|index| Some((PROBES, (index as u32).wrapping_mul(20_000))));
    let Some(rewritten) = class.rewrite(&[calls, class.plan_allocations(allocating)]).bytes else { return };
    let again = Class::parse(&rewritten).expect("a rewritten class parses");
    let names = |class: &Class| -> Vec<_> { class.methods().iter().map(|m| (m.name(), m.descriptor())).collect() };
    assert_eq!(names(&again), names(&class));
    // Another agent's output is our input, so our own must be too.
    black_box(again.rewrite(&[again.plan_calls(|index| Some((PROBES, index as u32)))]));
}
