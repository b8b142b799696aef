//! How much slower real programs run when every method of theirs is traced. These figures have no target.

use std::{env, fs};

use callreel_testkit::run;

use crate::lab::{Lab, Tracer, numbers};

/// For each tracer. A slower one gets fewer rounds, and so less warm-up, which the table shows.
const DEFAULT_SECONDS: &str = "25";
const CLASS_LOG: &str = "loaded.txt";

pub fn javac(lab: &Lab) -> bool {
    let mut unpack = lab.jdk.command("jar");
    unpack.arg("xf").arg(lab.jdk.home.join("lib/src.zip")).arg("java.base/java/util/concurrent/locks/");
    run(unpack.current_dir(lab.path(""))).success();
    println!("javac compiling java.util.concurrent.locks");
    compare(lab, "javac", "com.sun.tools.javac.")
}

pub fn h2(lab: &Lab) -> bool {
    println!("H2 in memory: 10,000 inserts, 5,000 updates, 2,000 aggregates and a join");
    compare(lab, "h2", "org.h2.")
}

struct Rounds {
    /// The first, in which the classes are loaded and rewritten.
    cold_ms: f64,
    /// The best of the others.
    warm_ms: f64,
    count: usize,
    result: u64,
}

fn compare(lab: &Lab, program: &str, package: &str) -> bool {
    println!("  {:<26} {:>17} {:>17} {:>7} {:>16}", "", "cold", "warm", "rounds", "M calls a round");
    let untraced = rounds(lab, Tracer::None, program);
    let classes = loaded_classes(lab, package);
    let print = |name: &str, Rounds { cold_ms, warm_ms, count, .. }: &Rounds, calls: Option<u64>| {
        let (cold, warm) = (cold_ms / untraced.cold_ms, warm_ms / untraced.warm_ms);
        let calls = calls.map(|calls| format!("{:.1}", calls as f64 / 1e6 / *count as f64)).unwrap_or_default();
        println!("  {name:<26} {cold_ms:>7.0} ms {cold:>5.1}x {warm_ms:>7.0} ms {warm:>5.1}x {count:>7} {calls:>16}");
    };
    print("untraced", &untraced, None);
    let adaptive = format!("--include {package}**");
    let exact = format!("{adaptive} --timing exact");
    for (name, tracer) in [
        ("JFR, no stacks", Tracer::Jfr(&classes)),
        ("adaptive", Tracer::Callreel(&adaptive)),
        ("exact", Tracer::Callreel(&exact)),
    ] {
        let traced = rounds(lab, tracer, program);
        assert_eq!(traced.result, untraced.result, "{name} changed the program's result");
        let calls = lab.take_file(tracer).map(|kept| kept.calls);
        assert!(calls > Some(1_000_000), "{name} traced only {calls:?} calls");
        print(name, &traced, calls);
    }
    true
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
    let stdout = run(lab.java(tracer).args([&log, "Rounds", program, &seconds])).success().stdout;
    let (times_ns, results) = (numbers(&stdout, "round_ns"), numbers(&stdout, "result"));
    assert!(results.iter().all(|result| *result == results[0]), "the rounds disagree: {results:?}");
    let best_ns = *times_ns[1..].iter().min().unwrap();
    Rounds {
        cold_ms: times_ns[0] as f64 / 1e6,
        warm_ms: best_ns as f64 / 1e6,
        count: times_ns.len(),
        result: results[0],
    }
}
