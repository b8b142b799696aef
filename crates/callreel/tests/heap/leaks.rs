//! The first holder is the right one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use callreel_testkit::{Jdk, run};
use serde_json::json;

use crate::support::*;

/// Each leak is larger than the one before.
fn each_kind_of_leak_is_the_first_holder_and_the_one_that_grew(jdk: u32) {
    let folder = Folder::new();
    let mut jvm = leaky(jdk, &[]);
    jvm.order("soft 20000");
    folder.dump(&jvm, "0.hprof");
    let leaks = [
        ("list 3000", "java.util.ArrayList", 3_000_000, vec!["com.acme.Leaky.DESK", "com.acme.Leaky$Desk.open"]),
        ("map 5000", "java.util.HashMap", 5_000_000, vec!["com.acme.Leaky.CACHE"]),
        ("local 7000", "java.util.ArrayList", 7_000_000, vec![]),
        ("loader 60", "java.util.ArrayList", 9_600_000, vec!["com.acme.Leaky.PLUGINS"]),
    ];
    for (step, (order, class, bytes, path)) in leaks.into_iter().enumerate() {
        let [old, new] = [step, step + 1].map(|step| format!("{step}.hprof"));
        jvm.order(order);
        folder.dump(&jvm, &new);
        let growth = folder.json(&["heap", &old, &new]);
        for holder in [&folder.json(&["heap", &new])["holders"][0], &growth["holders"][0]] {
            assert_eq!(holder["class"], class, "{order}: {holder}");
            assert!((bytes..bytes * 5 / 4).contains(&number(&holder["retained_bytes"])), "{order}: {holder}");
            if path.is_empty() {
                assert_eq!([&holder["path"][0], &holder["thread_local"]], ["thread worker", "com.acme.Leaky.SCRATCH"]);
            } else {
                assert_eq!(holder["path"], json!(path), "{order}");
            }
        }
        assert!(number(&growth["holders"][0]["old_retained_bytes"]) < 200, "{order}: {}", growth["holders"][0]);
    }
    let items = class(&folder.json(&["heap", "1.hprof", "2.hprof"]), ITEM).clone();
    assert_eq!([&items["old_count"], &items["new_count"]], [23_000, 28_000]);
    assert_eq!(number(&items["new_retained_bytes"]) - number(&items["old_retained_bytes"]), 5000 * (24 + 1016));
    let text = folder.run(&["heap", "1.hprof"]).stdout;
    let first = "in one java.util.ArrayList. It holds 3,000 objects of com.acme.Leaky$Item.";
    assert_has(&text, &[first, "→ com.acme.Leaky$Desk.open", "held only by weak and soft references"]);
    assert_has(&folder.run(&["heap", "1.hprof", "2.hprof"]).stdout, &["1. +5.", "com.acme.Leaky.CACHE", "+5,000"]);
}

#[test]
fn leaks_are_found_on_jdk_8() {
    each_kind_of_leak_is_the_first_holder_and_the_one_that_grew(8);
}

#[test]
fn leaks_are_found_on_jdk_25() {
    each_kind_of_leak_is_the_first_holder_and_the_one_that_grew(25);
}

#[test]
fn static_fields_under_a_loader_and_a_backlog_of_finalizers_are_holders() {
    for jdk in [8, 25] {
        let folder = Folder::new();
        let mut jvm = leaky(jdk, &[]);
        ["deploy 1", "stuck 6000", "collect 2"].into_iter().for_each(|order| jvm.order(order));
        folder.dump(&jvm, "a.hprof");
        let report = folder.json(&["heap", "a.hprof"]);
        let holders = list(&report["holders"]);
        assert!(number(&holders[0]["retained_bytes"]) > 6_000_000, "{report}");
        assert_has(&holders[0].to_string(), &["Finalizer"]);
        let fields = [1, 2].map(|rank| list(&holders[rank]["path"]).last().unwrap());
        assert_eq!(fields, ["com.acme.Leaky$Left.KEPT", "com.acme.Leaky$Right.KEPT"], "{holders:#?}");
    }
}

#[test]
fn a_dump_is_announced_private_and_alone_and_needs_no_agent() {
    let folder = Folder::new();
    let jvm = leaky(17, &[]);
    fs::write(folder.path("notes.txt"), "mine").unwrap();
    assert_has(&folder.refusal(&["heap", &jvm.pid(), "-o", "notes.txt"]), &["is not a heap dump", "--force"]);
    for _ in 0..2 {
        let dumped = folder.dump(&jvm, "a b.hprof");
        assert_has(&dumped.stderr, &["Its program may now pause for about 1 s."]);
        assert_has(&dumped.stdout, &["heap 'a b.hprof'"]);
    }
    assert_eq!(folder.path("a b.hprof").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
    assert!(!fs::read_to_string(format!("/proc/{}/maps", jvm.pid())).unwrap().contains("callreel_agent"));
    assert_has(&folder.refusal(&["report", "a b.hprof"]), &["`callreel heap` reads it"]);

    // The JDK's own compression writes many gzip members.
    let mut jcmd = Jdk::new(17).command("jcmd");
    run(jcmd.args([&jvm.pid(), "GC.heap_dump", "-gz=1"]).arg(folder.path("packed"))).success();
    let packed = folder.json(&["heap", "packed"]);
    assert!(packed["complete"] == true && class(&packed, "com.acme.Leaky$Desk")["count"] == 1);
}

#[test]
fn a_chain_of_ten_million_objects_is_one_holder() {
    let folder = Folder::new();
    let mut jvm = leaky(21, &["-Xmx600m", "-Xmn400m", "-XX:+UseSerialGC"]);
    jvm.order("chain 10000000");
    folder.dump(&jvm, "chain.hprof");
    drop(jvm);
    let report = folder.json(&["heap", "chain.hprof"]);
    let holder = &report["holders"][0];
    assert_eq!([&holder["retained_bytes"], &class(&report, "com.acme.Leaky$Link")["retained_bytes"]], [160_000_000; 2]);
    assert_eq!(holder["path"], json!(["com.acme.Leaky.chain"]));
}
