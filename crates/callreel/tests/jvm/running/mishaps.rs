//! Clients that stall or vanish, and JVMs that have no room for the agent.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use callreel_control::{Client, ClientError, Effect, Output};
use callreel_testkit::{Jdk, Running};

use super::{TIMEOUT, Target, report_of, signal, steps, wait_until};
use crate::support::{agent_option, java};

fn with_idle_agent() -> Target {
    Target::start(&Jdk::new(21), &[&agent_option("idle")])
}

#[test]
fn a_snapshot_that_no_one_reads_holds_nothing_up() {
    let mut target = with_idle_agent();
    target.ctl("start --ring 8M -o run.trace");
    target.order("step 300000");
    let (mut reader, writer) = std::io::pipe().unwrap();
    let client = Client::connect(target.pid).unwrap();
    let saving = std::thread::spawn(move || client.snapshot(Some(OwnedFd::from(writer).into())));
    let mut bytes = vec![0];
    reader.read_exact(&mut bytes).unwrap();
    assert_eq!(target.status()["state"], "recording");
    target.ctl("stop");
    assert!(!saving.is_finished());
    reader.read_to_end(&mut bytes).unwrap();
    assert!(matches!(saving.join().unwrap(), Ok(Effect::Done(_))));
    fs::write(target.path("piped.trace"), bytes).unwrap();
    assert_eq!(steps(&target.report("piped.trace")), 300_000);
}

#[test]
fn a_start_whose_client_has_gone_is_aborted() {
    let target = with_idle_agent();
    let mut client = Client::connect(target.pid).unwrap();
    let path = target.path("run.trace");
    let file = File::create(&path).unwrap();
    file.lock().unwrap();
    signal(target.pid, libc::SIGSTOP);
    let is_stopped =
        |task: fs::DirEntry| fs::read_to_string(task.path().join("stat")).map_or(true, |it| it.contains(") T "));
    wait_until(|| fs::read_dir(format!("/proc/{}/task", target.pid)).unwrap().flatten().all(is_stopped));
    client.set_patience(Duration::from_millis(10));
    let started = client.start(Default::default(), Output::named(file, &path, false), false);
    assert!(matches!(started, Err(ClientError::NoAnswer(..))), "{started:?}");
    signal(target.pid, libc::SIGCONT);
    wait_until(|| File::open(&path).unwrap().try_lock().is_ok());
    target.ctl("start -o next.trace");
    assert_eq!(Client::connect(target.pid).unwrap().status().unwrap().number, 2);
}

#[test]
fn a_killed_recording_ends_though_the_heap_is_full() {
    let mut target = Target::launch(java(&Jdk::new(17)).args(["-Xmx8m", "-XX:+UseSerialGC", "Glutton"]));
    target.process.wait_for_stdout("ready");
    // The default mode's sampler would leave some room on the heap as it ends.
    let words = "record --pid PID --mode trace --include Glutton::fill -o run.trace";
    let mut record = Running::start(&mut target.callreel(words), TIMEOUT);
    record.wait_for_stderr("recording JVM");
    let next_step = |target: &Target| target.process.child.stdin.as_ref().unwrap().write_all(b".").unwrap();
    next_step(&target);
    target.process.wait_for_stdout("full");
    target.refuses("ctl PID pause", "out of memory");
    signal(record.child.id(), libc::SIGKILL);
    wait_until(|| target.status()["state"] == "full");
    wait_until(|| target.report("run.trace").is_complete());
    target.refuses("ctl PID stop", "the trace is finished");
    next_step(&target);
    wait_until(|| target.status()["state"] == "idle");
    assert_eq!(report_of(target.path("run.trace")).method("Glutton", "fill")["calls"], 1);
    target.finish();
}

#[test]
fn an_abort_removes_the_trace_and_not_a_link_to_it() {
    let target = with_idle_agent();
    fs::create_dir(target.path("traces")).unwrap();
    std::os::unix::fs::symlink("traces/run.trace", target.path("latest.trace")).unwrap();
    target.ctl("start -o latest.trace");
    assert!(target.path("traces/run.trace").is_file());
    target.ctl("abort");
    assert!(!target.path("traces/run.trace").exists() && target.path("latest.trace").is_symlink());
}

/// HotSpot would wait 300 ms for them.
#[test]
fn the_agents_threads_leave_a_jvm_before_it_ends() {
    for options in ["mode=sample", "max-overhead=5%25"] {
        let mut target = Target::start(&Jdk::new(21), &["-Xlog:os+thread", &agent_option(options)]);
        let threads = format!("/proc/{}/task", target.pid);
        let is_ours = |task: &fs::DirEntry| {
            let name = fs::read_to_string(task.path().join("comm")).unwrap_or_default();
            name.starts_with("callreel sample") || options != "mode=sample" && name.starts_with("callreel tasks")
        };
        let id = fs::read_dir(threads).unwrap().flatten().find(is_ours).unwrap().file_name().into_string().unwrap();
        target.process.wait_for_stdout(&format!("attached (tid: {id},"));
        target.send("exit 0");
        let log = target.finish().1.stdout;
        let has_left = |line: &str| line.contains("detaching") && line.contains(&format!("tid: {id})"));
        assert!(log.lines().any(has_left), "{options}: {log}");
    }
}
