//! Small programs give exactly the events that their source implies.

use callreel_testkit::Jdk;

use crate::support::{Trace, java, number, on_jdks};

/// Enough for methods to turn untimed and be compiled, so that every path of the probes is taken.
const ROUNDS: usize = 6000;

const SHAPES: [(&str, &str); 9] = [
    ("recursion", ">fib >fib >fib <fib >fib <fib <fib >fib <fib <fib"),
    ("twoFrames", ">twoFrames >middle >fail !fail !middle >leaf <leaf <twoFrames"),
    ("caughtLocally", ">caughtLocally >leaf <leaf <caughtLocally"),
    ("failsInFinally", ">failsInFinally >leaf <leaf >fail !fail !failsInFinally"),
    ("failingSuper", ">failingSuper >FailingSuper >Base >fail !fail !Base !FailingSuper >leaf <leaf <failingSuper"),
    (
        "failingSuperUncaught",
        ">failingSuperUncaught >FailingSuper >Base >fail !fail !Base !FailingSuper !failingSuperUncaught",
    ),
    ("failingArgument", ">failingArgument >FailingArgument >fail !fail !FailingArgument >leaf <leaf <failingArgument"),
    ("lambdas", ">lambdas >lambda$lambdas$0 >leaf <leaf <lambda$lambdas$0 >leaf <leaf <lambdas"),
    (
        "locks",
        ">locks >lockedBlock >lockedMethod >leaf <leaf <lockedMethod <lockedBlock \
         >lockedBlock >fail !fail !lockedBlock !locks",
    ),
];

on_jdks!(every_shape_gives_its_events_on_its_own_thread);
fn every_shape_gives_its_events_on_its_own_thread(jdk: &Jdk) {
    for options in [["--timing", "adaptive"], ["--timing", "exact"]] {
        let mut shapes = java(jdk);
        shapes.args(["Shapes", &ROUNDS.to_string()]).args(SHAPES.map(|(name, _)| name));
        let (trace, run) = Trace::record(&options, &shapes);
        run.exits_with(7);
        let mut stories = trace.stories();
        for (name, round) in SHAPES {
            let story = stories.remove(name).unwrap();
            let expected = format!(">run {}<run ", format!("{round} ").repeat(ROUNDS));
            let same = story.bytes().zip(expected.bytes()).take_while(|(left, right)| left == right).count();
            assert!(story == expected, "{name} differs at {same}: {:.300}", &story[same.saturating_sub(100)..]);
        }
        assert_eq!(stories.remove("main").unwrap(), "><clinit> <<clinit> >main >Shapes <Shapes >quit <quit <main ");
        assert!(stories.is_empty(), "{:?}", stories.keys());

        let report = trace.report(&[]);
        assert!(report.is_complete());
        let partial: Vec<_> = report.rows().iter().filter(|row| row["partial"] != 0).map(|row| &row["name"]).collect();
        assert!(partial.len() == 2 && partial.iter().all(|name| *name == "main" || *name == "quit"), "{partial:?}");
        assert!(options[1] == "adaptive" || report.rows().iter().all(|row| row["interpolated"] == false));
    }
}

on_jdks!(a_caught_stack_overflow_unwinds_exactly_the_calls_that_began);
fn a_caught_stack_overflow_unwinds_exactly_the_calls_that_began(jdk: &Jdk) {
    for timing in ["adaptive", "exact"] {
        let (trace, run) = Trace::record(&["--timing", timing], java(jdk).args(["-Xss256k", "Overflow"]));
        let bodies: u64 = run.success().stdout.parse().unwrap();
        let report = trace.report(&[]);
        let dive = report.method("Overflow", "dive");
        assert_eq!([&dive["calls"], &dive["unwinds"], &dive["partial"]].map(number), [bodies, bodies, 0]);
        assert_eq!(report.method("Overflow", "recovered")["calls"], 100);
        assert!(trace.report(&["--focus", "Overflow::dive"]).find("Overflow", "recovered").is_none());
    }
}

#[test]
fn skip_trivial_leaves_out_methods_that_call_nothing_unless_they_are_timed() {
    let mut shapes = java(&Jdk::new(25));
    shapes.args(["Shapes", "1", "twoFrames"]);
    let story = |options: &[&str]| Trace::record(options, &shapes).0.stories().remove("twoFrames").unwrap();
    assert_eq!(story(&["--skip-trivial"]), ">run >twoFrames >middle >fail !fail !middle <twoFrames <run ");
    assert!(story(&["--skip-trivial", "--time", "Shapes::leaf"]).contains(">leaf <leaf"));
    assert_eq!(story(&["--include", "Shapes::*l*", "--exclude", "Shapes::middle"]), ">fail !fail >leaf <leaf ");
}

#[test]
fn a_tiny_method_is_interpolated_unless_it_is_timed() {
    for (options, is_interpolated) in [(&[][..], true), (&["--time", "Steady::tiny"], false)] {
        let (trace, _) = Trace::record(options, java(&Jdk::new(25)).args(["Steady", "2000000"]));
        let report = trace.report(&[]);
        assert_eq!(report.method("Steady", "tiny")["calls"], 2_000_000);
        assert_eq!(report.method("Steady", "tiny")["interpolated"], is_interpolated);
    }
}
