//! H2's speed once a recording has stopped, and under `--max-overhead`.
//!
//! The JVMs take turns, so that they meet the same moods of the machine. Two untraced ones show how far JVMs differ by
//! the luck of their compilers alone.

use std::env;
use std::time::Instant;

use crate::lab::{Lab, OUR_FILE, median};
use crate::sections::verdict;
use crate::server::Server;

const DEFAULT_SECONDS: f64 = 25.0;

pub fn seconds() -> f64 {
    env::var("CALLREEL_BENCH_SECONDS").map_or(DEFAULT_SECONDS, |text| text.parse().unwrap())
}

pub fn stopped(lab: &Lab) -> bool {
    println!("H2 after a recording of all its methods has stopped");
    let mut server = Server::start(lab, &[]);
    server.turn("query");
    server.ctl(&format!("start -o {OUR_FILE}"));
    server.turn("query");
    server.ctl("stop");
    assert!(lab.read("info")["trace"]["calls"].as_u64() > Some(1_000_000));
    let Cost { percent, noise_percent } = compare(lab, &mut server);
    let target = format!("1 % beyond the {noise_percent:.1} % between two untraced JVMs");
    verdict(&format!("a stopped agent: {percent:+.1} %"), &target, percent < 1.0 + noise_percent)
}

pub fn budget(lab: &Lab) -> bool {
    println!("H2 traced whole with --max-overhead 5%");
    let mut server = Server::start(lab, &[]);
    server.turn("query");
    server.ctl(&format!("start --max-overhead 5% --max-size 1T -o {OUR_FILE}"));
    let Cost { percent, noise_percent } = compare(lab, &mut server);
    let calls =
        || serde_json::from_str::<serde_json::Value>(&server.ctl("status --json").stdout).unwrap()["calls"].as_u64();
    let before = calls().unwrap();
    server.turn("query");
    let stopped: serde_json::Value = serde_json::from_str(&server.ctl("stop --json").stdout).unwrap();
    let last_round = stopped["stopped"]["calls"].as_u64().unwrap() - before;
    assert!(last_round > 0 && lab.read("info")["trace"]["complete"] == true, "it must still have been recording");
    println!("  about {last_round} calls a round are still traced; two untraced JVMs differ by {noise_percent:.1} %");
    verdict(&format!("once settled: {percent:+.1} %"), "10 %", percent <= 10.0)
}

pub struct Cost {
    pub percent: f64,
    pub noise_percent: f64,
}

/// The first two thirds of the rounds are for warming up.
pub fn compare(lab: &Lab, server: &mut Server) -> Cost {
    let [mut first, mut second] = [(); 2].map(|()| Server::start(lab, &[]));
    let (started, mut rounds) = (Instant::now(), Vec::new());
    while started.elapsed().as_secs_f64() < 3.0 * seconds() {
        let turns = [first.turn("query"), server.turn("query"), second.turn("query")];
        assert!(turns.iter().all(|turn| turn.result == turns[0].result), "the JVMs disagree");
        rounds.push(turns.map(|turn| turn.ms));
    }
    let warm = &rounds[rounds.len() * 2 / 3..];
    let [first_ms, ours_ms, second_ms] = [0, 1, 2].map(|jvm| median(warm.iter().map(|round| round[jvm])));
    println!(
        "  a round takes {ours_ms:.1} ms, and untraced {first_ms:.1} and {second_ms:.1} ms (medians of {})",
        warm.len()
    );
    let percent = |ratio: f64| (ratio - 1.0) * 100.0;
    Cost {
        percent: percent(median(warm.iter().map(|[first, ours, second]| 2.0 * ours / (first + second)))),
        noise_percent: percent(median(warm.iter().map(|[first, _, second]| first / second))).abs(),
    }
}
