//! How much slower real programs run when every method of theirs is traced.

use std::time::Duration;
use std::{env, fs};

use callreel_testkit::{run, run_within};

use crate::lab::{Lab, Tracer, has_async_profiler, number, numbers};
use crate::verdict;

/// For each tracer. A slower one gets fewer rounds, and so less warm-up, which the table shows.
const DEFAULT_SECONDS: &str = "25";
/// async-profiler takes minutes for its three rounds.
const TIMEOUT: Duration = Duration::from_secs(1_200);
const CLASS_LOG: &str = "loaded.txt";

pub fn javac(lab: &Lab) -> bool {
    let mut unpack = lab.jdk.command("jar");
    unpack.arg("xf").arg(lab.jdk.home.join("lib/src.zip")).arg("java.base/java/util/concurrent/locks/");
    run(unpack.current_dir(lab.path(""))).success();
    println!("javac compiling java.util.concurrent.locks");
    compare(lab, "javac", "com.sun.tools.javac.").meets(3.5, 2.7)
}

pub fn h2(lab: &Lab) -> bool {
    println!("H2 in memory: 10,000 inserts, 5,000 updates, 2,000 aggregates and a join");
    compare(lab, "h2", "org.h2.").meets(4.5, 3.0)
}

/// Nothing was tuned on this one, so it has no target.
pub fn xml(lab: &Lab) -> bool {
    println!("Xerces and Xalan: parsing, querying and transforming 10,000 orders");
    compare(lab, "xml", "com.sun.org.apache.");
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

struct Rounds {
    /// The first, in which the classes are loaded and rewritten.
    cold_ms: f64,
    /// The best of the others.
    warm_ms: f64,
    count: usize,
    result: u64,
    writer_ns: u64,
}

fn compare(lab: &Lab, program: &str, package: &str) -> Slowdowns {
    let titles = ["rounds", "M calls each", "bytes a call", "writer M/s"].map(|title| format!("{title:>13}")).concat();
    println!("  {:<16} {:>17} {:>17}{titles}", "", "cold", "warm");
    let untraced = rounds(lab, Tracer::None, program);
    let print = |name: &str, Rounds { cold_ms, warm_ms, count, .. }: &Rounds, more: String| {
        let (cold, warm) = (cold_ms / untraced.cold_ms, warm_ms / untraced.warm_ms);
        println!("  {name:<16} {cold_ms:>7.0} ms {cold:>5.1}x {warm_ms:>7.0} ms {warm:>5.1}x{count:>13}{more}");
        warm
    };
    print("untraced", &untraced, String::new());
    let slowdown = |name: &str, tracer: Tracer| {
        let traced = rounds(lab, tracer, program);
        assert_eq!(traced.result, untraced.result, "{name} changed the program's result");
        let kept = lab.take_file(tracer).filter(|kept| kept.calls > 1_000_000).expect("a million calls are traced");
        let (calls, writer_ns) = (kept.calls as f64, traced.writer_ns as f64);
        let writer = if writer_ns > 0.0 { format!("{:>13.0}", 2e3 * calls / writer_ns) } else { String::new() };
        print(
            name,
            &traced,
            format!("{:>13.1}{:>13.1}{writer}", calls / 1e6 / traced.count as f64, kept.bytes as f64 / calls),
        )
    };
    let (classes, included) = (loaded_classes(lab, package), format!("--include {package}**"));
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

/// JFR's filter has no wildcards, so it is given each class that the last run loaded.
fn loaded_classes(lab: &Lab, package: &str) -> String {
    let log = fs::read_to_string(lab.path(CLASS_LOG)).unwrap();
    let names = log.lines().filter_map(|line| line.split(' ').next());
    // A slash marks a hidden class, which neither tracer can instrument.
    names.filter(|name| name.starts_with(package) && !name.contains('/')).collect::<Vec<_>>().join(";")
}

fn rounds(lab: &Lab, tracer: Tracer, program: &str) -> Rounds {
    let seconds = env::var("CALLREEL_BENCH_SECONDS").unwrap_or(DEFAULT_SECONDS.into());
    let log = format!("-Xlog:class+load:file={CLASS_LOG}:none");
    let stdout = run_within(lab.java(tracer).args([&log, "Rounds", program, &seconds]), TIMEOUT).success().stdout;
    let (times_ns, results) = (numbers(&stdout, "round_ns"), numbers(&stdout, "result"));
    assert!(results.iter().all(|result| *result == results[0]), "the rounds disagree: {results:?}");
    let best_ns = *times_ns[1..].iter().min().unwrap();
    Rounds {
        cold_ms: times_ns[0] as f64 / 1e6,
        warm_ms: best_ns as f64 / 1e6,
        count: times_ns.len(),
        result: results[0],
        writer_ns: number(&stdout, "writer_ns"),
    }
}
