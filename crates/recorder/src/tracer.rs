//! A recording from start to stop.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{fmt, io};

use callreel_art::write::packets;
use callreel_model::note::{LossCause, Note};
use callreel_model::{Method, MethodId, ThreadId};

use crate::board::{Board, MAX_METHODS, MAX_THREADS};
use crate::clock::Clock;
use crate::queue::Job;
use crate::shared::Shared;
use crate::{Options, ThreadRecorder, cost, os, ticker, writer};

/// One recording. It holds all its state, so a process can have several. Dropping it stops it.
///
/// It runs two threads of its own: the writer, and a ticker that wakes each millisecond while calls are being made.
pub struct Tracer {
    shared: Arc<Shared>,
    next_method: AtomicU32,
}

/// A method that was added to a tracer. It means nothing to another tracer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodKey(pub(crate) u32);

impl MethodKey {
    #[doc(hidden)]
    pub fn id(self) -> u32 {
        self.0
    }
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

/// A tracer holds 4,194,303 methods, and 1,048,575 threads at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitReached {
    most: u32,
    of: &'static str,
}

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a recording holds at most {} {}", self.most, self.of)
    }
}

impl std::error::Error for LimitReached {}

impl Tracer {
    /// Starts recording to `output`, which may also be a pipe or a socket: see `File::from(OwnedFd)`.
    ///
    /// If the output fails, reaches [`Options::max_bytes`] or takes no bytes for 5 s, recording stops and the program
    /// goes on.
    pub fn start(output: File, options: Options) -> io::Result<Self> {
        let clock = Clock::best(options.hardware_counter);
        let tracer = Self::start_unticked(output, options, clock)?;
        let shared = tracer.shared.clone();
        os::spawn_without_signals("callreel ticker", move || ticker::run(&shared))?;
        Ok(tracer)
    }

    pub(crate) fn start_unticked(output: File, options: Options, clock: Clock) -> io::Result<Self> {
        if options.max_bytes < Options::MIN_MAX_BYTES {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the size limit must be at least 64K"));
        }
        let shared = Arc::new(Shared::new(options, clock)?);
        let cost = cost::measure(&shared);
        let for_writer = shared.clone();
        os::spawn_without_signals("callreel writer", move || writer::run(&for_writer, output, cost))?;
        Ok(Self { shared, next_method: AtomicU32::new(1) })
    }

    /// Names a method, so that its calls can be recorded.
    pub fn add_method(&self, method: &Method) -> Result<MethodKey, LimitReached> {
        self.add_methods(std::slice::from_ref(method)).map(|keys| keys[0])
    }

    /// Names several methods at once. Their keys come back in the same order.
    pub fn add_methods(&self, methods: &[Method]) -> Result<Vec<MethodKey>, LimitReached> {
        let count = u32::try_from(methods.len()).unwrap_or(u32::MAX);
        let reserve = |first: u32| first.checked_add(count).filter(|end| *end <= MAX_METHODS);
        let first = (self.next_method.fetch_update(Relaxed, Relaxed, reserve))
            .map_err(|_| LimitReached { most: MAX_METHODS - 1, of: "methods" })?;
        let mut bytes = Vec::new();
        for (id, method) in (first..).zip(methods) {
            packets::method(&mut bytes, MethodId(id.into()), method);
        }
        self.shared.queue.push(Job::Packets(bytes));
        Ok((first..first + count).map(MethodKey).collect())
    }

    /// Makes every call of a method read the clock, however tiny it is.
    pub fn always_time(&self, method: MethodKey) {
        self.shared.learning.always_time(&self.shared.board, method.0);
    }

    /// Adds a thread to the trace. Its CPU clock is that of the system thread which calls this.
    pub fn thread(&self, name: &str) -> Result<ThreadRecorder, LimitReached> {
        ThreadRecorder::new(&self.shared, name).ok_or_else(|| {
            let limit = LimitReached { most: MAX_THREADS - 1, of: "threads at a time" };
            self.shared.go_on_with_loss(LossCause::TooManyThreads, format!("some threads are missing: {limit}"));
            limit
        })
    }

    /// Ends the recording, and returns when the file is whole or its output has stalled. Calls that are still open end
    /// now and are marked as partial. A second call only repeats the outcome.
    pub fn stop(&self) -> Outcome {
        self.shared.stop();
        self.shared.ticker.wait_for_writer();
        let written = &self.shared.written;
        Outcome {
            calls: written.calls.load(Relaxed),
            events: written.events.load(Relaxed),
            bytes: written.bytes.load(Relaxed),
            losses: self.shared.losses().into_iter().map(|loss| loss.message).collect(),
        }
    }
}

/// For callreel's own runtimes. These may change in any release.
#[doc(hidden)]
impl Tracer {
    pub fn board(&self) -> &Board {
        &self.shared.board
    }

    /// Whether [`crate::raw::Slot::try_stamp`] is of use.
    pub fn is_plainly_exact(&self) -> bool {
        self.shared.is_plainly_exact()
    }

    pub fn note(&self, note: Note) {
        self.shared.queue.push(Job::Note(note));
    }

    pub fn ticks(&self) -> u64 {
        self.shared.clock.ticks()
    }

    /// Notes a pause of all threads, from a reading of [`Tracer::ticks`] until now.
    pub fn gc_pause_since(&self, start: u64) {
        self.shared.queue.push(Job::Pause { thread: None, start, end: self.ticks() });
    }

    pub fn rename_thread(&self, thread: ThreadId, name: String) {
        self.shared.queue.push(Job::ThreadRenamed { thread, name });
    }

    /// Stops recording, without waiting, because the runtime has failed.
    pub fn abandon(&self, message: String) {
        self.shared.stop_with_loss(LossCause::Other, message);
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.stop();
    }
}
