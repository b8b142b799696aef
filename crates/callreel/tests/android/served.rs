//! `serve --ddms` for a real JVM, driven by `record --ddms` and by hand.

use std::fs;
use std::path::Path;

use callreel_testkit::run;
use serde_json::{Value, json};

use crate::support::*;

const SAMPLES: &str = "getCpuSamples?isolateId=isolates/1&timeOriginMicros=0&timeExtentMicros=999999999";

/// What does not depend on timing: every method's counts, and each thread's events in order.
fn counts_and_order(file: &Path) -> (Vec<String>, Vec<String>) {
    let report = report(file, &[]);
    let row = |it: &Value| json!([it["class"], it["name"], it["signature"], it["calls"], it["unwinds"]]).to_string();
    let mut rows: Vec<_> = report["methods"].as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows.extend(["mode", "clocks", "events", "threads", "complete"].map(|key| report["trace"][key].to_string()));
    let events = ["main", "clerk"].into_iter().flat_map(|thread| {
        let dump = run(callreel().arg("dump").arg(file).args(["--thread", thread])).success().stdout;
        let words = |line: &str| [0, 3, 4].map(|column| line.split(' ').nth(column).unwrap().to_owned()).join(" ");
        dump.lines().skip(1).map(words).collect::<Vec<_>>()
    });
    (rows, events.collect())
}

fn tickets(file: &Path) -> Value {
    let rows = report(file, &["--view", "allocations"])["allocations"].take();
    rows.as_array().unwrap().iter().map(|it| json!([it["class"], it["count"], it["bytes"], it["stack"]])).collect()
}

