//! Parquet, in DuckDB and in Spark.

use std::fs;

use serde_json::{Value, json};

use crate::support::consumers::{duckdb, spark};
use crate::support::*;

#[test]
fn duckdb_finds_our_totals() {
    let desk = Desk::new();
    let inputs = "android.trace javac.trace shop.trace";
    desk.convert(inputs, "parquet");
    let figures = "count(*) AS calls, count(*) FILTER (unwind) AS unwinds, count(*) FILTER (partial) AS partial, \
                   sum(self_wall_ns)::BIGINT AS exclusive_ns, coalesce(sum(self_cpu_ns), 0)::BIGINT AS cpu, \
                   (sum(wall_ns) FILTER (NOT reentrant))::BIGINT AS inclusive_ns";
    let rows = duckdb(&desk, &format!("SELECT class || '.' || name AS label, {figures} FROM 'out.parquet' GROUP BY 1"));
    for figure in ["/calls", "/unwinds", "/partial", "/wall/exclusive_ns", "/wall/inclusive_ns"] {
        assert_totals(&column(&rows, figure.rsplit('/').next().unwrap()), &desk.totals(inputs, figure), figure);
    }
    assert_totals(&column(&rows, "cpu"), &desk.totals("android.trace", "/cpu/exclusive_ns"), "cpu");
}

#[test]
fn a_row_is_as_documented_and_as_query_has_it() {
    let desk = Desk::new();
    desk.convert("shop.trace", "parquet");
    let expected = json!({
        "trace": "shop.trace", "trace_start_unix_ns": null, "sampled": false, "complete": true, "thread_id": 1,
        "thread": "main", "call_id": 3, "parent_id": 2, "depth": 2, "class": "shop.Order", "name": "total",
        "signature": "(I)J", "start_ns": 3_000_003, "end_ns": 4_500_017, "wall_ns": 1_500_014, "self_wall_ns": 0,
        "cpu_ns": null, "self_cpu_ns": null, "unwind": false, "partial": false, "reentrant": true, "interpolated": false,
        "counted": false,
    });
    assert_eq!(
        duckdb(&desk, "SELECT to_json(c) AS row FROM 'out.parquet' c WHERE reentrant"),
        [json!({"row": expected})]
    );
    let manual = fs::read_to_string(callreel_testkit::repository().join("docs/converting.md")).unwrap();
    let in_sql = &desk.query("shop.trace", "SELECT * FROM calls WHERE reentrant")[0];
    for (key, value) in expected.as_object().unwrap() {
        assert_says(&manual, &format!("`{key}`"));
        let value = value.as_bool().map_or(value.clone(), |flag| u8::from(flag).into());
        assert!(in_sql.get(key).is_none_or(|found| *found == value), "{key} in {in_sql}");
    }
}

#[test]
fn many_row_groups_hold_every_call_once() {
    let desk = Desk::new();
    let mut busy = callreel_testkit::Recording::new(callreel_model::Clocks::Wall);
    busy.enter("a.A.main", 0);
    (0..600_000).for_each(|call| _ = busy.call("a.A.tick", 10 * call, 10 * call + 3));
    desk.save("busy.trace", busy.exit(6_000_000));
    desk.convert("busy.trace", "parquet");
    let sql = "SELECT count(DISTINCT call_id) AS calls, sum(self_wall_ns)::BIGINT AS ns, \
               (SELECT num_row_groups FROM parquet_file_metadata('out.parquet')) AS groups FROM 'out.parquet'";
    assert_eq!(duckdb(&desk, sql), [json!({"calls": 600_001, "ns": 6_000_000, "groups": 2})]);
}

/// The manual's fleet, in which a sampled trace must not be counted. Returns the rows that its query must give.
fn fleet(desk: &Desk) -> Vec<String> {
    fs::create_dir(desk.path("fleet")).unwrap();
    fs::copy(desk.path("android.trace"), desk.path("other.trace")).unwrap();
    desk.run("convert android.trace sampled.trace --to parquet --summed -o fleet/a.parquet").success();
    desk.run("convert other.trace --to parquet --summed -o fleet/b.parquet").success();
    let report = desk.report("android.trace other.trace");
    let rows = list(&report["methods"])[..10].iter().map(|row| {
        let [class, name, signature] = ["class", "name", "signature"].map(|key| text(&row[key]));
        let wall = &row["wall"];
        format!("{class}\t{name}\t{signature}\t2\t{}\t{}\t{}", row["calls"], wall["exclusive_ns"], wall["inclusive_ns"])
    });
    rows.collect()
}

/// The manual has a view for DuckDB, one for Spark, and the query for both.
fn fleet_query(view: usize) -> String {
    let blocks = documented_sql("converting.md");
    assert_eq!(blocks.len(), 3);
    format!("{}{}", blocks[view], blocks[2])
}

#[test]
fn the_manuals_fleet_query_runs_on_duckdb() {
    let desk = Desk::new();
    let expected = fleet(&desk);
    let cell = |cell: &Value| cell.as_str().map_or(cell.to_string(), str::to_owned);
    let line = |row: &Value| row.as_object().unwrap().values().map(cell).collect::<Vec<_>>().join("\t");
    assert_eq!(duckdb(&desk, &fleet_query(0)).iter().map(line).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "slow: starts Spark"]
fn the_manuals_fleet_query_runs_on_spark() {
    let desk = Desk::new();
    let expected = fleet(&desk);
    assert_eq!(spark(&desk, &fleet_query(1)).lines().collect::<Vec<_>>(), expected);
}
