//! What following allocations costs: for one object, and for a program that rarely makes one.

use callreel_testkit::run as run_to_end;

use crate::lab::{Lab, Tracer, median, number, numbers};
use crate::verdict;

const DEPTH: usize = 20;
/// H2 makes one for each connection, and the benchmark one connection a round.
const RARE_CLASS: &str = "org.h2.jdbc.JdbcConnection";
const H2_TURNS: usize = 5;
const H2_SECONDS: &str = "4";

pub fn run(lab: &Lab) -> bool {
    println!("One allocation, {DEPTH} frames deep: elapsed ns, median of the batches");
    let [_, traced, ..] = [
        ("untraced", Tracer::None, "object"),
        ("--alloc of its class", Tracer::Callreel("--alloc Allocating$Item"), "object"),
        ("--alloc of its array type", Tracer::Callreel("--alloc Allocating$Item[]"), "array"),
        ("--count-allocs", Tracer::Callreel("--count-allocs --mode none"), "object"),
        ("--alloc-sample 512K", Tracer::Callreel("--alloc-sample 512K"), "object"),
    ]
    .map(|(name, tracer, what)| {
        let stdout = run_to_end(lab.java(tracer).args(["Allocating", what])).success().stdout;
        if name.starts_with("--alloc of") {
            let row = &lab.read("report --view allocations")["allocations"][0];
            assert_eq!(row["count"], number(&stdout, "made"));
            assert_eq!(row["stack"].as_array().unwrap().len(), DEPTH);
        }
        let each_ns = median(numbers(&stdout, "each_ns").into_iter().map(|ns| ns as f64));
        println!("  {name:<28} {each_ns:>6.0}");
        each_ns
    });
    verdict(&format!("a traced allocation: {traced:.0} ns"), "3000 ns", traced < 3000.0) & rare_class(lab)
}

fn rare_class(lab: &Lab) -> bool {
    println!("H2 with --alloc {RARE_CLASS}: the best round of each run, ms, in turns");
    let (flags, mut best) = (format!("--alloc {RARE_CLASS}"), [Vec::new(), Vec::new()]);
    for _ in 0..H2_TURNS {
        for (tracer, best) in [Tracer::None, Tracer::Callreel(&flags)].into_iter().zip(&mut best) {
            let stdout = run_to_end(lab.java(tracer).args(["Rounds", "h2", H2_SECONDS])).success().stdout;
            let rounds = numbers(&stdout, "round_ns");
            if matches!(tracer, Tracer::Callreel(_)) {
                assert_eq!(
                    lab.read("report --view allocations --group class")["allocations"][0]["count"],
                    rounds.len()
                );
            }
            best.push(*rounds.iter().min().unwrap() as f64 / 1e6);
        }
    }
    println!("  untraced {:.1?}\n  traced   {:.1?}", best[0], best[1]);
    // Whatever else the machine does can only add time.
    let [untraced, traced] = best.map(|runs| runs.into_iter().fold(f64::MAX, f64::min));
    let percent = 100.0 * (traced / untraced - 1.0);
    verdict(&format!("slowdown of the best round: {percent:+.1} %"), "2 %", percent < 2.0)
}
