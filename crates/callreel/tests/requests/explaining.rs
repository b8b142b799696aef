//! What `explain` says of a server that nobody has told it about.

use std::time::{Duration, Instant};

use callreel_analysis::units::duration;
use callreel_testkit::{Container, H2_IN_MEMORY};

use crate::support::{Folder, Start, assert_has, list, number, text};

#[test]
fn the_findings_name_the_slow_route_its_statement_both_locks_and_the_exceptions_and_no_idle_thread() {
    let start = Start::Attached(&["/jobs", "/reports/1", "/price", "/import", "/orders/1"]);
    let folder = Folder::record(Container::Tomcat, 21, H2_IN_MEMORY, start, |shop| {
        let end = Instant::now() + Duration::from_secs(3);
        shop.load(3, |client, number| match number {
            0 => (70..90).for_each(|customer| drop(client.get(&format!("/reports/{customer}")))),
            1 => ["/import", "/orders/2"].repeat(20).iter().for_each(|target| drop(client.get(target))),
            _ => {
                while Instant::now() < end {
                    client.get("/price");
                    std::thread::sleep(Duration::from_millis(20));
                }
            }
        });
    });
    let explanation = folder.json("explain", &[]);
    let findings = list(&explanation["findings"]);
    let said = |kind: &str| {
        let of_kind = findings.iter().filter(|finding| finding["kind"] == kind);
        of_kind.map(|finding| format!("{} {}\n", finding["message"], finding["details"])).collect::<String>()
    };
    assert_eq!(findings[0]["kind"], "requests");
    assert_has(&said("slow_request"), &["The slowest GET /reports/{id} took"]);
    assert_has(&said("query"), &["select ?, pg_sleep(?)"]);
    assert_has(&said("repeated_query"), &["Shop.order, under GET /orders/{id},", "8 times per call, 160 in all"]);
    assert_has(&said("lock"), &["Class<Shop>", "held by rates, asleep", "ReentrantLock", "held by stock, asleep"]);
    assert_has(&said("exceptions"), &["2,000 NumberFormatException from Shop.quantity"]);
    let all = folder.read("explain", &[]);
    for idle in ["Poller", "Acceptor", "TaskQueue", "serveUntilInputEnds", "Shop.main"] {
        assert!(!all.contains(idle), "{idle} is in:\n{all}");
    }
    let threads = folder.json("report", &["--view", "threads"]);
    let mains: Vec<_> = list(&threads["threads"]).iter().filter(|thread| thread["name"] == "main").collect();
    assert!(matches!(mains[..], [main] if number(&main["idle_ns"]) > 2_000_000_000), "{mains:?}");
    assert_eq!(all.matches("Idle time is left out").count(), 1);

    let locks = folder.json("report", &["--view", "locks"]);
    let holder = |lock: &serde_json::Value| text(&lock["holders"][0]["thread"]);
    let mut holders: Vec<_> = list(&locks["locks"])[..2].iter().map(holder).collect();
    holders.sort();
    assert_eq!(holders, ["rates", "stock"]);

    let waiting_ns = |flags: &[&str]| {
        let report = folder.json("report", flags);
        let rows = list(&report["methods"]).iter().filter(|row| text(&row["class"]).ends_with(".TaskQueue"));
        rows.map(|row| number(&row["wall"]["exclusive_ns"])).sum::<u64>()
    };
    assert!(waiting_ns(&["--idle"]) > waiting_ns(&[]) + 10_000_000_000, "ten workers mostly wait, for 3 s");
}

#[test]
fn an_outlier_is_found_beside_a_slower_route_and_a_request_has_its_own_time() {
    let start = Start::Launched(&["--include", "shop.Shop::sleepSeconds"]);
    let folder = Folder::record(Container::Jdk, 21, H2_IN_MEMORY, start, |shop| {
        let routes = [("nap", [800, 800, 1400, 800, 800]), ("doze", [2, 2, 2, 300, 2])];
        shop.load(2, |client, number| {
            let (route, times) = routes[number];
            times.into_iter().for_each(|ms| drop(client.get(&format!("/{route}/{ms}"))));
        });
    });
    assert_has(&folder.read("explain", &[]), &["The slowest GET /doze/{id} took"]);
    let explained = folder.json("explain", &["--slowest"]);
    assert!(number(&explained["slow"]["duration_ns"]) >= 700_000_000, "{explained}");
    let report = folder.json("report", &["--view", "requests"]);
    let took = duration(number(&report["requests"][0]["wall"]["max_ns"]));
    assert_has(
        &text(&explained["message"]),
        &[&format!("GET /nap/{{id}} took {took}"), "Its longest traced call took"],
    );
}
