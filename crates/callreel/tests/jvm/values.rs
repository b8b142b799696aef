//! `--watch`, conditions, and `callreel watch`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use callreel_testkit::{Finished, Jdk, Running, holds_text, run};
use serde_json::{Value, json};

use crate::puppet::Puppet;
use crate::support::{Trace, callreel, files_in, java, on_jdks};

fn record(jdk: &Jdk, flags: &[&str]) -> (Trace, Finished) {
    let (trace, finished) = Trace::record(flags, java(jdk).args(["-Xcheck:jni", "Watched"]));
    let finished = finished.success();
    assert_eq!(finished.stdout, "refused\ntouched 0, collected true\n");
    (trace, finished)
}

fn watched(trace: &Trace, pattern: &str) -> Vec<Value> {
    let listed: Value = serde_json::from_str(&trace.read("calls", &[pattern, "--watched", "--json"])).unwrap();
    listed["calls"].as_array().unwrap().clone()
}

fn arguments(call: &Value) -> Vec<Value> {
    call["arguments"].as_array().unwrap().iter().map(|argument| argument["value"].clone()).collect()
}

fn awkward_values_are_captured_within_the_limits_and_the_program_is_unchanged(jdk: &Jdk) {
    let rules = ["look", "scalars", "pay", "changing"].map(|name| format!("--watch=Watched::{name}"));
    let (trace, _) = record(jdk, &rules.each_ref().map(String::as_str));
    let looked: Vec<_> = watched(&trace, "Watched::look").iter().flat_map(arguments).collect();
    let [cycle, million, text, card] = &looked[..] else { panic!("{looked:?}") };
    assert_eq!(cycle["fields"]["number"], 7);
    assert!(cycle.to_string().contains(r#""cut":true"#), "{cycle}");
    assert_eq!(*million, json!({"class": "java.util.ArrayList", "size": 1_000_000, "items": vec![5; 20], "cut": true}));
    assert_eq!(*text, json!({"class": "java.lang.String", "size": 1000, "text": "x".repeat(256), "cut": true}));
    assert_eq!(card["fields"]["holder"], "Ann");
    assert_eq!(card["fields"]["password"], json!({"redacted": true}));
    assert_eq!(card["fields"]["headers"]["items"], json!([{"key": "token", "value": {"redacted": true}}]));
    assert!(holds_text(&trace.path(), "Bob") && !holds_text(&trace.path(), "hunter2"));
    assert_eq!(fs::metadata(trace.path()).unwrap().permissions().mode() & 0o077, 0);

    let scalars = &watched(&trace, "Watched::scalars")[0];
    assert_eq!(json!(arguments(scalars)), json!([true, "c", i64::MAX, 0.5, 3, "RED", null]));
    assert_eq!(scalars["result"], 1.5);

    let payments = watched(&trace, "Watched::pay");
    assert_eq!(arguments(&payments[3])[0]["fields"]["holder"], "Bob", "as it was at entry");
    assert_eq!(payments[3]["result"], 4);
    let message = "<b>\"\u{1b}[31m\n=1+1";
    assert_eq!(payments[0]["exception"], json!({"class": "java.lang.IllegalArgumentException", "message": message}));
    let printed = trace.read("calls", &["Watched::pay", "--threw"]);
    assert!(printed.contains("=1+1") && !printed.contains('\u{1b}') && !printed.contains("\n=1+1"), "{printed}");

    let changing = watched(&trace, "Watched::changing");
    assert_eq!(changing.len(), 500);
    assert!(changing.iter().flat_map(arguments).all(|map| map["items"].as_array().unwrap().len() <= 20));
}
on_jdks!(awkward_values_are_captured_within_the_limits_and_the_program_is_unchanged: jdk8 8, jdk17 17, jdk25 25);

#[test]
fn conditions_choose_calls_and_skipped_captures_are_counted() {
    let rules = [r#"Watched::pay if arg0.holder != "Ann" or result == 6"#, "Watched::look if arg0.size > 1000"];
    let (trace, _) = record(&Jdk::new(21), &["--watch", rules[0], "--watch", rules[1], "--watch", "Watched::often"]);
    let cents: Vec<_> = watched(&trace, "Watched::pay").iter().map(|call| arguments(call)[1].clone()).collect();
    assert_eq!(cents, [2, 3]);
    assert_eq!(watched(&trace, "Watched::look").len(), 1);
    let captured = watched(&trace, "Watched::often").len();
    let report = trace.report(&[]);
    assert_eq!(report.method("Watched", "often")["traced_calls"], 100_000);
    let skipped = format!("{} calls that --watch matched have no values", 100_000 - captured);
    assert!(
        captured >= 10_000 && report.notes("warning").concat().contains(&skipped),
        "{captured} {}",
        report.0["trace"]
    );
}

#[test]
fn a_condition_that_names_no_field_gets_an_error_with_near_names() {
    let (_, finished) = record(&Jdk::new(21), &["--watch", r#"Watched::pay if arg0.holdr == "Ann""#]);
    assert!(finished.stderr.contains("Watched$Card has no field holdr. Near names: holder"), "{}", finished.stderr);
}

#[test]
fn triggers_take_conditions_and_classes_of_exceptions() {
    for (rule, files) in [
        ("Watched::pay if arg1 == 2", 1),
        ("Watched::pay if arg1 == 99", 0),
        ("Watched::pay throws RuntimeException", 1),
        ("Watched::pay throws java.io.IOException", 0),
    ] {
        let (trace, _) = record(&Jdk::new(21), &["--include", "Watched::pay", "--when", rule]);
        let saved: Vec<_> = files_in(trace.folder.path()).into_iter().filter(|file| *file != trace.path()).collect();
        assert_eq!(saved.len(), files, "{rule}: {saved:?}");
        for file in saved {
            assert!(run(callreel().arg("explain").arg(file)).success().stdout.contains("a call of Watched.pay took"));
        }
    }
}

fn watch_prints_calls_as_they_end_and_leaves_the_jvm_free(jdk: &Jdk) {
    let mut puppet = Puppet::of(jdk, &["-Xcheck:jni"], "Echo");
    let pid = puppet.running.child.id().to_string();
    let words = ["watch", &pid, "Echo::shout if arg0.length > 2", "--count", "2", "--json"];
    let mut watch = Running::start(callreel().args(words), Duration::from_secs(150));
    watch.wait_for_stderr("watching");
    puppet.tell("no");
    puppet.tell("first");
    watch.wait_for_stdout("FIRST");
    puppet.tell("second");
    let printed = watch.finish().success().stdout;
    let results = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["result"].clone());
    assert_eq!(results.collect::<Vec<_>>(), ["FIRST", "SECOND"]);

    let trace = puppet.record(&[]);
    puppet.tell("third");
    puppet.ctl(&["stop"]);
    assert_eq!(trace.report(&[]).method("Echo", "shout")["calls"], 1);
    assert_eq!(watched(&trace, "Echo::shout"), [Value::Null; 0]);
    assert!(!puppet.end_with("exit").stdout.contains("WARNING"));
}
on_jdks!(watch_prints_calls_as_they_end_and_leaves_the_jvm_free: jdk8 8, jdk25 25);
