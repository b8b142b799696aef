//! What it costs to follow one allocation.

use callreel_testkit::run as run_to_end;

use crate::lab::{Lab, Tracer, median, number, numbers};
use crate::verdict;

const DEPTH: usize = 20;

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
    verdict(&format!("a traced allocation: {traced:.0} ns"), "3000 ns", traced < 3000.0)
}
