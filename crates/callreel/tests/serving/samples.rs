//! CPU samples, allocation traces and their tries.

use std::collections::BTreeMap;

use callreel_model::Clocks;
use callreel_testkit::{Recording, run, shared};
use serde_json::{Value, json};

use crate::support::*;

fn timestamps(samples: &Value) -> Vec<u64> {
    list(&samples["samples"]).iter().map(|sample| number(&sample["timestamp"])).collect()
}

fn shop_stacks(divisor: usize) -> BTreeMap<String, usize> {
    let milliseconds = [
        ("<clinit><main", 100),
        ("<init><main", 200),
        ("total<main", 2700),
        ("total<total<main", 3000),
        ("main", 4000),
        ("lambda$main$0<$$Lambda/0x01.run", 3000),
        ("access$000<lambda$main$0<$$Lambda/0x01.run", 1000),
    ];
    counts(milliseconds.map(|(stack, ms)| (stack, ms / divisor)))
}

#[test]
fn samples_stand_for_the_time_in_each_stack_and_are_a_period_apart() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut client = server.connect();
    client.get("clearCpuSamples");
    let samples = client.call("getCpuSamples", json!({"timeOriginMicros": 0, "timeExtentMicros": 1u64 << 52}));
    assert_eq!((&samples["samplePeriod"], stacks(&samples)), (&json!(1000), shop_stacks(1)));
    assert!(timestamps(&samples).windows(2).all(|pair| pair[1] - pair[0] == 1000));
    let recursive = list(&samples["functions"]).iter().find(|it| it["function"]["_descriptor"] == "(I)J").unwrap();
    assert_eq!([&recursive["inclusiveTicks"], &recursive["exclusiveTicks"]], [5000, 5000]);
    assert_eq!(recursive["resolvedUrl"], "package:com.acme/Order.java");
    let tags =
        tally(list(&samples["samples"]).iter().map(|it| format!("{} {}", text(&it["userTag"]), text(&it["vmTag"]))));
    assert_eq!(tags, counts([("main GC", 20), ("main Java", 9980), ("worker Java", 3500), ("worker Sleep", 500)]));
}

#[test]
fn adjoining_ranges_lose_and_repeat_nothing_on_any_clock() {
    for (clocks, flags, expected) in [
        (Clocks::Wall, &[][..], shop_stacks(1)),
        (Clocks::Cpu, &[], shop_stacks(1)),
        (Clocks::Dual, &[], shop_stacks(2)),
        (Clocks::Dual, &["--clock", "wall"], shop_stacks(1)),
    ] {
        let server = Server::of(&mut shop(clocks), flags);
        let mut client = server.connect();
        let mut joined = BTreeMap::<String, usize>::new();
        for origin in (0..10_000_000).step_by(777_001) {
            let samples =
                client.call("getCpuSamples", json!({"timeOriginMicros": origin, "timeExtentMicros": 777_000}));
            assert!(timestamps(&samples).iter().all(|us| (origin..=origin + 777_000).contains(us)));
            stacks(&samples).into_iter().for_each(|(stack, count)| *joined.entry(stack).or_default() += count);
        }
        assert_eq!(joined, expected, "{clocks:?} {flags:?}");
    }
}

