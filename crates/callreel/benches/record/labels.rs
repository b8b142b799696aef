//! What recording and its labels cost a server, and whether labels let a ring's memory grow.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use callreel_testkit::{Container, H2_IN_MEMORY, Postgres, Shop, run};

use crate::lab::{Lab, median, number};
use crate::sections::{seconds_or, verdict};

const CLIENTS: usize = 4;
const TURN: Duration = Duration::from_millis(250);
const WARM_UP: Duration = Duration::from_secs(20);
const DEFAULT_SECONDS: f64 = 60.0;
const LEAST_PERCENT: f64 = 70.0;
const MOST_POINTS_FOR_LABELS: f64 = 3.0;
const DISTINCT: usize = 1_000_000;
const MOST_GROWTH_MB: f64 = 8.0;

/// `flags` are those of `record`, or `None` for no recording.
fn start(lab: &Lab, container: Container, database: &str, file: &str, flags: Option<&str>) -> Shop {
    let mut java = lab.jdk.command("java");
    if let Some(flags) = flags {
        java = lab.callreel();
        java.args(["record", "-o", file]).args(flags.split_whitespace()).arg("--").arg(lab.jdk.program("java"));
    }
    java.args(["-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"]).args(container.compile(&lab.path(""), database));
    Shop::start(java.current_dir(lab.path("")), Duration::from_secs(3600))
}

/// Requests a second. One in ten runs nine statements, and the others one.
fn turn(shop: &Shop, length: Duration) -> f64 {
    let answered = AtomicU64::new(0);
    let started = Instant::now();
    shop.load(CLIENTS, |client, _| {
        while started.elapsed() < length {
            let number = answered.fetch_add(1, Relaxed);
            client.get(&format!("/{}/{}", if number.is_multiple_of(10) { "orders" } else { "items" }, number % 97));
        }
    });
    answered.into_inner() as f64 / started.elapsed().as_secs_f64()
}

pub fn with_h2(lab: &Lab) -> bool {
    throughput(lab, "H2 in memory", H2_IN_MEMORY)
}

pub fn with_postgresql(lab: &Lab) -> bool {
    throughput(lab, "PostgreSQL", &Postgres::start().url)
}

fn throughput(lab: &Lab, name: &str, database: &str) -> bool {
    println!("Tomcat with {name} behind HikariCP, and {CLIENTS} clients that never rest");
    let sides = [("", None), ("default.trace", Some("")), ("plain.trace", Some("--no-labels"))];
    let shops = sides.map(|(file, flags)| {
        let shop = start(lab, Container::Tomcat, database, file, flags);
        turn(&shop, WARM_UP);
        shop
    });
    let started = Instant::now();
    let mut rounds = Vec::new();
    while started.elapsed().as_secs_f64() < seconds_or(DEFAULT_SECONDS) {
        rounds.push(shops.each_ref().map(|shop| turn(shop, TURN)));
    }
    shops.into_iter().for_each(|shop| drop(shop.finish()));
    let labelled = run(lab.callreel().args(["report", "default.trace", "--view", "sql"])).success().stdout;
    assert!(labelled.contains("from items where id = ?"), "{labelled}");

    println!("  untraced: {:.0} requests a second", median(rounds.iter().map(|[untraced, ..]| *untraced)));
    let [default, plain] = [1, 2].map(|side| median(rounds.iter().map(|round| 100.0 * round[side] / round[0])));
    let points = plain - default;
    verdict(&format!("default flags: {default:.1} % of that"), &LEAST_PERCENT.to_string(), default >= LEAST_PERCENT)
        & verdict(
            &format!("--no-labels: {plain:.1} %, so labels take {points:.1} points"),
            &MOST_POINTS_FOR_LABELS.to_string(),
            points < MOST_POINTS_FOR_LABELS,
        )
}

/// A word that no rule takes for an id.
fn word(number: usize) -> String {
    let syllable = |digit: u8| ["ka", "lo", "mi", "nu", "po", "ri", "su", "to", "vi", "zu"][usize::from(digit - b'0')];
    format!("{number:06}").bytes().map(syllable).collect()
}

pub fn ring_memory(lab: &Lab) -> bool {
    println!("A ring of 8M, while a server answers {DISTINCT} different URLs with as many statements");
    let shop = start(lab, Container::Jdk, H2_IN_MEMORY, "ring.trace", Some("--ring 8M"));
    let children = run(Command::new("pgrep").args(["-P", &shop.process.child.id().to_string()])).success().stdout;
    let status = format!("/proc/{}/status", children.trim());
    let megabytes = [0, 1, 2, 3].map(|quarter| {
        shop.load(CLIENTS, |client, own| {
            for number in (quarter * DISTINCT / 4..(quarter + 1) * DISTINCT / 4).skip(own).step_by(CLIENTS) {
                client.get(&format!("/aliases/{}", word(number)));
            }
        });
        number(&fs::read_to_string(&status).unwrap(), "VmRSS:") as f64 / 1024.0
    });
    shop.finish();
    let last = format!("*{}", word(DISTINCT - 1));
    let found = run(lab.callreel().args(["calls", "ring.trace", "--label", &last])).success().stdout;
    assert!(found.contains("GET /aliases/zuzu") && found.contains("the_zuzu"), "{found}");
    println!("  resident after each quarter: {megabytes:.0?} MB");
    let growth = megabytes[3] - megabytes[1];
    verdict(&format!("the second half adds {growth:.1} MB"), &MOST_GROWTH_MB.to_string(), growth < MOST_GROWTH_MB)
}
