//! What `--watch` adds to a traced call.

use callreel_testkit::run as run_to_end;

use crate::lab::{Lab, OUR_FILE, Tracer, median, numbers};
use crate::verdict;

const RUNS: usize = 3;
const MOST_FALSE_NS: f64 = 50.0;
const MOST_CAPTURE_NS: f64 = 500.0;

pub fn run(lab: &Lab) -> bool {
    println!("A traced method of three scalars: ns a call, median of {RUNS} runs");
    let sides = [["--time", "Paying::pay"], ["--watch", "Paying::pay if arg0 == 1"]];
    let runs = [(); RUNS].map(|()| {
        sides.map(|flag| {
            let mut java = lab.callreel();
            java.args(["record", "-o", OUR_FILE, "--ring", "64M"]).args(flag).arg("--");
            let plain = lab.plain_java(Tracer::None);
            let output = run_to_end(java.arg(plain.get_program()).args(plain.get_args()).arg("Paying")).success();
            assert!(!output.stderr.contains("have no values"), "{}", output.stderr);
            ["false_ps", "true_ps"].map(|key| median(numbers(&output.stdout, key).iter().map(|ps| *ps as f64 / 1e3)))
        })
    });
    let captured = lab.read("calls --watched")["calls"].as_array().unwrap().len();
    assert!(captured >= 500, "only {captured} calls were captured");
    let [failing, capturing] =
        [0, 1].map(|case| median(runs.iter().map(|[plain, watched]| watched[case] - plain[case])));
    verdict(&format!("a false condition adds {failing:.0}"), &MOST_FALSE_NS.to_string(), failing < MOST_FALSE_NS)
        & verdict(&format!("a capture adds {capturing:.0}"), &MOST_CAPTURE_NS.to_string(), capturing < MOST_CAPTURE_NS)
}
