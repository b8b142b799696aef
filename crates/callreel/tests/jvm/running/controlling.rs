//! The actions of `ctl`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use callreel_testkit::{Jdk, run, tool};
use serde_json::{Value, json};

use super::{Target, only_child, report_of, steps, wrapped};
use crate::support::{agent_option, callreel, java, number};

pub fn socket_of(target: &Target) -> PathBuf {
    format!("/tmp/.callreel-{}-{}", fs::metadata("/proc/self/ns/pid").unwrap().ino(), target.pid).into()
}

#[test]
fn a_start_that_changes_nothing_touches_no_file() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    fs::write(target.path("old.trace"), "SLOW and old").unwrap();
    for action in ["stop", "abort", "pause", "resume"] {
        assert!(target.ctl(action).stderr.contains("is not being recorded"));
    }
    target.refuses("ctl PID start --buffer 1K -o old.trace", "too small");
    target.refuses("ctl PID start --buffer 1M --ring 1M -o old.trace", "give only one");
    target.refuses("ctl PID start -o missing/a.trace", "does not exist");
    assert_eq!((&target.status()["state"], target.agent_copies()), (&json!("idle"), 0));

    target.ctl("start -o run.trace");
    target.order("step 10");
    for name in ["run.trace", "old.trace", "new.trace"] {
        assert!(target.ctl(&format!("start -o {name}")).stderr.contains("being recorded already, to run.trace"));
        target.refuses(&format!("record --pid PID -o {name}"), "being recorded already");
    }
    let other = Target::start(&Jdk::new(8), &[]);
    other.refuses(&format!("ctl PID start -o {}", target.path("run.trace").display()), "still writing");
    target.order("step 5");
    assert!(target.ctl("stop").stderr.contains("run.trace: "));
    assert!(target.ctl("stop").stderr.contains("is not being recorded"));
    assert_eq!(steps(&target.report("run.trace")), 15);
    assert_eq!(target.files(), ["old.trace", "run.trace"]);
    assert_eq!(fs::read(target.path("old.trace")).unwrap(), b"SLOW and old");
}

