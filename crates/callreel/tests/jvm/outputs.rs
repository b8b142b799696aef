//! Buffers, rings, triggers, counts and the limit on overhead.

use std::fs;

use callreel_testkit::{Jdk, checker, run};

use crate::puppet::{Puppet, calls, wait_until};
use crate::support::{Report, Trace, agent_option, callreel, files_in, number};

fn numbered(trace: &Trace, number: u32) -> Report {
    let path = trace.folder.path().join(format!("run-{number}.trace"));
    run(std::process::Command::new("python3").arg(checker("art_oracle.py")).arg(&path)).success();
    Report(serde_json::from_str(&run(callreel().args(["report", "--json"]).arg(path)).success().stdout).unwrap())
}

#[test]
fn a_buffer_fills_and_stops_with_the_overflow_flag() {
    let mut puppet = Puppet::start(&Jdk::new(17), &[]);
    let trace = puppet.record(&["--buffer", "1M"]);
    puppet.tell("batch 2000000");
    wait_until(|| puppet.status()["state"] == "full");
    puppet.ctl(&["stop"]);
    let bytes = fs::read(trace.path()).unwrap();
    let report = trace.report(&[]);
    assert!((900_000..1_100_000).contains(&bytes.len()), "{}", bytes.len());
    assert!(String::from_utf8_lossy(&bytes[bytes.len() - 300..]).contains("data-file-overflow=true"));
    assert!(!report.is_complete() && calls(&report, "tiny").0 > 100_000);
}

#[test]
fn a_ring_keeps_the_latest_calls_and_goes_on_after_a_snapshot() {
    let mut puppet = Puppet::start(&Jdk::new(11), &[]);
    let trace = puppet.record(&["--ring", "256K"]);
    for line in ["fail", "batch 2000000", "hold", "tiny 5"] {
        puppet.tell(line);
    }
    puppet.ctl(&["snapshot"]);
    puppet.tell("release");
    puppet.ctl(&["stop"]);
    let snapshot = numbered(&trace, 1);
    let last = trace.report(&[]);
    assert_eq!(
        ["request", "batch", "main", "hold"].map(|name| calls(&snapshot, name)),
        [(0, 0), (0, 1), (0, 1), (0, 1)]
    );
    assert_eq!(calls(&last, "hold"), (1, 0));
    assert!((30_000..150_000).contains(&calls(&snapshot, "tiny").0) && snapshot.notes("ring").len() == 1);
}

#[test]
fn one_slow_request_in_ten_thousand_is_saved_whole_beside_a_busy_thread() {
    let mut puppet = Puppet::start(&Jdk::new(25), &[]);
    puppet.tell("churn");
    let trace = puppet.record(&["--mode", "trace", "--when", "Puppet::request>1400ms", "--ring", "4M"]);
    puppet.tell("requests 10000");
    puppet.ctl(&["stop"]);
    assert_eq!(files_in(trace.folder.path()).len(), 2);
    let saved = trace.folder.path().join("run-1.trace");
    let sql = "with slow as materialized (select start_ns s, end_ns e from calls where thread = 'main' \
               and name = 'request' and wall_ns > 1400000000 and not partial) \
               select name, count(*) from slow cross join calls where thread = 'main' and start_ns >= s and end_ns <= e \
               group by 1 order by 1";
    let tree = run(callreel().args(["query", "--csv"]).arg(&saved).arg(sql)).success().stdout;
    assert_eq!(
        tree.replace('"', "").lines().skip(1).collect::<Vec<_>>(),
        ["batch,2", "query,1", "request,1", "tiny,50"]
    );
    assert_eq!(numbered(&trace, 1).notes("trigger").len(), 1);
}

#[test]
fn triggers_at_launch_save_up_to_keep_files_even_right_before_exit() {
    let trace = Trace::new();
    let options = "include=Puppet::batch,when=Puppet::request throws,when=Puppet::query>50ms,keep=3";
    let mut puppet =
        Puppet::start(&Jdk::new(8), &[&agent_option(&format!("{options},file={}", trace.path().display()))]);
    puppet.tell("fail");
    puppet.tell("fail");
    puppet.end_with("last 60");
    assert_eq!(files_in(trace.folder.path()).len(), 4);
    assert_eq!([1, 2, 3].map(|number| calls(&numbered(&trace, number), "request")), [(1, 0), (2, 0), (2, 1)]);
    assert!(numbered(&trace, 3).notes("trigger")[0].contains("query"));
}

#[test]
fn a_call_that_was_under_way_never_triggers() {
    let mut puppet = Puppet::start(&Jdk::new(17), &[]);
    puppet.tell("hold");
    let trace = puppet.record(&["--when", "Puppet::hold>1us"]);
    for line in ["release", "hold"] {
        puppet.tell(line);
    }
    puppet.ctl(&["pause"]);
    puppet.ctl(&["resume"]);
    for line in ["tiny 1", "release", "hold", "release"] {
        puppet.tell(line);
    }
    puppet.ctl(&["stop"]);
    assert_eq!((files_in(trace.folder.path()).len(), calls(&numbered(&trace, 1), "hold")), (2, (1, 3)));
}

#[test]
fn counts_survive_a_killed_jvm() {
    let mut puppet = Puppet::start(&Jdk::new(21), &[]);
    let trace = puppet.record(&["--mode", "count"]);
    puppet.tell("batch 3000000");
    wait_until(|| puppet.status()["calls"] == 3_000_003);
    drop(puppet);
    let report = trace.report(&[]);
    assert_eq!((calls(&report, "tiny"), report.is_complete()), ((3_000_000, 0), false));
    assert!(fs::metadata(trace.path()).unwrap().len() < 4_000);
}

#[test]
fn a_limit_on_overhead_takes_the_probes_out_of_the_hot_method_only() {
    let mut puppet = Puppet::start(&Jdk::new(25), &[]);
    puppet.tell("churn");
    let trace = puppet.record(&["--max-overhead", "5%", "--ring", "1M"]);
    let mut snapshots = 1..;
    wait_until(|| {
        puppet.ctl(&["snapshot"]);
        !numbered(&trace, snapshots.next().unwrap()).notes("probes_removed").is_empty()
    });
    puppet.tell("batch 12");
    puppet.ctl(&["stop"]);
    let report = trace.report(&[]);
    assert!(matches!(report.notes("probes_removed")[..], [only] if only.contains("step")), "{}", report.0["trace"]);
    assert!(calls(&report, "tiny") == (12, 0) && number(&report.method("Puppet$Churner", "lap")["calls"]) > 0);
}

#[test]
fn the_count_of_a_method_that_lost_its_probes_is_a_lower_bound() {
    let mut puppet = Puppet::start(&Jdk::new(21), &[]);
    let trace = puppet.record(&["--max-overhead", "5%"]);
    puppet.tell("fail");
    wait_until(|| {
        // A review judges only half seconds in which the program was busy.
        puppet.tell("batch 300000000");
        !trace.report(&[]).notes("probes_removed").is_empty()
    });
    puppet.ctl(&["stop"]);
    let report = trace.report(&[]);
    assert_eq!(["tiny", "request"].map(|name| report.method("Puppet", name)["lower_bound"] == true), [true, false]);
}
