//! Every reader knows of labels and values.

use std::fs;

use callreel_testkit::{Container, H2_IN_MEMORY, holds_text, run, viewer_scenario};
use serde_json::json;

use crate::support::{CALLREEL, Folder, Start, TRACE, list, number, text};

const ORDERS: &str = "GET /orders/{id}";

fn record() -> Folder {
    let flags = ["--mode", "trace", "--include", "shop.**", "--watch", "shop.Shop::order if arg0 > 2"];
    Folder::record(Container::Tomcat, 21, H2_IN_MEMORY, Start::Launched(&flags), |shop| {
        let mut client = shop.client();
        for target in ["/orders/1", "/orders/2", "/orders/3", "/items/4", "/import", "/jobs", "/price", "/price"] {
            client.get(target);
            // A job takes a moment to start, and then holds its lock for 0.2 s.
            std::thread::sleep(std::time::Duration::from_millis(if target == "/jobs" { 50 } else { 0 }));
        }
    })
}

#[test]
fn filters_tables_and_exports_have_them() {
    let folder = record();
    let calls_of = |label: &str| {
        let report = folder.json("report", &["--label", label]);
        let calls =
            |name: &str| list(&report["methods"]).iter().find(|row| row["name"] == name).map(|row| &row["calls"]);
        ["order", "price", "item"].map(|name| calls(name).map_or(0, number))
    };
    assert_eq!([ORDERS, "GET /i*", "nothing"].map(calls_of), [[3, 24, 0], [0, 0, 1], [0, 0, 0]]);

    let watched = folder.json("calls", &["--watched"]);
    let [call] = list(&watched["calls"]) else { panic!("{watched}") };
    assert_eq!(call["labels"], json!({"http": ORDERS}));
    assert_eq!(call["arguments"], json!([{"name": "arg0", "value": 3}]));
    assert_eq!(call["result"], "[3, 4, 5, 6, 0, 1, 2, 3]");

    let query = |sql: &str| folder.read("query", &[sql, "--csv"]).lines().skip(1).collect::<Vec<_>>().join(" ");
    assert_eq!(query(&format!("select count(*) from labels where kind = 'sql' and request = '{ORDERS}'")), "27");
    let joined = "select c.name, v.value from \"values\" v join calls c using (thread_id, call_id) where position = 0";
    assert_eq!(query(joined), "\"order\",3");
    assert_eq!(query("select sum(count) from thrown where site = 'shop.Shop.quantity'"), "100");
    assert_eq!(query("select holder from waits where lock like '%<shop.Shop>%'"), "\"rates\"");

    for format in ["perfetto", "art5"] {
        folder.read("convert", &["--to", format, "-o", format]);
        assert!([ORDERS, "[3, 4, 5, 6"].iter().all(|text| holds_text(&folder.path(format), text)), "{format}");
    }
    let requests = folder.requests();
    fs::rename(folder.path("art5"), folder.path(TRACE)).unwrap();
    assert_eq!(folder.requests(), requests);
    assert_eq!(text(&folder.json("calls", &["--watched"])["calls"][0]["name"]), "order");
}

#[test]
fn the_viewers_tabs_lead_to_the_timeline_where_a_call_shows_what_it_carries() {
    let folder = record();
    run(viewer_scenario(CALLREEL, folder.0.path(), "labels").arg(TRACE)).success();
}
