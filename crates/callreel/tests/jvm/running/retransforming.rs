//! Classes that the JVM would damage, revert or refuse when they are changed while it runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use callreel_testkit::{Jdk, run};

use super::{Target, wait_until};
use crate::support::{compile, files_in, on_jdks, programs};

/// Runs `Patient`, compiled with the names of its parameters, and with `Meddler` as another agent.
fn patient(jdk: &Jdk, flags: &[&str]) -> Target {
    static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
        let jdk = Jdk::new(8);
        let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jvm-programs/patient/8");
        jdk.compile(&[vec!["-parameters".into()], files_in(&programs().join("patient/8"))].concat(), &classes);
        let manifest = "Premain-Class: Meddler\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n";
        fs::write(classes.join("manifest"), manifest).unwrap();
        run(jdk.command("jar").args(["cfm", "meddler.jar", "manifest"]).current_dir(&classes)).success();
        classes
    });
    let class_path = std::env::join_paths([CLASSES.clone(), CLASSES.with_file_name("17")]).unwrap();
    let mut java = jdk.command("java");
    java.args(["-Xverify:all", "-XX:TieredStopAtLevel=1"]).args(flags).arg("-cp").arg(class_path);
    let mut target = Target::launch(java.arg(format!("-javaagent:{}/meddler.jar", CLASSES.display())).arg("Patient"));
    assert_eq!(target.order("read"), 100);
    target
}

/// Gives the order before, during and after each recording, and returns the line that it printed every time.
fn printed_throughout(mut target: Target, order: &str, recordings: &[&str]) -> String {
    target.order(order);
    for options in recordings {
        for command in [&format!("start -o run.trace {options}"), "stop"] {
            target.ctl(command);
            target.order(order);
        }
        assert_eq!(target.trace.report(&[]).notes("skipped"), [""; 0]);
    }
    let stdout = target.finish().1.stdout;
    let first = stdout.lines().next().unwrap();
    assert_eq!(stdout, format!("{first}\n").repeat(1 + 2 * recordings.len()));
    first.to_owned()
}

fn reflection_tells_the_same_during_and_after_recordings(jdk: &Jdk) {
    let recordings = ["--alloc Patient$Savings", "--include Patient* --exclude Patient$Till", "--mode count"];
    let described = printed_throughout(patient(jdk, &[]), "describe", &recordings);
    for part in
        ["amount:16 payees:0", "cents:0 notes:0", "$enum$name:4096", " name:32768", "in java.lang.Object Patient"]
    {
        assert!(described.contains(part), "{part}: {described}");
    }
}
on_jdks!(reflection_tells_the_same_during_and_after_recordings: jdk8 8, jdk11 11, jdk17 17);

