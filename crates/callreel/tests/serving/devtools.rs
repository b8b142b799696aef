//! The real Dart DevTools, in Chromium, on a running JVM. It leaves screenshots in `target/tmp/devtools`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use callreel_testkit::{Running, playwright, repository};

use crate::beside_dart::{dart, url_after};
use crate::live::Market;
use crate::support::*;

/// What the browser showed at this step. `act` runs before it goes on.
fn step(browser: &mut Running, name: &str, act: impl FnOnce()) -> String {
    let printed = browser.wait_for_stdout(&format!("\n== {name}\n"));
    act();
    browser.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    printed.rsplit("\n== ").nth(1).unwrap().to_owned()
}

#[track_caller]
fn row<'a>(shown: &'a str, words: &str) -> &'a str {
    shown.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("{words} is not in\n{shown}"))
}

#[test]
#[ignore = "slow: DevTools draws with no graphics card"]
fn devtools_shows_methods_traces_a_ticked_class_and_draws_the_timeline() {
    let mut market = Market::start(21);
    let server = market.serve(&[]);
    let mut command = dart(server.folder.path());
    command.args(["devtools", "--no-launch-browser", "--print-dtd", "--host", "127.0.0.1", "--port", "0"]);
    let mut devtools = Running::start(&mut command, PATIENCE);
    let printed = devtools.wait_for_stdout("Hit ctrl-c");
    let daemon = printed.split_whitespace().find(|word| word.starts_with("ws://")).unwrap();

    let screenshots = Path::new(env!("CARGO_TARGET_TMPDIR")).join("devtools");
    fs::create_dir_all(&screenshots).unwrap();
    let mut node = playwright();
    node.arg(repository().join("crates/callreel/tests/serving/browser/drive.cjs"));
    node.args([url_after("Serving DevTools", &printed), &websocket_url(&server.url), daemon]);
    let mut browser = Running::start(node.current_dir(screenshots).stdin(Stdio::piped()), PATIENCE);

    step(&mut browser, "recording", || market.order("trade 800"));
    let table = step(&mut browser, "profiled", || ());
    let traded = row(&table, "Market.trade - ");
    let ms: f64 = traded.split(" ms").next().unwrap().rsplit([' ', '"']).next().unwrap().parse().unwrap();
    assert!((600.0..1000.0).contains(&ms) && traded.contains("package:com.acme/Market.java"), "{traded}");

    let (mut client, id) = (server.connect(), server.connect().class("com.acme.Market$Order")["id"].take());
    let profile = step(&mut browser, "ticked", || {
        while client.object(&id)["traceAllocations"] == false {}
        market.order("place 321");
    });
    row(&profile, "byte[]");
    let tree = step(&mut browser, "traced", || ());
    assert!(row(&tree, "Market.place").contains("321") && row(&tree, "P Market$Order").contains("321"), "{tree}");

    let slice = step(&mut browser, "drawn", || ());
    assert!(slice.contains("Market.trade") && slice.contains("Duration"), "{slice}");
    browser.finish().success();
}
