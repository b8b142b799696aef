//! `--alloc`, `--count-allocs`, `--alloc-sample`, `heap`, and the questions about classes.

use std::collections::BTreeMap;
use std::process::Command;

use callreel_control::Client;
use callreel_testkit::{Jdk, checker, h2_jar, run};
use serde_json::Value;

use crate::puppet::Puppet;
use crate::support::{Report, Trace, callreel, java, number, on_jdks};

const ORDER: &str = "Allocs$Order";
const ORDER_BYTES: u64 = 24;

/// Java 8's own code fails them.
fn jni_checks(jdk: &Jdk) -> &'static [&'static str] {
    if jdk.version > 8 { &["-Xcheck:jni"] } else { &[] }
}

fn record(jdk: &Jdk, options: &str, jobs: &str) -> Trace {
    let options: Vec<_> = options.split(' ').collect();
    let (trace, finished) = Trace::record(&options, java(jdk).args(jni_checks(jdk)).args(jobs.split(' ')));
    assert_eq!(finished.success().stdout, "");
    trace
}

fn view(trace: &Trace, flags: &[&str]) -> Report {
    trace.report(&[&["--view", "allocations"], flags].concat())
}

fn rows(report: &Report) -> &[Value] {
    report.0["allocations"].as_array().unwrap()
}

/// Counts by `class: frame<frame`, with that many of the innermost frames, and names without `Allocs`.
fn sites(report: &Report, frames: usize) -> BTreeMap<String, u64> {
    let mut sites = BTreeMap::new();
    for row in rows(report) {
        let stack: Vec<_> =
            row["stack"].as_array().unwrap().iter().take(frames).map(|it| it.as_str().unwrap()).collect();
        let site = format!("{}: {}", row["class"].as_str().unwrap(), stack.join("<"));
        *sites.entry(site.replace("Allocs$", "").replace("Allocs.", "")).or_default() += number(&row["count"]);
    }
    sites
}

fn expected<const N: usize>(sites: [(&str, u64); N]) -> BTreeMap<String, u64> {
    sites.map(|(site, count)| (site.to_owned(), count)).into()
}

fn thousands(times: u64) -> BTreeMap<String, u64> {
    let sites =
        [("Order: byNew<thousand", 500), ("Order: Order.clone<byClone", 300), ("Order: byReflection<thousand", 200)];
    expected(sites.map(|(site, count)| (site, count * times)))
}

fn a_thousand_objects_are_found_amid_gigabytes_of_garbage(jdk: &Jdk) {
    let trace = record(jdk, "--alloc Allocs$Order", "Allocs thousand=2048");
    let report = view(&trace, &[]);
    assert_eq!(sites(&report, 2), thousands(1));
    assert_eq!(rows(&report).len(), 3, "reflection's own frames must not split its row");
    for row in rows(&report) {
        assert_eq!((number(&row["bytes"]), &row["exact"]), (ORDER_BYTES * number(&row["count"]), &true.into()));
        assert_eq!(row["stack"].as_array().unwrap().last().unwrap(), "Allocs.main");
    }
    assert!(report.is_complete() && report.0["trace"]["mode"] == "none" && report.notes("warning").is_empty());
    assert_eq!(report.notes("pattern"), ["--alloc Allocs$Order matched 1 class"]);
    run(Command::new("python3").arg(checker("art_oracle.py")).arg(trace.path())).success();
}
on_jdks!(a_thousand_objects_are_found_amid_gigabytes_of_garbage: jdk8 8, jdk25 25);

