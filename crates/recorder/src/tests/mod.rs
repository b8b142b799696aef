//! Tests against a clock that moves only when told to, so that every time has one right value.

mod adaptive;
mod counts;
mod decode;
mod epochs;
mod losses;
mod nesting;
mod ring;
mod waits;

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::clock::Clock;
use crate::plan::Plan;
use crate::probe_memory::ProbeMemory;
use crate::{Method, MethodKey, Options, Outcome, ThreadRecorder, Tracer, ticker};
use decode::Trace;

const TINY_NS: u64 = 3;
const MS: u64 = 1_000_000;

#[derive(Default)]
pub struct Script {
    wall_ns: AtomicU64,
    cpu_ns: AtomicU64,
}

impl Script {
    pub fn wall_ns(&self) -> u64 {
        self.wall_ns.load(Relaxed)
    }

    pub fn cpu_ns(&self) -> u64 {
        self.cpu_ns.load(Relaxed)
    }
}

/// A tracer with one thread, whose ticker strikes each scripted millisecond.
struct Stage {
    thread: ThreadRecorder,
    tracer: Tracer,
    script: Arc<Script>,
    file: File,
}

impl Stage {
    fn new(options: Options) -> Self {
        Self::planned(options, Plan::default())
    }

    fn planned(options: Options, plan: Plan) -> Self {
        let script = Arc::<Script>::default();
        let file = tempfile::tempfile().unwrap();
        let probe_memory = Arc::new(ProbeMemory::new().unwrap());
        let clock = Clock::Scripted(script.clone());
        let tracer = Tracer::prepare_unticked(probe_memory, file.try_clone().unwrap(), options, plan, clock).unwrap();
        tracer.resume();
        Self { thread: tracer.thread("main").unwrap(), tracer, script, file }
    }

    fn methods<const N: usize>(&self, names: [&str; N]) -> [MethodKey; N] {
        names.map(|name| self.tracer.add_method(&method(name)).unwrap())
    }

    fn sleep(&mut self, ns: u64) {
        let before = self.script.wall_ns.fetch_add(ns, Relaxed);
        if before / MS != (before + ns) / MS {
            ticker::tick(self.tracer.probe_memory(), self.thread.slot_index());
        }
    }

    fn spin(&mut self, ns: u64) {
        self.script.cpu_ns.fetch_add(ns, Relaxed);
        self.sleep(ns);
    }

    fn call(&mut self, method: MethodKey, body: impl FnOnce(&mut Self)) {
        let call = self.thread.enter(method);
        body(self);
        self.thread.exit(call);
    }

    fn burst(&mut self, method: MethodKey, calls: u64) {
        for _ in 0..calls {
            self.call(method, |stage| stage.spin(TINY_NS));
            self.spin(TINY_NS);
        }
    }

    fn finish(self) -> (Trace, Outcome) {
        let outcome = self.tracer.stop();
        (Trace::read(&self.file), outcome)
    }
}

fn method(name: &str) -> Method {
    Method { class: "Test".into(), name: name.into(), signature: "()V".into(), source: String::new() }
}

#[track_caller]
fn assert_within(percent: f64, actual: u64, expected: u64) {
    let error = 100.0 * (actual as f64 - expected as f64) / expected as f64;
    assert!(error.abs() <= percent, "{actual} is {error:+.1} % from {expected}");
}
