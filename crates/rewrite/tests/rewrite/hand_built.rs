//! Bytecode that today's javac never writes.

use callreel_testkit::Jdk;

use crate::support::{ClassFile, LOGGING, Program, instrument, javap};

const CHECK: &str = "iload 0; invokestatic Shapes check (I)I";
const THROWABLE: &str = "java/lang/Throwable";
/// The first use of `Shapes` in a run, which keeps its initialiser out of the other cases.
pub const WARM_UP: (&str, &str) = ("Shapes.recurse(0)", "+<clinit> -<clinit> +recurse -recurse returns 0");

#[test]
fn subroutines() {
    // try { return check(n); } finally { try { check(n + 1); } catch (Throwable t) { return -7; } finally {} }
    let finally = format!(
        "try: {CHECK}; istore 1; end: jsr finally; iload 1; ireturn
         any: astore 2; jsr_w finally; aload 2; athrow
         finally: astore 3; iinc 0 1; inner: {CHECK}; pop; inner_end: jsr nested; ret 3
         swallow: pop; sipush -7; ireturn
         nested: astore 300; ret 300
         catch try end any; catch inner inner_end swallow; locals 301"
    );
    // The way that Java 1.1 compiled a synchronized block. The subroutine comes back right onto a return.
    let locks = format!(
        "ldc_w lock; astore 1; aload 1; monitorenter; try: {CHECK}; jsr unlock; ireturn
         any: aload 1; monitorexit; athrow
         unlock: astore 2; aload 1; monitorexit; ret 2
         catch try any any"
    );
    for version in [45, 50] {
        let class = ClassFile::new("Old", version).method("finally", &finally).method("locks", &locks);
        Program::new(&class.with_shapes()).check_everywhere(&[
            WARM_UP,
            ("Old.finally(3)", "+finally +check -check +check -check -finally returns 3"),
            ("Old.finally(-1)", "+finally +check !check ?finally +check -check !finally throws negative"),
            ("Old.finally(-2)", "+finally +check !check ?finally +check !check ?finally -finally returns -7"),
            ("Old.locks(3)", "+locks +check -check -locks returns 3"),
            ("Old.locks(-1)", "+locks +check !check !locks throws negative"),
        ]);
    }
}

#[test]
fn caught_fires_only_for_exceptions() {
    let shared = format!(
        "aconst_null; iload 0; ifeq handler; pop; try: {CHECK}; pop; aconst_null
         handler: frame I | {THROWABLE}; pop; iload 0; ireturn
         catch try handler handler"
    );
    let backward = format!(
        "goto try; handler: frame I | {THROWABLE}; pop; iinc 0 1
         try: frame I; {CHECK}; ireturn; end:
         catch handler end handler"
    );
    let class = ClassFile::new("Odd", 52).method("shared", &shared).method("backward", &backward);
    Program::new(&class.with_shapes()).check_everywhere(&[
        WARM_UP,
        ("Odd.shared(0)", "+shared -shared returns 0"),
        ("Odd.shared(1)", "+shared +check -check -shared returns 1"),
        ("Odd.shared(-1)", "+shared +check !check ?shared -shared returns -1"),
        ("Odd.backward(-1)", "+backward +check !check ?backward +check -check -backward returns 0"),
    ]);
}

#[test]
fn a_methods_own_handlers_never_see_errors_from_enter_and_exit() {
    let handler = format!("handler: frame I | {THROWABLE}; sipush -1; ireturn");
    let class = ClassFile::new("Guard", 52)
        .method("all", &format!("try: ldc_w text; pop; iload 0; ireturn; {handler}; catch try handler handler"))
        .method("onlyReturn", &format!("iload 0; try: ireturn; {handler}; catch try handler handler"));
    let program = Program::new(&class.with_shapes());
    program.check_everywhere(&[
        ("Guard.all(1)", "+all -all returns 1"),
        ("Guard.onlyReturn(1)", "+onlyReturn -onlyReturn returns 1"),
    ]);
    for jdk in Jdk::all() {
        program.check(&jdk, &["-Dfailing=enter"], &[("Guard.all(1)", "+all throws enter")]);
        let cases = [
            ("Guard.all(1)", "+all -all !all throws exit"),
            ("Guard.onlyReturn(1)", "+onlyReturn -onlyReturn throws exit"),
        ];
        program.check(&jdk, &["-Dfailing=exit"], &cases);
    }
}

#[test]
fn switches_at_every_alignment() {
    let mut class = ClassFile::new("Switch", 52);
    let mut cases = Vec::new();
    // The id's and the token's instructions vary in length, so each old alignment meets several new ones.
    for (kind, padding, locals) in (0..16).map(|n| (["tableswitch", "lookupswitch"][n % 2], n / 2 % 4, [1, 8][n / 8])) {
        let name = format!("{kind}{padding}{locals}");
        let body = format!(
            "goto start; zero: frame I; sipush 10; ireturn
             start: frame I; nops {padding}; iload 0; {kind} other zero one
             one: frame I; sipush 11; ireturn; other: frame I; sipush 12; ireturn; locals {locals}"
        );
        class = class.method(&name, &body);
        cases.extend((0..3).map(|n| (format!("Switch.{name}({n})"), format!("+{name} -{name} returns 1{n}"))));
    }
    let cases: Vec<_> = cases.iter().map(|(call, expected)| (&**call, &**expected)).collect();
    Program::new(&class.with_shapes()).check_everywhere(&cases);
}

