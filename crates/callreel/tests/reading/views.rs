//! The views, filters and orders of `report`, on calls few enough to check by eye.

use std::path::PathBuf;

use callreel_model::note::{Note, Settings, Span, Timing, Wait, WaitKind};
use callreel_model::{Clocks, ThreadId};
use callreel_testkit::{Recording, run, shared};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use unicode_width::UnicodeWidthStr;

use crate::support::*;

/// ```text
/// main    order 0-1000 ( find 100-400 ( query 200-380, asleep for 100 ), find! 500-900 ( find! 600-700 ) )
/// worker  query 0-50
/// ```
fn shop(clocks: Clocks) -> (TempDir, PathBuf) {
    let settings = Settings { timing: Timing::Exact, stamped_event_ps: 10_000, ..Settings::default() };
    let mut recording = Recording::with_settings(clocks, settings);
    recording.block_events = 3;
    recording.thread(1, "main").enter("shop.Api.order", 0).enter("shop.db.Dao.find(I)V", 100);
    recording.call("shop.db.Db.query", 200, 380).exit(400).enter("shop.db.Dao.find(I)V", 500);
    recording.enter("shop.db.Dao.find(I)V", 600).unwind(700).unwind(900).exit(1000);
    recording.thread(2, "worker").call("shop.db.Db.query", 0, 50);
    let span = Span { start_ns: 250, duration_ns: 100 };
    let method = Some(recording.method("shop.db.Db.query"));
    let folder = tempdir().unwrap();
    let path = recording
        .note(Note::from(Wait {
            thread: ThreadId(1),
            kind: WaitKind::Sleep,
            span,
            method,
            stack: None,
            awaits: Default::default(),
        }))
        .save(folder.path(), "shop");
    (folder, path)
}

/// Each row's values at the given paths, as one line.
fn lines(rows: &Value, paths: &[&str]) -> Vec<String> {
    let cell = |row: &Value, path: &str| row.pointer(path).unwrap_or(&Value::Null).to_string().replace('"', "");
    list(rows).iter().map(|row| paths.iter().map(|path| cell(row, path)).collect::<Vec<_>>().join(" ")).collect()
}

/// Name, calls, total and self time of each method.
fn methods(options: &[&str]) -> Vec<String> {
    let (_folder, path) = shop(Clocks::Dual);
    lines(
        &json(&[&["report"], options].concat(), &path)["methods"],
        &["/name", "/calls", "/wall/inclusive_ns", "/wall/exclusive_ns"],
    )
}

fn table(options: &[&str]) -> String {
    let (_folder, path) = shop(Clocks::Wall);
    text(&[&["report"], options].concat(), &path).split_once("\n\n").unwrap().1.to_owned()
}

#[test]
fn methods_as_text_show_the_spread_of_calls_and_what_was_waiting() {
    let expected = "  self     %    total  calls      min   median      p99      max   self waited  method
520 ns  49.5   700 ns      3   100 ns   302 ns   400 ns   400 ns                shop.db.Dao.find(int)
300 ns  28.6  1.00 µs      1  1.00 µs  1.00 µs  1.00 µs  1.00 µs                shop.Api.order()
230 ns  21.9   230 ns      2    50 ns    50 ns   180 ns   180 ns  sleep 100 ns  shop.db.Db.query()
Threads spent 100 ns asleep in these calls.
";
    assert_eq!(table(&["--per-call"]), expected);
}

#[test]
fn the_tree_keeps_the_heaviest_paths_under_their_callers() {
    let expected = "  total     %    self  calls  method
1.00 µs  95.2  300 ns      1  shop.Api.order()
 700 ns  66.7  420 ns      2    shop.db.Dao.find(int)
 180 ns  17.1  180 ns      1      shop.db.Db.query()

Not shown: 2 more call paths (--top all).
";
    assert_eq!(table(&["--view", "tree", "--top", "3"]), expected);
    let (_folder, path) = shop(Clocks::Wall);
    let rows = lines(&json(&["report", "--view", "tree"], &path)["tree"], &["/id", "/parent", "/name"]);
    assert_eq!(rows, ["0 null order", "1 0 find", "2 1 query", "3 1 find", "4 null query"]);
}

#[test]
fn callers_shows_the_focus_between_its_callers_and_callees() {
    let expected = " total    self  calls  method
700 ns  520 ns      3  shop.db.Dao.find(int)
700 ns  420 ns      2    from shop.Api.order()
100 ns  100 ns      1    from shop.db.Dao.find(int)
180 ns  180 ns      1    calls shop.db.Db.query()
100 ns  100 ns      1    calls shop.db.Dao.find(int)
";
    assert_eq!(table(&["--view", "callers", "--focus", "**::find"]), expected);
}

