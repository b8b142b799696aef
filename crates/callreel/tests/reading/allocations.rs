//! `report --view allocations`, on files whose notes are known.

use std::path::Path;

use callreel_model::note::{Allocation, Note, Stack};
use callreel_model::{Clocks, MethodId, ThreadId};
use callreel_testkit::Recording;
use serde_json::json;
use tempfile::tempdir;

use crate::support::*;

const VIEW: [&str; 3] = ["report", "--view", "allocations"];

/// Each row as `class count bytes stack`, with a tilde before an estimate.
fn rows(flags: &str, file: &Path) -> Vec<String> {
    let report = json(&[&VIEW[..], &flags.split_whitespace().collect::<Vec<_>>()].concat(), file);
    let rows = list(&report["allocations"]).iter().map(|row| {
        let stack: Vec<_> = list(&row["stack"]).iter().map(|frame| frame.as_str().unwrap()).collect();
        let mark = if row["exact"] == true { "" } else { "~" };
        let class = row["class"].as_str().unwrap();
        format!("{mark}{class} {} {} {}", row["count"], row["bytes"], stack.join("<")).trim_end().to_owned()
    });
    rows.collect()
}

fn orders() -> Recording {
    let mut recording = Recording::new(Clocks::Wall);
    let add = ["a.Cart.add", "a.Api.order", "a.Main.main"];
    let copy = ["a.Order.copy", "a.Main.main"];
    recording.thread(1, "main").allocation("a.Order", &add, 24, 100).allocation("a.Order", &add, 24, 200);
    recording.thread(2, "worker").allocation("a.Order", &copy, 24, 300).allocation("a.Order[]", &add, 400, 400);
    recording
}

#[test]
fn allocations_are_summed_by_class_and_stack_through_every_filter() {
    let folder = tempdir().unwrap();
    let path = orders().save(folder.path(), "a.trace");
    let [array, added, copied] = [
        "a.Order[] 1 400 a.Cart.add<a.Api.order<a.Main.main",
        "a.Order 2 48 a.Cart.add<a.Api.order<a.Main.main",
        "a.Order 1 24 a.Order.copy<a.Main.main",
    ];
    assert_eq!(rows("", &path), [array, added, copied]);
    assert_eq!(rows("--reindex --sort objects --top 1", &path), [added]);
    assert_eq!(rows("--thread worker", &path), [array, copied]);
    assert_eq!(rows("--thread 1", &path), [added]);
    assert_eq!(rows("--from 250ns --until 400ns", &path), [copied]);
    assert_eq!(rows("--focus a.Api --hide a.Cart", &path), ["a.Order[] 1 400 a.Api.order", "a.Order 2 48 a.Api.order"]);
    assert_eq!(rows("--group class", &path), ["a.Order[] 1 400", "a.Order 3 72"]);
    assert_eq!(rows("--group package", &path), ["a 4 472"]);
    assert_eq!(rows(&format!("{} --group class", path.display()), &path), ["a.Order[] 2 800", "a.Order 6 144"]);
    let mapping = save(&folder, "mapping.txt", "shop.Purchase -> a.Order:\n    void duplicate() -> copy\n");
    let restored = rows(&format!("--mapping {} --thread worker", mapping.display()), &path);
    assert!(restored[0].starts_with("shop.Purchase[] 1 400 "), "{restored:?}");
    assert_eq!(restored[1], "shop.Purchase 1 24 shop.Purchase.duplicate<a.Main.main");
    assert!(notes(&json(&[&VIEW[..], &["--thread", "worker"]].concat(), &path), "warning").is_empty());

    let csv = text(&[&VIEW[..], &["--csv"]].concat(), &path);
    assert_eq!(csv.lines().nth(3), Some(r#""a.Order",1,24,true,"a.Order.copy;a.Main.main",false,,"#));
    let shown = text(&VIEW, &path);
    for part in [" 48 B  10.2        2  a.Order\n", "   a.Cart.add()\n", "Allocated: 472 B in 4 objects."] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
}

#[test]
fn totals_leave_out_what_was_traced() {
    let folder = tempdir().unwrap();
    let mut recording = orders();
    // The second order was counted before the first total and traced after it.
    for (class, at_ns, count) in [("a.Order", 150, 4), ("a.Order", 350, 1), ("a.Order[]", 450, 1), ("a.Line", 450, 10)]
    {
        let (class, bytes) = (recording.allocated_class(class), if class == "a.Order[]" { 400 } else { 24 * count });
        recording.note(Note::from(Allocation { at_ns, class, count, bytes, exact: true, ..Default::default() }));
    }
    let path = recording.save(folder.path(), "a.trace");
    assert_eq!(rows("--group class", &path), ["a.Order[] 1 400", "a.Line 10 240", "a.Order 5 120"]);
    assert!(rows("", &path).contains(&"a.Order 2 48".to_owned()));
    assert_eq!(rows("--group class --thread main", &path), ["a.Order 2 48"]);
    assert!(text(&[&VIEW[..], &["--thread", "main"]].concat(), &path).contains("Totals by class have no thread"));
}

#[test]
fn estimates_have_their_own_rows_and_are_marked() {
    let folder = tempdir().unwrap();
    let mut recording = orders();
    recording.estimated_allocation("a.Order", &["a.Order.copy", "a.Main.main"], 1000, 24_000, 500);
    let path = recording.save(folder.path(), "a.trace");
    assert_eq!(rows("--group class", &path), ["~a.Order 1000 24000", "a.Order[] 1 400", "a.Order 3 72"]);
    assert_eq!(notes(&json(&VIEW, &path), "estimated").len(), 1);
    let shown = text(&VIEW, &path);
    for part in ["≈23.4 KiB", "472 B in 4 objects, and an estimated 23.4 KiB in 1,000 objects"] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
}

#[test]
fn ids_that_the_file_does_not_list_get_placeholders() {
    let folder = tempdir().unwrap();
    let mut recording = Recording::new(Clocks::Wall);
    let lost =
        Allocation { thread: Some(ThreadId(9)), class: 7, count: 1, bytes: 8, exact: true, ..Default::default() };
    recording.note(Note::Stack(Stack { id: 1, frames: vec![MethodId(0x55)], is_cut: true }));
    recording.note(Note::from(Allocation { stack: Some(1), bytes: u64::MAX, ..lost }));
    recording.note(Note::from(Allocation { stack: Some(2), ..lost }));
    let path = recording.save(folder.path(), "a.trace");
    let expected = [format!("(unknown class 7) 1 {} (unknown).0x55", u64::MAX), "(unknown class 7) 1 8".into()];
    assert_eq!(rows("--thread thread-9", &path), expected);
    let report = json(&VIEW, &path);
    assert_eq!((notes(&report, "warning").len(), &report["allocations"][0]["stack_is_cut"]), (3, &json!(true)));
    assert!(text(&VIEW, &path).contains("… and more frames"));
}
