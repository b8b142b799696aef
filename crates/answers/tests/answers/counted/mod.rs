//! The answers on traces of `--mode auto`, whose timelines lack the counted calls.

mod comparing;
mod explaining;
mod slow_calls;

use callreel_model::Clocks;
use callreel_testkit::Recording;

use crate::support::{MS, Program};

/// Between two samples.
const STEP: u64 = 5 * MS;

fn auto() -> Program {
    Program::on(Recording::auto(Clocks::Wall))
}

impl Program {
    /// Works in a stack, of which only the outer frames need be on the timeline.
    fn sampled(&mut self, stack: &[&str], ns: u64) -> &mut Self {
        self.recording.samples(stack, self.now, self.now + ns, STEP);
        self.work(ns)
    }

    /// Counts a method from now on, with these calls.
    fn count(&mut self, method: &str, calls: u64) -> &mut Self {
        self.recording.counted(method, self.now, self.now + 1, calls, 0);
        self
    }
}
