//! A recording from start to stop.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use callreel_model::Method;
use callreel_model::note::{Loss, LossCause};

use crate::clock::Clock;
use crate::plan::{Plan, Sink};
use crate::probe_memory::{MethodKey, ProbeMemory};
use crate::shared::Shared;
use crate::{LimitReached, Options, ThreadRecorder, cost, os, ticker_thread, writer};

/// One recording. It holds all its state, so a process can have several. Dropping it stops it.
///
/// It runs two threads of its own: the writer, and a ticker that wakes each millisecond while calls are being made.
pub struct Tracer {
    pub(crate) shared: Arc<Shared>,
}

/// What reached the output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Calls, finished or not.
    pub calls: u64,
    /// Entries and exits.
    pub events: u64,
    /// The size of the trace.
    pub bytes: u64,
    /// A sentence for each way in which events were lost. The trace is complete if there are none.
    pub losses: Vec<String>,
}

impl Tracer {
    /// Starts recording to `output`, which may also be a pipe or a socket: see `File::from(OwnedFd)`.
    ///
    /// If the output fails, reaches [`Options::max_bytes`], leaves its disk nearly full or takes no bytes for 5 s,
    /// recording stops and the program goes on.
    pub fn start(output: File, options: Options) -> io::Result<Self> {
        let tracer = Self::prepare(Arc::new(ProbeMemory::new()?), output, options, Plan::default())?;
        tracer.resume();
        Ok(tracer)
    }

    /// A tracer whose trace begins with the first [`Tracer::resume`]. A probe memory serves one tracer at a time, or
    /// both lose events.
    #[doc(hidden)]
    pub fn prepare(
        probe_memory: Arc<ProbeMemory>,
        output: impl Into<Sink>,
        options: Options,
        plan: Plan,
    ) -> io::Result<Self> {
        let clock = Clock::best(options.hardware_counter);
        let tracer = Self::prepare_unticked(probe_memory, output, options, plan, clock)?;
        let shared = tracer.shared.clone();
        os::spawn_without_signals("callreel ticker", move || ticker_thread::run(&shared))?;
        Ok(tracer)
    }

    pub(crate) fn prepare_unticked(
        probe_memory: Arc<ProbeMemory>,
        output: impl Into<Sink>,
        options: Options,
        plan: Plan,
        clock: Clock,
    ) -> io::Result<Self> {
        if options.max_bytes < Options::MIN_MAX_BYTES {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the size limit must be at least 64K"));
        }
        let shared = Arc::new(Shared::new(probe_memory, options, plan, clock)?);
        let cost = cost::measure(&shared);
        let for_writer = shared.clone();
        let output = output.into();
        os::spawn_without_signals("callreel writer", move || writer::run(&for_writer, output, cost))?;
        Ok(Self { shared })
    }

    /// Names a method, so that its calls can be recorded.
    pub fn add_method(&self, method: &Method) -> Result<MethodKey, LimitReached> {
        self.add_methods(std::slice::from_ref(method)).map(|keys| keys[0])
    }

    /// Names several methods at once. Their keys come back in the same order.
    pub fn add_methods(&self, methods: &[Method]) -> Result<Vec<MethodKey>, LimitReached> {
        Ok((self.shared.probe_memory.add_methods(methods)?..).take(methods.len()).map(MethodKey).collect())
    }

    /// Makes every call of a method read the clock, however tiny it is.
    pub fn always_time(&self, method: MethodKey) {
        self.shared.learning.always_time(&self.shared.probe_memory, method.0);
    }

    /// Adds a thread to the trace. Its CPU clock is that of the system thread which calls this.
    pub fn thread(&self, name: &str) -> Result<ThreadRecorder, LimitReached> {
        let slot = self.shared.probe_memory.claim_slot().inspect_err(|limit| self.lose_thread(*limit))?;
        let thread = self.add_thread(name)?;
        Ok(ThreadRecorder::owning(&self.shared, thread, slot))
    }

    /// Ends the recording, and returns when the file is whole or its output has stalled. Calls that are still open end
    /// now and are marked as partial. A second call only repeats the outcome.
    pub fn stop(&self) -> Outcome {
        self.shared.stop();
        self.shared.ticker.wait_for_writer();
        self.outcome_so_far()
    }

    /// Why the output lacks what was recorded, if it does.
    #[doc(hidden)]
    pub fn write_failure(&self) -> Option<String> {
        let is_failure = |loss: &Loss| matches!(loss.cause, LossCause::WriteError | LossCause::OutputStalled);
        self.shared.losses().into_iter().find(is_failure).map(|loss| loss.message)
    }

    #[doc(hidden)]
    pub fn outcome_so_far(&self) -> Outcome {
        let written = &self.shared.written;
        Outcome {
            calls: written.calls.load(Relaxed).saturating_add(written.counted_calls.load(Relaxed)),
            events: written.events.load(Relaxed),
            bytes: written.bytes.load(Relaxed),
            losses: self.shared.losses().into_iter().map(|loss| loss.message).collect(),
        }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.stop();
    }
}
