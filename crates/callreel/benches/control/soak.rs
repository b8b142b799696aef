//! H2 under load for a long time, traced whole into a ring, with snapshots.

use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;

use crate::lab::{Lab, OUR_FILE, median};
use crate::sections::verdict;
use crate::server::Server;

const DEFAULT_MINUTES: f64 = 20.0;
const SNAPSHOT_GAP: Duration = Duration::from_secs(20);
/// Three threads, each with one full round.
const CROWD: &str = "crowd 3 1 100 h2";
const WRONG: &str = "H2 gave a wrong answer";
const MOST_GROWTH_MB: f64 = 16.0;

pub fn run(lab: &Lab) -> bool {
    let minutes = env::var("CALLREEL_SOAK_MINUTES").map_or(DEFAULT_MINUTES, |text| text.parse().unwrap());
    println!("H2 on new threads for {minutes} minutes, traced whole into a ring of 64M");
    let mut server = Server::start(lab);
    let answer = server.turn(CROWD).result;
    server.ctl("start --mode trace --include org.h2.** --ring 64M -o soak.trace");
    let started = Instant::now();
    let mut rounds = 0;
    let mut resident_mb = Vec::new();
    while started.elapsed().as_secs_f64() < 60.0 * minutes {
        let due = Instant::now() + SNAPSHOT_GAP;
        while Instant::now() < due {
            assert_eq!(server.turn(CROWD).result, answer, "{WRONG}");
            rounds += 1;
        }
        resident_mb.push(server.resident_bytes() as f64 / f64::from(1 << 20));
        assert_eq!(server.while_working(CROWD, |server| server.ctl("snapshot")).result, answer, "{WRONG}");
        check(lab, &format!("soak-{}.trace", resident_mb.len()));
    }
    server.ctl("stop");
    check(lab, "soak.trace");
    // The first half is for the compilers to finish.
    let quarters: Vec<_> =
        resident_mb.chunks(resident_mb.len().div_ceil(4)).map(|mb| median(mb.iter().copied())).collect();
    println!(
        "  {rounds} right answers and {} sound snapshots; MB resident by quarter: {quarters:.0?}",
        resident_mb.len()
    );
    let growth_mb = quarters[quarters.len() - 1] - quarters[quarters.len() / 2];
    verdict(
        &format!("growth in the last quarter: {growth_mb:+.1} MB"),
        &format!("{MOST_GROWTH_MB} MB"),
        growth_mb <= MOST_GROWTH_MB,
    )
}

/// Its index must give the same figures as its events do. The file is removed.
fn check(lab: &Lab, name: &str) {
    fs::rename(lab.path(name), lab.path(OUR_FILE)).unwrap();
    let [indexed, scanned] = ["report --top 20", "report --top 20 --reindex"].map(|command| {
        let figures =
            |row: &Value| ["/name", "/calls", "/wall/inclusive_ns"].map(|key| row.pointer(key).unwrap().clone());
        lab.read(command)["methods"].as_array().unwrap().iter().map(figures).collect::<Vec<_>>()
    });
    assert_eq!(indexed, scanned, "{name}");
    assert!(lab.take_file().calls > 1_000_000, "{name}");
}
