//! With `--mode trace` and default timing, how far a slow method's inclusive time is from the program's own measurement.

use callreel_testkit::run as run_to_end;

use crate::lab::{Lab, Tracer};
use crate::verdict;

const TRACER: Tracer = Tracer::Callreel("--mode trace --include Hidden$Traced");
const MOST_PERCENT: f64 = 5.0;
/// The promise covers methods that reach both of these.
const LEAST_MEAN_NS: u64 = 10_000;
const LEAST_TOTAL_NS: u64 = 100_000_000;
/// Threads, and whether the bursts have a fixed length.
const CASES: [[&str; 2]; 4] = [["1", "fixed"], ["1", "random"], ["2", "fixed"], ["2", "random"]];

pub fn run(lab: &Lab) -> bool {
    println!("--mode trace: error in the inclusive time of a slow method among bursts of 1,000 to 4,000 tiny calls");
    let columns = CASES.map(|case| errors(lab, case));
    println!("  {:<30}{}", "threads, bursts", CASES.map(|case| format!("{:>11}", case.join(", "))).concat());
    for (row, (shape, _)) in columns[0].iter().enumerate() {
        println!("  {shape:<30}{}", columns.each_ref().map(|errors| format!("{:>+9.1} %", errors[row].1)).concat());
    }
    let (shape, worst) = columns.iter().flatten().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap();
    verdict(&format!("worst: {worst:+.1} % for {shape}"), &format!("{MOST_PERCENT} %"), worst.abs() <= MOST_PERCENT)
}

/// Each shape's name and error in percent.
fn errors(lab: &Lab, case: [&str; 2]) -> Vec<(String, f64)> {
    let stdout = run_to_end(lab.java(TRACER).arg("Hidden").args(case)).success().stdout;
    let report = lab.take_report();
    let error = |line: &str| {
        let ["shape", name, calls, own_ns] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let [calls, own_ns] = [calls, own_ns].map(|number| number.parse::<u64>().unwrap());
        assert!(own_ns >= LEAST_TOTAL_NS && own_ns / calls >= LEAST_MEAN_NS, "too quick to be covered: {line}");
        let row = report["methods"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
        assert_eq!(row["calls"], calls, "{name}");
        (name.to_owned(), (row["wall"]["inclusive_ns"].as_f64().unwrap() / own_ns as f64 - 1.0) * 100.0)
    };
    stdout.lines().map(error).collect()
}
