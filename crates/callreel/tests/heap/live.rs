//! `--live` names the stack whose objects stay.

use callreel_testkit::{Jdk, Leaky};
use serde_json::{Value, json};

use crate::support::*;

/// For each method of the program that made items: how many, and how many stay.
fn sites(folder: &Folder, file: &str, flags: &[&str]) -> Value {
    let report = folder.json(&[&["report", file, "--view", "allocations"], flags].concat());
    let mut sites = json!({});
    for row in list(&report["allocations"]).iter().filter(|row| row["class"] == ITEM) {
        let site = &mut sites[row["stack"][0].as_str().unwrap().trim_start_matches("com.acme.")];
        let sum =
            |position: usize, key: &str| row[key].as_u64().map(|more| more + site[position].as_u64().unwrap_or(0));
        *site = json!([sum(0, "count"), sum(1, "live_count")]);
    }
    sites
}

fn launch(folder: &Folder, jdk: u32, flags: &[&str], java_flags: &[&str]) -> Leaky {
    let mut record = folder.command(&[&["record", "-o", "a.trace", "--live"], flags, &["--"]].concat());
    Leaky::start(record.arg(Jdk::new(jdk).program("java")).args(java_flags))
}

#[test]
fn exactly_the_objects_that_are_held_strongly_stay() {
    for (jdk, collector) in [(8, "-XX:+UseParallelGC"), (17, "-XX:+UseG1GC"), (25, "-XX:+UseZGC")] {
        let folder = Folder::new();
        let mut jvm = launch(&folder, jdk, &["--alloc", ITEM], &[collector, "-Xmx128m", "-Xcheck:jni"]);
        let orders =
            ["list 5", "drop 1", "list 300", "churn 20000", "map 200", "local 100", "soft 50", "ticket 7", "clone 2"];
        orders.into_iter().for_each(|order| jvm.order(order));
        let printed = jvm.finish().stdout;
        assert!(!printed.contains("WARNING"), "{printed}");
        let expected = json!({
            "Leaky.open": [305, 300],
            "Leaky.cache": [200, 200],
            "Leaky.stash": [100, 100],
            "Leaky$Ticket.<init>": [7, 7],
            "Leaky.churn": [20_000, 0],
            "Leaky.soften": [50, 0],
            "Leaky.ticketed": [7, 0],
            "Leaky$Item.copy": [2, null],
        });
        assert_eq!(sites(&folder, "a.trace", &[]), expected, "JDK {jdk}");
        folder.run(&["convert", "a.trace", "--to", "art5", "-o", "b.trace"]);
        assert_eq!(sites(&folder, "b.trace", &[]), expected);
        let garbage = "Leaky.churn makes more, 469 KiB in 20,000 objects, but that is garbage";
        assert_has(
            &folder.run(&["explain", "a.trace"]).stdout,
            &["1. Objects made in Leaky.open stay: 300 of 305", garbage],
        );
    }
}

#[test]
fn clones_are_not_said_to_be_no_leak() {
    let folder = Folder::new();
    let mut jvm = launch(&folder, 21, &["--alloc", ITEM], &[]);
    ["list 1", "clone 100", "drop 1"].into_iter().for_each(|order| jvm.order(order));
    jvm.finish();
    let explained = folder.run(&["explain", "a.trace"]).stdout;
    assert_has(&explained, &["Leaky$Item.copy makes 2.34 KiB in 100 objects that may stay"]);
    assert!(!explained.contains("no leak"), "{explained}");
}

#[test]
fn after_an_attach_a_leak_is_told_with_its_request() {
    let folder = Folder::new();
    let mut jvm = leaky(21, &[]);
    jvm.order("list 1000");
    folder.run(&["ctl", &jvm.pid(), "start", "-o", "a.trace", "--alloc", ITEM, "--live"]);
    jvm.order("serve 40");
    folder.run(&["ctl", &jvm.pid(), "stop"]);
    assert_eq!(
        sites(&folder, "a.trace", &["--label", "GET /order"]),
        json!({"Leaky.open": [40, 40], "Leaky.churn": [800, 0]})
    );
    assert_eq!(sites(&folder, "a.trace", &["--label", "GET /price"]), json!({"Leaky.churn": [800, 0]}));
    let first = &folder.json(&["report", "a.trace", "--view", "allocations"])["allocations"][0];
    assert_eq!(first["live_labels"], json!([{"label": "GET /order", "live_count": 40, "live_bytes": 960}]));
    assert_has(
        &folder.run(&["explain", "a.trace"]).stdout,
        &["Objects made in Leaky.open under GET /order stay: 40 of 40"],
    );
}

#[test]
fn samples_name_the_leak_and_not_the_busier_stack() {
    let folder = Folder::new();
    let mut jvm = launch(&folder, 25, &["--alloc-sample", "32K"], &[]);
    ["churn 200000", "loader 100"].into_iter().for_each(|order| jvm.order(order));
    jvm.finish();
    let leak = &folder.json(&["explain", "a.trace"])["findings"][0];
    assert_eq!(
        [&leak["kind"], &leak["method"]["class"], &leak["figures"]["class"]],
        ["leak", "com.acme.Leaky$Plugin", "long[]"]
    );
    assert!((15_000_000..17_000_000).contains(&number(&leak["figures"]["live_bytes"])), "{leak}");
}

#[test]
fn live_needs_allocations_and_all_of_them() {
    let folder = Folder::new();
    assert_has(&folder.refusal(&["record", "--live", "--", "true"]), &["needs --alloc or --alloc-sample"]);
    assert_has(
        &folder.refusal(&["record", "--live", "--alloc", "a.B", "--ring", "8M", "--", "true"]),
        &["drops old ones"],
    );
}