fn every_way_to_make_an_object_counts_once(jdk: &Jdk) {
    // The JDK's own code is traced too, since two kinds of probes then meet in one method.
    let options = "--alloc Allocs$* --include Allocs --include java.util.ArrayList --include java.io.ObjectStreamClass";
    let trace = record(jdk, options, "Allocs ways");
    let mut ways = expected([
        ("Order: byHandle", 1),
        ("Order: byReference", 1),
        ("Order: java.lang.reflect.Method.invoke", 1),
        ("Order: ways", 1),
        ("Order: Order.<init>", 1),
        ("Order: java.io.ObjectStreamClass.newInstance", 1),
        ("External: ways", 1),
        ("External: java.io.ObjectStreamClass.newInstance", 1),
        ("Basket: ways", 1),
        ("Basket: java.util.ArrayList.clone", 1),
        ("Chained: ways", 1),
        ("Chained: Order.clone", 1),
        ("Plain: ways", 1),
        ("Plain: Copier.copy", 1),
        ("Rebuilt: ways", 1),
        ("Rebuilt: Rebuilt.clone", 1),
    ]);
    if jdk.version == 8 {
        // Its `allocateInstance` is native.
        ways.remove("Order: java.lang.reflect.Method.invoke");
    }
    let report = view(&trace, &[]);
    assert_eq!((sites(&report, 1), report.notes("warning")), (ways, Vec::new()));
    assert_eq!(trace.report(&[]).method("java.util.ArrayList", "clone")["calls"], 2);
}
on_jdks!(every_way_to_make_an_object_counts_once);

fn compiled_code_keeps_counts_stacks_and_threads_exact(jdk: &Jdk) {
    let trace = record(jdk, "--alloc Allocs$Order", "-Xbatch Allocs hot deep");
    let of_thread = expected([("Order: descend<descend<left", 30_000), ("Order: descend<descend<descend", 60_000)]);
    assert_eq!(sites(&view(&trace, &["--thread", "helper"]), 3), of_thread);
    let of_main = view(&trace, &["--thread", "main"]);
    let cut = rows(&of_main).iter().map(|row| (number(&row["count"]), row["stack_is_cut"] == true));
    assert_eq!(cut.collect::<Vec<_>>(), [(60_000, false), (30_000, false), (1, true)]);
}
on_jdks!(compiled_code_keeps_counts_stacks_and_threads_exact: jdk8 8, jdk25 25);

fn arrays_and_totals_are_exact_from_launch(jdk: &Jdk) {
    let options = "--count-allocs --alloc Allocs$Order --alloc Allocs$Order[] --mode none";
    let trace = record(jdk, options, "Allocs arrays=70 thousand=20 gc");
    let report = view(&trace, &[]);
    let mut ours = sites(&report, 2);
    ours.retain(|site, _| site.starts_with("Order") || site.starts_with("Rush"));
    let mut all =
        expected([("Order[]: arrays<run", 140), ("Order[][]: ", 70), ("Order$Line: ", 2000), ("Rush: ", 4000)]);
    all.extend(thousands(1));
    assert_eq!((ours, report.notes("warning")), (all, Vec::new()));
    let key = |name: &str| report.0["trace"]["keys"][name].as_str().unwrap().parse::<u64>().unwrap();
    let sum = |figure: &str| rows(&report).iter().map(|row| number(&row[figure])).sum::<u64>();
    assert_eq!([key("alloc-count"), key("alloc-size")], [sum("count"), sum("bytes")]);
    assert!((1..20).contains(&key("gc-count")) && key("alloc-size") > 20_480_000);
    for format in ["art3", "art5"] {
        let converted = Trace::new();
        trace.read("convert", &["--to", format, "-o", converted.path().to_str().unwrap()]);
        assert_eq!(converted.report(&[]).0["trace"]["keys"]["alloc-size"], key("alloc-size").to_string());
    }
}
on_jdks!(arrays_and_totals_are_exact_from_launch: jdk17 17, jdk21 21, jdk25 25);

/// An object that the probes missed would be left in a total, and one counted twice would exceed the JVM's count.
#[test]
fn probes_and_events_agree_on_every_class_of_h2_and_the_collections() {
    let mut queries = java(&Jdk::new(21));
    let programs: Vec<_> = std::env::split_paths(queries.get_args().last().unwrap()).collect();
    queries.arg("-cp").arg(std::env::join_paths(programs.into_iter().chain([h2_jar()])).unwrap()).arg("Queries");
    let (trace, finished) =
        Trace::record(&["--count-allocs", "--alloc", "org.h2.**", "--alloc", "java.util.*"], &queries);
    assert_eq!(finished.success().stdout, "23505\n5050\n");
    let report = view(&trace, &[]);
    let is_traced = |class: &str| class.starts_with("org.h2.") && !class.ends_with("[]") && !class.contains("$$Lambda");
    let of_h2: Vec<_> = rows(&report).iter().filter(|row| is_traced(row["class"].as_str().unwrap())).collect();
    assert!(of_h2.len() > 500 && of_h2.iter().all(|row| row["stack"] != serde_json::json!([])));
    let objects: u64 = rows(&report).iter().map(|row| number(&row["count"])).sum();
    assert_eq!(report.0["trace"]["keys"]["alloc-count"], objects.to_string());
}

