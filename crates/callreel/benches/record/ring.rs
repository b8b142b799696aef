//! How far back a ring reaches in a program that never rests.

use std::time::Instant;

use crate::lab::{Lab, Tracer};
use crate::programs;
use crate::sections::{seconds_or, verdict};
use crate::server::Server;

const RING_MB: u64 = 64;
const DEFAULT_SECONDS: f64 = 130.0;
const LEAST_SECONDS: f64 = 120.0;

pub fn run(lab: &Lab) -> bool {
    let programs = programs::chosen();
    let names: Vec<_> = programs.iter().map(|program| program.name).collect();
    println!("A ring of {RING_MB}M, with one busy thread that runs: {}", names.join(" "));
    let mut server = Server::start_as(lab, &mut lab.plain_java(Tracer::Callreel(&format!("--ring {RING_MB}M"))));
    let started = Instant::now();
    while started.elapsed().as_secs_f64() < seconds_or(DEFAULT_SECONDS) {
        for name in &names {
            server.turn(name);
        }
    }
    server.finish();
    let trace = lab.read("info")["trace"].take();
    let kept = lab.take_file();
    assert!(kept.calls > 1_000_000, "the ring holds only {} calls", kept.calls);

    let ring = trace["notes"].as_array().unwrap().iter().find(|note| note["kind"] == "ring");
    let dropped_seconds = ring.map_or(0.0, |note| note["start_ns"].as_f64().unwrap() / 1e9);
    let run_seconds = (trace["start_ns"].as_f64().unwrap() + trace["duration_ns"].as_f64().unwrap()) / 1e9;
    let held_seconds = run_seconds - dropped_seconds;
    let megabytes = kept.bytes as f64 / f64::from(1 << 20);
    println!("  the file has the last {held_seconds:.1} s of {run_seconds:.1}, in {megabytes:.1} MB");
    let (figure, seconds) = if dropped_seconds > 0.0 {
        (format!("it holds {held_seconds:.1} s"), held_seconds)
    } else {
        // Too low if anything, since the file also has the names, and the calls from before any method was counted.
        let seconds = held_seconds * (RING_MB as f64 / megabytes).max(1.0);
        (format!("not full; at this rate it holds {seconds:.0} s"), seconds)
    };
    verdict(&figure, &format!("{LEAST_SECONDS} s"), seconds >= LEAST_SECONDS)
}
