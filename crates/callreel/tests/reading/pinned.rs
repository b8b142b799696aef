//! Files that a release wrote open with the same figures in every later one.
//!
//! The files in `pinned/` never change; a new kind of note gets a new file. `figures.json` says what each command gave.
//! Later releases may add keys and notes, and reword messages. The baseline's format is pinned in `callreel-answers`.

use std::fs;
use std::path::PathBuf;

use callreel_art::note::Kind;
use callreel_model::note::AnnotationKind;
use callreel_source::{OpenOptions, Trace};
use serde_json::Value;

use crate::support::{json, list};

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
        let found = json(&command.split(' ').collect::<Vec<_>>(), &pinned(file));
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
