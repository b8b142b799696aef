//! Instrumented locking code must stay compilable.

use std::collections::BTreeSet;

use callreel_testkit::{Jdk, run};

use crate::support::{
    COUNTING, ClassFile, Classes, Library, compile, compiled, instrument, instrument_all, map_classes, write_classes,
    write_list,
};

/// Runs `main`, waiting for each compilation, and returns the output with the JIT's log.
fn run_hot(jdk: &Jdk, classes: &Classes, main: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    write_classes(folder.path(), classes);
    write_classes(folder.path(), &compiled(&["Counter"]));
    let mut java = jdk.command("java");
    java.args(["-Xbatch", "-XX:+PrintCompilation", "-XX:CompileCommand=quiet"]);
    // Otherwise a method could be compiled only as part of its caller.
    java.arg(format!("-XX:CompileCommand=dontinline,{main}::hot*"))
        .arg(format!("-XX:CompileCommand=compileonly,{main}::*"));
    java.arg("-XX:CompileCommand=compileonly,Counter::*");
    run(java.arg("-cp").arg(folder.path()).arg(main)).success().stdout
}

/// A line of the log is the time, an id, flags (`%` for on-stack replacement), the tier and the method.
#[track_caller]
fn assert_compiled_by_both(log: &str, method: &str, on_stack: bool) {
    assert!(!log.contains("COMPILE SKIPPED") && !log.contains("compilable"), "{log}");
    for tier in [3, 4] {
        let is_it = |line: &str| {
            let words = line.split_whitespace().collect::<Vec<_>>().join(" ");
            words.contains(&format!(" {tier} {method} ")) && words.contains('%') == on_stack
        };
        assert!(log.lines().any(is_it), "{method} did not reach tier {tier}:\n{log}");
    }
}

fn sum(log: &str) -> &str {
    log.lines().find(|line| line.starts_with("sum ")).expect("the program prints its sum")
}

#[test]
fn synchronized_code_reaches_the_optimising_compiler() {
    let classes = compiled(&["Hot"]);
    let untraced = run_hot(&Jdk::new(25), &classes, "Hot");
    for jdk in Jdk::all() {
        let log = run_hot(&jdk, &instrument_all(&classes, COUNTING), "Hot");
        assert_compiled_by_both(&log, "Hot::hotMethod", false);
        assert_compiled_by_both(&log, "Hot::hotBlocks", false);
        assert_compiled_by_both(&log, "Hot::hotLoopInLock", true);
        assert_compiled_by_both(&log, "Hot::hotLockInLoop", true);
        assert_eq!(sum(&log), sum(&untraced));
    }
}

/// The methods that C1 will not compile. Both compilers refuse those whose monitors do not seem balanced.
fn refused_methods(library: &Library, classes: &Classes) -> BTreeSet<String> {
    let [boot, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    write_classes(boot.path(), &compile(21, &["WhiteBox"]));
    write_classes(folder.path(), classes);
    write_classes(folder.path(), &compiled(&["Counter"]));
    let mut java = Jdk::new(21).command("java");
    java.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:+WhiteBoxAPI", "-Xbatch", "-XX:-Inline"]);
    java.arg(format!("-Xbootclasspath/a:{}", boot.path().display())).arg("-cp").arg(library.class_path(folder.path()));
    let stdout =
        run(java.arg("jdk.test.whitebox.WhiteBox").arg(write_list(folder.path(), classes.keys()))).success().stdout;
    let compiled: usize = stdout.lines().find_map(|line| line.strip_prefix("compiled ")?.parse().ok()).unwrap();
    assert!(compiled > 10_000, "only {compiled} methods were compiled");
    stdout.lines().filter_map(|line| line.strip_prefix("refused ")).map(String::from).collect()
}

#[test]
#[ignore = "slow: compiles two libraries twice"]
fn no_method_of_h2_or_kotlin_becomes_uncompilable() {
    for mut library in [Library::h2(), Library::kotlin()] {
        let unbalanced = ClassFile::new("Unbalanced", 52).method("run", "ldc_w lock; monitorenter; iload 0; ireturn");
        library.classes.extend(unbalanced.with_shapes());
        let traced = map_classes(&library.classes, |bytes| instrument(bytes, COUNTING).bytes.unwrap_or(bytes.into()));
        let before = refused_methods(&library, &library.classes);
        let after = refused_methods(&library, &traced);
        assert!(after.contains("public static int Unbalanced.run(int)"));
        assert_eq!(after.difference(&before).collect::<Vec<_>>(), [""; 0]);
    }
}
