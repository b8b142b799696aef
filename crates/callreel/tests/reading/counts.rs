//! Recordings of `--mode count`, which have counts in place of events.

use std::path::{Path, PathBuf};

use callreel_model::Clocks;
use callreel_model::note::{EdgeCount, Note};
use callreel_testkit::{Recording, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{callreel, json, list, notes, row, save, text};

/// Both `order` and `browse` call `query`, which calls `parse`. Only `order` calls `pay`.
fn shop(folder: &TempDir) -> PathBuf {
    let mut recording = Recording::counting();
    recording.edge("", "a.Main.main", 1).edge("a.Main.main", "a.Api.order", 10).edge("a.Main.main", "a.Api.browse", 5);
    recording.edge("a.Api.order", "a.Db.query", 20).edge("a.Api.browse", "a.Db.query", 5);
    recording.edge("a.Db.query", "a.Db.parse", 32).edge("a.Api.order", "a.Bank.pay", 10).edge(
        "a.Bank.pay",
        "a.Bank.sign",
        4,
    );
    let caller = Some(recording.method("a.Api.order"));
    let callee = recording.method("a.Db.query");
    recording.note(Note::Edge(EdgeCount { caller, callee, calls: 7, unwinds: 2, partial: 1 }));
    recording.method("a.Db.neverCalled");
    recording.save(folder.path(), "shop.trace")
}

fn edges(arguments: &[&str], file: &Path) -> Vec<String> {
    let report = json(&[&["report", "--view", "callers"], arguments].concat(), file);
    let short = |name: &Value| name.as_str().map_or("", |name| name.rsplit('.').next().unwrap()).to_owned();
    let edge = |row: &Value| format!("{}>{} {}", short(&row["caller"]), short(&row["callee"]), row["calls"]);
    let mut edges: Vec<_> = list(&report["callers"]).iter().map(edge).collect();
    edges.sort();
    edges
}

#[test]
fn notes_on_one_pair_add_up_and_there_are_no_times() {
    let folder = TempDir::new().unwrap();
    let file = shop(&folder);
    let keys = ["calls", "unwinds", "partial", "wall", "cpu"];
    let report = json(&["report"], &file);
    assert_eq!(json!(keys.map(|key| &row(&report, "query")[key])), json!([32, 2, 1, null, null]));
    assert_eq!(list(&report["methods"]).len(), 7);
    let trace = &json(&["info"], &file)["trace"];
    assert_eq!(json!(["mode", "calls", "clocks", "complete"].map(|key| &trace[key])), json!(["count", 94, [], true]));

    let callers = json(&["report", "--view", "callers"], &file);
    let is_it = |row: &&Value| row["caller"] == "a.Api.order" && row["callee"] == "a.Db.query";
    let edge = list(&callers["callers"]).iter().find(is_it).unwrap();
    assert_eq!(json!(keys.map(|key| &edge[key])), json!([27, 2, 1, null, null]));
    assert_eq!(json(&["report", "--view", "exceptions"], &file)["exceptions"][0]["unwinds"], 2);
    assert!(text(&["report"], &file).contains("94 calls, counted without times"));

    let sql = "SELECT calls, unwinds, partial_calls, wall_inclusive_ns FROM methods WHERE name = 'query'";
    let rows = run(callreel(&["query", "--csv"], &file).arg(sql)).success().stdout;
    assert_eq!(rows.lines().nth(1), Some("32,2,1,"));
}

#[test]
fn filters_keep_what_counts_can_tell_and_warn_of_the_rest() {
    let folder = TempDir::new().unwrap();
    let file = shop(&folder);
    let focused = json(&["report", "--focus", "a.Api::order"], &file);
    let calls: Vec<_> = list(&focused["methods"]).iter().map(|row| json!([row["name"], row["calls"]])).collect();
    assert_eq!(json!(calls), json!([["query", 27], ["order", 10], ["pay", 10], ["sign", 4]]));
    assert!(notes(&focused, "warning")[0]["message"].as_str().unwrap().contains("made by 1 method"));

    let hidden = ["--hide", "a.Bank::pay", "--hide", "a.Db::query"];
    assert_eq!(edges(&hidden, &file), [">main 1", "main>browse 5", "main>order 10", "order>sign 4", "query>parse 32"]);
    assert_eq!(notes(&json(&[&["report"], &hidden[..]].concat(), &file), "warning").len(), 1);

    let mapping = save(&folder, "mapping.txt", "shop.Payments -> a.Bank:\n    void charge() -> pay\n");
    assert!(edges(&["--mapping", mapping.to_str().unwrap()], &file).contains(&"order>charge 10".into()));
}

#[test]
fn art5_keeps_the_counts_and_dot_draws_them() {
    let folder = TempDir::new().unwrap();
    let file = shop(&folder);
    let copy = folder.path().join("copy.trace");
    text(&["convert", "--to", "art5", "-o", copy.to_str().unwrap()], &file);
    assert_eq!(json(&["report"], &copy)["methods"], json(&["report"], &file)["methods"]);
    assert_eq!(edges(&[], &copy), edges(&[], &file));
    let dot = text(&["convert", "--to", "dot", "-o", "-"], &file);
    assert!(
        dot.contains("94 calls over all threads") && dot.contains("\"  27 calls\"") && !dot.contains(" ns"),
        "{dot}"
    );
}

#[test]
fn what_needs_a_timeline_says_so() {
    let folder = TempDir::new().unwrap();
    let file = shop(&folder);
    let refused = |mut command: std::process::Command, reason: &str| {
        let finished = run(&mut command);
        assert!(
            finished.status.code() == Some(2) && finished.stderr.contains(reason),
            "{command:?}: {}",
            finished.stderr
        );
    };
    for arguments in [
        "report --view tree",
        "report --view threads",
        "report --from 1s",
        "report --thread main",
        "dump",
        "convert --to svg -o -",
        "convert --to chrome -o -",
    ] {
        refused(callreel(&arguments.split(' ').collect::<Vec<_>>(), &file), "needs a timeline");
    }
    for table in ["calls", "threads"] {
        let mut query = callreel(&["query"], &file);
        query.arg(format!("SELECT * FROM {table}"));
        refused(query, "record with --mode trace");
    }
    refused(callreel(&["report", "--sort", "total"], &file), "no times to sort by");
    let timeline = Recording::new(Clocks::Wall).thread(1, "main").call("a.B.c", 1, 2).save(folder.path(), "t.trace");
    refused(
        callreel(&["convert", "--to", "art5", "-o", "-", timeline.to_str().unwrap()], &file),
        "both counts and a timeline",
    );
}
