//! Classes from every kind of loader get probes, or are listed with the reason.

use callreel_testkit::{Jdk, run};

use crate::support::{Trace, agent_option, compile, java, on_jdks};

on_jdks!(loaders_that_see_only_java_are_traced_and_can_be_collected);
fn loaders_that_see_only_java_are_traced_and_can_be_collected(jdk: &Jdk) {
    let (trace, run) = Trace::record(&[], java(jdk).arg("Isolated"));
    assert_eq!(run.success().stdout, "collected true\nrefused\n");
    let report = trace.report(&[]);
    assert_eq!(report.method("Isolated$Plugin", "work")["calls"], 100);
    assert!(report.rows().iter().all(|row| row["class"].as_str().unwrap().starts_with("Isolated")));
    // Samples would list the JDK's methods too.
    let unsampled = Trace::record(&["--mode", "trace"], java(jdk).arg("Isolated")).0.report(&[]);
    assert!(unsampled.0["trace"]["listed_methods"].as_u64().unwrap() < 10, "the loaders share their ids");
    let skipped = report.notes("skipped_class");
    assert!(
        skipped.len() == 1 && skipped[0].contains("Damaged") && skipped[0].contains("cannot be parsed"),
        "{skipped:?}"
    );
}

#[test]
fn a_named_module_is_traced_and_gets_no_more_of_the_jdk() {
    let module = compile(11, "module/shop");
    for jdk in Jdk::all().skip(1) {
        let mut shop = jdk.command("java");
        shop.args(["-Xverify:all", "--module-path"]).arg(&module).args(["--module", "shop/shop.Main"]);
        let (trace, traced) = Trace::record(&["--include", "shop.**", "--include", "java.util.TreeSet"], &shop);
        assert_eq!(traced.success().stdout, run(&mut shop).success().stdout);
        assert_eq!(trace.report(&[]).method("shop.Main", "list")["calls"], 2);
    }
}

on_jdks!(the_whole_jdk_can_be_traced);
fn the_whole_jdk_can_be_traced(jdk: &Jdk) {
    let (trace, run) = Trace::record(&["--include", "**"], java(jdk).arg("UsesJdk"));
    assert_eq!(run.success().stdout, "10000\n");
    let report = trace.report(&["--thread", "worker", "--focus", "UsesJdk::work"]);
    assert!(report.is_complete());
    assert_eq!(report.method("java.util.BitSet", "flip")["calls"], 20_000);
    // Loading a class may call it too.
    assert!((20_000..20_100).contains(&report.method("java.util.HashMap", "putIfAbsent")["calls"].as_u64().unwrap()));
    assert!(report.find("java.lang.Math", "max").is_none());
    assert!(report.notes("skipped_method").iter().any(|note| note.contains("Math.max") && note.contains("JIT")));
    assert!(report.notes("skipped_class").iter().any(|note| note.contains("misc.Unsafe")));
}

#[test]
fn exact_timing_can_trace_the_classes_that_its_fastest_probes_would_use() {
    for pattern in ["**", "java.lang.invoke.**", "jdk.internal.foreign.**"] {
        let options = ["--timing", "exact", "--include", "UsesJdk", "--include", pattern];
        let (trace, run) = Trace::record(&options, java(&Jdk::new(25)).arg("UsesJdk"));
        assert_eq!(run.success().stdout, "10000\n");
        assert_eq!(trace.report(&[]).method("UsesJdk", "work")["calls"], 1);
    }
}

on_jdks!(the_whole_jdk_can_be_traced_under_virtual_threads: jdk21 21, jdk25 25);
fn the_whole_jdk_can_be_traced_under_virtual_threads(jdk: &Jdk) {
    let (trace, run) =
        Trace::record(&["--include", "**", "--clock", "dual"], java(jdk).args(["VirtualThreads", "2000"]));
    run.success();
    let report = trace.report(&[]);
    assert_eq!(report.method("VirtualThreads", "leaf")["calls"], 4000);
    for name in ["run", "outer", "inner"] {
        let row = report.method("VirtualThreads", name);
        assert_eq!([&row["calls"], &row["unwinds"], &row["partial"]], [2000, 0, 0]);
    }
}

on_jdks!(the_agent_passes_the_jvms_own_checks_of_native_code);
fn the_agent_passes_the_jvms_own_checks_of_native_code(jdk: &Jdk) {
    let mut waits = java(jdk);
    waits.args(["-Xcheck:jni", "Waits"]);
    let (_trace, traced) =
        Trace::record(&["--include", "Wait*", "--include", "java.util.**", "--time", "Missing"], &waits);
    assert_eq!(traced.success().stdout, run(&mut waits).success().stdout);
}

#[test]
fn a_method_that_probes_would_keep_from_the_jit_is_listed_and_its_callees_are_traced() {
    let jdk = Jdk::new(17);
    let trace = Trace::new();
    let folder = trace.folder.path();
    let calls = "leaf();".repeat(2665);
    let source = format!("class Big {{ static void leaf() {{}} public static void main(String[] a) {{ {calls} }} }}");
    std::fs::write(folder.join("Big.java"), source).unwrap();
    jdk.compile(&[folder.join("Big.java")], folder);
    run(jdk.command("java").args([&agent_option("file=run.trace,counter=off"), "Big"]).current_dir(folder)).success();
    let report = trace.report(&[]);
    assert_eq!((report.rows().len(), &report.method("Big", "leaf")["calls"]), (1, &2665.into()));
    assert!(report.notes("skipped_method")[0].contains("Big.main"));
    assert_eq!(report.0["trace"]["properties"]["clock source"], "system clock");
}

on_jdks!(hot_synchronized_code_reaches_the_optimising_compiler);
fn hot_synchronized_code_reaches_the_optimising_compiler(jdk: &Jdk) {
    let flags = ["-XX:+PrintCompilation", "-Xbatch", "-XX:CompileCommand=dontinline,Shapes::locked*"];
    let (_trace, run) = Trace::record(&[], java(jdk).args(flags).args(["Shapes", "40000", "locks"]));
    let log = run.exits_with(7).stdout;
    for method in ["Shapes::lockedMethod", "Shapes::lockedBlock"] {
        let compilations: Vec<_> = log.lines().filter(|line| line.contains(method)).collect();
        assert!(compilations.iter().any(|line| line.contains(&format!(" 4       {method}"))), "{compilations:#?}");
        assert!(!compilations.iter().any(|line| line.contains("SKIPPED")), "{compilations:#?}");
    }
}