fn our_client_gets_the_report_of_a_direct_recording(jdk: u32) {
    let mut shop = Puppet::shop(jdk);
    let work = |shop: &mut Puppet| ["orders 300", "clerk 40", "tickets 25"].map(|line| shop.tell(line));
    let direct = tempfile::NamedTempFile::new().unwrap();
    shop.ctl(&["start", "--mode", "trace", "--alloc", "Shop$Ticket", "-o", direct.path().to_str().unwrap()]);
    work(&mut shop);
    shop.ctl(&["stop"]);
    let expected = counts_and_order(direct.path());
    assert!(expected.0.contains(&r#"["Shop","price","(I)I",600,30]"#.to_owned()), "{:?}", expected.0);
    assert_eq!(tickets(direct.path()), json!([["Shop$Ticket", 25, 400, ["Shop.issue", "Shop.main"]]]));

    let served = Served::start(&shop, &[]);
    for (name, flags) in [
        ("calls", &[][..]),
        ("both", &["--mode", "trace", "--alloc", "Shop$Ticket"]),
        ("objects", &["--alloc", "Shop$Ticket"]),
    ] {
        let recording = served.record(name, flags);
        work(&mut shop);
        recording.interrupt();
    }
    assert_eq!(counts_and_order(&served.file("calls")), expected);
    assert_eq!(counts_and_order(&served.file("both")), expected);
    assert_eq!(
        [tickets(&served.file("both")), tickets(&served.file("objects"))],
        [(); 2].map(|()| tickets(direct.path()))
    );

    let recording = served.record("samples", &["--mode", "sample", "--clock", "dual"]);
    shop.tell("spin 400");
    recording.interrupt();
    let sampled = report(&served.file("samples"), &[]);
    assert_eq!([&sampled["trace"]["mode"], &sampled["trace"]["clocks"]], [&json!("sample"), &json!(["wall", "cpu"])]);
    assert!(method(&sampled, "spin")["wall"]["inclusive_ns"].as_u64() > Some(100_000_000), "{sampled}");
    shop.exit();
}

#[test]
fn our_client_gets_the_report_of_a_direct_recording_on_jdk_21() {
    our_client_gets_the_report_of_a_direct_recording(21);
}

#[test]
#[ignore = "slow: the oldest and the newest JDK"]
fn our_client_gets_the_report_of_a_direct_recording_on_other_jdks() {
    [8, 25].into_iter().for_each(our_client_gets_the_report_of_a_direct_recording);
}

#[test]
fn a_trace_follows_the_clients_buffer_and_flags() {
    let mut shop = Puppet::shop(17);
    let served = Served::start(&shop, &["--include", "Shop*", "--exclude", "Shop::price"]);
    let mut tool = served.tool();
    let mut trace = |buffer_bytes, flags, lines: &[&str]| {
        assert_eq!(tool.ask("MPSS", &numbers(&[buffer_bytes, flags])), b"");
        lines.iter().for_each(|line| drop(shop.tell(line)));
        assert_eq!((tool.ask("MPRQ", &[]), tool.ask("MPSE", &[])), (chunk("MPRQ", &[1]), vec![]));
        let bytes = tool.trace.take().unwrap();
        let header_bytes = bytes.windows(9).position(|window| window == b"*end\nSLOW").unwrap() + 5;
        fs::write(served.file("trace"), &bytes).unwrap();
        let header = String::from_utf8(bytes[..header_bytes].to_vec()).unwrap();
        (header, bytes.len() - header_bytes, report(&served.file("trace"), &[]))
    };

    // Of the 100 records, main's entry takes one, and the clerk's constructor and its run take two each.
    let (header, binary_bytes, full) = trace(32 + 100 * 14 + 13, 0, &["clerk 20", "orders 100000", "clerk 20"]);
    assert!(header.starts_with("*version\n3\ndata-file-overflow=true\nclock=dual\n"), "{header}");
    assert_eq!((binary_bytes, &full["trace"]["complete"]), (32 + 100 * 14, &json!(false)));
    assert_eq!(
        ["file", "order", "price"].map(|name| method(&full, name)["calls"].as_u64()),
        [Some(20), Some(28), None]
    );

    for (flags, keys) in
        [(0x10, "overflow=false\nclock=wall\n"), (0x100, "clock=thread-cpu\n"), (0x111, "alloc-count=")]
    {
        let (header, _, whole) = trace(0, flags, &["orders 5"]);
        assert_says(&header, keys);
        assert_eq!((&method(&whole, "order")["calls"], &whole["trace"]["complete"]), (&json!(5), &json!(true)));
    }

    let returns = || served.process.output().matches("the Dart service has the JVM again").count();
    let before = returns();
    assert_eq!(tool.ask("MPSS", &numbers(&[1024, 0])), b"");
    shop.tell("orders 100000");
    wait_until(|| returns() > before);
    assert_eq!(tool.ask("MPRQ", &[]), chunk("MPRQ", &[1]), "a full trace frees the JVM, and awaits its stop");
    assert_eq!((tool.ask("MPSE", &[]), tool.trace.is_some()), (vec![], true));

    assert_fails(&tool.ask("MPSS", &numbers(&[1023, 0])), "from 1024 bytes");
    assert_fails(&tool.ask("MPSS", &numbers(&[u32::MAX, 0])), "not -1");
    assert_fails(&tool.ask("MPSS", &numbers(&[0, 2])), "only version 3");
    assert_fails(&tool.ask("SPSS", &numbers(&[0, 0, 0])), "must be positive");
    assert_fails(&tool.ask("MPSE", &[]), "no trace is running");
    assert_fails(&tool.ask("MPRS", &[numbers(&[0, 0]), text("a")].concat()), "--ddms-dir");
    assert_eq!(tool.ask("MPRE", &[]), chunk("MPRE", &[1]));
    shop.exit();
}

#[test]
fn files_are_written_only_inside_the_named_folder() {
    let mut shop = Puppet::shop(17);
    let served = Served::start(&shop, &["--ddms-dir", "traces"]);
    let mut tool = served.tool();
    let start = |name: &str| [numbers(&[0, 0]), text(name)].concat();
    fs::write(served.file("outside.trace"), "untouched").unwrap();
    std::os::unix::fs::symlink(served.file("outside.trace"), served.file("traces/link.trace")).unwrap();
    std::os::unix::fs::symlink(served.file(""), served.file("traces/up")).unwrap();
    let absolute = |name| served.file(name).to_str().unwrap().to_owned();
    for name in ["../outside", &absolute("outside"), &absolute("traces/../outside"), "up/outside", "..", "", "a\0b"] {
        assert_fails(&tool.ask("MPRS", &start(name)), "directly inside");
    }
    for (name, file) in [("link", "traces/link.trace"), (&absolute("traces/b.trace"), "traces/b.trace")] {
        assert_eq!(tool.ask("MPRS", &start(name)), b"");
        shop.tell("orders 9");
        assert_eq!((tool.ask("MPRE", &[]), tool.trace.is_some()), (chunk("MPRE", &[0]), false));
        assert_eq!(method(&report(&served.file(file), &[]), "order")["calls"], 9);
    }
    assert_eq!(fs::read_to_string(served.file("outside.trace")).unwrap(), "untouched");
    assert_eq!(fs::read_dir(served.file("traces")).unwrap().count(), 3);
    shop.exit();
}

#[test]
fn each_side_is_told_who_has_the_jvm_and_a_disconnection_gives_it_back() {
    let mut shop = Puppet::shop(17);
    let served = Served::start(&shop, &[]);
    let mode = |shop: &Puppet| serde_json::from_str::<Value>(&shop.ctl(&["status", "--json"])).unwrap()["mode"].take();
    let mut first = served.tool();
    let mut second = served.tool();
    let start = numbers(&[0, 0]);
    assert_eq!((first.ask("MPRQ", &[]), mode(&shop)), (chunk("MPRQ", &[0]), json!("sample")));

    assert_eq!([first.ask("MPSS", &start), first.ask("MPSS", &start), first.ask("REAE", &[1])].concat(), b"");
    assert_eq!(mode(&shop), "trace");
    assert_says(&served.rpc(SAMPLES)["error"].to_string(), "Android's tools have this JVM");
    assert_eq!(served.rpc("getMemoryUsage?isolateId=isolates/1")["result"]["type"], "MemoryUsage");
    for (kind, body) in [("MPSS", &start[..]), ("MPSE", &[]), ("REAE", &[0])] {
        assert_fails(&second.ask(kind, body), "another DDMS client");
    }
    let busy = run(callreel().args(["record", "--ddms", &served.address, "-o"]).arg(served.file("no"))).exits_with(2);
    assert_says(&busy.stderr, "is being profiled already");

    // Tracking that is switched off and on within one trace starts from nothing.
    let has_tickets = |reply: Vec<u8>| reply.windows(12).any(|window| window == utf16("Ticket"));
    shop.tell("tickets 3");
    assert!(has_tickets(first.ask("REAL", &[])));
    assert_eq!([first.ask("REAE", &[0]), first.ask("REAE", &[1])].concat(), b"");
    assert!(!has_tickets(first.ask("REAL", &[])));

    drop(first);
    wait_until(|| second.ask("MPRQ", &[]) == chunk("MPRQ", &[0]));
    assert_eq!((second.ask("REAQ", &[]), mode(&shop)), (chunk("REAQ", &[0]), json!("sample")));
    let before_us = served.rpc("getVMTimelineMicros")["result"]["timestamp"].take();
    shop.tell("spin 300");
    let samples = served.rpc(&SAMPLES.replace("Micros=0", &format!("Micros={before_us}")))["result"].take();
    assert_says(&samples["functions"].to_string(), "\"spin\"");

    shop.ctl(&["stop"]);
    shop.ctl(&["start", "-o", served.file("theirs").to_str().unwrap()]);
    assert_fails(&second.ask("MPSS", &start), "is recording already");
    assert_fails(&second.ask("REAE", &[1]), "is recording already");
    assert_eq!(mode(&shop), "auto");
    shop.ctl(&["stop"]);

    assert_eq!(second.ask("MPSS", &start), b"");
    shop.tell("orders 4");
    shop.exit();
    assert_eq!(second.ask("MPSE", &[]), b"");
    fs::write(served.file("last"), second.trace.take().unwrap()).unwrap();
    assert_eq!(method(&report(&served.file("last"), &[]), "order")["calls"], 4, "a trace outlives its JVM");
}