#[test]
fn the_samples_of_real_traces_agree_with_report() {
    for name in ["perflib-basic.trace", "perflib-basic-api10.trace", "perflib-streaming.trace"] {
        let path = shared("traces").join(name);
        let report = run(callreel().args(["report", "--json"]).arg(&path)).success().stdout;
        let report: Value = serde_json::from_str(&report).unwrap();
        let ns = |row: &Value| number(&row[if row["cpu"].is_null() { "wall" } else { "cpu" }]["inclusive_ns"]);
        let longest = list(&report["methods"]).iter().max_by_key(|row| ns(row)).unwrap();

        let samples = Server::start(&[&path]).connect().get("getCpuSamples");
        let is_it = |it: &&Value| {
            let function = &it["function"];
            [&function["owner"]["_vmName"], &function["name"], &function["_descriptor"]]
                == [&longest["class"], &longest["name"], &longest["signature"]]
        };
        let ticks = number(&list(&samples["functions"]).iter().find(is_it).unwrap()["inclusiveTicks"]);
        let ratio = (ticks * number(&samples["samplePeriod"]) * 1000) as f64 / ns(longest) as f64;
        assert!((0.98..1.02).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn a_long_or_deep_trace_is_thinned_evenly_and_says_so() {
    let mut recording = Recording::new(Clocks::Wall);
    recording.call("a.B.early", 0, 3_200_000 * MS).call("a.B.late", 3_200_000 * MS, 9_600_000 * MS);
    recording.estimated_allocation("a.B", &["a.B.early"], 400_000, 0, 1);
    recording.estimated_allocation("a.B", &["a.B.late"], 200_000, 0, 2);
    let server = Server::of(&mut recording, &[]);
    let samples = server.connect().get("getCpuSamples");
    assert_eq!(samples["samplePeriod"], 64_000);
    assert_eq!(stacks(&samples), counts([("early", 50_000), ("late", 100_000)]));
    let allocations = server.connect().get("getAllocationTraces");
    assert_eq!(stacks(&allocations), counts([("early", 133_334), ("late", 66_666)]));
    let told = server.stop();
    assert!(told.contains(text(&samples["_notes"][0])) && told.contains("one in 3") && told.contains("were sampled"));

    let mut deep = Recording::new(Clocks::Wall);
    (0..2000).for_each(|_| _ = deep.enter("a.B.deeper", 0));
    deep.call("a.B.innermost", 0, 1000);
    let server = Server::of(&mut deep, &[]);
    let samples = server.connect().get("getCpuSamples");
    let sample = &samples["samples"][0];
    assert_eq!((list(&sample["stack"]).len(), &sample["truncated"]), (1024, &json!(true)));
    assert!(stacks(&samples).keys().all(|stack| stack.starts_with("innermost<")));
    let profile = server.connect().call("_getCpuProfile", json!({"tags": "None"}));
    assert!(paths(&profile, "inclusiveFunctionTrie").contains_key("Root>[Truncated]>deeper"));
}

/// Every node's path from the root, with its count.
fn paths(profile: &Value, trie: &str) -> BTreeMap<String, usize> {
    let mut numbers = list(&profile[trie]).iter().map(|it| number(it) as usize).peekable();
    let mut paths = BTreeMap::new();
    let mut pending = vec![String::new()];
    while let Some(parent) = pending.pop() {
        let mut next = || numbers.next().unwrap();
        let index = next();
        let count = next();
        let function = if trie.contains("Code") {
            &list(&profile["codes"])[index]["code"]["function"]
        } else {
            let ticks = (0..next()).map(|_| (&list(&profile["codes"])[next()], next()).1);
            assert_eq!(ticks.sum::<usize>(), count);
            &list(&profile["functions"])[index]["function"]
        };
        let path = parent + text(&function["name"]);
        pending.extend(vec![format!("{path}>"); next()]);
        *paths.entry(path).or_default() += count;
    }
    assert_eq!(numbers.peek(), None);
    paths
}

#[test]
fn the_four_tries_come_in_all_five_tag_orders() {
    let server = Server::of(&mut shop(Clocks::Wall), &["--thread", "worker"]);
    let mut client = server.connect();
    for (tags, levels, ms) in [
        ("UserVM", "worker>Sleep>", 500),
        ("VMUser", "Sleep>worker>", 500),
        ("UserOnly", "worker>", 3000),
        ("VMOnly", "Java>", 2500),
        ("None", "", 3000),
    ] {
        let profile = client.call("_getCpuProfile", json!({"tags": tags}));
        let ticks = |ms: usize| ms * 1000 / number(&profile["samplePeriod"]) as usize;
        let [inclusive, exclusive] = ["inclusive", "exclusive"].map(|way| {
            let of_functions = paths(&profile, &format!("{way}FunctionTrie"));
            assert_eq!(of_functions, paths(&profile, &format!("{way}CodeTrie")));
            assert_eq!((of_functions["Root"], &profile["sampleCount"]), (ticks(4000), &json!(ticks(4000))));
            of_functions
        });
        assert_eq!(exclusive[&format!("Root>{levels}lambda$main$0>$$Lambda/0x01.run")], ticks(ms), "{tags}");
        let inner = inclusive.get(&format!("Root>{levels}$$Lambda/0x01.run>lambda$main$0>access$000"));
        assert_eq!(inner.copied(), (!levels.contains("Sleep")).then_some(ticks(1000)), "{tags}");
    }
}

#[test]
fn a_files_allocations_are_traces_by_class_and_a_profile() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut client = server.connect();
    let id = client.class("com.acme.Order")["id"].take();
    client.call("setTraceClassAllocation", json!({"classId": id, "enable": "true"}));
    assert_eq!(client.object(&id)["traceAllocations"], true);
    let traces = client.call("getAllocationTraces", json!({"classId": id}));
    assert_eq!(stacks(&traces), counts([("main", 1), ("total<main", 1)]));
    assert_eq!(
        (timestamps(&traces), format!("classes/{}", traces["samples"][0]["classId"])),
        (vec![50_000, 1_600_000], text(&id).into())
    );
    let later = client.call("getAllocationTraces", json!({"timeOriginMicros": 50_001}));
    assert_eq!(stacks(&later), counts([("total<main", 2)]));
    let profile = client.call("_getAllocationSamples", json!({"classId": id, "tags": "None"}));
    assert_eq!(
        paths(&profile, "inclusiveFunctionTrie"),
        counts([("Root", 2), ("Root>main", 2), ("Root>main>total", 1)])
    );

    let profile = client.call("_getAllocationProfile", json!({"gc": "full"}));
    let members = list(&profile["members"]).iter();
    let members = members.map(|it| json!([it["class"]["name"], it["instancesAccumulated"], it["accumulatedSize"]]));
    assert_eq!(members.collect::<Value>(), json!([["Order", 2, 48], ["byte[]", 1, 80]]));
    assert_eq!(profile["_heaps"]["old"]["time"], 0.02);
}
