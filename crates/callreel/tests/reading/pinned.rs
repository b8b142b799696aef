//! Files that a release wrote open with the same figures in every later one.
//!
//! The files in `pinned/` never change; a new kind of note gets a new file. `figures.json` says what each command gave.
//! Later releases may add keys and notes, and reword messages.  Version 1 of the baseline is pinned in `callreel-answers`.

use std::fs;
use std::path::PathBuf;

use callreel_art::note::Kind;
use callreel_model::note::AnnotationKind;
use callreel_source::{OpenOptions, Trace};
use callreel_testkit::run;
use serde_json::Value;

use crate::support::{callreel, json, list, save};

fn pinned(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/reading/pinned").join(name)
}

fn cases() -> Vec<Value> {
    serde_json::from_slice(&fs::read(pinned("figures.json")).unwrap()).unwrap()
}

fn holds(found: &Value, pinned: &Value) -> bool {
    match (found, pinned) {
        (Value::Object(found), Value::Object(pinned)) => pinned.iter().all(|(key, value)| match found.get(key) {
            Some(notes) if key == "notes" => {
                list(value).iter().all(|note| list(notes).iter().any(|it| holds(it, note)))
            }
            found => found.is_some_and(|found| holds(found, value)),
        }),
        (Value::Array(found), Value::Array(pinned)) => {
            found.len() == pinned.len() && found.iter().zip(pinned).all(|(a, b)| holds(a, b))
        }
        _ => found == pinned,
    }
}

#[test]
fn pinned_recordings_give_their_pinned_figures() {
    for case in cases() {
        let file = case["file"].as_str().unwrap();
        let command = case["command"].as_str().unwrap();
        let words: Vec<_> = command.split(' ').collect();
        let printed = run(callreel(&words[..1], &pinned(file)).args(&words[1..]).arg("--json")).success().stdout;
        let found: Value = serde_json::from_str(&printed).unwrap();
        assert!(holds(&found, &case["figures"]), "{command} {file} gave {found}\nand not {}", case["figures"]);
    }
}

#[test]
fn every_kind_of_note_is_pinned() {
    let bytes: Vec<_> =
        cases().iter().flat_map(|case| fs::read(pinned(case["file"].as_str().unwrap())).unwrap()).collect();
    let text = String::from_utf8_lossy(&bytes);
    for kind in Kind::ALL {
        assert!(text.contains(&format!("callreel.Note\t{}\t", kind.name())), "no pinned file has {kind:?}");
    }
}

#[test]
fn every_kind_of_annotation_is_pinned() {
    let open =
        |case: &Value| Trace::open(&pinned(case["file"].as_str().unwrap()), OpenOptions::default(), &()).unwrap();
    let traces: Vec<_> = cases().iter().map(open).collect();
    for kind in AnnotationKind::ALL {
        assert!(traces.iter().any(|trace| trace.has_annotations(*kind)), "no pinned file has {kind:?}");
    }
}

#[test]
fn one_recording_has_every_kind_that_is_written_today() {
    let file = pinned("every-note-2.trace");
    let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
    let is_missing = |kind: &Kind| !text.contains(&format!("callreel.Note\t{}\t", kind.name()));
    assert_eq!(Kind::ALL.into_iter().filter(is_missing).collect::<Vec<_>>(), [Kind::Wait, Kind::Allocation]);
    let trace = Trace::open(&file, OpenOptions::default(), &()).unwrap();
    assert!(AnnotationKind::ALL.iter().all(|kind| trace.has_annotations(*kind)));
}

#[test]
fn version_2_of_the_baseline_gives_its_verdict_and_an_update_leaves_it_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(pinned("version-2.calls")).unwrap();
    let baseline = save(&folder, "shop.calls", &text);
    let check = json(&["check", baseline.to_str().unwrap(), "--update"], &pinned("tests.trace"));
    let found: Vec<_> = list(&check["budgets"]).iter().map(|budget| budget["found"].as_f64().unwrap()).collect();
    assert_eq!((&check["verdict"], found), (&"same".into(), vec![2.0, 26.0, 10.0, 20.0]));
    assert_eq!(fs::read_to_string(baseline).unwrap(), text);
}
