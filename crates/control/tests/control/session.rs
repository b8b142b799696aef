use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use callreel_control::{Opened, Outcome, RecordOptions, Session, Summary};
use callreel_model::note::PatternMatches;

fn start(parent: &Path, output: &str) -> Session {
    Session::create(parent, &parent.join(output), &RecordOptions::default()).unwrap()
}

fn join(agent_options: &str) -> Option<Opened> {
    RecordOptions::load(agent_options).unwrap().open_output().unwrap()
}

#[test]
fn each_jvm_gets_its_own_file_and_its_fate_is_known() {
    let folder = tempfile::tempdir().unwrap();
    let session = start(folder.path(), "a %p\n.trace");
    let [finished, running, killed] = [(); 3].map(|()| join(&session.agent_options()).unwrap());
    let near = vec!["a.B".into(), "é b".into()];
    let summary = Summary {
        waited_ns: 7,
        longest_wait_ns: 5,
        calls: 1,
        bytes: 2,
        losses: vec!["the disk\nis 100% full".into()],
        skipped_methods: 3,
        skipped_classes: 4,
        condition_errors: vec!["no field".into()],
        saved: vec!["a b-1.trace".into()],
        patterns: vec![PatternMatches { option: "include".into(), pattern: "a.C::x y".into(), classes: 0, near }],
    };
    finished.receipt.unwrap().finish(&summary);
    drop(killed);

    let pid = std::process::id();
    let jvms = session.close().unwrap();
    assert!(jvms.iter().all(|jvm| jvm.pid == pid && jvm.arguments == std::env::args().collect::<Vec<_>>()));
    let expected = [
        ("a %p\n.trace".to_owned(), Outcome::Finished(summary)),
        (format!("a %p\n.{pid}.trace"), Outcome::Running),
        (format!("a %p\n.{pid}-2.trace"), Outcome::Vanished),
    ];
    let found: Vec<_> = jvms.into_iter().map(|jvm| (jvm.file.unwrap(), jvm.outcome)).collect();
    assert_eq!(found, expected.map(|(name, outcome)| (folder.path().join(name), outcome)));
    drop(running);
}

#[test]
fn jvms_that_start_together_never_share_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let name = "n".repeat(255);
    let session = start(folder.path(), &name);
    std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(|| join(&session.agent_options()).unwrap()))));
    // The first to join need not be the first to take a file.
    let named = Some(folder.path().join(name));
    assert_eq!(session.close().unwrap().iter().filter(|jvm| jvm.file == named).count(), 1);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 20);
}

#[test]
fn the_options_travel_in_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let options: RecordOptions = "include=a.**,timing=exact".parse().unwrap();
    let session = Session::create(folder.path(), Path::new("a.trace"), &options).unwrap();
    let loaded = RecordOptions::load(&session.agent_options()).unwrap();
    assert_eq!(loaded.to_string(), format!("include=a.**,timing=exact,{}", session.agent_options()));
}

#[test]
fn a_jvm_that_comes_too_late_records_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let session = start(folder.path(), "a.trace");
    let agent_options = session.agent_options();
    assert_eq!(session.close().unwrap(), []);
    assert!(join(&agent_options).is_none());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_jvm_that_cannot_open_its_trace_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let session = start(folder.path(), "missing/a.trace");
    let error = RecordOptions::load(&session.agent_options()).unwrap().open_output().unwrap_err();
    assert_eq!(session.close().unwrap()[0].outcome, Outcome::Failed(error.to_string()));
}

#[test]
fn only_abandoned_sessions_are_cleared_away() {
    let folder = tempfile::tempdir().unwrap();
    let live = start(folder.path(), "a.trace");
    for name in ["session-abandoned", "other"] {
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("options"), "").unwrap();
    }
    for entry in fs::read_dir(folder.path()).unwrap() {
        File::open(entry.unwrap().path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    start(folder.path(), "b.trace");
    assert!(!folder.path().join("session-abandoned").exists() && folder.path().join("other").exists());
    assert!(join(&live.agent_options()).is_some());
}
