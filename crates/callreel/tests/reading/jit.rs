//! `report --view jit` on a made-up history.

use std::path::PathBuf;

use callreel_model::Clocks;
use callreel_model::note::{Code, CodeUnloaded, MachineCode, Note};
use callreel_testkit::Recording;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{json, list, text};

/// `climbs` goes up the tiers once, `falls` is compiled at the top tier three times, and `old` has no known tier.
fn history(folder: &TempDir) -> PathBuf {
    let mut recording = Recording::new(Clocks::Wall);
    let versions = [
        ("a.B.old", None, None, false),
        ("a.B.climbs", Some(100), Some(3), false),
        ("a.B.climbs", Some(200), Some(3), true),
        ("a.B.climbs", Some(300), Some(4), true),
        ("a.B.climbs", Some(400), Some(4), false),
        ("a.B.falls", Some(500), Some(4), false),
        ("a.B.falls", Some(600), Some(4), false),
        ("a.B.falls", Some(900), Some(4), false),
    ];
    for (number, (name, loaded_ns, tier, is_osr)) in (1..).zip(versions) {
        let method = recording.method(name);
        let machine_code = MachineCode(vec![0x31, 0xc0, 0xc3]);
        let address = number << 12;
        let architecture = "x86_64".into();
        recording.note(Note::Code(Code { method, address, loaded_ns, tier, architecture, machine_code, is_osr }));
    }
    recording.note(Note::CodeUnloaded(CodeUnloaded { address: 0x6000, at_ns: 700 })).save(folder.path(), "jit.trace")
}

#[test]
fn recompiled_methods_come_first_and_climbing_the_tiers_is_not_recompiling() {
    let folder = TempDir::new().unwrap();
    let file = history(&folder);
    let expected = "class,name,signature,compilations,recompilations,unloaded,bytes,tiers\n\
        \"a.B\",\"falls\",\"()V\",3,2,1,9,\"4 4 4\"\n\
        \"a.B\",\"climbs\",\"()V\",4,0,0,12,\"3 3% 4% 4\"\n\
        \"a.B\",\"old\",\"()V\",1,,0,3,\"?\"\n";
    assert_eq!(text(&["report", "--view", "jit", "--csv"], &file), expected);
    let merged = json(&["report", "--view", "jit", file.to_str().unwrap()], &file);
    let recompilations: Vec<_> = list(&merged["jit"]).iter().map(|row| row["recompilations"].as_u64()).collect();
    assert_eq!(recompilations, [Some(4), Some(0), None]);
}

#[test]
fn a_focus_brings_the_machine_code_of_the_versions_in_the_time_range() {
    let folder = TempDir::new().unwrap();
    let file = history(&folder);
    let arguments = ["report", "--view", "jit", "--focus", "a.B::falls", "--until", "550ns"];
    let expected = json!([{
        "start": "0x6000", "end": "0x6003", "bytes": 3, "tier": 4, "osr": false, "loaded_ns": 500, "unloaded_ns": 700,
        "architecture": "x86_64",
        "disassembly": [
            {"address": "0x6000", "bytes": "31c0", "text": "xor eax, eax"},
            {"address": "0x6002", "bytes": "c3", "text": "ret"},
        ],
    }]);
    assert_eq!(json(&arguments, &file)["jit"][0]["versions"], expected);
    let shown = text(&arguments, &file);
    assert!(
        shown.contains("a.B.falls(): tier 4, 3 bytes, compiled at 500 ns, unloaded at 700 ns\n  0x6000  31c0 "),
        "{shown}"
    );
    assert_eq!(json(&["report", "--view", "jit", "--from", "800ns"], &file)["jit"][0]["compilations"], 2);
}

#[test]
fn a_trace_without_code_says_how_to_get_it() {
    let folder = TempDir::new().unwrap();
    let file = Recording::new(Clocks::Wall).call("a.B.run", 1, 2).save(folder.path(), "plain.trace");
    assert!(text(&["report", "--view", "jit"], &file).contains("Record with --jit"));
}
