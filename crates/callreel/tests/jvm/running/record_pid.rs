//! Every way in which `record --pid` ends.

use callreel_testkit::{Jdk, Running, run};

use super::{TIMEOUT, Target, report_of, signal, steps, wait_until};

fn record(target: &Target, flags: &str) -> Running {
    let mut record = Running::start(&mut target.callreel(&format!("record --pid PID -o run.trace{flags}")), TIMEOUT);
    record.wait_for_stderr("recording JVM");
    record
}

/// The JIT says how many bytes of code each method has when it compiles it.
fn size_of_step(target: &mut Target) -> u32 {
    target.order("step 20000");
    let log = target.process.wait_for_stdout("Obedient::step (");
    let line = log.lines().rfind(|line| line.contains("Obedient::step (") && line.ends_with(" bytes)")).unwrap();
    line.rsplit(['(', ' ']).nth(1).unwrap().parse().unwrap()
}

#[test]
fn the_code_is_restored_after_ctrl_c_and_after_kill_9() {
    let mut target = Target::start(&Jdk::new(21), &["-XX:+PrintCompilation", "-Xbatch", "-XX:TieredStopAtLevel=1"]);
    let original = size_of_step(&mut target);
    for ending in [libc::SIGINT, libc::SIGKILL] {
        let record = record(&target, "");
        assert!(size_of_step(&mut target) > original);
        signal(record.child.id(), ending);
        assert_eq!(record.finish().status.success(), ending == libc::SIGINT);
        wait_until(|| target.status()["state"] == "idle");
        assert_eq!(size_of_step(&mut target), original);
        let report = target.report("run.trace");
        assert!(report.is_complete() && steps(&report) == 20000, "{}", report.0);
    }
}

#[test]
fn it_ends_by_itself_after_its_time_or_when_the_buffer_is_full() {
    let mut target = Target::start(&Jdk::new(8), &[]);
    let listed = run(&mut target.callreel("record --pid PID --dry-run --include Obedient::s*")).success();
    let methods = ["shortThreads(I)V", "slow(I)V", "spin()V", "step()V"].map(|method| format!("Obedient::{method}\n"));
    assert_eq!((listed.stdout, target.files().len()), (methods.concat(), 0));

    let timed = record(&target, " --for 300ms").finish().success();
    assert!(timed.elapsed.as_millis() >= 300 && target.report("run.trace").is_complete());

    let record = record(&target, " --buffer 64K");
    target.order("step 1000000");
    assert!(record.finish().success().stderr.contains("Incomplete"));
    assert!(!target.report("run.trace").is_complete() && target.status()["state"] == "idle");
}

#[test]
fn saved_files_are_announced_at_once_and_also_when_the_jvm_exits() {
    let mut target = Target::start(&Jdk::new(25), &[]);
    let mut record = record(&target, " --when Obedient::slow>10ms");
    target.order("step 2");
    target.order("slow 30");
    record.wait_for_stderr("saved run-1.trace");
    target.order("step 1");
    target.send("slow 30");
    let (trace, _) = target.finish();
    let stderr = record.finish().success().stderr;
    assert!(["saved run-2.trace", "has exited", "run.trace: "].iter().all(|text| stderr.contains(text)), "{stderr}");
    let counts = ["run-1.trace", "run-2.trace"].map(|name| steps(&report_of(trace.folder.path().join(name))));
    assert_eq!(counts, [2, 3]);
}

#[test]
fn it_ends_when_someone_else_stops_it_or_kills_the_jvm() {
    let target = Target::start(&Jdk::new(11), &[]);
    let first = record(&target, "");
    target.ctl("stop");
    target.ctl("start -o run.trace");
    assert!(first.finish().success().stderr.contains("someone else has stopped"));
    assert_eq!(target.status()["state"], "recording");
    target.ctl("stop");

    let second = record(&target, "");
    signal(target.pid, libc::SIGKILL);
    let stderr = second.finish().success().stderr;
    assert!(stderr.contains("has exited") && (stderr.contains("incomplete") || stderr.contains("killed")), "{stderr}");
}