#[test]
fn the_events_of_java_11_do_not_pass_for_exact() {
    let trace = record(&Jdk::new(11), "--count-allocs --alloc Allocs$Order", "-XX:-UseTLAB Allocs thousand=20");
    let report = view(&trace, &["--group", "class"]);
    let ours = rows(&report).iter().filter(|row| row["class"] == ORDER || row["class"] == "Allocs$Rush");
    let figures: Vec<_> = ours.map(|row| (number(&row["count"]), row["exact"] == true)).collect();
    assert_eq!(figures, [(4000, false), (1000, true)]);
    assert!(report.notes("warning")[0].contains("can be far too low"));
}

#[test]
fn samples_estimate_all_classes_but_the_traced_one() {
    for arrays in ["", " --alloc Allocs$Order[]"] {
        let options = format!("--alloc-sample 256K --alloc Allocs$Order{arrays}");
        let report = view(&record(&Jdk::new(21), &options, "Allocs thousand=1000"), &["--group", "class"]);
        let of = |class: &str| rows(&report).iter().filter(|row| row["class"] == class).collect::<Vec<_>>();
        assert!(matches!(of(ORDER)[..], [row] if row["count"] == 1000 && row["exact"] == true));
        let [garbage] = of("byte[]")[..] else { panic!("{}", report.0) };
        assert!(
            garbage["exact"] == false && number(&garbage["bytes"]).abs_diff(1_025_600_000) < 100_000_000,
            "{garbage}"
        );
        assert_eq!(report.notes("estimated").len(), 1);
    }
}

#[test]
fn threads_that_were_running_at_the_attach_do_not_inflate_an_estimate() {
    let mut puppet = Puppet::of(&Jdk::new(21), &[], "Allocs");
    puppet.tell("crowd=200");
    let trace = puppet.record(&["--alloc-sample", "64M"]);
    puppet.tell("cue");
    puppet.ctl(&["stop"]);
    // They make 200 MB, so three samples are expected, and 25 are as good as impossible.
    let report = view(&trace, &[]);
    assert!(rows(&report).iter().map(|row| number(&row["bytes"])).sum::<u64>() < 25 << 26, "{}", report.0);
    assert!(report.notes("warning")[0].contains("its first sample does not follow"));

    // The long interval has not outlived its recording.
    let trace = puppet.record(&["--count-allocs", "--alloc", ORDER, "--mode", "none"]);
    puppet.tell("thousand=20");
    puppet.ctl(&["stop"]);
    let report = view(&trace, &["--group", "class"]);
    let of = |class: &str| rows(&report).iter().filter(|row| row["class"] == class).collect::<Vec<_>>();
    assert!(matches!(of(ORDER)[..], [row] if row["count"] == 1000 && row["exact"] == true));
    assert!(matches!(of("Allocs$Rush")[..], [row] if number(&row["count"]) > 2000 && row["exact"] == false));
}

#[test]
fn an_allocation_has_the_time_at_which_it_was_made() {
    let trace = record(
        &Jdk::new(21),
        "--alloc Allocs$Order --include Allocs::run --timing exact",
        "Allocs deep sleep=5 thousand=1",
    );
    let sql = "select start_ns + wall_ns / 2 from calls where name = 'run' order by start_ns limit 1 offset 1";
    let asleep = format!("{}ns", trace.read("query", &["--csv", sql]).lines().nth(1).unwrap());
    let objects = |flag| rows(&view(&trace, &[flag, &asleep])).iter().map(|row| number(&row["count"])).sum::<u64>();
    assert_eq!(["--until", "--from"].map(objects), [1, 1000]);
}

