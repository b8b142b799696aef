//! The real Dart DevTools, in Chromium, on a running JVM and on a file. It leaves screenshots in `target/tmp/devtools`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use callreel_testkit::{Jdk, Leaky, Running, playwright, repository};

use crate::beside_dart::{dart, url_after};
use crate::live::{Market, ORDER};
use crate::support::*;
use crate::till::{self, Till};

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

/// DevTools' own server, and the browser in which a scenario of `drive.cjs` uses it.
fn open(scenario: &str, name: &str, server: &Server) -> (Running, Running) {
    let mut command = dart(server.folder.path());
    command.args(["devtools", "--no-launch-browser", "--print-dtd", "--host", "127.0.0.1", "--port", "0"]);
    let mut devtools = Running::start(&mut command, PATIENCE);
    let printed = devtools.wait_for_stdout("Hit ctrl-c");
    let daemon = printed.split_whitespace().find(|word| word.starts_with("ws://")).unwrap();

    let screenshots = Path::new(env!("CARGO_TARGET_TMPDIR")).join("devtools").join(name);
    fs::create_dir_all(&screenshots).unwrap();
    let mut node = playwright();
    node.arg(repository().join("crates/callreel/tests/serving/browser/drive.cjs"));
    node.args([scenario, url_after("Serving DevTools", &printed), &websocket_url(&server.url), daemon]);
    (devtools, Running::start(node.current_dir(screenshots).stdin(Stdio::piped()), PATIENCE))
}

/// `order` makes the program work, if it is running. `heap_row` is a class that the memory profile must show.
fn shows_methods_traces_a_ticked_class_and_draws_the_timeline(
    name: &str,
    server: &Server,
    mut order: impl FnMut(&str),
    heap_row: &str,
) {
    let (_devtools, mut browser) = open("profile", name, server);
    step(&mut browser, "recording", || order("trade 800"));
    let table = step(&mut browser, "profiled", || ());
    let traded = row(&table, "Market.trade - ");
    let ms: f64 = traded.split(" ms").next().unwrap().rsplit([' ', '"']).next().unwrap().parse().unwrap();
    assert!((600.0..1000.0).contains(&ms) && traded.contains("package:com.acme/Market.java"), "{traded}");

    let mut client = server.connect();
    let id = server.connect().class(ORDER)["id"].take();
    let profile = step(&mut browser, "ticked", || {
        wait_until(|| client.object(&id)["traceAllocations"] == true);
        order("place 321");
    });
    row(&profile, heap_row);
    let tree = step(&mut browser, "traced", || ());
    assert!(row(&tree, "Market.place").contains("321") && row(&tree, "P Market$Order").contains("321"), "{tree}");

    let slice = step(&mut browser, "drawn", || ());
    assert!(slice.contains("Market.trade") && slice.contains("Duration"), "{slice}");
    browser.finish().success();
}

#[test]
#[ignore = "slow: DevTools draws with no graphics card"]
fn devtools_works_on_a_running_jvm() {
    let mut market = Market::start(21);
    let server = market.serve(&[]);
    shows_methods_traces_a_ticked_class_and_draws_the_timeline("jvm", &server, |words| market.order(words), "byte[]");
}

#[test]
#[ignore = "slow: DevTools draws with no graphics card"]
fn devtools_works_on_a_file() {
    let mut market = Market::start(21);
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    market.ctl(&["start", "--mode", "sample", "--clock", "dual", "--alloc", ORDER, "-o", path]);
    ["trade 800", "place 321"].into_iter().for_each(|words| market.order(words));
    market.ctl(&["stop"]);
    shows_methods_traces_a_ticked_class_and_draws_the_timeline("file", &Server::start(&[path]), |_| (), "Order 321");
}

#[test]
#[ignore = "slow: DevTools draws with no graphics card"]
fn devtools_shows_the_objects_that_were_made_between_two_snapshots() {
    let mut leaky = Leaky::start(&mut Jdk::new(21).command("java"));
    leaky.order("list 50");
    let server = Server::start(&["--pid", &leaky.pid()]);
    let (_devtools, mut browser) = open("snapshots", "snapshots", &server);
    step(&mut browser, "first", || ["list 321", "churn 1000"].into_iter().for_each(|words| leaky.order(words)));
    let table = step(&mut browser, "compared", || ());
    // The columns are new, released, their difference, and persisted.
    row(&table, "P Leaky$Item 321 0 +321 50 ");
    browser.finish().success();
}

#[test]
#[ignore = "slow: DevTools draws with no graphics card"]
fn devtools_stops_a_thread_at_a_line_and_reads_its_variables() {
    let mut till = Till::start(21, "-g");
    let server = Server::start(&["--pid", &till.pid(), "--debug", "--sources", till::sources().to_str().unwrap()]);
    let (_devtools, mut browser) = open("debugger", "debugger", &server);
    let mut sale = String::new();
    let source = step(&mut browser, "set", || sale = till.begin("front 1"));
    assert_eq!(till::line("LOOP"), 32, "drive.cjs clicks on that line");
    row(&source, "result += (long) (price * 100);");
    let stopped = step(&mut browser, "stopped", || ());
    for words in ["Till.sell Till.java:32", "count: 1", "price: 2.5", "password: <redacted>"] {
        row(&stopped, words);
    }
    let console = step(&mut browser, "evaluated", || assert!(!till.is_done(&sale)));
    row(&console, "'front'");
    step(&mut browser, "resumed", || drop(till.jvm.wait_for_stdout(&sale)));
    browser.finish().success();
    till.finish();
}