fn a_record_with_type_annotations_survives_an_agent_that_moves_its_constants(jdk: &Jdk) {
    static RECORDS: LazyLock<PathBuf> = LazyLock::new(|| compile(17, "patient/17"));
    LazyLock::force(&RECORDS);
    let mut target = patient(jdk, &[]);
    target.order("move-constants");
    let described = printed_throughout(target, "parcel", &["--include Parcel", "--alloc Parcel"]);
    assert!(described.starts_with(r#"Parcel[label=books, items=[post]] @Checked("full")"#), "{described}");
}
on_jdks!(a_record_with_type_annotations_survives_an_agent_that_moves_its_constants: jdk17 17, jdk25 25);

/// Its pool would grow with each change, and so never fit where an old version was freed.
fn a_class_that_catches_throwable_keeps_the_size_of_its_pool(jdk: &Jdk) {
    for is_loaded_before in [true, false] {
        let mut target = patient(jdk, &["-Xlog:redefine+class+constantpool,redefine+class+load=debug:stdout:none"]);
        if is_loaded_before {
            target.order("complain");
        }
        for _ in 0..3 {
            for command in ["start --include Patient$Cautious -o run.trace", "stop"] {
                target.ctl(command);
                assert_eq!(target.order("complain"), 13);
            }
            assert_eq!(target.trace.report(&[]).method("Patient$Cautious", "complaint")["calls"], 1);
        }
        let log = target.finish().1.stdout;
        let changes =
            log.split("loading name=Patient$Cautious").skip(1).filter_map(|it| it.split_once("merge_cp_len="));
        let lengths: Vec<_> = changes.map(|(_, rest)| rest.split(',').next().unwrap()).collect();
        assert_eq!(lengths, vec![lengths[0]; 5 + usize::from(is_loaded_before)]);
    }
}
on_jdks!(a_class_that_catches_throwable_keeps_the_size_of_its_pool: jdk11 11, jdk17 17, jdk21 21, jdk25 25);

/// The digits are the patch's number, and how often each of the other agent's two transformers has been applied.
fn another_agents_changes_survive(jdk: &Jdk) {
    let mut target = patient(jdk, &[]);
    assert_eq!(target.order("retransform"), 110);
    target.ctl("start -o run.trace");
    assert_eq!([target.order("read"), target.order("patch 2")], [110, 210]);
    target.ctl("stop");
    assert_eq!(target.trace.report(&[]).method("Meddler$Dial", "read")["calls"], 2);
    assert_eq!(
        ["read", "transform", "patch 3", "patch-in-vain 4"].map(|order| target.order(order)),
        [210, 210, 311, 311]
    );
    for command in ["start -o run.trace", "stop"] {
        target.ctl(command);
        assert_eq!(target.order("read"), 311, "after {command}");
    }
    assert_eq!(target.trace.report(&[]).method("Meddler$Dial", "read")["calls"], 1);
}
on_jdks!(another_agents_changes_survive: jdk8 8, jdk17 17, jdk21 21);

#[test]
fn the_first_traced_object_may_be_made_while_its_superclass_is_being_retransformed() {
    let mut target = patient(&Jdk::new(11), &[]);
    target.ctl("start --alloc Patient$Savings -o run.trace");
    target.order("save-while-retransforming");
    target.ctl("stop");
    let report = target.trace.report(&[]).0.to_string();
    assert!(report.contains("got its probes late"), "{report}");
}

fn a_class_that_is_being_loaded_gets_its_probes_and_loses_them(jdk: &Jdk) {
    let mut target = patient(jdk, &["-Xlog:redefine+class+load:file=log"]);
    target.order("load-begin");
    target.ctl("start --include SlowLoader$Late -o run.trace");
    target.order("load-end 3");
    target.order("load-begin");
    target.ctl("stop");
    assert_eq!(target.trace.report(&[]).method("SlowLoader$Late", "getAsInt")["calls"], 3);

    let log = target.path("log");
    let first_changes = || fs::read_to_string(&log).unwrap().matches("name=SlowLoader$Late, count=1").count();
    assert_eq!(first_changes(), 1);
    target.order("load-end 1");
    wait_until(|| first_changes() == 2);
}
on_jdks!(a_class_that_is_being_loaded_gets_its_probes_and_loses_them: jdk11 11, jdk25 25);

fn a_class_that_cannot_be_changed_is_named_and_does_not_fail_the_rest(jdk: &Jdk) {
    let mut target = patient(jdk, &[]);
    ["doom", "load-incomplete", "copy"].into_iter().for_each(|order| _ = target.order(order));
    let listed = run(&mut target.callreel("record --pid PID --dry-run")).success().stdout;
    target.ctl("start -o run.trace");
    ["load-needy 2", "copy", "read"].into_iter().for_each(|order| _ = target.order(order));
    target.ctl("stop");

    let report = target.trace.report(&[]);
    let info = target.trace.read("info", &[]);
    for (class, reason) in [("Patient$Doomed", "refused RetransformClasses"), ("SlowLoader$Unlinkable", "cannot link")]
    {
        for text in [&listed, &info] {
            assert!(text.lines().any(|line| line.contains(class) && line.contains(reason)), "{text}");
        }
    }
    let others = [("SlowLoader$Needy", "getAsInt"), ("Patient$Account", "copy"), ("Meddler$Dial", "read")];
    assert_eq!(others.map(|(class, name)| report.method(class, name)["calls"].clone()), [2, 1, 1]);
}
on_jdks!(a_class_that_cannot_be_changed_is_named_and_does_not_fail_the_rest: jdk8 8, jdk21 21);

#[test]
fn a_dry_run_lists_the_methods_that_get_allocation_probes() {
    let mut target = patient(&Jdk::new(17), &[]);
    target.order("copy");
    let listed = run(&mut target.callreel("record --pid PID --dry-run --alloc Patient$Savings")).success().stdout;
    let listed: Vec<_> = listed.lines().filter(|line| line.starts_with("Patient")).collect();
    assert_eq!(listed, ["Patient$Account::copy(Z)Ljava/lang/Object;", "Patient$Savings::<init>(Ljava/lang/String;)V"]);
}