#[test]
fn threads_and_exceptions_have_both_clocks() {
    let (_folder, path) = shop(Clocks::Dual);
    let paths = ["/name", "/calls", "/unwinds", "/wall/inclusive_ns", "/cpu/inclusive_ns"];
    let threads = &json(&["report", "--view", "threads"], &path)["threads"];
    assert_eq!(lines(threads, &paths), ["main 5 2 1000 500", "worker 1 0 50 25"]);
    assert_eq!(lines(threads, &["/max_depth", "/waits/sleep"]), ["3 100", "1 null"]);
    assert_eq!(lines(&json(&["report", "--view", "exceptions"], &path)["exceptions"], &paths), ["find 3 2 400 200"]);
}

#[test]
fn filters_choose_threads_methods_and_times() {
    assert_eq!(methods(&[]), ["find 3 700 520", "order 1 1000 300", "query 2 230 230"]);
    assert_eq!([methods(&["--thread", "worker"]), methods(&["--thread", "2"])], [["query 1 50 50"], ["query 1 50 50"]]);
    assert_eq!(methods(&["--focus", "shop.db.Dao"]), ["find 3 700 520", "query 1 180 180"]);
    assert_eq!(methods(&["--hide", "**::find"]), ["order 1 1000 820", "query 2 230 230"]);
    assert_eq!(methods(&["--from", "400ns", "--until", "0.65us"]), ["find 2 150 150", "order 1 250 100"]);
    assert_eq!(
        methods(&["--compensate", "--thread", "main"]),
        ["find 3 640 470", "order 1 910 270", "query 1 170 170"]
    );
    let (_folder, path) = shop(Clocks::Dual);
    let clipped = json(&["report", "--from", "300ns", "--clock", "cpu"], &path);
    assert_eq!(lines(&clipped["methods"], &["/name", "/partial", "/wall", "/cpu/inclusive_ns"])[1], "order 1 null 350");
    assert_eq!(notes(&json(&["report", "--thread", "mai", "--hide", "shop.Ap"], &path), "warning").len(), 2);
}

#[test]
fn waits_follow_the_filters() {
    let (_folder, path) = shop(Clocks::Wall);
    let waits = |options: &[&str]| {
        let rows = lines(&json(&[&["report"], options].concat(), &path)["methods"], &["/name", "/waits/sleep"]);
        rows.into_iter().filter(|row| !row.ends_with("null")).collect::<Vec<_>>()
    };
    assert_eq!([waits(&[]), waits(&["--until", "280ns"])], [["query 100"], ["query 30"]]);
    assert_eq!(
        [waits(&["--hide", "shop.db.Db"]), waits(&["--hide", "shop.db.*", "--compensate"])],
        [["find 100"], ["order 100"]]
    );
    assert!(waits(&["--thread", "worker"]).is_empty());
}

#[test]
fn groups_count_nested_calls_once_and_rows_can_be_sorted() {
    let (_folder, path) = shop(Clocks::Wall);
    let groups =
        |by| lines(&json(&["report", "--group", by], &path)["methods"], &["/class", "/calls", "/wall/inclusive_ns"]);
    assert_eq!(groups("package"), ["shop.db 5 750", "shop 1 1000"]);
    assert_eq!(groups("class"), ["shop.db.Dao 3 700", "shop.Api 1 1000", "shop.db.Db 2 230"]);
    let order = |key| methods(&["--sort", key]).iter().map(|row| &row[..1]).collect::<String>();
    assert_eq!(["total", "calls", "min", "cpu-self", "name"].map(order), ["ofq", "fqo", "ofq", "foq", "ofq"]);
    assert_eq!(methods(&["--top", "1"]).len(), 1);
}