#[test]
fn each_action_shows_in_the_status_and_in_the_files() {
    let mut target = Target::start(&Jdk::new(17), &["-Xlog:redefine+class+load:file=redefined.log"]);
    fs::write(target.path("run-1.trace"), "from an earlier run").unwrap();
    assert!(target.ctl("start --ring 1M -o run.trace").stderr.contains("run-1.trace is now run-1.trace.old"));
    assert_eq!(fs::metadata(socket_of(&target)).unwrap().mode() & 0o777, 0o600);
    let status = target.status();
    let expected = json!({"state": "recording", "mode": "auto", "output": target.path("run.trace"),
                          "output_mode": "ring", "buffer_bytes": 1 << 20, "losses": []});
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&status[key], value, "{status}"));

    target.order("step 1");
    target.ctl("pause");
    assert!(target.ctl("status").stdout.starts_with("state   paused\nmode    auto\n"));
    assert!(target.ctl("pause --json").stdout.contains(r#""changed":false"#));
    target.order("step 20");
    target.ctl("resume");
    target.order("step 300");
    assert_eq!(target.ctl("snapshot").stdout.trim_end(), target.path("run-1.trace").to_str().unwrap());
    target.order("step 4000");
    target.ctl("snapshot -o named.trace");
    target.refuses("ctl PID snapshot -o run.trace", "still writing");
    target.order("step 50000");
    let log = fs::read_to_string(target.path("redefined.log")).unwrap();
    assert_eq!(log.matches("redefined name=Obedient,").count(), 1, "only the start changes code");
    fs::remove_file(target.path("redefined.log")).unwrap();
    let answer: Value = serde_json::from_str(&target.ctl("stop --json").stdout).unwrap();
    assert_eq!((&answer["state"], &answer["stopped"]["output_mode"]), (&json!("idle"), &json!("ring")));
    assert_eq!(["run-1.trace", "named.trace", "run.trace"].map(|name| steps(&target.report(name))), [301, 4301, 54301]);

    for (flags, state) in [("", "recording"), (" --buffer 64K", "full")] {
        target.ctl(&format!("start -o aborted.trace{flags}"));
        target.order("step 1000000");
        super::wait_until(|| target.status()["state"] == state);
        let losses = target.status()["losses"].to_string();
        let text = target.ctl("status").stdout;
        assert_eq!(
            [losses.contains("65536 bytes was full"), text.contains("losses  recording stopped")],
            [state == "full"; 2]
        );
        target.refuses("ctl PID snapshot", "keeps no ring");
        assert!(target.ctl("abort").stderr.contains("aborted.trace is removed"));
        assert_eq!(target.files(), ["named.trace", "run-1.trace", "run-1.trace.old", "run.trace"]);
    }
    let socket = socket_of(&target);
    target.finish();
    assert!(!socket.exists());
}

#[test]
fn a_jvm_that_record_launched_can_be_controlled() {
    let mut record = callreel();
    record.args(["record", "-o", "launched.trace", "--"]);
    let mut target = Target::launch(&mut wrapped(record, java(&Jdk::new(11)).arg("Obedient")));
    target.order("step 4");
    target.pid = only_child(target.pid);
    assert_eq!(target.status()["output"], json!(target.path("launched.trace")));
    target.ctl("stop");
    target.check_recording(9);
    let (trace, finished) = target.finish();
    assert_eq!(steps(&report_of(trace.folder.path().join("launched.trace"))), 4);
    assert!(
        finished.stderr.contains("launched.trace: ") && !finished.stderr.contains("cut short"),
        "{}",
        finished.stderr
    );
}

/// JaCoCo writes which of its probes ran, so a run in which ours undid them would write other bytes.
#[test]
fn jacoco_sees_the_same_coverage_beside_our_agent_in_any_order() {
    let jdk = Jdk::new(17);
    let folder = tempfile::tempdir().unwrap();
    let outer = tool("jacoco/usr/share/java/org.jacoco.agent.jar");
    run(jdk.command("jar").arg("xf").arg(outer).arg("jacocoagent.jar").current_dir(&folder)).success();
    let jacoco = format!("-javaagent:{}/jacocoagent.jar=includes=Obedient,sessionid=s", folder.path().display());
    let ours = agent_option("include=Obedient,file=run.trace");
    let coverage = |flags: &[&str], is_attached: bool| {
        let mut target = Target::start(&jdk, flags);
        let is_traced = is_attached || flags.len() == 2;
        if is_attached {
            target.ctl("start --include Obedient -o run.trace");
        }
        target.order("step 12");
        if is_traced {
            target.ctl("stop");
            assert_eq!(number(&target.report("run.trace").method("Obedient", "step")["calls"]), 12);
        }
        target.order("slow 1");
        let bytes = fs::read(target.finish().0.folder.path().join("jacoco.exec")).unwrap();
        // The session's times come first. The ten bytes before the name hold a hash of the class as JaCoCo got it.
        bytes[bytes.windows(8).position(|name| name == b"Obedient").expect("JaCoCo saw the class") - 10..].to_vec()
    };
    let alone = coverage(&[&jacoco], false);
    assert_eq!(coverage(&[&jacoco, &ours], false), alone);
    assert_eq!(coverage(&[&ours, &jacoco], false), alone);
    assert_eq!(coverage(&[&jacoco], true), alone);
}

/// `Obedient` has a constant that is NaN, which HotSpot appends to its pool again at each retransformation.
#[test]
fn a_constant_pool_does_not_grow_faster_with_each_recording() {
    let target = Target::start(&Jdk::new(25), &["-Xlog:redefine+class+constantpool=info:stdout:none"]);
    for _ in 0..5 {
        target.ctl("start --include Obedient::step");
        target.ctl("stop");
    }
    let log = target.finish().1.stdout;
    let length = |line: &str| line.split_once("merge_cp_len=")?.1.split(',').next()?.parse::<u32>().ok();
    // The JDK's classes in which threads wait or hand work over are in the log too, and one may be loaded late.
    let lengths: Vec<_> = log.lines().filter_map(length).collect();
    let sums: Vec<u32> = lengths.rchunks_exact(lengths.len().div_ceil(10)).map(|round| round.iter().sum()).collect();
    assert!(sums.len() >= 9 && sums.windows(2).all(|pair| pair[0] - pair[1] <= 2), "{lengths:?}");
}
