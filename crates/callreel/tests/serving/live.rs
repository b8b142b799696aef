//! `serve --pid`, on JVMs that are told what to do between two requests.

use std::io::Write;
use std::process::Stdio;

use callreel_testkit::{Jdk, Running, repository, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::objects::every_reply;
use crate::support::*;

pub const ORDER: &str = "com.acme.Market$Order";

pub struct Market {
    jvm: Running,
    orders: u32,
    _classes: TempDir,
}

impl Market {
    pub fn start(version: u32) -> Self {
        let jdk = Jdk::new(version);
        let classes = tempfile::tempdir().unwrap();
        jdk.compile(&[repository().join("crates/callreel/tests/serving/Market.java")], classes.path());
        let mut java = jdk.command("java");
        java.args(["-Xmx128m", "-cp"]).arg(classes.path()).arg("com.acme.Market").stdin(Stdio::piped());
        let mut jvm = Running::start(&mut java, PATIENCE);
        jvm.wait_for_stdout("ready\n");
        Self { jvm, orders: 0, _classes: classes }
    }

    fn pid(&self) -> String {
        self.jvm.child.id().to_string()
    }

    pub fn serve(&self, flags: &[&str]) -> Server {
        Server::start(&[&["--pid", &self.pid()], flags].concat())
    }

    /// Returns once it is done.
    pub fn order(&mut self, words: &str) {
        self.orders += 1;
        let line = format!("#{} {words}\n", self.orders);
        self.jvm.child.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
        self.jvm.wait_for_stdout(&line);
    }

    pub fn ctl(&self, words: &[&str]) -> String {
        run(callreel().args(["ctl", &self.pid()]).args(words)).success().stdout
    }

    fn is_recording(&self) -> bool {
        serde_json::from_str::<Value>(&self.ctl(&["status", "--json"])).unwrap()["state"] != "idle"
    }
}

/// The time of the samples that have this function.
fn milliseconds_in(samples: &Value, name: &str) -> u64 {
    let functions = list(&samples["functions"]).iter().filter(|it| it["function"]["name"] == name);
    functions.map(|it| number(&it["inclusiveTicks"])).sum::<u64>() * number(&samples["samplePeriod"]) / 1000
}

fn samples_and_traces_follow_the_program(version: u32) {
    let mut market = Market::start(version);
    let server = market.serve(&[]);
    let mut client = server.connect();
    assert_eq!(client.get("getVM")["pid"].to_string(), market.pid());
    market.order("trade 600");
    let traded_ms = milliseconds_in(&client.get("getCpuSamples"), "trade");
    assert!((450..750).contains(&traded_ms), "{traded_ms}");
    client.get("clearCpuSamples");
    assert_eq!(milliseconds_in(&client.get("getCpuSamples"), "trade"), 0);

    let id = client.class(ORDER)["id"].take();
    let switch = |client: &mut Client, enable: bool| {
        client.call("setTraceClassAllocation", json!({"classId": id, "enable": enable}));
        assert_eq!(client.object(&id)["traceAllocations"], enable);
    };
    market.order("place 3");
    switch(&mut client, true);
    for traced in [500, 1000] {
        market.order("place 500");
        assert_eq!(
            stacks(&client.call("getAllocationTraces", json!({"classId": id}))),
            counts([("place<main", traced)])
        );
    }
    switch(&mut client, false);
    market.order("place 7");
    assert_eq!(client.call("_getAllocationSamples", json!({"classId": id, "tags": "None"}))["sampleCount"], 1000);

    let profile = client.call("_getAllocationProfile", json!({"gc": true}));
    let orders = list(&profile["members"]).iter().find(|member| member["class"]["id"] == id).unwrap();
    assert_eq!(orders["instancesCurrent"], 1011);
    let [used, capacity] = ["heapUsage", "heapCapacity"].map(|key| number(&profile["memoryUsage"][key]));
    assert!((number(&orders["bytesCurrent"])..=capacity).contains(&used) && capacity <= 128 << 20, "{used} {capacity}");

    assert!(market.is_recording());
    drop(server);
    wait_until(|| !market.is_recording());
}

#[test]
fn samples_and_traces_follow_the_program_on_one_jdk() {
    samples_and_traces_follow_the_program(21);
}

#[test]
#[ignore = "slow: starts four more JVMs"]
fn samples_and_traces_follow_the_program_on_the_other_jdks() {
    [8, 11, 17, 25].into_iter().for_each(samples_and_traces_follow_the_program);
}

/// Work that is too light for the next stack of the thread's CPU timer must not go to the last one.
#[test]
fn a_method_that_ended_before_samples_were_cleared_does_not_come_back() {
    let mut market = Market::start(21);
    let server = market.serve(&[]);
    let mut client = server.connect();
    for round in 0..12 {
        market.order("trade 100");
        assert!(milliseconds_in(&client.get("getCpuSamples"), "trade") > 0, "round {round}");
        client.get("clearCpuSamples");
        for _ in 0..10 {
            market.order("total 1");
        }
        assert_eq!(milliseconds_in(&client.get("getCpuSamples"), "trade"), 0, "round {round}");
    }
}

#[test]
fn ids_lead_from_a_class_to_its_code_and_back_while_classes_load() {
    let mut market = Market::start(21);
    let server = market.serve(&[]);
    let mut client = server.connect();
    let before = client.get("getClassList");
    let order = client.class(ORDER);
    market.order("load");
    market.order("trade 300");

    let member = |it: &Value| {
        format!("{} {} {}", text(&it["id"]).splitn(3, '/').last().unwrap(), text(&it["name"]), it["static"])
    };
    let members: Vec<_> = list(&order["fields"]).iter().chain(list(&order["functions"])).map(member).collect();
    let expected = "fields/0 made true, fields/1 amounts false, functions/0 <init> false, functions/1 compareTo false, \
                    functions/2 total false, functions/3 total false, dispatchers/0 compareTo false";
    assert_eq!(members.join(", "), expected);
    let types = [&order["super"], &order["interfaces"][0], &order["fields"][1]["declaredType"]];
    assert_eq!(types.map(|it| &it["name"]), ["Object", "Comparable", "int[]"]);

    let class = client.class("com.acme.Market");
    let groups =
        tally(list(&class["functions"]).iter().map(|it| text(&it["id"]).split('/').nth(2).unwrap().to_owned()));
    assert!(groups["closures"] == 2 && groups["implicit_closures"] >= 3, "{groups:?}");
    assert!(list(&class["functions"]).iter().all(|function| function["static"].is_boolean()), "{class}");
    let price = client.object(&find(&class["functions"], "name", "price")["id"]);
    assert_eq!([&price["is_static"], &price["usage_counter"]], [&json!(true), &Value::Null]);
    let code = client.object(&json!(format!("code/{}", text(&price["code"]["start"]))));
    assert_eq!([&code["id"], &code["function"]["id"]], [&price["code"]["id"], &price["id"]]);
    assert!(list(&code["disassembly"]).iter().any(|cell| text(cell).starts_with("ret")), "{code}");

    let is_ours = |object: &Value| object["_vmName"].as_str().is_some_and(|name| name.starts_with("com.acme"));
    let profiles = json!([client.get("getCpuSamples"), client.call("_getCpuProfile", json!({"tags": "None"})), class]);
    let followed = client.follow_ids(&profiles, is_ours);
    assert!(["Class", "Code", "Field", "Function", "Instance"].iter().all(|kind| followed.contains_key(*kind)));
    let after = client.get("getClassList");
    assert!(list(&after["classes"]).len() > list(&before["classes"]).len());
    assert!(list(&before["classes"]).iter().all(|class| list(&after["classes"]).contains(class)));
}

#[test]
fn classes_of_one_name_have_their_own_ids_members_and_objects() {
    let mut market = Market::start(21);
    let server = market.serve(&[]);
    let mut client = server.connect();
    let named = |classes: &Value| -> Vec<Value> {
        let stalls = list(&classes["classes"]).iter().filter(|class| class["name"] == "Market$Stall");
        stalls.map(|class| class["id"].clone()).collect()
    };
    market.order("rivals 3");
    let ids = named(&client.get("getClassList"));
    assert!(ids.len() == 2 && ids[0] != ids[1], "{ids:?}");
    for id in &ids {
        let class = client.object(id);
        let members = [&class["fields"], &class["functions"]].map(|all| list(all).iter().map(|it| text(&it["id"])));
        let expected = ["fields", "functions"].map(|kind| vec![format!("{}/{kind}/0", text(id))]);
        assert_eq!(members.map(Vec::from_iter), expected);
        client.follow_ids(&class, |_| false);
    }
    let profile = client.call("getAllocationProfile", json!({"gc": true}));
    let stalls = list(&profile["members"]).iter().filter(|member| ids.contains(&member["class"]["id"]));
    let mut objects: Vec<_> = stalls.map(|member| number(&member["instancesCurrent"])).collect();
    objects.sort_unstable();
    assert_eq!(objects, [1, 3]);

    client.call("setTraceClassAllocation", json!({"classId": ids[1], "enable": true}));
    market.order("rivals 5");
    let traces = client.call("getAllocationTraces", json!({"classId": ids[1]}));
    assert_eq!(traces["sampleCount"], 6, "tracing goes by name");
    assert_eq!(format!("classes/{}", traces["samples"][0]["classId"]), ids[1]);
    assert_eq!(named(&client.get("getClassList"))[..2], ids);
}

#[test]
#[ignore = "slow: asks a live JVM for thousands of objects"]
fn every_id_in_every_live_reply_leads_back() {
    let mut market = Market::start(25);
    let server = market.serve(&[]);
    let mut client = server.connect();
    market.order("load");
    market.order("trade 300");
    let order = client.class(ORDER);
    let replies = every_reply(&mut client, &order);
    assert!(client.follow_ids(&replies, |_| false)["Class"] > 500);
}

fn counts_are_exact_and_outlast_the_jvm(mode: &str) {
    let mut market = Market::start(21);
    let server = market.serve(&["--include", "com.acme.**", "--mode", mode]);
    let mut client = server.connect();
    let price = find(&client.class("com.acme.Market")["functions"], "name", "price")["id"].clone();
    for calls in [177, 354] {
        market.order("total 10");
        assert_eq!(client.object(&price)["usage_counter"], calls);
    }
    let second = run(callreel().args(["serve", "--pid", &market.pid()])).exits_with(2);
    assert!(second.stderr.contains("is recording already"), "{second:?}");

    market.order("total 10");
    drop(market.jvm.child.stdin.take());
    market.jvm.finish().success();
    assert_eq!(client.object(&price)["usage_counter"], 531);
    assert_eq!(client.get("getMemoryUsage")["heapUsage"], 0);
    assert!(server.stop().contains("has ended"));
}

#[test]
fn counts_in_a_ring_are_exact_and_outlast_the_jvm() {
    counts_are_exact_and_outlast_the_jvm("trace");
}

#[test]
fn counts_in_a_growing_file_are_exact_and_outlast_the_jvm() {
    counts_are_exact_and_outlast_the_jvm("count");
}

#[test]
fn a_recording_of_no_calls_can_still_trace_allocations() {
    let mut market = Market::start(21);
    let server = market.serve(&["--mode", "none"]);
    let mut client = server.connect();
    let id = client.class(ORDER)["id"].take();
    client.call("setTraceClassAllocation", json!({"classId": id, "enable": true}));
    market.order("place 5");
    assert_eq!(stacks(&client.get("getAllocationTraces")), counts([("place<main", 5)]));
    assert_eq!(client.get("getCpuSamples")["sampleCount"], 0);

    let lambda = client.class("com.acme.Market$$Lambda")["id"].take();
    let refusal = client.response("setTraceClassAllocation", json!({"classId": lambda, "enable": true}));
    assert!(text(&refusal["error"]["data"]["details"]).contains("hidden class"), "{refusal}");
}

#[test]
fn a_ring_that_has_dropped_events_says_so_once() {
    let mut market = Market::start(21);
    let server = market.serve(&["--include", "com.acme.**", "--mode", "trace", "--ring", "1M"]);
    let notes = [(); 2].map(|()| {
        market.order("total 30");
        server.connect().get("getCpuSamples")["_notes"].to_string()
    });
    assert!(notes.iter().all(|notes| notes.contains(" ring")), "{notes:?}");
    let told = server.stop();
    assert_eq!(told.lines().filter(|line| line.contains(" ring")).count(), 1, "{told}");
}
