//! A real server under load is recorded again and again.

use std::fs;
use std::time::Duration;

use callreel_testkit::{Jdk, h2_jar};

use super::{Target, wait_until};
use crate::support::number;

const CYCLES: usize = 200;

fn resident_kb(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "slow: retransforms all of H2 400 times, which takes about ten minutes"]
fn two_hundred_cycles_fail_no_query_and_memory_levels_off() {
    let [_, second, _, last] = resident_kb_by_quarter(&Jdk::new(21));
    assert!(last < second * 11 / 10);
}

/// JDK 25 leaks a lock for each profiled method that it frees (JDK-8390874), so no agent's memory levels off there.
#[test]
#[ignore = "slow: retransforms all of H2 400 times, which takes about ten minutes"]
fn two_hundred_cycles_on_a_jvm_that_leaks_take_under_a_megabyte_each() {
    let [_, second, _, last] = resident_kb_by_quarter(&Jdk::new(25));
    assert!(last < second + 1024 * CYCLES as u64 / 2);
}

/// Checks that no query fails. How the speed returns is a figure of the benchmark.
fn resident_kb_by_quarter(jdk: &Jdk) -> [u64; 4] {
    let timeout = Duration::from_secs(2400);
    let mut server = jdk.command("java");
    server.args(["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "-Dh2.bindAddress=127.0.0.1", "-cp"]).arg(h2_jar());
    let mut server =
        Target::launch_for(server.args(["org.h2.tools.Server", "-tcp", "-tcpPort", "0", "-ifNotExists"]), timeout);
    let greeting = server.process.wait_for_stdout(" (");
    let port = greeting.split(" (").next().unwrap().rsplit(':').next().unwrap();
    let class_path = std::env::join_paths([h2_jar(), super::classes()]).unwrap();
    let mut clients =
        Target::launch_for(jdk.command("java").arg("-cp").arg(class_path).args(["BankClients", port]), timeout);

    let mut sizes_kb = Vec::new();
    let mut seconds = Vec::new();
    for cycle in 0..CYCLES {
        seconds.push(server.ctl("start -o run.trace").elapsed.as_secs_f64());
        let before = clients.order("count");
        wait_until(|| clients.order("count") > before + 10);
        server.ctl("stop");
        sizes_kb.push(resident_kb(server.pid));
        if cycle % 20 == 19 {
            let report = server.trace.report(&[]);
            assert!(
                report.is_complete() && number(&report.method("org.h2.command.Command", "executeQuery")["calls"]) > 0
            );
        }
    }
    clients.finish();
    // The JVM frees old versions of classes in bursts, so the lowest of many readings tells what it keeps.
    let floors_kb: Vec<_> = sizes_kb.chunks(CYCLES / 4).map(|sizes| *sizes.iter().min().unwrap()).collect();
    eprintln!("resident KB in each quarter: {floors_kb:?}; seconds to start: {seconds:.2?}");
    floors_kb.try_into().unwrap()
}