#[test]
fn a_ring_and_the_other_modes_take_allocations_too() {
    for options in ["--ring 1M", "--mode count", "--mode sample", "--buffer 4M --include Allocs"] {
        let trace = record(&Jdk::new(21), &format!("--alloc Allocs$Order {options}"), "Allocs thousand=1");
        assert_eq!(sites(&view(&trace, &[]), 2), thousands(1), "{options}");
    }
}

#[test]
fn virtual_threads_have_their_own_stacks() {
    let report =
        view(&record(&Jdk::new(21), "--alloc VirtualAllocs$* --alloc VirtualAllocs$*[]", "VirtualAllocs"), &[]);
    let site = "Virtualserve<java.util.concurrent.ThreadPerTaskExecutor$TaskRunner.run";
    let orders = format!("VirtualOrder: {site}");
    let arrays = format!("VirtualOrder[]: {site}");
    assert_eq!(sites(&report, 2), expected([(&orders, 1000), (&arrays, 500)]));
}

#[test]
fn java_8_refuses_what_needs_events_and_runs_on() {
    let mut puppet = Puppet::of(&Jdk::new(8), &[], "Allocs");
    for (options, asker) in [
        (&["--count-allocs"][..], "--count-allocs"),
        (&["--alloc-sample", "1M"], "--alloc-sample"),
        (&["--alloc", "byte[]"], "tracing byte[]"),
        (&["--alloc", "java.lang.Str*"], "tracing java.lang.String"),
    ] {
        let trace = Trace::new();
        let pid = puppet.running.child.id().to_string();
        let refusal = run(callreel().args(["ctl", &pid, "start", "-o"]).arg(trace.path()).args(options)).exits_with(2);
        let reason = format!("{asker} needs the JVM's allocation events, but they came with Java 11, and this is 8");
        assert!(refusal.stderr.contains(&reason), "{}", refusal.stderr);
    }
    puppet.tell("thousand=1");
}

#[test]
fn names_that_can_yield_nothing_are_explained() {
    let report = view(&record(&Jdk::new(17), "--alloc Allocs.Order --alloc Allocs$Copier", "Allocs ways"), &[]);
    assert_eq!(report.notes("pattern")[0], "--alloc Allocs.Order matched 0 classes; near names: Allocs$Order");
    assert!(rows(&report).is_empty() && report.notes("warning")[0].contains("Allocs$Copier is abstract"));
}

/// How often the JVM has changed the class.
fn redefinitions(log: &std::path::Path, class: &str) -> usize {
    std::fs::read_to_string(log).unwrap().matches(&format!("redefined name={class},")).count()
}

#[test]
fn a_running_jvm_yields_objects_only_while_they_are_traced() {
    let scratch = Trace::new();
    let log = scratch.folder.path().join("redefined.log");
    let flag = format!("-Xlog:redefine+class+load:file={}", log.display());
    let mut puppet = Puppet::of(&Jdk::new(25), &[&flag], "Allocs");
    puppet.tell("thousand=1");
    puppet.tell("keep=1");
    let trace = puppet.record(&["--alloc", ORDER]);
    let client = Client::connect(puppet.running.child.id()).unwrap();
    let so_far = || {
        client.flush().unwrap();
        sites(&view(&trace, &[]), 2)
    };
    puppet.tell("thousand=1");
    assert_eq!(so_far(), thousands(1));
    puppet.ctl(&["pause"]);
    puppet.tell("thousand=1");
    puppet.ctl(&["resume"]);
    client.trace_allocations(ORDER, false).unwrap();
    assert_eq!(redefinitions(&log, ORDER), 2);
    puppet.tell("thousand=1");
    assert_eq!(so_far(), thousands(1));

    // The basket that is cloned was made before its class was traced.
    for class in [ORDER, "Allocs$Basket", "Allocs$Order[]"] {
        client.trace_allocations(class, true).unwrap();
    }
    let traced = client.classes().unwrap().into_iter().filter(|class| class.is_traced).count();
    ["thousand=10", "copy", "arrays=1"].into_iter().for_each(|job| puppet.tell(job));
    puppet.ctl(&["stop"]);
    puppet.tell("thousand=1");
    let report = view(&trace, &[]);
    let mut all = thousands(2);
    all.extend(expected([("Basket: java.util.ArrayList.clone<run", 1), ("Order[]: arrays<run", 2)]));
    assert_eq!((sites(&report, 2), traced), (all, 2));
    assert!(report.notes("warning")[0].contains("a thread that was already running"));
    assert!(rows(&report).iter().all(|row| row["exact"] == (row["class"] != "Allocs$Order[]")), "{}", report.0);
    assert_eq!([ORDER, "java.util.ArrayList", "Allocs$Rush"].map(|class| redefinitions(&log, class)), [4, 2, 0]);
    assert_eq!(client.trace_allocations(ORDER, true).unwrap_err().to_string(), "nothing is being recorded");
    assert_eq!(puppet.end_with("exit").stdout.lines().count(), 10);
}

