//! Answers about real JVMs and real devices.

use std::path::{Path, PathBuf};

use callreel_testkit::{run, shared};
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, list};

pub fn compile(folder: &Folder, program: &str) -> [PathBuf; 1] {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/answering/programs/{program}.java"));
    [folder.compile("classes", &[source], &[folder.path().to_owned()])]
}

#[test]
fn without_an_index_the_first_causes_are_the_scan() {
    let folder = Folder::new();
    let classes = compile(&folder, "Lookup");
    for plan in ["index", "scan"] {
        folder.record(&format!("--mode trace -o {plan}.trace"), &classes, &format!("Lookup {plan}"));
    }
    let diff = folder.json("diff index.trace scan.trace", 0);
    let causes: Vec<_> =
        list(&diff["causes"]).iter().filter(|cause| cause["effect_calls"].as_i64() > Some(0)).collect();
    let of_scan = ["TableFilter.next", "Select.isConditionMet", "MVPrimaryIndex$MVStoreCursor.next"];
    for cause in &causes[..2] {
        assert!(of_scan.iter().any(|name| cause["callee"].as_str().unwrap().ends_with(name)), "{cause}");
        assert!(cause["new_calls"].as_u64() >= Some(100 * 1000) && cause["old_calls"].as_u64() < Some(2000), "{cause}");
    }
    assert_eq!(&diff["causes"][0], causes[0]);
}

#[test]
fn four_slow_requests_are_each_explained_as_what_they_are() {
    let folder = Folder::new();
    let classes = compile(&folder, "Requests");
    folder.record("-o run.trace", &classes, "Requests");
    for (request, kind, place) in [
        ("sleeping", "sleep", "backOff"),
        ("locking", "lock", "post"),
        ("collecting", "gc_pause", "allocate"),
        ("computing", "own_time", "sign"),
    ] {
        let call = folder.json(&format!("explain run.trace --slowest Requests::{request}"), 0);
        let reason = &call["reasons"][0];
        assert_eq!(
            json!([reason["kind"], reason["method"]["name"], call["calls"]]),
            json!([kind, place, 50]),
            "{call}"
        );
        assert!(reason["extra_ns"].as_u64() > call["slow"]["duration_ns"].as_u64().map(|ns| ns / 2), "{call}");
    }

    folder.record("--ring 8M --when Requests::locking>250ms -o ring.trace", &classes, "Requests");
    assert_has(&folder.run("explain ring-1.trace").success().stdout, "explain ring-1.trace --slowest\n");
    let text = folder.run("explain ring-1.trace --slowest").success().stdout;
    assert_has(&text, "The call of Requests.locking that triggered this file took");
    assert_has(&text, "blocked on a lock in Requests.post, against none in the typical call");
}

#[test]
fn a_getter_with_the_most_time_is_not_blamed_and_the_real_costs_are() {
    let folder = Folder::new();
    // CPU time, since on a loaded machine any method can be charged with the wait for a core.
    folder.record("--mode trace --clock cpu -o run.trace", &compile(&folder, "Habits"), "Habits");
    let explanation = folder.json("explain run.trace", 0);
    let named = |finding: &Value| {
        format!("{} {}", finding["kind"].as_str().unwrap(), finding["method"]["name"].as_str().unwrap_or(""))
    };
    let findings: Vec<_> = list(&explanation["findings"]).iter().map(named).collect();
    for expected in ["hot_method crunch", "exceptions parse", "static_initialisers <clinit>", "tracer_cost "] {
        assert!(findings.iter().any(|finding| finding == expected), "{expected} is not in {findings:?}");
    }
    assert!(!findings[0].contains("addSizes") && !findings.iter().any(|it| it.ends_with(" size")), "{findings:?}");
    assert_every_command_runs(&folder, &explanation);
}

#[test]
fn real_traces_are_explained_with_the_time_that_report_has() {
    let folder = Folder::new();
    for name in
        ["firefox-regular.trace.gz", "perflib-char_2_bytes.trace", "perflib-mismatched.trace", "yamp-legacy.trace"]
    {
        let file = shared(&format!("traces/{name}")).display().to_string();
        let explanation = folder.json(&format!("explain {file}"), 0);
        let report = folder.json(&format!("report {file}"), 0);
        let own_ns = |row: &Value| row["wall"]["exclusive_ns"].as_u64().unwrap();
        assert_eq!(explanation["traced_ns"], list(&report["methods"]).iter().map(own_ns).sum::<u64>(), "{name}");
        assert_every_command_runs(&folder, &explanation);
        let same = folder.json(&format!("diff {file} {file}"), 0);
        assert_eq!((list(&same["methods"]).len(), list(&same["causes"]).len()), (0, 0));
    }
    let sampled = shared("traces/yamp-legacy.trace");
    assert_has(&folder.run(&format!("check new.calls {} --update", sampled.display())).exits_with(3).stdout, "sampled");
    assert!(!folder.path().join("new.calls").exists());
}

pub fn assert_every_command_runs(folder: &Folder, explanation: &Value) {
    for finding in list(&explanation["findings"]) {
        let command = finding["command"].as_str().unwrap();
        let shown =
            run(std::process::Command::new("bash").args(["-c", command]).current_dir(folder.path())).success().stdout;
        assert!(!shown.contains("matches no") && !shown.contains("No calls to show"), "{command}: {shown}");
    }
}
