//! Classes, functions, code and their ids.

use callreel_model::{Clocks, Method};
use callreel_testkit::Recording;
use serde_json::{Value, json};

use crate::support::*;

/// The result of every RPC that names objects.
pub fn every_reply(client: &mut Client, class: &Value) -> Value {
    let params = json!({
        "tags": "UserVM",
        "classId": class["id"],
        "_code": true,
        "reports": ["Coverage", "_CallSites", "_Profile"],
    });
    let methods = "getVM getIsolate getClassList getScripts getCpuSamples getAllocationTraces _getCpuProfile \
                   _getAllocationSamples getAllocationProfile _getAllocationProfile getSourceReport _getCoverage \
                   _getCallSiteData";
    methods.split(' ').map(|method| client.call(method, params.clone())).collect()
}

#[test]
fn every_id_in_every_reply_leads_back() {
    let server = Server::of(&mut shop(Clocks::Dual), &[]);
    let mut client = server.connect();
    let order = client.class("com.acme.Order");
    let replies = every_reply(&mut client, &order);
    let kinds = [
        ("Class", 3),
        ("Code", 3),
        ("Function", 9),
        ("Isolate", 1),
        ("IsolateGroup", 1),
        ("Library", 3),
        ("Script", 2),
    ];
    assert_eq!(client.follow_ids(&replies, |_| true), counts(kinds));
}

#[test]
fn functions_have_their_groups_and_kinds_and_overloads_differ() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut client = server.connect();
    let mut rows = Vec::new();
    for class in ["com.acme.Order", "com.acme.Shop"].map(|name| client.class(name)) {
        assert_eq!(class["library"]["uri"], "package:com.acme/");
        for reference in list(&class["functions"]) {
            let function = client.object(&reference["id"]);
            let id = text(&function["id"]).strip_prefix(text(&class["id"])).unwrap();
            let [name, kind] = ["user_name", "kind"].map(|key| text(&function[key]));
            rows.push(format!("{id} {name} {kind} {} {}", function["is_static"], function["usage_counter"]));
            let unknown = ["is_optimizable", "is_inlinable", "optimized_call_site_count", "deoptimizations"];
            assert_eq!(unknown.map(|key| function.get(key)), [Some(&Value::Null); 4]);
        }
    }
    let expected = [
        "/functions/0 <clinit> kStaticInitializer true 1",
        "/functions/1 <init> kConstructor false 1",
        "/functions/2 cancel kRegularFunction null 0",
        "/functions/3 total kRegularFunction null 1",
        "/functions/4 total kRegularFunction null 2",
        "/dispatchers/0 access$000 kDynamicInvocationForwarder null 1",
        "/functions/0 main kRegularFunction null 1",
        "/closures/0 lambda$main$0 kClosureFunction null 1",
        "/implicit_closures/0 $$Lambda/0x01.run kImplicitClosureFunction null 1",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn code_is_found_by_time_and_address_or_by_address_alone() {
    let server = Server::of(&mut shop(Clocks::Wall), &[]);
    let mut client = server.connect();
    let order = client.class("com.acme.Order");
    let total = client.object(&find(&order["functions"], "_descriptor", "(I)J")["id"]);
    assert_eq!([&total["code"]["id"], &total["unoptimized_code"]["id"]], ["code/40-7000", "code/20-8000"]);
    let code = client.object(&json!("code/7001"));
    assert_eq!(code, client.object(&total["code"]["id"]));
    let shown = ["name", "start", "end", "is_optimized", "is_alive"].map(|key| &code[key]);
    assert_eq!(json!(shown), json!(["*Order.total", "7000", "7002", true, true]));
    assert_eq!(code["function"]["id"], total["id"]);
    assert_eq!(code["disassembly"], json!(["0000000000007000", "55", "push rbp", "0000000000007001", "c3", "ret"]));
    assert_eq!(list(&code["_disassembly"]).len(), 8);
    let earlier = client.object(&json!("code/10-7000"));
    assert_eq!(json!([earlier["name"], earlier["is_alive"]]), json!(["Order.total", false]));
}

#[test]
fn coverage_and_call_sites_point_into_the_scripts_outline() {
    let mut counting = Recording::counting();
    counting.edge("a.Shop.main", "a.Order.total", 5).edge("a.Shop.main", "a.Gift.total", 2).method("a.Order.cancel");
    let server = Server::of(&mut counting, &[]);
    let mut client = server.connect();
    let order = client.class("a.Order");
    let coverage = client.call("_getCoverage", json!({"targetId": order["id"]}))["coverage"].take();
    assert_eq!((list(&coverage).len(), &coverage[0]["hits"]), (1, &json!([1, 0, 2, 5])));
    let script = &coverage[0]["script"]["id"];
    assert_eq!(client.object(script)["source"], "a.Order.cancel()\na.Order.total()\n");

    let report = client.call("getSourceReport", json!({"reports": ["Coverage"], "scriptId": script}));
    let ranges: Value = list(&report["ranges"]).iter().map(|range| range["coverage"].clone()).collect();
    assert_eq!(ranges, json!([{"hits": [], "misses": [1]}, {"hits": [2], "misses": []}]));
    assert_eq!(report["scripts"][number(&report["ranges"][0]["scriptIndex"]) as usize]["id"], *script);

    let data = client.get("_getCallSiteData");
    let site = &find(&data["coverage"], "source", "package:a/Shop.java")["callSites"][0];
    let entries = list(&site["cacheEntries"]).iter().map(|it| json!([it["receiverContainer"]["name"], it["count"]]));
    assert_eq!((&site["name"], entries.collect()), (&json!("total"), json!([["Gift", 2], ["Order", 5]])));

    assert_eq!(client.get("getCpuSamples")["sampleCount"], 0);
    assert_eq!(client.get("getVMTimeline")["traceEvents"], json!([]));
    assert!(server.stop().contains("no times, so there are no CPU samples"));
}

#[test]
fn odd_names_stay_text_and_lead_back() {
    let mut recording = Recording::new(Clocks::Wall);
    let names = ["", ".", "$$Lambda", "é.$$Lambda/0x", "a/b.\"c\"", "[]", "x.-$$Lambda$A$1", "<script>.0x"];
    for (start, name) in (0..).zip(names) {
        let [class, name, signature, source] = [name; 4].map(String::from);
        let method = recording.list(Method { class, name, signature, source });
        let at = |ms| callreel_model::Times { wall_ns: ms * MS, cpu_ns: 0 };
        recording.event(callreel_model::Action::Enter, method, at(start)).exit(at(start + 1).wall_ns);
    }
    let server = Server::of(&mut recording, &[]);
    let mut client = server.connect();
    let class = client.class("a/b.\"c\"");
    let replies = every_reply(&mut client, &class);
    assert_eq!(client.follow_ids(&replies, |_| true)["Function"], names.len());
}
