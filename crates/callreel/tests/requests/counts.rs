//! Requests and statements are counted exactly under load, and each statement belongs to its request.

use std::collections::BTreeMap;

use callreel_testkit::{Container, H2_IN_MEMORY, Postgres};

use crate::support::{Folder, Start};

const CLIENTS: u64 = 8;
const ROUNDS: u64 = 25;
const TARGETS: &[&str] = &["/items/1", "/orders/1", "/restock"];

fn counts_are_exact(container: Container, jdk: u32, database: &str, start: Start) {
    let has_spring = container == Container::Jetty;
    let folder = Folder::record(container, jdk, database, start, |shop| {
        shop.load(CLIENTS as usize, |client, number| {
            for round in 0..ROUNDS {
                client.get(&format!("/items/{round}?page={number}"));
                assert_eq!(client.get(&format!("/orders/{}", round + number as u64)).split(',').count(), 8);
                assert_eq!(client.get("/restock"), "updated 5");
                has_spring.then(|| client.get(["/spring/shelves/garden", "/spring/shelves/tools"][number % 2]));
            }
        });
    });
    let mut statements = vec![
        ("GET /items/{id}", "select price, note from items where id = ?", 1),
        ("GET /orders/{id}", "select id from items where customer = ?", 1),
        ("GET /orders/{id}", "select price from items where id = ?", 8),
        ("GET /restock", "update items set price = price where id = ?", 1),
    ];
    statements.extend(has_spring.then_some(("GET /shelves/{shelf}", statements[0].1, 1)));
    let each = CLIENTS * ROUNDS;
    let mut requests = BTreeMap::new();
    for (request, _, times) in &statements {
        requests.entry(request.to_string()).or_insert((each, 0)).1 += times * each;
    }
    assert_eq!(folder.requests(), requests);
    let expected =
        statements.iter().map(|(request, sql, times)| ((request.to_string(), sql.to_string()), times * each));
    assert_eq!(folder.statements(), expected.collect());
}

#[test]
fn tomcat_with_h2() {
    counts_are_exact(Container::Tomcat, 25, H2_IN_MEMORY, Start::Launched(&[]));
}

#[test]
fn tomcat_with_postgresql_after_an_attach() {
    counts_are_exact(Container::Tomcat, 17, &Postgres::start().url, Start::Attached(TARGETS));
}

#[test]
fn jetty_and_spring_with_h2_after_an_attach() {
    counts_are_exact(Container::Jetty, 11, H2_IN_MEMORY, Start::Attached(&["/spring/shelves/a", "/orders/1"]));
}

#[test]
fn jetty_and_spring_with_postgresql_when_only_counting() {
    counts_are_exact(Container::Jetty, 21, &Postgres::start().url, Start::Launched(&["--mode", "count"]));
}

#[test]
fn the_jdks_server_with_libraries_that_are_not_included() {
    let flags = ["--mode", "trace", "--include", "shop.**"];
    counts_are_exact(Container::Jdk, 8, &Postgres::start().url, Start::Launched(&flags));
}

#[test]
fn there_are_none_with_no_labels() {
    let start = Start::Launched(&["--no-labels", "--include", "shop.**"]);
    let folder = Folder::record(Container::Jdk, 21, H2_IN_MEMORY, start, |shop| drop(shop.client().get("/orders/1")));
    assert_eq!(folder.json("report", &["--view", "sql"])["sql"], serde_json::json!([]));
    assert_eq!(folder.requests(), BTreeMap::new());
}
