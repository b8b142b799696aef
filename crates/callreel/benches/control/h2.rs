//! H2's speed once a recording has stopped, under `--max-overhead`, and with `--alloc` of a rare class.
//!
//! Two JVMs differ by several percent through the luck of their compilers alone, so each side has several. They take
//! turns, so that they meet the same moods of the machine.

use std::fs;
use std::time::Instant;

use serde_json::Value;

use crate::lab::{Lab, OUR_FILE, median};
use crate::sections::{seconds_or, verdict};
use crate::server::Server;

pub const DEFAULT_SECONDS: f64 = 25.0;
const JVMS: usize = 4;
/// H2 makes one for each connection, and the benchmark one connection a round.
const RARE_CLASS: &str = "org.h2.jdbc.JdbcConnection";

pub fn stopped(lab: &Lab) -> bool {
    println!("H2 after a recording of all its methods has stopped");
    let (cost, _) = compare(lab, |server, _| {
        server.ctl(&format!("start -o {OUR_FILE}"));
        server.turn("h2");
        server.ctl("stop");
        assert!(lab.read("info")["trace"]["calls"].as_u64() > Some(1_000_000));
    });
    cost.may_be_under("a stopped agent", 1.0)
}

pub fn budget(lab: &Lab) -> bool {
    println!("H2 traced whole with --mode trace --max-overhead 5%");
    let (Cost { percent, error }, servers) = compare(lab, |server, number| {
        drop(server.ctl(&format!("start --mode trace --max-overhead 5% -o budget-{number}.trace")))
    });
    let last_rounds = servers.map(|mut server| {
        let json = |server: &Server, words| serde_json::from_str::<Value>(&server.ctl(words).stdout).unwrap();
        let before = json(&server, "status --json")["calls"].as_u64().unwrap();
        server.turn("h2");
        let stopped = json(&server, "stop --json")["stopped"].take();
        let calls = stopped["calls"].as_u64().unwrap() - before;
        assert!(calls > 0 && stopped["losses"] == Value::Array(vec![]), "it must still have been recording: {stopped}");
        calls
    });
    println!("  calls a round that are still traced: about {last_rounds:?}");
    verdict(&format!("once settled: {percent:+.1} ± {error:.1} %"), "10 %", percent <= 10.0)
}

pub fn rare_class(lab: &Lab) -> bool {
    println!("H2 with --alloc {RARE_CLASS}");
    let (cost, servers) =
        compare(lab, |server, number| drop(server.ctl(&format!("start --alloc {RARE_CLASS} -o rare-{number}.trace"))));
    for (number, server) in servers.iter().enumerate() {
        server.ctl("stop");
        fs::rename(lab.path(&format!("rare-{number}.trace")), lab.path(OUR_FILE)).unwrap();
        let report = lab.read("report --view allocations --group class");
        assert_eq!(report["allocations"][0]["count"], server.turns - 1);
    }
    cost.may_be_under("a rare class", 2.0)
}

struct Cost {
    percent: f64,
    /// Two standard errors.
    error: f64,
}

impl Cost {
    /// For a target that is smaller than the error can be.
    fn may_be_under(&self, name: &str, most: f64) -> bool {
        let Self { percent, error } = *self;
        let figure = format!("{name}: {percent:+.1} ± {error:.1} %");
        if (percent - most).abs() > error {
            return verdict(&figure, &format!("{most} %"), percent < most);
        }
        println!("  {figure:<58} target {most} %: neither shown nor ruled out");
        true
    }
}

/// Of the JVMs that `treat` has had after their first round, against others. Half of the rounds are for warming up.
fn compare(lab: &Lab, treat: impl Fn(&mut Server, usize)) -> (Cost, [Server<'_>; JVMS]) {
    let mut pairs: [_; JVMS] = std::array::from_fn(|number| {
        let mut pair = [(); 2].map(|()| Server::start(lab));
        for server in &mut pair {
            server.turn("h2");
        }
        treat(&mut pair[1], number);
        pair
    });
    let started = Instant::now();
    let mut rounds = Vec::new();
    while started.elapsed().as_secs_f64() < 1.5 * JVMS as f64 * seconds_or(DEFAULT_SECONDS) {
        let turns: Vec<_> = pairs.as_flattened_mut().iter_mut().map(|server| server.turn("h2")).collect();
        assert!(turns.iter().all(|turn| turn.result == turns[0].result), "the JVMs disagree");
        rounds.push(turns);
    }
    let warm = &rounds[rounds.len() / 2..];
    let [plain_ms, treated_ms]: [[_; JVMS]; 2] =
        [0, 1].map(|side| std::array::from_fn(|pair| median(warm.iter().map(|turns| turns[2 * pair + side].ms))));
    println!("  ms a round, medians of {}: {treated_ms:.1?}, and untraced {plain_ms:.1?}", warm.len());
    let [(plain, plain_variance), (treated, treated_variance)] = [plain_ms, treated_ms].map(mean_and_its_variance);
    let error = 200.0 * (plain_variance + treated_variance).sqrt() / plain;
    (Cost { percent: (treated / plain - 1.0) * 100.0, error }, pairs.map(|[_, treated]| treated))
}

fn mean_and_its_variance(values: [f64; JVMS]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / JVMS as f64;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (JVMS * (JVMS - 1)) as f64)
}
