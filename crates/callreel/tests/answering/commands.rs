//! Files, flags, exit statuses and escaping.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use callreel_model::Clocks;
use callreel_testkit::Recording;
use serde_json::json;

use crate::support::{Folder, assert_has, list};

const MS: u64 = 1_000_000;

/// `order` calls `query` some times, for 20 ms each, and then `pay` for `pay_ms`.
fn save(folder: &Folder, name: &str, [order, query, pay]: [&str; 3], queries: u64, pay_ms: u64) {
    let mut recording = Recording::new(Clocks::Wall);
    let end = queries * 20 * MS;
    recording.thread(1, "main").enter(order, 0);
    for start in (0..end).step_by(20 * MS as usize) {
        recording.call(query, start, start + 20 * MS);
    }
    recording.call(pay, end, end + pay_ms * MS).exit(end + pay_ms * MS).save(folder.path(), name);
}

const NAMES: [&str; 3] = ["shop.Api.order", "shop.Db.query", "shop.Bank.pay"];

fn two_versions() -> Folder {
    let folder = Folder::new();
    save(&folder, "old.trace", NAMES, 2, 200);
    save(&folder, "new.trace", NAMES, 40, 20);
    folder
}

#[test]
fn each_side_of_a_diff_takes_its_own_mapping() {
    let folder = Folder::new();
    save(&folder, "old.trace", ["a.a", "a.b", "a.c"], 2, 1);
    save(&folder, "new.trace", ["b.c", "b.a", "b.b"], 3, 1);
    for (side, class, [order, query, pay]) in [("old", "a", ["a", "b", "c"]), ("new", "b", ["c", "a", "b"])] {
        let methods = format!("    void order() -> {order}\n    void query() -> {query}\n    void pay() -> {pay}\n");
        folder.write(&format!("{side}.txt"), format!("shop.Api -> {class}:\n{methods}"));
    }
    let diff = folder.json("diff old.trace new.trace --old-mapping old.txt --new-mapping new.txt", 0);
    let rows: Vec<_> =
        list(&diff["methods"]).iter().map(|it| json!([it["name"], it["old_calls"], it["new_calls"]])).collect();
    assert_eq!((json!(rows), &diff["causes"][0]["caller"]), (json!([["query", 2, 3]]), &json!("shop.Api.order")));
}

#[test]
fn the_flame_graph_is_red_where_it_is_slower_and_blue_where_it_is_faster() {
    let folder = two_versions();
    let text = folder.run("diff old.trace new.trace --svg out.svg").success().stdout;
    assert_has(&text, "1. Calls from Api.order to Db.query went from 2 to 40. That adds 38 calls and 760 ms");
    let svg = folder.read("out.svg");
    let colour = |frame: &str| {
        let after = svg.split_once(frame).unwrap_or_else(|| panic!("no {frame} in {svg}")).1;
        let channels = after.split_once("fill=\"rgb(").unwrap().1.split_once(')').unwrap().0.split(',');
        channels.map(|channel| channel.parse().unwrap()).collect::<Vec<u8>>()
    };
    assert_eq!(colour("[+760 ms, 1900%] shop.Db.query (800,000,000 ns"), [255, 106, 106]);
    assert_eq!(colour("[-180 ms, 90%] shop.Bank.pay (20,000,000 ns"), [112, 137, 255]);
    assert_eq!(colour("<title>all ("), [215, 215, 215]);
    assert_has(&folder.run("diff old.trace new.trace --svg old.trace").exits_with(2).stderr, "would overwrite");
}

#[test]
fn check_exits_by_its_verdict_in_every_form() {
    let folder = two_versions();
    assert_has(&folder.run("check shop.calls old.trace").exits_with(2).stderr, "add --update");
    assert_has(&folder.run("check old.trace new.trace --update").exits_with(2).stderr, "is not a baseline");
    folder.run("check shop.calls old.trace --update").success();
    assert_has(&folder.run("check shop.calls old.trace").success().stdout, "Passed. There are 4 calls");
    assert_eq!(folder.json("check shop.calls new.trace", 1)["verdict"], "regression");
    let markdown = folder.run("check shop.calls new.trace --markdown").exits_with(1).stdout;
    assert_has(&markdown, "### callreel check: Regression\n");
    assert_has(&markdown, "\n- Calls from `Api.order` to `Db.query` went from 2 to 40.\n");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let unread = folder.command("check shop.calls new.trace").stdout(writer).stderr(Stdio::null()).status().unwrap();
    assert_eq!(unread.code(), Some(1));

    let whole = fs::read(folder.path().join("new.trace")).unwrap();
    let baseline = folder.read("shop.calls");
    folder.write("cut.trace", &whole[..whole.len() - 20]);
    assert_has(
        &folder.run("check shop.calls old.trace cut.trace --update").exits_with(3).stdout,
        "cut.trace: The file is cut",
    );
    assert_eq!(folder.read("shop.calls"), baseline);

    folder.write("shop.calls", format!("{baseline}at most 3 Db::query per Api::ordr\n"));
    assert_has(&folder.run("check shop.calls old.trace").exits_with(2).stdout, "No call matches Api::ordr");
    folder.write("shop.calls", format!("{baseline}at most 3 Db::query per Api::order\n"));
    assert_has(&folder.run("check shop.calls new.trace --update").exits_with(1).stdout, "Line 8, at most 3 Db::query");
}

