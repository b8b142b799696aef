//! `--mapping`.

use callreel_model::Clocks;
use callreel_testkit::{Recording, run};
use serde_json::Value;
use tempfile::tempdir;

use crate::support::*;

const MAPPING: &str = r#"# compiler: R8
com.shop.Order -> a.b:
# {"id":"sourceFile","fileName":"Order.kt"}
    int count -> a
    1:3:long total(com.shop.Line[],int):10:12 -> a
    4:4:boolean com.shop.Tax.applies(java.lang.String):70:70 -> a
    4:4:void add(com.shop.Line):20 -> a
    5:5:void add(com.shop.Line):21:21 -> a
    void open() -> b
    void close() -> b
    1:1:void ship(com.shop.Line,boolean):30:30 -> c
      # {"id":"com.android.tools.r8.residualsignature","signature":"(La/c;)V"}
    2:2:void ship(com.shop.Line,boolean):31:31 -> c
    1:1:int com.shop.Tax.rate():80:80 -> d
com.shop.Line -> a.c:
"#;

const CALLED: [(&str, &str); 7] = [
    ("a.b.a([La/c;I)J", "com.shop.Order.total ([Lcom/shop/Line;I)J"),
    ("a.b.a(La/c;)V", "com.shop.Order.add (Lcom/shop/Line;)V"),
    ("a.b.b()V", "com.shop.Order.close|open ()V"),
    ("a.b.c(La/c;)V", "com.shop.Order.ship (Lcom/shop/Line;Z)V"),
    ("a.b.d()I", "com.shop.Tax.rate ()I"),
    ("a.c.toString()Ljava/lang/String;", "com.shop.Line.toString ()Ljava/lang/String;"),
    ("android.app.Activity.show(La/b;)V", "android.app.Activity.show (Lcom/shop/Order;)V"),
];

fn recording() -> Vec<u8> {
    let mut recording = Recording::new(Clocks::Wall);
    for ((method, _), start) in CALLED.into_iter().zip(0..) {
        recording.call(method, 10 * start, 10 * start + 5);
    }
    recording.bytes()
}

fn warnings(report: &Value) -> Vec<&str> {
    notes(report, "warning").into_iter().map(|note| note["message"].as_str().unwrap()).collect()
}

#[test]
fn names_come_back_however_the_mapping_was_saved() {
    let folder = tempdir().unwrap();
    let trace = save(&folder, "a.trace", recording());
    let mut expected = CALLED.map(|(_, original)| original);
    expected.sort_unstable();
    for saved in [
        MAPPING.into(),
        format!("\u{FEFF}{}", MAPPING.replace('\n', "\r\n")).into_bytes(),
        MAPPING.replace('\n', "  \n\n# a comment\n").replace("    ", "\t").into_bytes(),
        MAPPING.trim_end().replace(" -> ", "  ->  ").replace("a.b:", "a.b: # the order").into_bytes(),
        format!("\u{FEFF}{MAPPING}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let mapping = save(&folder, "mapping.txt", saved);
        let report = json(&["report", "--mapping", mapping.to_str().unwrap()], &trace);
        assert_eq!(figures(&report).into_keys().collect::<Vec<_>>(), expected);
        assert_eq!(warnings(&report), ["The mapping is ambiguous for 1 method; the candidates are joined by |."]);
    }
}

#[test]
fn patterns_and_dump_use_the_original_names() {
    let folder = tempdir().unwrap();
    let trace = save(&folder, "a.trace", recording());
    let mapping = save(&folder, "mapping.txt", MAPPING);
    let dump = text(&["dump", "--mapping", mapping.to_str().unwrap(), "--focus", "**.Order::add"], &trace);
    assert_eq!(dump.lines().nth(1), Some(".>> thread-1 com.shop.Order add (Lcom/shop/Line;)V Order.kt"));
    assert_eq!(dump.lines().count(), 3);
}

#[test]
fn another_builds_mapping_is_warned_of_with_the_share_that_matched() {
    let folder = tempdir().unwrap();
    let trace = save(&folder, "a.trace", recording());
    for (text, share) in [
        ("x.Other -> a.b:\n    int size() -> d\n    void one(long) -> c\n", "only 16% of the app's methods (1 of 6)"),
        ("x.Y -> z:\n", "0%"),
    ] {
        let report = json(&["report", "--mapping", save(&folder, "other.txt", text).to_str().unwrap()], &trace);
        assert!(warnings(&report)[0].contains(share), "{:?}", warnings(&report));
        assert_eq!(row(&report, "c")["calls"], 1, "a name alone is no match");
    }
}

#[test]
fn a_file_that_is_no_mapping_is_refused_with_its_line() {
    let folder = tempdir().unwrap();
    let trace = save(&folder, "a.trace", recording());
    for (text, reason) in [("# seeds\na.B -> a:\n<<<<<<< HEAD\n", "line 3"), ("# nothing\n", "maps no classes")] {
        let mapping = save(&folder, "seeds.txt", text);
        let refusal =
            run(&mut callreel(&["report", "--mapping", mapping.to_str().unwrap()], &trace)).exits_with(2).stderr;
        assert!(refusal.contains("seeds.txt") && refusal.contains(reason), "{refusal}");
    }
}
