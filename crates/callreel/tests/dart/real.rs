//! Records `shop.dart`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use callreel_testkit::{Running, checker, run, tool};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Trace, callreel, inclusive_ns, list};

struct Shop {
    vm: Running,
    uri: String,
    _home: TempDir,
}

impl Shop {
    fn start(vm_flags: &[&str], orders: u64) -> Self {
        Self::start_program("shop.dart", vm_flags, orders)
    }

    fn start_program(name: &str, vm_flags: &[&str], orders: u64) -> Self {
        let home = TempDir::new().unwrap();
        let mut dart = Command::new(tool("dart/bin/dart"));
        dart.env("HOME", home.path()).args(["--suppress-analytics", "run", "--no-serve-devtools"]).args(vm_flags);
        dart.arg(format!("{}/tests/dart/{name}", env!("CARGO_MANIFEST_DIR"))).arg(orders.to_string());
        let mut vm = Running::start(&mut dart, Duration::from_secs(150));
        let stdout = vm.wait_for_stdout("=/\n");
        let uri = stdout.split_whitespace().find(|word| word.starts_with("http://127.0.0.1:")).unwrap().to_owned();
        Self { vm, uri, _home: home }
    }

    /// Asks by plain HTTP, which shares nothing with the client under test.
    fn flag(&self, name: &str) -> Value {
        let (host, token) = self.uri["http://".len()..].split_once('/').unwrap();
        let mut stream = TcpStream::connect(host).unwrap();
        let mut reply = String::new();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        write!(stream, "GET /{token}getFlagList HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let reply: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
        list(&reply["result"]["flags"]).iter().find(|flag| flag["name"] == name).unwrap()["valueAsString"].clone()
    }
}

/// Objects and bytes of `Order` that `site` made.
fn orders(trace: &Trace, thread: &str, site: &str) -> [u64; 2] {
    let report = trace.report(&["--view", "allocations", "--thread", thread]);
    let rows = list(&report["allocations"]);
    assert!(rows.iter().all(|row| row["class"] == "shop.Order" && row["stack"][0] == site), "{report}");
    ["count", "bytes"].map(|key| rows.iter().map(|row| row[key].as_u64().unwrap()).sum())
}

fn record_whole_run(vm_flags: &[&str], orders_each: u64) -> Trace {
    let shop = Shop::start(&[&["--observe=0", "--pause-isolates-on-start"], vm_flags].concat(), orders_each);
    let (trace, recorded) = Trace::record(&shop.uri, &["--alloc", "Order"]);
    let recorded = recorded.success();
    assert!(shop.vm.finish().success().stdout.ends_with("done\n"));
    assert_eq!(trace.report(&[])["trace"]["complete"], true, "{}", recorded.stderr);
    assert_eq!(orders(&trace, "main", "shop.sell"), [orders_each, orders_each * 16]);
    assert_eq!(orders(&trace, "clerk", "shop.refund"), [orders_each, orders_each * 16]);
    trace
}

/// The ring holds 15,000 stacks of this depth.
#[test]
fn two_isolates_are_recorded_for_longer_than_the_ring_holds_with_nothing_lost_or_repeated() {
    let trace = record_whole_run(&["--no-dds"], 12_000);
    for thread in ["main", "clerk"] {
        let report = trace.report(&["--thread", thread]);
        let [fib, sell] = ["fib", "sell"].map(|name| inclusive_ns(&report, "shop", name));
        assert!(fib > 50_000_000 && fib > sell, "{thread}: {fib} and {sell}");
    }
    let report = trace.report(&[]);
    assert_eq!((&report["trace"]["mode"], &report["methods"][0]["calls"]), (&"sample".into(), &Value::Null));
    assert!(report["trace"]["sampling"]["cut"].as_u64().unwrap() > 0);
    assert!(inclusive_ns(&report, "(unknown)", "(outer frames)") > 0);

    run(Command::new("python3").arg(checker("art_oracle.py")).arg(trace.path())).success();
    let folded = trace.0.path().join("folded.txt");
    run(callreel().arg("convert").arg(trace.path()).args(["--to", "folded", "-o"]).arg(&folded)).success();
    assert!(fs::read_to_string(folded).unwrap().contains("shop.work;shop.fib"));
}

#[test]
fn a_vm_is_recorded_through_dds() {
    record_whole_run(&[], 500);
}

#[test]
fn a_profiler_that_is_off_runs_for_the_recording_alone_and_a_wrong_token_is_named() {
    let mut shop = Shop::start(&["--no-dds", "--enable-vm-service=0"], 1 << 40);
    shop.vm.wait_for_stdout("working");
    let (trace, recorded) = Trace::record(&shop.uri, &["--for", "700ms", "--interval", "2ms", "--include", "shop"]);
    assert!(recorded.success().stderr.contains("profiler was off"));
    let report = trace.report(&[]);
    assert!(inclusive_ns(&report, "shop", "fib") > 0);
    assert!(list(&report["methods"]).iter().all(|row| row["class"] == "shop"), "{report}");
    assert_eq!(report["trace"]["sampling"]["interval_ns"], 2_000_000);
    assert_eq!([shop.flag("profiler"), shop.flag("profile_period")], ["false", "1000"]);

    let (trace, refused) = Trace::record(&shop.uri.replace("=/", "x/"), &[]);
    assert!(refused.exits_with(2).stderr.contains("the token is wrong"));
    assert!(!trace.path().exists());
}

#[test]
#[ignore = "slow: starts another Dart VM"]
fn isolates_that_end_unread_make_the_trace_incomplete() {
    let shop = Shop::start(&["--no-dds", "--enable-vm-service=0", "--pause-isolates-on-start"], 3000);
    let (trace, recorded) = Trace::record(&shop.uri, &[]);
    assert!(recorded.success().stderr.contains("--pause-isolates-on-exit"));
    assert_eq!(trace.report(&[])["trace"]["complete"], false);
}

#[test]
#[ignore = "slow: waits for an isolate that sleeps"]
fn an_isolate_that_blocks_while_another_laps_the_ring_is_a_gap() {
    let flags = ["--no-dds", "--observe=0", "--pause-isolates-on-start"];
    let shop = Shop::start_program("blocking.dart", &flags, 20_000);
    let (trace, recorded) = Trace::record(&shop.uri, &["--alloc", "Order", "--mode", "none"]);
    let stderr = recorded.success().stderr;
    assert!(orders(&trace, "clerk", "shop.refund")[0] < 500, "the ring has overwritten some");
    assert!(stderr.contains("(gaps: ") && trace.report(&[])["trace"]["complete"] == false, "{stderr}");
}