#[test]
fn a_baseline_saved_on_windows_is_read_and_a_conflict_gets_its_line() {
    let folder = two_versions();
    folder.run("check shop.calls old.trace --update").success();
    let text = format!("\u{FEFF}{}", folder.read("shop.calls").replace('\n', "\r\n"));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        folder.write("shop.calls", bytes);
        folder.run("check shop.calls old.trace").success();
        folder.run("check shop.calls new.trace").exits_with(1);
    }
    let conflicted = text.replace("shop.Api::order -> shop.Db", "<<<<<<< HEAD\r\nshop.Api::order -> shop.Db");
    folder.write("shop.calls", &conflicted);
    assert_has(
        &folder.run("check shop.calls old.trace --update").exits_with(2).stderr,
        "shop.calls: line 10: this is a merge conflict",
    );
    assert_eq!(folder.read("shop.calls"), conflicted);
}

#[test]
fn a_comment_in_another_encoding_is_passed_over_but_never_garbled() {
    let folder = two_versions();
    let baseline = b"callreel baseline 1\nat most 3 Db::query # caf\xe9\n";
    folder.write("shop.calls", baseline);
    folder.run("check shop.calls old.trace").success();
    assert_has(&folder.run("check shop.calls old.trace --update").exits_with(2).stderr, "line 2: this is not UTF-8");
    assert_eq!(fs::read(folder.path().join("shop.calls")).unwrap(), baseline);
    folder.write("shop.calls", b"callreel baseline 1\nat most 0 Db::caf\xe9\n");
    assert_has(&folder.run("check shop.calls old.trace").exits_with(2).stderr, "line 2: this is not UTF-8");
}

#[test]
fn an_update_replaces_the_file_in_one_step_and_keeps_its_link_and_mode() {
    let folder = two_versions();
    folder.run("check real.calls old.trace --update").success();
    let (real, before) = (folder.path().join("real.calls"), folder.read("real.calls"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.calls", folder.path().join("link.calls")).unwrap();
    let mut opened_before = File::open(&real).unwrap();
    let mut still_there = String::new();
    folder.run("check link.calls new.trace --update").success();
    opened_before.read_to_string(&mut still_there).unwrap();
    assert_eq!(still_there, before, "the old file was written over");
    assert_eq!(folder.read("real.calls"), before.replace("query 2", "query 40"));
    assert_eq!(
        (real.metadata().unwrap().permissions().mode() & 0o777, fs::read_dir(folder.path()).unwrap().count()),
        (0o640, 4)
    );
}

#[test]
fn a_folder_is_one_run_and_files_are_several() {
    let folder = two_versions();
    fs::create_dir(folder.path().join("run")).unwrap();
    save(&folder, "run/tests.1.trace", NAMES, 2, 1);
    save(&folder, "run/tests.2.trace", NAMES, 40, 1);
    Recording::counting().save(folder.path(), "run/tests.trace");
    folder.run("check summed.calls run --update").success();
    assert_has(&folder.read("summed.calls"), "shop.Db::query 42\n");
    assert_has(
        &folder.run("check ranged.calls old.trace new.trace --update").success().stdout,
        "Db.query from Api.order: 2 to 40",
    );
    assert_has(&folder.read("ranged.calls"), "shop.Db::query 2..40\n");
    assert_has(&folder.run("check summed.calls run/tests.trace").exits_with(3).stdout, "It has no calls");
}

#[test]
fn names_stay_text_in_every_output() {
    let folder = Folder::new();
    let names = ["a.\u{1b}[2J<b>.x\u{202e}", "a.B.query\n# @all `y`", "a.B.<script>"];
    save(&folder, "old.trace", names, 2, 1);
    save(&folder, "new.trace", names, 40, 100);
    folder.run("check a.calls old.trace --update").success();
    for command in [
        "explain new.trace",
        "explain new.trace --slowest **",
        "diff old.trace new.trace --svg a.svg",
        "check a.calls new.trace",
    ] {
        for form in ["", "--json"] {
            let stdout = folder.run(&format!("{command} {form}")).stdout;
            assert!(
                stdout.contains("[2J") && !stdout.contains(['\u{1b}', '\u{202e}']) && !stdout.contains("\n#"),
                "{stdout}"
            );
        }
    }
    assert_has(
        &folder.run("check a.calls new.trace --markdown").stdout,
        "`\\u{1b}[2J<b>.x\\u{202e}` to `B.query` `#` `@all` `` `y` ``",
    );
    assert!(!folder.read("a.svg").contains("<b>"));
}
