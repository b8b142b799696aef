//! Traces of `--mode auto`, whose timelines lack the counted calls.

use std::collections::BTreeMap;

use callreel_model::Clocks;
use callreel_model::note::WaitKind;
use callreel_testkit::{Recording, run};
use serde_json::{Value, json};

use crate::live::Market;
use crate::support::*;

const STEP: u64 = 5 * MS;

/// `main` runs counted methods for 8 s, and then calls `save` through one. The worker has no events.
fn auto(clocks: Clocks) -> Recording {
    let mut auto = Recording::auto(clocks);
    let at = |seconds: u64| seconds * 1000 * MS;
    auto.thread(1, "main").enter("a.A.main", 0).call("a.A.price", 0, 0).call("a.A.save", at(8), at(10)).exit(at(10));
    auto.counted("a.A.price", 0, at(10), 1000, 0).counted("a.A.each", 0, at(10), 9, 0).method("a.A.unused");
    auto.samples(&["a.A.main", "a.A.price"], 0, at(2), STEP);
    auto.samples(&["a.A.main", "a.A.price", "jdk.Math.divide"], at(2), at(5), STEP);
    auto.samples(&["a.A.main"], at(5), at(6), STEP);
    auto.wait_under(&["a.A.main", "a.A.price", "jdk.Thread.sleep"], "a.A.main", WaitKind::Sleep, at(6), at(8));
    auto.samples(&["a.A.main", "jdk.List.forEach", "a.A.each", "a.A.save"], at(8), at(10), STEP);
    auto.thread(2, "worker").counted("a.A.task", 0, at(10), 10, 0).samples(&["a.A.task"], at(1), at(2), STEP);
    auto
}

#[test]
fn samples_go_on_below_the_traced_calls_in_any_range() {
    let server = Server::of(&mut auto(Clocks::Wall), &[]);
    let mut client = server.connect();
    let expected = counts([
        ("price<main", 2000),
        ("divide<price<main", 3000),
        ("main", 1000),
        ("sleep<price<main", 2000),
        ("save<each<main", 2000),
        ("task", 1000),
    ]);
    assert_eq!(stacks(&client.get("getCpuSamples")), expected);
    let mut range =
        |origin: u64| client.call("getCpuSamples", json!({"timeOriginMicros": origin, "timeExtentMicros": 777_000}));
    let mut joined = BTreeMap::<String, usize>::new();
    for origin in (0..10_000_000).step_by(777_001) {
        stacks(&range(origin)).into_iter().for_each(|(stack, count)| *joined.entry(stack).or_default() += count);
    }
    assert_eq!(joined, expected);
    let asleep = range(6_000_000);
    assert_eq!((stacks(&asleep), text(&asleep["samples"][0]["vmTag"])), (counts([("sleep<price<main", 778)]), "Sleep"));
}

#[test]
fn samples_of_processor_time_agree_with_report() {
    let server = Server::of(&mut auto(Clocks::Dual), &[]);
    let samples = server.connect().get("getCpuSamples");
    let report = run(callreel().args(["report", "--json", "served.trace"]).current_dir(&server.folder)).success();
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    assert_eq!(list(&report["methods"]).len(), 5);
    for row in list(&report["methods"]) {
        let function = list(&samples["functions"]).iter().find(|it| it["function"]["name"] == row["name"]).unwrap();
        let ns = number(&function["inclusiveTicks"]) * number(&samples["samplePeriod"]) * 1000;
        assert_eq!(ns, number(&row["cpu"]["inclusive_ns"]), "{row}");
    }
}

/// Each function's calls, with a mark for a bound, and then those of each call site in `main`.
fn coverage(flags: &[&str]) -> [Vec<String>; 2] {
    let server = Server::of(&mut auto(Clocks::Wall), flags);
    let report = server.connect().call("getSourceReport", json!({"reports": ["Coverage", "_CallSites"]}));
    let line = |item: &Value, function: &str, calls: &str| {
        let bound = if item["_lowerBound"] == true { ">=" } else { "" };
        format!("{} {bound}{}", text(&item[function]["name"]), item[calls])
    };
    let ranges = list(&report["ranges"]);
    let missed = ranges.iter().filter(|range| !list(&range["coverage"]["misses"]).is_empty());
    assert_eq!(missed.map(|range| &range["_function"]["name"]).collect::<Vec<_>>(), ["unused"]);
    let main = ranges.iter().find(|range| range["_function"]["name"] == "main").unwrap();
    let sites = list(&main["callSites"]).iter().map(|site| line(&site["cacheEntries"][0], "target", "count"));
    [ranges.iter().map(|range| line(range, "_function", "_calls")).collect(), sites.collect()]
}

#[test]
fn coverage_has_counted_calls_and_marks_bounds() {
    let [functions, sites] = coverage(&[]);
    assert_eq!(
        functions,
        ["each 9", "main 1", "price 1001", "save 1", "task 10", "unused 0", "divide null", "sleep null"]
    );
    // `save` is called by a counted method, so `main` is only its nearest traced caller.
    assert_eq!(sites, ["each null", "price >=1", "save null"]);
    assert_eq!(coverage(&["--thread", "main"])[0][..5], ["each null", "main 1", "price >=1", "save 1", "unused 0"]);
}

#[test]
fn the_timeline_has_the_traced_calls_and_says_so() {
    let server = Server::of(&mut auto(Clocks::Wall), &[]);
    let timeline = server.connect().get("getVMTimeline");
    assert_eq!(list(&timeline["traceEvents"]).iter().filter(|event| event["ph"] == "X").count(), 3);
    assert!(server.stop().contains("are not on the timeline"));
}

#[test]
fn a_running_jvms_counted_calls_are_in_the_next_reply() {
    let mut market = Market::start(21);
    let server = market.serve(&["--include", "com.acme.**"]);
    let mut client = server.connect();
    let price = find(&client.class("com.acme.Market")["functions"], "name", "price")["id"].clone();
    for round in 1..=3 {
        market.order("total 32");
        assert_eq!(client.object(&price)["usage_counter"], round * 7_049_155);
    }
    let samples = client.get("getCpuSamples");
    assert!(samples["_notes"].to_string().contains("were counted"), "{}", samples["_notes"]);
    assert!(stacks(&samples).keys().any(|stack| stack.starts_with("price<")));
}
