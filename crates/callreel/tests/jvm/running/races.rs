//! Stops that race each other or the JVM's exit, and threads and loaders that come and go.

use std::process::Command;

use callreel_testkit::{Finished, Jdk, Running, run};

use super::{TIMEOUT, Target, steps};
use crate::support::number;

pub fn all_at_once(commands: Vec<Command>) -> Vec<Finished> {
    let running: Vec<_> = commands.into_iter().map(|mut command| Running::start(&mut command, TIMEOUT)).collect();
    running.into_iter().map(Running::finish).collect()
}

#[test]
fn of_ten_stops_at_once_one_stops_and_all_return_with_the_file_whole() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    target.order("spin 0");
    target.ctl("start -o run.trace");
    let stop_and_read = |_| {
        let mut shell = Command::new("sh");
        let script = format!("\"$0\" ctl {} stop && \"$0\" info --json run.trace", target.pid);
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_callreel")]).current_dir(target.path(""));
        shell
    };
    let ends: Vec<_> = all_at_once((0..10).map(stop_and_read).collect()).into_iter().map(Finished::success).collect();
    assert_eq!(ends.iter().filter(|end| end.stderr.contains("run.trace: ")).count(), 1, "{ends:?}");
    assert!(ends.iter().all(|end| end.stdout.contains(r#""complete":true"#)), "{ends:?}");
}

fn stop_during_exit(jdk: &Jdk, delay_ms: u32) {
    let mut target = Target::start(jdk, &[]);
    target.order("spin 0");
    target.ctl("start -o run.trace");
    target.send(&format!("exit {delay_ms}"));
    let stop = run(&mut target.callreel("ctl PID stop"));
    assert!(stop.status.success() || stop.stderr.contains("exit"), "{}", stop.stderr);
    assert!(target.finish().0.report(&[]).is_complete());
}

#[test]
fn a_stop_during_exit_leaves_a_whole_file() {
    [0, 4, 10].into_iter().for_each(|delay_ms| stop_during_exit(&Jdk::new(17), delay_ms));
}

#[test]
#[ignore = "slow: starts 75 JVMs"]
fn a_stop_at_any_moment_of_any_jdks_exit_leaves_a_whole_file() {
    Jdk::all().for_each(|jdk| (0..15).for_each(|step| stop_during_exit(&jdk, step * step / 4)));
}

#[test]
#[ignore = "slow: starts 70,000 threads"]
fn more_short_threads_than_sixteen_bits_can_number_share_no_id() {
    let mut target = Target::start(&Jdk::new(21), &[]);
    target.ctl("start --include Obedient::step -o run.trace");
    target.order("threads 70000");
    target.ctl("stop");
    let report = target.trace.report(&[]);
    assert_eq!([steps(&report), number(&report.0["trace"]["threads"])], [70_000; 2]);
    let stories = target.trace.stories();
    assert!(stories.len() == 70_000 && stories.values().all(|story| story == ">step <step "));
}

#[test]
fn a_class_in_a_thousand_loaders_counts_as_one_and_they_can_be_collected() {
    let mut target = Target::start(&Jdk::new(17), &[]);
    for _ in 0..2 {
        target.ctl("start -o run.trace");
        assert_eq!(target.order("loaders 1000"), 0, "loaders that survived");
        target.ctl("stop");
        assert_eq!(target.trace.report(&[]).method("Isolated$Plugin", "work")["calls"], 1000);
    }
}
