//! The processor time of a call as threads multiply, and how many events the writer can take.

use callreel_testkit::run as run_to_end;

use crate::call::ADAPTIVE;
use crate::lab::{Lab, median, number};
use crate::verdict;

const WARM_UP_CALLS: u64 = 2_000_000;
const CALLS: u64 = 100_000_000;
const THREADS: [u64; 4] = [1, 2, 8, 200];
const RUNS: usize = 3;

pub fn run(lab: &Lab) -> bool {
    println!("Busy threads: {} M tiny calls in all, processor ns a call, median of {RUNS} runs", CALLS / 1_000_000);
    let runs = [(); RUNS].map(|()| THREADS.map(|threads| measure(lab, threads)));
    println!("  {:<8} {:>12} {:>12}", "threads", "their own", "the writer's");
    let costs: [_; THREADS.len()] = std::array::from_fn(|index| {
        let [own_ns, writer_ns] = [0, 1].map(|part| median(runs.iter().map(|costs| costs[index][part])));
        println!("  {:<8} {own_ns:>12.1} {writer_ns:>12.1}", THREADS[index]);
        (own_ns + writer_ns, writer_ns)
    });
    let worst = costs.iter().map(|(total_ns, _)| total_ns / costs[0].0).fold(0.0, f64::max);
    let millions = 2.0 * 1e3 / costs[0].1;
    verdict(&format!("the worst, against one thread: {worst:.2}"), "1.5", worst <= 1.5)
        & verdict(&format!("the writer takes {millions:.0} M events in a second of its time"), "300", millions >= 300.0)
}

fn measure(lab: &Lab, threads: u64) -> [f64; 2] {
    let arguments = [threads, WARM_UP_CALLS, CALLS].map(|number| number.to_string());
    let stdout = run_to_end(lab.java(ADAPTIVE).arg("Crowd").args(arguments)).success().stdout;
    assert_eq!(lab.take_file(ADAPTIVE).map(|kept| kept.calls), Some(WARM_UP_CALLS + CALLS));
    ["threads_ns", "writer_ns"].map(|key| number(&stdout, key) as f64 / CALLS as f64)
}