fn the_heap_and_the_classes_are_told_without_a_recording(jdk: &Jdk) {
    let mut puppet = Puppet::of(jdk, jni_checks(jdk), "Allocs");
    puppet.tell("keep=1234");
    let pid = puppet.running.child.id();
    let heap = |flags: &[&str]| run(callreel().args(["heap", &pid.to_string()]).args(flags)).success().stdout;
    let json: Value = serde_json::from_str(&heap(&["--json"])).unwrap();
    let classes = json["classes"].as_array().unwrap();
    let baskets = classes.iter().find(|row| row["class"] == "Allocs$Basket").unwrap();
    assert_eq!([&baskets["count"], &baskets["bytes"]], [1234, 1234 * 24]);
    assert!(classes.is_sorted_by_key(|row| std::cmp::Reverse(number(&row["bytes"]))));
    assert_eq!(classes.iter().map(|row| number(&row["bytes"])).sum::<u64>(), json["bytes"]);
    assert!(classes.iter().any(|row| row["class"] == "java.lang.Object[]"));
    assert_eq!(heap(&["--top", "3"]).lines().count(), 8);

    let client = Client::connect(pid).unwrap();
    let before = client.classes().unwrap();
    puppet.tell("ways");
    let after = client.classes().unwrap();
    assert!(after.len() > before.len() && before.iter().all(|class| after.contains(class)));
    assert!(after.windows(2).all(|pair| pair[0].id < pair[1].id));
    let details = client.class(after.iter().find(|class| class.name == ORDER).unwrap().id).unwrap().unwrap();
    let members = details.fields.iter().chain(&details.methods).filter(|member| member.name != "<init>");
    let members: Vec<_> = members.map(|it| format!("{} {} {:#x}", it.name, it.descriptor, it.modifiers)).collect();
    let clones = ["clone ()LAllocs$Order; 0x1", "clone ()Ljava/lang/Object; 0x1041"];
    assert_eq!(members, [["serialVersionUID J 0x1a", "cents J 0x0"], clones].concat());
    let above = details.superclass.iter().chain(&details.interfaces).map(|class| &class.name);
    assert_eq!(above.collect::<Vec<_>>(), ["java.lang.Object", "java.lang.Cloneable", "java.io.Serializable"]);
    assert_eq!((details.source_file.unwrap().as_str(), details.modifiers & 0xF), ("Allocs.java", 8));
    assert!(after.iter().step_by(25).all(|class| client.class(class.id).unwrap().unwrap().class == *class));
    assert_eq!([0, u64::MAX].map(|id| client.class(id).unwrap()), [None, None]);
    let memory = client.memory().unwrap();
    assert!(memory.used_bytes > 1234 * 24 && memory.used_bytes < memory.capacity_bytes && memory.pauses >= 2);
    assert_eq!(puppet.end_with("exit").stdout, "[0]\n[1]\n[2]\n");
}
on_jdks!(the_heap_and_the_classes_are_told_without_a_recording: jdk8 8, jdk25 25);
