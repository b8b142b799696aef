//! A traced and an untraced JVM that take turns, so that both meet the same moods of the machine.

use std::time::Instant;

use callreel_testkit::Jdk;

use crate::lab::{Lab, Tracer, median};
use crate::server::Server;

pub struct Pair<'a> {
    pub untraced: Server<'a>,
    pub traced: Server<'a>,
}

/// The same work on both sides.
#[derive(Clone, Copy)]
pub struct Round {
    pub untraced_ms: f64,
    pub traced_ms: f64,
}

impl<'a> Pair<'a> {
    /// With the JVM's default flags.
    pub fn start(lab: &'a Lab, jdk: &Jdk, tracer: Tracer) -> Self {
        let start = |tracer| Server::start_as(lab, &mut lab.java_of(jdk, tracer));
        Self { untraced: start(Tracer::None), traced: start(tracer) }
    }

    /// Takes a line that `Turns.java` understands.
    pub fn round(&mut self, order: &str) -> Round {
        let untraced = self.untraced.turn(order);
        let traced = self.traced.turn(order);
        assert_eq!(traced.result, untraced.result, "recording changed the result of {order}");
        Round { untraced_ms: untraced.ms, traced_ms: traced.ms }
    }

    /// At least one.
    pub fn rounds_for(&mut self, order: &str, seconds: f64) -> Vec<Round> {
        let started = Instant::now();
        let mut rounds = vec![self.round(order)];
        while started.elapsed().as_secs_f64() < seconds {
            rounds.push(self.round(order));
        }
        rounds
    }

    /// Lets both exit, which finishes the file.
    pub fn finish(self) {
        self.untraced.finish();
        self.traced.finish();
    }
}

impl Round {
    pub fn slowdown(&self) -> f64 {
        self.traced_ms / self.untraced_ms
    }
}

pub fn median_slowdown(rounds: &[Round]) -> f64 {
    median(rounds.iter().map(Round::slowdown))
}
