//! What becomes of the file of an attached recording, and of the files around it.

use std::fs;
use std::io::Read;
use std::time::Duration;

use callreel_testkit::{Jdk, Running, run};

use super::{TIMEOUT, Target, signal, steps, wait_until};
use crate::support::number;

#[test]
fn a_file_of_another_kind_is_kept_and_a_deleted_trace_is_reported() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    fs::write(target.path("app.jar"), "PK and more").unwrap();
    for words in ["record --pid PID --for 1ms", "ctl PID start", "ctl PID snapshot"] {
        target.refuses(&format!("{words} -o app.jar"), "add --force");
    }
    assert_eq!(fs::read(target.path("app.jar")).unwrap(), b"PK and more");

    let deleting: fn(&std::path::Path) = |path| fs::remove_file(path).unwrap();
    for (harm, word) in [(deleting, "deleted"), (|path| fs::write(path, "").unwrap(), "truncated")] {
        target.ctl("start -o app.jar --force");
        target.order("step 5");
        wait_until(|| fs::metadata(target.path("app.jar")).unwrap().len() > 0);
        harm(&target.path("app.jar"));
        target.order("step 5");
        let said = target.ctl("stop").stderr;
        assert!(said.contains(word), "{said}");
    }
}

#[test]
fn a_recording_without_calls_leaves_the_earlier_trace() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    target.check_recording(3);
    let said = run(&mut target.callreel("record --pid PID --for 1ms --include Obedeint -o run.trace")).success().stderr;
    assert!(said.contains("Near names: Obedient") && !said.contains("next:"), "{said}");
    assert_eq!(steps(&target.report("run.trace")), 3);
}

#[test]
fn a_ring_outlives_kill_9() {
    let mut target = Target::start(&Jdk::new(17), &[]);
    target.ctl("start --mode trace --ring 1M -o run.trace");
    target.order("step 3000000");
    target.order("slow 1");
    let has_last_call = || {
        let report = run(&mut target.callreel("report run.trace"));
        report.stdout.contains("Obedient.slow")
    };
    wait_until(has_last_call);
    signal(target.pid, libc::SIGKILL);
    let report = target.report("run.trace");
    assert!(steps(&report) > 100_000 && report.method("Obedient", "slow")["calls"] == 1);
    assert!(fs::metadata(target.path("run.trace")).unwrap().len() < 4 << 20);
}

#[test]
fn no_thread_waits_a_second_for_a_slow_pipe() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    run(std::process::Command::new("mkfifo").arg(target.path("pipe"))).success();
    let recording = Running::start(&mut target.callreel("ctl PID start --mode trace -o pipe"), TIMEOUT);
    let mut pipe = fs::File::open(target.path("pipe")).unwrap();
    recording.finish().success();
    target.send("step 200000000");
    let is_over = std::sync::atomic::AtomicBool::new(false);
    let mut bytes = Vec::new();
    let said = std::thread::scope(|scope| {
        scope.spawn(|| {
            while pipe.by_ref().take(16 << 10).read_to_end(&mut bytes).unwrap() > 0 {
                if !is_over.load(std::sync::atomic::Ordering::Relaxed) {
                    std::thread::sleep(Duration::from_millis(500));
                }
            }
        });
        target.order("step 0");
        is_over.store(true, std::sync::atomic::Ordering::Relaxed);
        target.ctl("stop").stderr
    });
    assert!(said.contains("could not keep up") && said.contains("Incomplete"), "{said}");
    fs::write(target.path("run.trace"), bytes).unwrap();
    let longest = said.split_once("at most ").unwrap().1;
    assert!(longest.split(' ').nth(1) == Some("ms"), "{said}");
    assert!(number(&target.report("run.trace").0["trace"]["calls"]) > 0);
}

#[test]
fn a_debugger_is_warned_of_lost_breakpoints() {
    let debugging = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0";
    let target = Target::start(&Jdk::new(17), &[debugging]);
    for (flags, is_warned) in [("", true), (" --mode sample", false)] {
        let said = run(&mut target.callreel(&format!("record --pid PID --for 1ms{flags}"))).success().stderr;
        assert_eq!(said.contains("drops the breakpoints"), is_warned, "{said}");
    }
}

#[test]
fn check_compares_attached_runs_only_if_they_did_the_same_work() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    for (name, orders) in [("long", 40), ("same", 40), ("short", 6)] {
        target.ctl(&format!("start --mode count -o {name}.trace"));
        (0..orders).for_each(|_| _ = target.order("step 3"));
        target.ctl("stop");
    }
    run(&mut target.callreel("check calls.txt long.trace --update")).success();
    run(&mut target.callreel("check calls.txt same.trace")).success();
    let said = run(&mut target.callreel("check calls.txt short.trace")).exits_with(3).stdout;
    assert!(said.contains("outermost"), "{said}");
}

#[test]
fn a_recording_that_outlasts_its_command_keeps_the_earlier_trace() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    for (calls, flags) in [(3, ""), (5, " --ring 1M"), (7, "")] {
        let said = target.ctl(&format!("start -o run.trace{flags}")).stderr;
        assert_eq!(said.contains("the earlier trace is now run.trace.previous"), calls > 3, "{said}");
        target.order(&format!("step {calls}"));
        target.ctl("stop");
        assert_eq!(steps(&target.report("run.trace")), calls);
        assert!(calls == 3 || steps(&target.report("run.trace.previous")) == calls - 2);
    }
    run(&mut target.callreel("record --pid PID --for 1ms --include Obedeint -o run.trace")).success();
    assert_eq!(["run.trace", "run.trace.previous"].map(|name| steps(&target.report(name))), [7, 5]);

    let mut recording = Running::start(&mut target.callreel("record --pid PID -o run.trace"), TIMEOUT);
    recording.wait_for_stderr("recording JVM");
    target.order("step 9");
    fs::remove_file(target.path("run.trace")).unwrap();
    target.ctl("stop");
    recording.finish();
    assert_eq!(steps(&target.report("run.trace.previous")), 7);
}
