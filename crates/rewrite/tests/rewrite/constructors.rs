//! Control flow before the super call.

use callreel_rewrite::SkipReason;
use callreel_testkit::Jdk;

use crate::hand_built::WARM_UP;
use crate::support::{ClassFile, LOGGING, Program, compile, compiled, instrument};

const CHECK: &str = "iload 1; invokestatic Shapes check (I)I";
const BASE: &str = "invokespecial Shapes$Base <init> (Ljava/lang/Object;I)V";

#[test]
fn statements_before_super() {
    let program = Program::new(&compile(25, &["Prologue", "Shapes"]));
    let cases = [
        WARM_UP,
        ("new Prologue(2)", "+Prologue +check -check +Base -Base +check -check -Prologue returns it"),
        ("new Prologue(0)", "+Prologue +check -check ?Prologue +Base -Base +check -check -Prologue returns it"),
        ("new Prologue(-1)", "+Prologue +check !check ?Prologue +Base -Base +check -check -Prologue returns it"),
        ("new Prologue(-2)", "+Prologue +check !check ?Prologue !Prologue throws prologue"),
        ("new Prologue(1)", "+Prologue +check -check +Base !Base throws super"),
        ("new Prologue(3)", "+Prologue +check -check +Base -Base +check !check !Prologue throws negative"),
    ];
    let jdk = Jdk::new(25);
    program.check_untraced(&jdk, &cases);
    for option in ["-Xverify:all", "-Dfailing=caught", "-Dfailing=unwind"] {
        program.check(&jdk, &[option], &cases);
    }
}

#[test]
fn every_kind_of_instruction_among_the_arguments() {
    let other = "+Operations +Operations +Base -Base -Operations +Operations +check";
    Program::new(&compiled(&["Operations", "Shapes"])).check_everywhere(&[
        WARM_UP,
        ("new Operations(0)", &format!("{other} -check +Base -Base -Operations -Operations returns it")),
        ("new Operations(-1)", &format!("{other} !check !Operations throws negative")),
    ]);
}

#[test]
fn several_super_calls_and_phases_out_of_order() {
    // As Groovy does, this keeps `this` on the stack across a switch whose arms each call super or throw.
    let choosing = format!(
        "aload 0; iload 1; lookupswitch other zero one
         zero: frame this I | this; aconst_null; sipush 0; {BASE}; goto body
         other: frame this I | this; aconst_null; {CHECK}; {BASE}; goto body
         body: frame Choosing I; iinc 1 -2; {CHECK}; pop; return
         one: frame this I | this; new Shapes$Base; dup; aconst_null; iload 1; {BASE}; iload 1; {BASE}; return"
    );
    // `this` goes through every stack shuffle and another local, past a `new` that is never initialised.
    let shuffling = format!(
        "new Shapes$Base; pop; iload 1; aload 0; dup_x1; pop2; lconst_1; dup2_x1; pop2; dup_x2; pop; dup2; dup2_x2
         pop2; pop2; pop2; iload 1; swap; astore 5; pop; aload 5; aconst_null; {CHECK}; {BASE}
         iinc 1 -2; {CHECK}; pop; return
         frame; aconst_null; athrow; stack 10"
    );
    for version in [45, 52] {
        let mut classes = ClassFile::new("Choosing", version).method("<init>", &choosing).with_shapes();
        classes.extend(ClassFile::new("Shuffling", version).method("<init>", &shuffling).with_shapes());
        Program::new(&classes).check_everywhere(&[
            WARM_UP,
            ("new Choosing(0)", "+Choosing +Base -Base +check !check !Choosing throws negative"),
            ("new Choosing(1)", "+Choosing +Base !Base !Choosing throws super"),
            ("new Choosing(2)", "+Choosing +check -check +Base -Base +check -check -Choosing returns it"),
            ("new Choosing(-1)", "+Choosing +check !check !Choosing throws negative"),
            ("new Shuffling(2)", "+Shuffling +check -check +Base -Base +check -check -Shuffling returns it"),
            ("new Shuffling(0)", "+Shuffling +check -check +Base -Base +check !check !Shuffling throws negative"),
            ("new Shuffling(-1)", "+Shuffling +check !check !Shuffling throws negative"),
        ]);
    }
}

#[test]
fn unclear_constructors_are_left_alone() {
    let call = format!("aconst_null; iload 1; {BASE}");
    for (version, body) in [
        (49, format!("aload 0; aconst_null; astore 0; {call}; return")),
        (49, format!("try: aload 0; {call}; return; handler: athrow; catch try handler handler")),
        (49, format!("jsr sub; aload 0; {call}; return; sub: astore 2; ret 2")),
        (49, format!("iload 1; ifeq fail; aload 0; {call}; fail: aconst_null; athrow")),
        (49, format!("aload 0; astore 200; aload 200; {call}; return; locals 201")),
        (52, format!("aload 0; astore 2; goto on; on: frame top I this; aload 2; {call}; return")),
    ] {
        let result = instrument(&ClassFile::new("Unclear", version).method("<init>", &body).bytes(), LOGGING);
        assert_eq!((result.bytes, result.skipped), (None, vec![(0, SkipReason::UnclearConstructor)]), "{body}");
    }
}
