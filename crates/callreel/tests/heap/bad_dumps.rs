//! Android's dumps, and files that are cut, damaged or something else.

use std::fs;
use std::io::Write;
use std::process::Command;

use callreel_testkit::{Hprof, run};
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_android_dump_gets_its_names_back_and_its_sizes_are_marked() {
    let folder = Folder::new();
    let mapping = "\u{feff}com.acme.App -> a.a:\r\n    java.util.List open -> b\r\ncom.acme.Order -> a.b:\r\n";
    fs::write(folder.path("mapping.txt"), mapping).unwrap();
    fs::write(folder.path("other.txt"), "com.acme.App -> z.z:\n").unwrap();
    fs::write(folder.path("app.hprof.gz"), gzip(&Hprof::of_list(true))).unwrap();
    let report = folder.json(&["heap", "app.hprof.gz", "--mapping", "mapping.txt"]);
    let holder = &report["holders"][0];
    assert_eq!([&holder["path"], &holder["mostly"]], [&json!(["com.acme.App.open"]), &json!(["com.acme.Order", 10])]);
    assert_eq!(class(&report, "com.acme.Order")["retained_bytes"], 10 * (16 + 1016));
    assert_eq!([&report["exact_sizes"], &report["caveats"][0]["kind"]], [&json!(false), &json!("estimated")]);
    assert_has(&folder.run(&["heap", "app.hprof.gz", "--mapping", "other.txt"]).stderr, &["renames no class"]);
}

#[test]
fn a_cut_dump_yields_what_it_holds_and_says_so() {
    let folder = Folder::new();
    let whole = Hprof::of_list(false);
    for bytes in [whole.clone(), gzip(&whole)] {
        fs::write(folder.path("cut"), &bytes[..bytes.len() - 3500]).unwrap();
        let report = folder.json(&["heap", "cut"]);
        assert_eq!([&class(&report, "a.b")["count"], &class(&report, "byte[]")["count"]], [10, 6]);
        assert_eq!([&report["complete"], &report["holders"][0]["path"]], [&json!(false), &json!(["a.a.b"])]);
        assert_has(&folder.run(&["heap", "cut"]).stderr, &["cut is cut short at byte"]);
    }
}

#[test]
fn damage_and_lengths_that_lie_get_their_offset_in_little_memory() {
    let folder = Folder::new();
    let whole = Hprof::of_list(false);
    let last_array = whole.len() - 9 - 1018;
    let instance = last_array - 9 * 1018 - 33;
    let cases: [(usize, usize, &[u8]); 6] = [
        (19, 22, &[7]),
        (31, 36, &[0xFF; 4]),
        (last_array, last_array, &[0x77]),
        (last_array, last_array + 13, &[0xFF; 4]),
        (last_array, last_array + 17, &[99]),
        (instance, instance + 21, &[0x7F; 4]),
    ];
    for (record, at, bytes) in cases {
        let mut damaged = whole.clone();
        damaged[at..at + bytes.len()].copy_from_slice(bytes);
        fs::write(folder.path("bad"), damaged).unwrap();
        let mut capped = Command::new("sh");
        capped.args(["-c", "ulimit -v 1000000 && exec \"$@\"", "sh", CALLREEL, "heap"]).arg(folder.path("bad"));
        assert_has(&run(&mut capped).exits_with(2).stderr, &[&format!("damaged at byte {record}:")]);
    }
}

#[test]
fn what_is_no_dump_is_refused_with_advice() {
    let folder = Folder::new();
    fs::write(folder.path("empty"), "").unwrap();
    fs::write(folder.path("a.hprof"), Hprof::of_list(false)).unwrap();
    assert_has(&folder.refusal(&["heap", "empty"]), &["empty: it is not a heap dump"]);
    assert_has(&folder.refusal(&["heap", "a.hprof", "missing"]), &["missing: No such file"]);
    assert_has(&folder.refusal(&["heap", "a.hprof", "-o", "b.hprof"]), &["is no process id"]);
    assert_has(&folder.refusal(&["view", "a.hprof", "--thread", "main"]), &["leave out --thread main"]);
}