#[test]
fn locals_on_both_sides_of_the_wide_forms_and_at_the_limit() {
    let body = |locals: usize| {
        format!(
            "lconst_1; lstore {long}; iload 0; iflt try; lload {long}; l2i; ireturn
             try: frame I; {CHECK}; ireturn; handler: frame I | {THROWABLE}; athrow
             catch try handler handler; locals {locals}",
            long = locals - 2
        )
    };
    let sizes = [3, 253, 254, 255, 256, 65_532];
    let class = sizes.iter().fold(ClassFile::new("Wide", 52), |class, n| class.method(&format!("m{n}"), &body(*n)));
    let cases = sizes.map(|n| {
        [
            (format!("Wide.m{n}(0)"), format!("+m{n} -m{n} returns 1")),
            (format!("Wide.m{n}(-1)"), format!("+m{n} +check !check ?m{n} !m{n} throws negative")),
        ]
    });
    let cases = cases.iter().flatten().map(|(call, expected)| (&**call, &**expected));
    Program::new(&class.with_shapes()).check_everywhere(&[WARM_UP].into_iter().chain(cases).collect::<Vec<_>>());
}

/// Code of exactly this length, which probes stretch by hundreds of bytes. It returns early if the argument is 7.
fn stretchy(length: usize) -> String {
    let returns =
        (0..100).map(|n| format!("iload 0; sipush -7; iadd; ifne on{n}; sipush 7; ireturn; on{n}: frame I\n"));
    format!("nops 1000\n{}nops {}", returns.collect::<String>(), length - 1000 - 100 * 13)
}

#[test]
fn branches_that_no_longer_reach() {
    let filler = stretchy(32_700);
    let far = format!("far: frame I; {CHECK}; ireturn");
    // The jump's target does not suit the handler that covers the code around its island.
    let forward = format!(
        "iload 0; iflt far; ldc_w text; astore 1; try: {filler}; sipush 1; ireturn
         handler: frame I java/lang/String | {THROWABLE}; athrow; {far}; catch try handler handler"
    )
    .replace("frame I\n", "frame I java/lang/String\n");
    // The only place for the island is before a handler that is also fallen into.
    let beside_handler = format!(
        "iload 0; iflt far; try: aconst_null; handler: frame I | {THROWABLE}; pop; nops 32756; {far}
         catch try handler handler"
    );
    let backward = format!("again: frame I; iinc 0 -1; {filler}; iload 0; ifgt again; iload 0; ireturn");
    let goto = format!("iload 0; ifeq near; goto far; near: frame I; {filler}; {far}");
    let subroutine = format!("jsr sub; {filler}; iload 0; ireturn; sub: astore 1; iinc 0 5; ret 1");
    for version in [49, 52] {
        let mut class = ClassFile::new("Far", version)
            .method("forward", &forward)
            .method("beside", &beside_handler)
            .method("backward", &backward)
            .method("goto", &goto);
        let mut cases = vec![
            WARM_UP,
            ("Far.forward(1)", "+forward -forward returns 1"),
            ("Far.forward(-1)", "+forward +check !check !forward throws negative"),
            ("Far.beside(1)", "+beside +check -check -beside returns 1"),
            ("Far.beside(-1)", "+beside +check !check !beside throws negative"),
            ("Far.backward(3)", "+backward -backward returns 0"),
            ("Far.backward(9)", "+backward -backward returns 7"),
            ("Far.goto(0)", "+goto +check -check -goto returns 0"),
            ("Far.goto(7)", "+goto +check -check -goto returns 7"),
        ];
        if version == 49 {
            class = class.method("subroutine", &subroutine);
            cases.push(("Far.subroutine(1)", "+subroutine -subroutine returns 6"));
            let listing = javap(&instrument(&class.bytes(), LOGGING).bytes.unwrap());
            assert_eq!([" goto_w ", " jsr_w "].map(|opcode| listing.matches(opcode).count()), [4, 1]);
        }
        Program::new(&class.with_shapes()).check_everywhere(&cases);
    }
}

#[test]
fn java_6_with_a_stack_map_that_lacks_a_frame() {
    let body =
        format!("goto try; try: frame I; {CHECK}; ireturn; handler: pop; sipush 5; ireturn; catch try handler handler");
    Program::new(&ClassFile::new("Sloppy", 50).method("run", &body).with_shapes())
        .check_everywhere(&[WARM_UP, ("Sloppy.run(-1)", "+run +check !check ?run -run returns 5")]);
}
