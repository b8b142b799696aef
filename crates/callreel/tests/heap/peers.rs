//! Beside two other analysers.

use std::fs;
use std::process::Command;

use callreel_testkit::{run, tool};
use serde_json::Value;

use crate::support::*;

#[test]
#[ignore = "the other analysers take minutes to install"]
fn counts_are_those_of_hprof_slurp_and_retained_sizes_those_of_hprof_analyzer() {
    let folder = Folder::new();
    let mut jvm = leaky(21, &[]);
    ["list 300", "map 500", "local 70", "chain 1000", "enrol 5000"].into_iter().for_each(|order| jvm.order(order));
    folder.dump(&jvm, "a.hprof");
    let ours = folder.json(&["heap", "a.hprof"]);
    let theirs = |name: &str, words: &[&str]| -> Value {
        run(Command::new(tool(&format!("{name}/bin/{name}"))).args(words).current_dir(folder.0.path())).success();
        serde_json::from_slice(&fs::read(folder.path("theirs.json")).unwrap()).unwrap()
    };

    let slurped = theirs("hprof-slurp", &["a.hprof", "--json", "--top", "9999", "-o", "theirs.json"]);
    // It keeps the address in a hidden class's name, and counts no class as an object.
    let is_comparable = |name: &str| !name.contains("0x") && name != "java.lang.Class" && !name.starts_with('[');
    let rows = list(&slurped["heap"]["top_allocated_classes"]).iter();
    let counts: Vec<_> = rows
        .map(|row| (row["class_name"].as_str().unwrap(), &row["instance_count"]))
        .filter(|(name, _)| is_comparable(name))
        .collect();
    assert!(counts.len() > 200);
    counts.into_iter().for_each(|(name, count)| assert_eq!(&class(&ours, name)["count"], count, "{name}"));

    let analysed = theirs("hprof-analyzer", &["a.hprof", "theirs.json"]);
    // None of these has a string constant, which the other takes for freed although its class still holds it.
    for name in ["Item", "Link", "Customer"].map(|name| format!("com.acme.Leaky${name}")) {
        let row = list(&analysed["overview"]["histogram"]).iter().find(|row| row["pretty_class"] == name).unwrap();
        let own = class(&ours, &name);
        assert_eq!(
            [&own["count"], &own["bytes"], &own["retained_bytes"]],
            [&row["instances"], &row["shallow"], &row["retained"]],
            "{name}"
        );
    }
}
