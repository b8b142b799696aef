//! How much slower real programs run when every method of theirs is traced.
//!
//! Each traced JVM takes turns with one untraced JVM, so that both meet the same moods of the machine.

use std::fs;
use std::time::Instant;

use callreel_testkit::run;

use crate::lab::{Lab, Tracer, has_async_profiler, median, number, numbers};
use crate::sections::{seconds_or, verdict};
use crate::server::{Server, Turn};

/// For each tracer. A slower one gets fewer rounds, and so less warm-up, which the table shows.
const DEFAULT_SECONDS: f64 = 40.0;
/// Long against the time for which the writer can lag, which it makes up between turns.
const TRACED_TURN_MS: u32 = 2_000;
/// Only its last round counts, since the first finds the caches cold.
const UNTRACED_TURN_MS: u32 = 400;
const LEAST_TURNS: usize = 2;
const CLASS_LOG: &str = "loaded.txt";

pub fn javac(lab: &Lab) -> bool {
    let mut unpack = lab.jdk.command("jar");
    unpack.arg("xf").arg(lab.jdk.home.join("lib/src.zip")).arg("java.base/java/util/concurrent/locks/");
    run(unpack.current_dir(lab.path(""))).success();
    println!("javac compiling java.util.concurrent.locks");
    compare(lab, "compile", "com.sun.tools.javac.").meets(3.5, 2.7)
}

pub fn h2(lab: &Lab) -> bool {
    println!("H2 in memory: 10,000 inserts, 5,000 updates, 2,000 aggregates and a join");
    compare(lab, "query", "org.h2.").meets(4.5, 3.0)
}

/// Nothing was tuned on this one, so it has no target.
pub fn xml(lab: &Lab) -> bool {
    println!("Xerces and Xalan: parsing, querying and transforming 10,000 orders");
    compare(lab, "transform", "com.sun.org.apache.");
    true
}

/// Of the warm rounds.
struct Slowdowns {
    jfr: f64,
    adaptive: f64,
    without_trivial: f64,
}

impl Slowdowns {
    fn meets(&self, most: f64, most_without_trivial: f64) -> bool {
        let Self { jfr, adaptive, without_trivial } = *self;
        verdict(&format!("adaptive: {adaptive:.1} times untraced"), &most.to_string(), adaptive <= most)
            & verdict(&format!("JFR / adaptive: {:.1}", jfr / adaptive), "9", jfr / adaptive >= 9.0)
            & verdict(
                &format!("--skip-trivial: {without_trivial:.1} times untraced"),
                &most_without_trivial.to_string(),
                without_trivial <= most_without_trivial,
            )
    }
}

/// The JVM with which the traced ones take turns.
struct Untraced<'a> {
    server: Server<'a>,
    /// The round in which the classes are loaded.
    first: Turn,
}

fn compare(lab: &Lab, job: &str, package: &str) -> Slowdowns {
    let titles =
        ["cold ms", "slowdown", "warm ms", "untraced ms", "slowdown", "rounds", "M calls each", "bytes a call"];
    println!("  {:<16}{}   writer M/s", "", titles.map(|title| format!("{title:>13}")).concat());
    let mut server = Server::start(lab);
    let mut untraced = Untraced { first: server.turn(job), server };
    untraced.server.turn(&repeat(job, (seconds_or(DEFAULT_SECONDS) * 500.0) as u32));
    let alone_ms = median([(); 5].map(|()| untraced.server.turn(&repeat(job, UNTRACED_TURN_MS)).ms));
    println!("  {:<16}{:>13.0}{:>13}{alone_ms:>13.0}", "untraced, alone", untraced.first.ms, "");
    let mut slowdown = |name: &str, tracer: Tracer| measure(lab, name, tracer, job, &mut untraced);
    let (classes, included) = (loaded_classes(lab, job, package), format!("--include {package}**"));
    let slowdowns = Slowdowns {
        jfr: slowdown("JFR, no stacks", Tracer::Jfr(&classes)),
        adaptive: slowdown("adaptive", Tracer::Callreel(&included)),
        without_trivial: slowdown("--skip-trivial", Tracer::Callreel(&format!("{included} --skip-trivial"))),
    };
    slowdown("exact", Tracer::Callreel(&format!("{included} --timing exact")));
    if has_async_profiler() {
        slowdown("async-profiler", Tracer::AsyncProfiler(&format!("{package}*.*")));
    }
    slowdowns
}

/// JFR's filter has no wildcards, so it is given each class that the job loads.
fn loaded_classes(lab: &Lab, job: &str, package: &str) -> String {
    let mut server =
        Server::start_as(lab, lab.java(Tracer::None).arg(format!("-Xlog:class+load:file={CLASS_LOG}:none")));
    server.turn(job);
    server.finish();
    let log = fs::read_to_string(lab.path(CLASS_LOG)).unwrap();
    let names = log.lines().filter_map(|line| line.split(' ').next());
    // A slash marks a hidden class, which neither tracer can instrument.
    names.filter(|name| name.starts_with(package) && !name.contains('/')).collect::<Vec<_>>().join(";")
}

/// Prints a row, and returns the warm slowdown: that of the later half of the turns.
fn measure(lab: &Lab, name: &str, tracer: Tracer, job: &str, untraced: &mut Untraced<'_>) -> f64 {
    let (started, mut traced) = (Instant::now(), Server::start_as(lab, &mut lab.java(tracer)));
    let (cold_ms, mut turns) = (traced.turn(job).ms, Vec::new());
    while turns.len() < LEAST_TURNS || started.elapsed().as_secs_f64() < seconds_or(DEFAULT_SECONDS) {
        let traced_ms = traced.turn(&repeat(job, TRACED_TURN_MS)).mean_ms;
        turns.push((traced_ms, untraced.server.turn(&repeat(job, UNTRACED_TURN_MS)).ms));
    }
    let stdout = traced.finish();
    let results = numbers(&stdout, "result");
    assert!(results.iter().all(|result| *result == untraced.first.result), "{name} changed the result: {results:?}");
    let kept = lab.take_file(tracer).filter(|kept| kept.calls > 1_000_000).expect("a million calls are traced");

    // The mean lets the tracer's stalls count, and the median leaves out what it did to the other JVM now and then.
    let warm = &turns[turns.len() / 2..];
    let warm_ms = warm.iter().map(|ms| ms.0).sum::<f64>() / warm.len() as f64;
    let untraced_ms = median(warm.iter().map(|ms| ms.1));
    let slowdown = warm_ms / untraced_ms;
    let (calls, rounds, writer_ns) = (kept.calls as f64, results.len(), number(&stdout, "writer_ns") as f64);
    let writer = if writer_ns > 0.0 { format!("{:>13.0}", 2e3 * calls / writer_ns) } else { String::new() };
    println!(
        "  {name:<16}{cold_ms:>13.0}{:>13.1}{warm_ms:>13.0}{untraced_ms:>13.0}{slowdown:>13.1}{rounds:>13}{:>13.1}{:>13.1}{writer}",
        cold_ms / untraced.first.ms,
        calls / 1e6 / rounds as f64,
        kept.bytes as f64 / calls,
    );
    slowdown
}

fn repeat(job: &str, ms: u32) -> String {
    format!("repeat\t{ms}\t{job}")
}
