//! The three commands on a real JVM's traces of the default mode, in which hot short methods are counted.

use serde_json::{Value, json};

use crate::real_programs::{assert_every_command_runs, compile};
use crate::support::{Folder, assert_has, list};

fn finding<'a>(explanation: &'a Value, kind: &str) -> &'a Value {
    let found = list(&explanation["findings"]).iter().find(|finding| finding["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {explanation}"))
}

#[test]
fn counted_methods_are_explained_with_their_calls_their_time_and_their_waits() {
    let folder = Folder::new();
    folder.record("-o run.trace", &compile(&folder, "Ledger"), "Ledger 10000");
    let explanation = folder.json("explain run.trace", 0);
    let hot = finding(&explanation, "hot_method");
    let figures = &hot["figures"];
    assert_eq!(
        json!([hot["method"]["name"], figures["calls"], figures["counted"], figures["untraced"][0]["method"]]),
        json!(["square", 10_000_000, true, "java.math.BigInteger.multiply"]),
        "{hot}"
    );
    assert_has(hot["message"].as_str().unwrap(), " ± ");
    assert_eq!(finding(&explanation, "sleep")["method"]["name"], "post");
    assert_every_command_runs(&folder, &explanation);

    let call = folder.json("explain run.trace --slowest Ledger::page", 0);
    let reasons: Vec<_> = list(&call["reasons"]).iter().map(|it| json!([it["kind"], it["method"]["name"]])).collect();
    assert_eq!(reasons, [json!(["sleep", "post"])], "{call}");
}

#[test]
fn diff_sees_only_real_changes_across_modes_and_check_asks_for_counts() {
    let folder = Folder::new();
    let classes = compile(&folder, "Ledger");
    for (options, lines) in
        [("-o auto", 1000), ("-o longer", 2000), ("--mode trace -o trace", 1000), ("--mode count -o count", 1000)]
    {
        folder.record(&format!("{options}.trace"), &classes, &format!("Ledger {lines}"));
    }
    for old in ["trace", "count"] {
        let same = folder.json(&format!("diff {old}.trace auto.trace"), 0);
        assert!(list(&same["causes"]).is_empty() && same["old_calls"] == same["new_calls"], "{same}");
        assert!(list(&same["methods"]).iter().all(|it| it["old_calls"] == it["new_calls"]), "{same}");
    }
    assert_has(&folder.run("diff trace.trace auto.trace").success().stdout, "trace.trace has --mode trace");
    for old in ["auto", "trace", "count"] {
        let diff = folder.json(&format!("diff {old}.trace longer.trace"), 0);
        let causes = list(&diff["causes"]).iter().map(|it| json!([it["caller"], it["callee"], it["new_calls"]]));
        assert_eq!(causes.collect::<Vec<_>>(), [json!(["Ledger.page", "Ledger.post", 2_000_000])], "{diff}");
    }

    assert_has(&folder.run("check ledger.calls auto.trace --update").exits_with(3).stdout, "--mode count");
    assert!(!folder.path().join("ledger.calls").exists());
    folder.run("check ledger.calls count.trace --update").success();
    assert_has(&folder.run("check ledger.calls auto.trace").exits_with(3).stdout, "--mode count");
    folder.record("-o small.trace", &classes, "Ledger 0");
    assert_eq!(folder.json("check ledger.calls small.trace", 0)["verdict"], "improved");
}
