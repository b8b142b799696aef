//! Counts and sizes beside the JVM's own histogram.

use std::collections::BTreeMap;

use callreel_testkit::{Jdk, run};

use crate::support::*;

const HIDDEN: [&str; 7] = [
    "ForkJoinPool",
    "java.lang.invoke.",
    "java.lang.Module",
    "InternalError",
    "ReferenceHandler",
    "$Cell",
    "CounterCell",
];

fn source_name(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let primitives = [("B", "byte"), ("C", "char"), ("I", "int"), ("J", "long"), ("S", "short"), ("Z", "boolean")];
    let plain = primitives.iter().find(|(code, _)| *code == element).map_or(element, |(_, name)| name);
    let plain = plain.strip_prefix('L').and_then(|class| class.strip_suffix(';')).unwrap_or(plain);
    plain.to_owned() + &"[]".repeat(name.len() - element.len())
}

fn histogram(jdk: u32, pid: &str) -> BTreeMap<String, [u64; 2]> {
    let text = run(Jdk::new(jdk).command("jcmd").args([pid, "GC.class_histogram"])).success().stdout;
    let row = |line: &str| {
        let [_, count, bytes, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        Some((source_name(name), [count.parse().ok()?, bytes.parse().ok()?]))
    };
    text.lines().filter_map(row).collect()
}

fn differences(jdk: u32, flags: &[&str]) -> Vec<String> {
    let folder = Folder::new();
    let mut jvm = leaky(jdk, flags);
    ["list 100", "map 100", "local 10", "chain 7", "enrol 500", "pair 500"]
        .into_iter()
        .for_each(|order| jvm.order(order));
    if jdk >= 21 {
        jvm.order("virtual 200");
    }
    // The first one lets the JVM clean up after its start.
    histogram(jdk, &jvm.pid());
    let before = histogram(jdk, &jvm.pid());
    folder.dump(&jvm, "a.hprof");
    let after = histogram(jdk, &jvm.pid());
    let report = folder.json(&["heap", "a.hprof"]);
    let hides_padding = flags.iter().any(|flag| flag.contains("ZGC") || flag.contains("Shenandoah"));
    assert_eq!([&report["exact_sizes"], &report["complete"]], [!hides_padding, true]);
    let mut compared = 0;
    let mut differences = Vec::new();
    // A dump lacks the objects of classes that the JVM holds ready but has not loaded, and calls fillers `int[]`. That
    // of JDK 8 also lacks one object of the JVM's own.
    let is_comparable =
        |name: &str| name != "java.lang.Class" && name != "int[]" && (jdk, name) != (8, "java.lang.Object");
    for row in list(&report["classes"]) {
        let name = row["class"].as_str().unwrap();
        if let Some(theirs) = before.get(name).filter(|it| after.get(name) == Some(it) && is_comparable(name)) {
            compared += 1;
            let [count, bytes] = [number(&row["count"]), number(&row["bytes"])];
            // Padding that no dump lists shows only between two objects of a class.
            let is_lone = count == 1 && theirs[0] == 1 && (name.contains("Thread") || name.ends_with("ForkJoinPool"));
            let has_hidden_fields = name.contains("Thread") || HIDDEN.iter().any(|part| name.contains(part));
            let may_be_small = is_lone || hides_padding && has_hidden_fields && count == theirs[0];
            if [count, bytes] != *theirs && !(may_be_small && (bytes..bytes + 300 * count).contains(&theirs[1])) {
                differences.push(format!("JDK {jdk} {flags:?}: {row} and {theirs:?}"));
            }
        }
    }
    assert!(compared > 150, "JDK {jdk} {flags:?}: {compared} classes");
    let shallow = folder.json(&["heap", "a.hprof", "--shallow"]);
    assert_eq!([&shallow["count"], &shallow["bytes"]], [&report["count"], &report["bytes"]]);
    differences
}

#[test]
fn counts_and_sizes_are_the_jvms_own_with_compressed_pointers() {
    let differences = Jdk::VERSIONS.map(|jdk| differences(jdk, &["-XX:+UseSerialGC"])).concat();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn counts_and_sizes_are_the_jvms_own_in_other_layouts() {
    let differences = [
        differences(8, &["-XX:-UseCompressedOops"]),
        differences(21, &["-XX:+UseG1GC", "-XX:-UseCompressedOops"]),
        differences(25, &["-XX:+UseG1GC", "-XX:+UseCompactObjectHeaders"]),
        differences(17, &["-XX:ObjectAlignmentInBytes=16"]),
    ];
    assert!(differences.iter().all(Vec::is_empty), "{differences:#?}");
}

#[test]
fn counts_and_sizes_are_the_jvms_own_where_a_dump_is_not_in_the_order_of_addresses() {
    let differences = [differences(25, &["-XX:+UseZGC"]), differences(21, &["-XX:+UseShenandoahGC"])];
    assert!(differences.iter().all(Vec::is_empty), "{differences:#?}");
}
