//! H2's speed while it is sampled.
//!
//! One JVM runs with and without sampling in turn, so that both sides have the same compiled code, and each sampled
//! stretch is compared with the two plain ones around it.

use std::time::Instant;

use crate::h2::DEFAULT_SECONDS;
use crate::lab::{Lab, OUR_FILE, median};
use crate::sections::{seconds_or, verdict};
use crate::server::Server;

const ROUNDS_IN_A_STRETCH: usize = 2;
const INTERVALS: [&str; 2] = ["10ms", "1ms"];

pub fn run(lab: &Lab) -> bool {
    println!("H2 under --mode sample");
    let mut server = Server::start(lab);
    let started = Instant::now();
    let seconds = seconds_or(DEFAULT_SECONDS);
    while started.elapsed().as_secs_f64() < seconds {
        server.turn("h2");
    }
    let stretch_ms = |server: &mut Server| (0..ROUNDS_IN_A_STRETCH).map(|_| server.turn("h2").ms).sum::<f64>();
    let mut before_ms = stretch_ms(&mut server);
    let mut ratios = [vec![], vec![]];
    let mut figures = [None, None];
    while started.elapsed().as_secs_f64() < 4.0 * seconds {
        for (which, interval) in INTERVALS.into_iter().enumerate() {
            server.ctl(&format!("start --mode sample --interval {interval} -o {OUR_FILE}"));
            let sampled_ms = stretch_ms(&mut server);
            server.ctl("stop");
            figures[which] = Some(lab.read("info")["trace"]["sampling"].take());
            let after_ms = stretch_ms(&mut server);
            ratios[which].push(2.0 * sampled_ms / (before_ms + after_ms));
            before_ms = after_ms;
        }
    }
    let percents = ratios.each_ref().map(|ratios| (median(ratios.iter().copied()) - 1.0) * 100.0);
    for ((interval, figures), percent) in INTERVALS.into_iter().zip(figures.into_iter().flatten()).zip(percents) {
        assert!(figures["samples"].as_u64() > Some(2), "it must have sampled: {figures}");
        println!("  at {interval}: {percent:+.1} %, the median of {} stretches. The last: {figures}", ratios[0].len());
    }
    verdict(&format!("sampling at 10 ms: {:+.1} %", percents[0]), "3 %", percents[0] < 3.0)
}
