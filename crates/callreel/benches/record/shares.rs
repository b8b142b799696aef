//! Whether the profile is true: each job's share of a whole run in the report, against its share untraced.
//!
//! One job only calls the JDK. Probes do not slow it, so whatever they cost the others is taken from its share.

use std::time::Instant;

use serde_json::Value;

use crate::lab::{DEFAULT_FLAGS, Lab, rows};
use crate::pair::Pair;
use crate::programs;
use crate::sections::{seconds_or, verdict};

/// The shorter the run, the more of it is warm-up, which probes slow most. This is about 90 rounds.
const DEFAULT_SECONDS: f64 = 360.0;
const MOST_POINTS: f64 = 8.0;

pub fn run(lab: &Lab) -> bool {
    println!("Each job's share of a run that mixes them, warm-up included");
    let jobs: Vec<_> = programs::chosen().iter().map(|program| program.name).chain(["deflate"]).collect();
    let mut untraced_ms = vec![0.0; jobs.len()];
    let mut pair = Pair::start(lab, &lab.jdk, DEFAULT_FLAGS);
    let started = Instant::now();
    while started.elapsed().as_secs_f64() < seconds_or(DEFAULT_SECONDS) {
        for (job, ms) in jobs.iter().zip(&mut untraced_ms) {
            *ms += pair.round(job).untraced_ms;
        }
    }
    println!("  {} rounds of each", pair.traced.turns / jobs.len());
    pair.finish();
    let report = lab.take_report();
    for program in programs::chosen() {
        program.assert_recorded(&report);
    }

    let reported_ns: Vec<_> = jobs.iter().map(|job| inclusive_ns(&report, job)).collect();
    let mut is_met = true;
    for (index, job) in jobs.iter().enumerate() {
        let [reported, untraced] = [&reported_ns, &untraced_ms].map(|all| 100.0 * all[index] / all.iter().sum::<f64>());
        let points = reported - untraced;
        let figure = format!("{job}: {reported:.1} %, and {untraced:.1} % untraced: {points:+.1} points");
        is_met &= verdict(&figure, &MOST_POINTS.to_string(), points.abs() <= MOST_POINTS);
    }
    is_met
}

/// With its constructor, which the program's own clock has in the first round.
fn inclusive_ns(report: &Value, job: &str) -> f64 {
    let class = format!("{}{}Job", job[..1].to_uppercase(), &job[1..]);
    let time = |name: &str| {
        let row = rows(report).find(|row| row["class"] == *class && row["name"] == name);
        row.unwrap_or_else(|| panic!("the report lacks {class}::{name}"))["wall"]["inclusive_ns"].as_f64().unwrap()
    };
    time("<init>") + time("run")
}