#[test]
fn requests_that_cannot_be_met_are_refused() {
    let (_folder, wall) = shop(Clocks::Wall);
    let (_other, cpu) = shop(Clocks::Cpu);
    for (options, reason) in [
        (&["--clock", "cpu"][..], "no cpu clock"),
        (&["--sort", "cpu-self"], "no CPU time"),
        (&["--from", "2s", "--until", "1s"], "earlier than"),
        (&["--from", "2"], "a unit"),
        (&["--view", "tree", "--sort", "p99"], "only --view methods"),
        (&[cpu.to_str().unwrap()], "no clock in common"),
    ] {
        let refusal = run(&mut callreel(&[&["report"], options].concat(), &wall)).exits_with(2).stderr;
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn many_files_are_merged_by_name_whatever_their_ids() {
    let (folder, first) = shop(Clocks::Dual);
    let mut other = Recording::new(Clocks::Wall);
    other.call("shop.db.Db.query", 0, 7000).call("shop.db.Db.query", 7000, 7060).call("shop.New.only", 8000, 8001);
    let second = save(&folder, "cut", other.bytes_without_summary());
    let report = json(&["report", first.to_str().unwrap(), first.to_str().unwrap()], &second);
    let paths = ["/name", "/calls", "/wall/inclusive_ns", "/wall/median_ns", "/wall/max_ns", "/cpu"];
    assert_eq!(lines(&report["methods"], &paths)[0], "query 6 7520 60 7000 null");
    assert_eq!((list(&report["methods"]).len(), &report["trace"]["events"]), (4, &json!(30)));
    assert_eq!((&report["trace"]["complete"], &notes(&report, "cut")[0]["file"]), (&json!(false), &json!(second)));
}

#[test]
fn text_of_real_traces_fits_the_terminal() {
    let path = shared("traces/perflib-char_2_bytes.trace");
    for (view, columns) in
        ["methods", "tree", "callers", "threads"].into_iter().flat_map(|view| [(view, 60), (view, 80), (view, 120)])
    {
        let shown =
            run(callreel(&["report", "--view", view], &path).env("COLUMNS", columns.to_string())).success().stdout;
        let table = shown.split_once("\n\n").unwrap().1;
        assert!(table.lines().all(|line| line.width() <= columns), "{columns}:\n{table}");
    }
}

#[test]
fn bottom_up_puts_each_method_above_its_callers_and_counts_a_recursion_once() {
    let (_folder, path) = shop(Clocks::Wall);
    let rows = |options: &[&str]| {
        let report = json(&[&["report", "--view", "bottom-up"], options].concat(), &path);
        lines(
            &report["bottom_up"],
            &["/parent", "/depth", "/name", "/calls", "/wall/exclusive_ns", "/wall/inclusive_ns"],
        )
    };
    let all = [
        "null 0 find 3 520 700",
        "0 1 order 2 420 700",
        "0 1 find 1 100 0",
        "2 2 order 1 100 0",
        "null 0 order 1 300 1000",
        "null 0 query 2 230 230",
        "5 1 find 1 180 180",
        "6 2 order 1 180 180",
    ];
    assert_eq!(rows(&[]), all);
    assert_eq!(rows(&["--top", "3"]), [all[0], all[4], all[5]]);
    let text = table(&["--view", "bottom-up", "--top", "4"]);
    assert!(text.contains("420 ns  40.0   700 ns      2    shop.Api.order()"), "{text}");
    assert!(text.contains("Not shown: lighter methods and further callers (--top N)."), "{text}");
}

/// `main` calls 40 filters of a server, one inside the other, then 70 methods of its own, and at last a counted one.
fn behind_a_framework() -> (TempDir, PathBuf) {
    let mut it = Recording::auto(Clocks::Wall);
    let filters = (0..40).map(|number| format!("org.apache.catalina.core.Filter{number}.doFilter"));
    let stack: Vec<_> = ["app.Main.main".to_owned()]
        .into_iter()
        .chain(filters)
        .chain((0..70).map(|number| format!("app.Own.step{number}")))
        .collect();
    for (depth, method) in (0..).zip(&stack) {
        // One filter has work of its own.
        it.enter(method, depth + if depth > 20 { 20_000_000 } else { 0 });
    }
    let sampled: Vec<_> = stack.iter().map(String::as_str).chain(["app.Own.hot"]).collect();
    it.counted("app.Own.hot", 0, 100_000_000, 5000, 0).samples(&sampled, 30_000_000, 90_000_000, 5_000_000);
    stack.iter().for_each(|_| _ = it.exit(100_000_000));
    let folder = tempfile::tempdir().unwrap();
    let path = it.save(folder.path(), "deep.trace");
    (folder, path)
}

#[test]
fn a_deep_tree_keeps_callees_to_the_right_and_folds_a_frameworks_run() {
    let (_folder, path) = behind_a_framework();
    let names_at = |flags: &[&str]| {
        let shown = run(callreel(&[&["report", "--view", "tree"], flags].concat(), &path).env("COLUMNS", "100"))
            .success()
            .stdout;
        let rows =
            shown.lines().skip_while(|line| !line.ends_with("method")).skip(1).take_while(|line| !line.is_empty());
        let name = |row: &str| {
            let row = row.replace('*', " ");
            let at = row.rfind("  ").unwrap() + 2;
            (row[..at].chars().count(), row[at..].to_owned())
        };
        let (columns, names): (Vec<_>, Vec<_>) = rows.map(name).unzip();
        assert!(columns.is_sorted_by(|caller, callee| caller < callee), "{shown}");
        names
    };
    let folded = names_at(&[]);
    let expected = ["app.Main.main()", "… 19 frames in org.apache.catalina"];
    assert_eq!((folded.len(), &folded[..2]), (60, &expected.map(String::from)[..]));
    assert!(
        folded[2].contains("Filter19.") && folded[3].starts_with("… 20 frames") && folded[4].contains("step0"),
        "{folded:?}"
    );
    assert_eq!(names_at(&["--top", "all"]).len(), 112);
}

#[test]
fn calls_that_were_under_way_and_timing_that_lost_nothing_get_no_caveat() {
    let mut attached = Recording::new(Clocks::Wall);
    attached.supplied_entry("a.Server.run", 0).call("a.Api.order", 10, 20).supplied_exit(30);
    let folder = tempfile::tempdir().unwrap();
    let path = attached.save(folder.path(), "attached.trace");
    for command in [&["report"][..], &["explain"], &["report", "--csv"]] {
        let printed = run(&mut callreel(command, &path)).success();
        assert!(!printed.stdout.contains("\n! ") && printed.stderr.is_empty(), "{}{}", printed.stdout, printed.stderr);
    }
    assert!(text(&["info"], &path).contains("1 call began before recording did"));
}
