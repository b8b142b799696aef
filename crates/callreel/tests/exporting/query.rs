//! `query`. That skipping changes no answer is tested in the sql crate.

use std::fs;

use callreel_testkit::run;
use serde_json::json;

use crate::support::*;

#[test]
fn calls_and_methods_both_add_up_to_the_report() {
    let desk = Desk::new();
    for input in ["android.trace", "javac.trace", "android.trace --hide app.C1 --from 160ms --until 250ms --compensate"]
    {
        let label = "SELECT class || '.' || name AS label";
        let from_calls = format!(
            "{label}, count(*) AS calls, sum(self_wall_ns) AS exclusive_ns, \
             sum(wall_ns * (NOT reentrant)) AS inclusive_ns FROM calls GROUP BY method_id"
        );
        let from_methods = format!(
            "{label}, calls, wall_exclusive_ns AS exclusive_ns, wall_inclusive_ns AS inclusive_ns FROM methods"
        );
        let answers = [from_calls, from_methods].map(|sql| desk.query(input, &sql));
        for figure in ["/calls", "/wall/exclusive_ns", "/wall/inclusive_ns"] {
            let expected = desk.totals(input, figure);
            let key = figure.rsplit('/').next().unwrap();
            answers.iter().for_each(|rows| assert_totals(&column(rows, key), &expected, input));
        }
    }
}

#[test]
fn the_tables_join_and_print_as_text_csv_and_json() {
    let desk = Desk::new();
    let sql = "SELECT t.name, m.name, t.calls, c.cpu_ns, wall_ns / 1e6 AS ms FROM calls c JOIN methods m USING (method_id) \
               JOIN threads t USING (thread_id) WHERE m.name = 'save' ORDER BY ms";
    let output = |flag| run(desk.callreel(&format!("query shop.trace {flag}")).arg(sql)).success().stdout;
    let table = "name    name  calls  cpu_ns        ms\n\
                 main    save      7  NULL    3.000333\n\
                 worker  save      3  NULL    9.200002\n";
    assert_eq!(output(""), table);
    assert_eq!(
        output("--csv"),
        "name,name,calls,cpu_ns,ms\n\"main\",\"save\",7,,3.000333\n\"worker\",\"save\",3,,9.200002\n"
    );
    let first = json!({"name": "main", "name:1": "save", "calls": 7, "cpu_ns": null, "ms": 3.000333});
    assert_eq!(desk.query("shop.trace", sql)[0], first);
}

#[test]
fn a_sampled_trace_has_no_call_counts() {
    let desk = Desk::new();
    let sql = "SELECT (SELECT count(calls) FROM methods) + (SELECT count(calls) FROM threads) AS counts";
    let finished = run(desk.callreel("query sampled.trace --csv").arg(sql)).success();
    assert_eq!(finished.stdout, "counts\n0\n");
    assert_says(&finished.stderr, "do not count them as calls");
}

#[test]
fn bad_sql_is_explained_and_prints_no_rows() {
    let desk = Desk::new();
    for (sql, message) in [
        ("SELEC 1", "near \"SELEC\": syntax error"),
        ("SELECT * FROM slices", "the tables are calls, methods, threads, stacks, labels"),
        ("SELECT dur FROM calls", "`callreel query --help` lists the columns"),
        ("DELETE FROM calls", "calls may not be modified"),
        ("SELECT 1; SELECT 2", "only the last statement may return rows"),
        ("", "no statement returns rows"),
        ("--jsno", "neither SQL nor a flag"),
    ] {
        let finished = run(desk.callreel("query shop.trace").arg(sql)).exits_with(2);
        assert_says(&finished.stderr, message);
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn the_manual_has_every_column_and_its_examples_run() {
    let desk = Desk::new();
    let examples = documented_sql("query.md");
    desk.save("auto.trace", &mut crate::counted::auto(callreel_model::Clocks::Wall));
    assert!(examples.len() >= 4);
    examples.iter().for_each(|sql| assert!(!desk.query("android.trace", sql).is_empty(), "{sql}"));
    let manual = fs::read_to_string(callreel_testkit::repository().join("docs/query.md")).unwrap();
    let help = desk.run("query --help").success().stdout;
    for table in ["calls", "methods", "threads", "stacks"] {
        for column in desk.query("auto.trace", &format!("SELECT * FROM {table}"))[0].as_object().unwrap().keys() {
            assert_says(&manual, &format!("`{column}`"));
            assert_says(&help, column);
        }
    }
}
