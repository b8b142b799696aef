//! `--watch Till.java:42`, whose probe is that of a breakpoint.

use callreel_testkit::{Running, run};
use serde_json::{Value, json};

use crate::support::*;
use crate::till::{Till, line};

fn values(call: &Value) -> Value {
    let named =
        list(&call["arguments"]).iter().map(|variable| (text(&variable["name"]).to_owned(), variable["value"].clone()));
    json!([call["name"], call["line"], Value::Object(named.collect())])
}

#[test]
fn a_recording_has_the_variables_of_each_time_that_a_line_began() {
    for version in [8, 25] {
        let mut till = Till::start(version, "-g");
        let folder = tempfile::tempdir().unwrap();
        let command = |words: &[&str]| run(callreel().args(words).current_dir(&folder)).success();
        let [in_loop, finally, print, nothing] = ["LOOP", "FINALLY", "PRINT", "NO CODE"].map(line);
        let rules = [
            format!("Till.java:{in_loop} if result >= 500 and name == 'back'"),
            format!("acme/Till.java:{finally} if count == 0"),
            format!("Receipt.java:{print}"),
            format!("Till.java:{nothing}"),
        ];
        let pid = till.pid();
        let flags = rules.iter().flat_map(|rule| ["--watch", rule]);
        command(&["ctl", &pid, "start", "-o", "a.trace"].into_iter().chain(flags).collect::<Vec<_>>());
        ["front 9", "back 4", "front 0", "late 3"].into_iter().for_each(|words| till.order(words));
        let summary = command(&["ctl", &pid, "stop"]).stderr;
        assert!(summary.contains(&format!("Till.java:{}", nothing + 1)), "{summary}");
        command(&["convert", "a.trace", "--to", "art5", "-o", "b.trace"]);
        let secret = json!({"redacted": true});
        let expected = [
            json!(["sell", in_loop, {"count": 4, "password": secret, "price": 2.5, "result": 500, "item": 2}]),
            json!(["sell", in_loop, {"count": 4, "password": secret, "price": 2.5, "result": 750, "item": 3}]),
            json!(["sell", finally, {"count": 0, "password": secret, "price": 2.5, "result": 0}]),
            json!(["print", print, {"copies": 3}]),
        ];
        for file in ["a.trace", "b.trace"] {
            let calls: Value = serde_json::from_str(&command(&["calls", file, "--watched", "--json"]).stdout).unwrap();
            assert_eq!(list(&calls["calls"]).iter().map(values).collect::<Vec<_>>(), expected);
        }
        assert!(command(&["calls", "a.trace"]).stdout.contains(&format!("Receipt.print:{print} (copies=3)")));
        till.finish();
    }
}

#[test]
fn watch_prints_a_lines_variables_as_they_come() {
    let mut till = Till::start(21, "-g");
    let rule = format!("Till.java:{}", line("DRAWER"));
    let mut watch = Running::start(callreel().args(["watch", &till.pid(), &rule, "--count", "1", "--json"]), PATIENCE);
    watch.wait_for_stderr("watching");
    till.order("front 2");
    let call = values(&serde_json::from_str(&watch.finish().success().stdout).unwrap());
    assert_eq!([&call[1], &call[2]["result"]], [line("DRAWER"), 500]);
    assert_eq!(till.redefinitions(), 2);
    let refused = run(callreel().args(["watch", &till.pid(), "Till.java:2", "--for", "10ms"])).exits_with(2).stderr;
    assert!(refused.contains("Till.java:2 matched no code") && refused.contains("Till.java:9"), "{refused}");
}
