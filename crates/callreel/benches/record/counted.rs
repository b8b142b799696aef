//! How far the sampled time of a counted method is from the program's own measurement.

use callreel_testkit::run as run_to_end;

use crate::lab::{DEFAULT_FLAGS, Lab, number, rows, traced_calls};
use crate::verdict;

const RUN_MS: u64 = 10_000;
/// The promise covers methods that hold this much of the run.
const LEAST_SHARE_PERCENT: f64 = 10.0;
const MOST_PERCENT: f64 = 15.0;

pub fn run(lab: &Lab) -> bool {
    println!("The inclusive time of counted methods in a run of {} s, against the program's own clock", RUN_MS / 1000);
    let stdout = run_to_end(lab.plain_java(DEFAULT_FLAGS).args(["Bursts", &RUN_MS.to_string()])).success().stdout;
    let report = lab.take_report();
    let mut verdicts = Vec::new();
    for line in stdout.lines().filter_map(|line| line.strip_prefix("method ")) {
        let [name, calls, own_ns] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let [calls, own_ns] = [calls, own_ns].map(|number| number.parse::<u64>().unwrap());
        let row = rows(&report).find(|row| row["class"] == "Bursts" && row["name"] == name).unwrap();
        assert_eq!(row["calls"], calls, "{name}");
        let percent_of_own = |key: &str| 100.0 * row["wall"][key].as_f64().unwrap_or(0.0) / own_ns as f64;
        let error = percent_of_own("inclusive_ns") - 100.0;
        let stated = percent_of_own("error_ns");
        let share = 100.0 * own_ns as f64 / number(&stdout, "elapsed_ns") as f64;
        let figure = format!("{name}, {share:.0} % of the run: {error:+.1} %, stated ± {stated:.1} %");
        if share < LEAST_SHARE_PERCENT {
            println!("  {figure:<58} too small to have a target");
        } else if traced_calls(row) > calls / 2 {
            verdicts.push(verdict(&figure, "most of its calls counted", false));
        } else {
            let target = format!("that, and {MOST_PERCENT} %");
            verdicts.push(verdict(&figure, &target, error.abs() <= stated.min(MOST_PERCENT)));
        }
    }
    assert!(!verdicts.is_empty(), "no method held enough of the run:\n{stdout}");
    verdicts.into_iter().all(|is_met| is_met)
}
