//! The exact events of compiled Java, in every way that a JVM may verify it.

use callreel_testkit::Jdk;

use crate::support::{Program, compiled, map_classes, with_version, without_stack_maps};

#[rustfmt::skip]
const SHAPES: &[(&str, &str)] = &[
    ("Shapes.recurse(2)", "+<clinit> -<clinit> +recurse +recurse +recurse -recurse -recurse -recurse returns 2"),
    ("Shapes.loopAtStart(5)", "+loopAtStart -loopAtStart returns -1"),
    ("Shapes.pass(2)", "+pass +check -check -pass returns 20000000000"),
    ("Shapes.pass(-1)", "+pass +check !check !pass throws negative"),
    ("Shapes.catches(0)", "+catches +pass +check -check -pass -catches returns 0.0"),
    ("Shapes.catches(-1)", "+catches +pass +check !check !pass ?catches -catches returns 8.0"),
    ("Shapes.catchesOwn(0)", "+catchesOwn ?catchesOwn -catchesOwn returns -1"),
    ("Shapes.missesCatch(-1)", "+missesCatch +check !check !missesCatch throws negative"),
    ("Shapes.throwsInFinally(1)", "+throwsInFinally +check -check -throwsInFinally returns 1"),
    ("Shapes.throwsInFinally(2)", "+throwsInFinally +check -check !throwsInFinally throws finally"),
    ("Shapes.throwsInFinally(-1)", "+throwsInFinally +check !check ?throwsInFinally !throwsInFinally throws negative"),
    ("Shapes.throwsInFinally(-2)", "+throwsInFinally +check !check ?throwsInFinally !throwsInFinally throws finally"),
    ("Shapes.locks(1)", "+locks +check -check -locks returns 1"),
    ("Shapes.locks(-1)", "+locks +check !check !locks throws negative"),
    ("Shapes.catchesInLock(-1)", "+catchesInLock +check !check ?catchesInLock -catchesInLock returns 100"),
    ("Shapes.switches(0)", "+switches -switches returns 10"),
    ("Shapes.switches(2)", "+switches -switches returns 12"),
    ("Shapes.switches(-5)", "+switches -switches returns 20"),
    ("Shapes.switches(1000)", "+switches -switches returns 21"),
    ("Shapes.switches(3)", "+switches -switches returns 22"),
    ("Shapes.uninitialised(1)", "+uninitialised -uninitialised returns plus"),
    ("Shapes.initialises(2)", "+initialises +<clinit> +check -check -<clinit> -initialises returns 42"),
    ("new Shapes$Derived(0)", "+Derived +check -check +Derived +Base -Base -Derived -Derived returns it"),
    ("new Shapes$Derived(-1)", "+Derived +check !check !Derived throws negative"),
    ("new Shapes$Derived(2)", "+Derived +check -check +Derived +Base -Base -Derived !Derived throws body"),
    // Here it is an argument's constructor that throws.
    ("new Shapes$Derived(3)", "+Derived +Base !Base !Derived throws super"),
    // No handler may cover a super or this call, so both unwinds of Derived go unseen until the catch.
    (
        "Shapes.catchesConstructor(1)",
        "+catchesConstructor +Derived +check -check +Derived +Base !Base ?catchesConstructor -catchesConstructor \
         returns super",
    ),
];

fn shapes(change: impl FnMut(&[u8]) -> Vec<u8>) -> Program {
    Program::new(&map_classes(&compiled(&["Shapes"]), change))
}

#[test]
fn as_compiled() {
    shapes(<[u8]>::to_vec).check_everywhere(SHAPES);
}

#[test]
fn java_6_with_stack_maps_needs_no_second_verifier() {
    let program = shapes(|bytes| with_version(bytes, 50));
    program.check_everywhere(SHAPES);
    program.check(&Jdk::new(8), &["-XX:-FailOverToOldVerifier"], SHAPES);
}

#[test]
fn java_6_without_stack_maps() {
    shapes(|bytes| with_version(&without_stack_maps(bytes), 50)).check_everywhere(SHAPES);
}

#[test]
fn java_5_with_stack_maps_that_mean_nothing_to_it() {
    shapes(|bytes| with_version(bytes, 49)).check_everywhere(SHAPES);
}

#[test]
fn java_1_1() {
    shapes(|bytes| with_version(&without_stack_maps(bytes), 45)).check_everywhere(SHAPES);
}

#[test]
fn boot_classes_that_have_lost_their_stack_maps() {
    let program = shapes(without_stack_maps);
    for jdk in Jdk::all() {
        program.check(&jdk, &[&program.on_boot_class_path()], SHAPES);
    }
}

#[test]
fn lambdas_and_interface_methods() {
    Program::new(&compiled(&["Lambdas"])).check_everywhere(&[
        ("Lambdas.apply(2)", "+apply +lambda$apply$0 -lambda$apply$0 -apply returns 4"),
        ("Lambdas.apply(0)", "+apply +lambda$apply$0 !lambda$apply$0 !apply throws zero"),
    ]);
}

#[test]
fn errors_from_the_caught_and_unwind_probes_change_nothing() {
    let program = shapes(<[u8]>::to_vec);
    for jdk in Jdk::all() {
        program.check(&jdk, &["-Dfailing=caught"], SHAPES);
        program.check(&jdk, &["-Dfailing=unwind"], SHAPES);
    }
}
