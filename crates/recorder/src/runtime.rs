//! What a tracer does for callreel's own runtimes. It may change in any release.
//!
//! Such a runtime keeps one [`ProbeMemory`] for all its recordings, and gives each thread a slot for life. Methods go by
//! their ids on the probe memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use callreel_model::note::{Awaited, LossCause, Note, WaitKind};
use callreel_model::{ThreadId, Times};

use crate::call_rates::CallRates;
use crate::job::{Job, LockSighting, Observer, Sample, StackSnapshot};
use crate::os::lock;
use crate::probe_memory::{OwnedSlot, ProbeMemory};
use crate::short_methods::ShortMethods;
use crate::snapshot::Snapshot;
use crate::{LimitReached, ThreadRecorder, Tracer};

/// For an output that is slow, but has not stalled.
const WRITER_PATIENCE: Duration = Duration::from_secs(20);
const STALL_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const MOST_WAITING_JOBS: usize = 1 << 16;

#[doc(hidden)]
impl Tracer {
    pub fn probe_memory(&self) -> &Arc<ProbeMemory> {
        &self.shared.probe_memory
    }

    /// Whether [`crate::raw::Slot::try_stamp`] is of use.
    pub fn is_plainly_exact(&self) -> bool {
        self.shared.is_plainly_exact()
    }

    /// Takes events from now on, from each thread that joins anew.
    pub fn resume(&self) {
        self.shared.resume();
    }

    /// Ends the open calls as partial, and takes no events until [`Tracer::resume`].
    pub fn pause(&self) {
        self.shared.pause();
    }

    pub fn takes_events(&self) -> bool {
        self.shared.queue.takes_events()
    }

    /// By request, or because its output is full or has failed.
    pub fn has_stopped(&self) -> bool {
        self.shared.queue.is_closed()
    }

    /// Stops without waiting, and without writing a ring.
    pub fn discard(&self) {
        self.shared.is_discarded.store(true, Relaxed);
        self.shared.stop();
    }

    /// Stops recording, without waiting, because the runtime has failed.
    pub fn abandon(&self, message: String) {
        self.shared.stop_with_loss(LossCause::Other, message);
    }

    /// Returns true once the file holds all events so far, and false if the recording has stopped.
    pub fn flush(&self) -> bool {
        self.ask_writer(WRITER_PATIENCE, Job::Flush).is_some()
    }

    /// The ring as it is now. `None` if there is none, or the recording has stopped.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.ask_writer(WRITER_PATIENCE, |answer| Job::Snapshot { ticks: self.ticks(), answer })
    }

    fn ask_writer<T>(&self, patience: Duration, job: impl FnOnce(Sender<T>) -> Job) -> Option<T> {
        let (sender, receiver) = mpsc::channel();
        self.shared.note_counts();
        self.shared.queue.push_after_all_events(&self.shared.probe_memory, None, job(sender));
        let asked = Instant::now();
        loop {
            match receiver.recv_timeout(STALL_CHECK_INTERVAL) {
                // A writer that is stuck in a write neither answers nor drops the job.
                Err(RecvTimeoutError::Timeout) if self.write_failure().is_none() && asked.elapsed() < patience => {}
                answer => return answer.ok(),
            }
        }
    }

    /// Only if the plan has `on_short`.
    pub fn short_methods(&self) -> Option<&ShortMethods> {
        self.shared.short_methods.as_ref()
    }

    /// Learns anew of a method that was short and has turned slow.
    pub fn time_again(&self, method: u32) {
        self.shared.learning.time_again(&self.shared.probe_memory, method);
        self.short_methods().inspect(|short_methods| short_methods.forget(method));
    }

    /// How often the counters have been read since the call rates were last taken.
    pub fn readings_in_call_rates(&self) -> u32 {
        lock(&self.shared.call_rates).readings
    }

    /// What has been written since the last call.
    pub fn take_call_rates(&self) -> CallRates {
        std::mem::take(&mut lock(&self.shared.call_rates))
    }

    /// Times each of the method's calls, and tests it against the plan's rules whose bits are set.
    pub fn watch(&self, method: u32, rules: u32) {
        self.shared.learning.watch(&self.shared.probe_memory, method, rules);
    }

    pub fn note(&self, note: Note) {
        self.shared.queue.push(Job::Note(note));
    }

    /// For notes that come without end: the caller waits if the writer is far behind.
    pub fn note_patiently(&self, note: Note) {
        if self.shared.queue.push_and_count(Job::Note(note)) > MOST_WAITING_JOBS {
            self.shared.hold_back(|patience| {
                let asked = Instant::now();
                self.ask_writer(patience.min(WRITER_PATIENCE), Job::Flush).is_some() || asked.elapsed() < patience
            });
        }
    }

    /// ART's `alloc-count`, `alloc-size` and `gc-count`, for the summary.
    pub fn set_allocation_counts(&self, counts: [u64; 3]) {
        *lock(&self.shared.allocation_counts) = Some(counts);
    }

    pub fn ticks(&self) -> u64 {
        self.shared.clock.ticks()
    }

    /// What [`Tracer::ticks`] calls. A signal handler may call it too.
    pub fn tick_reader(&self) -> fn() -> u64 {
        self.shared.clock.reader()
    }

    /// The time in the trace of a reading of [`Tracer::ticks`].
    pub fn time_ns(&self, ticks: u64) -> u64 {
        self.shared.time_ns(ticks)
    }

    pub fn now_ns(&self) -> u64 {
        self.shared.now_ns()
    }

    /// Has the writer write what the threads hold, without waiting for that.
    pub fn hurry(&self) {
        self.shared.queue.hurry();
    }

    pub fn begin_gc_pause(&self) {
        let now = self.ticks();
        let last = std::mem::replace(&mut *lock(&self.shared.last_gc_pause), now..now);
        // A runtime that does little but collect is out of memory, and may exit without a word after this pause.
        if last.end.saturating_sub(last.start) > now.saturating_sub(last.end) && !self.shared.queue.is_unused() {
            self.hurry();
        }
    }

    /// Notes a pause of all threads, if this tracer has seen it begin.
    pub fn end_gc_pause(&self) {
        let end = self.ticks();
        let mut pause = lock(&self.shared.last_gc_pause);
        if pause.start > 0 && pause.is_empty() {
            pause.end = end;
            self.takes_events().then(|| self.shared.queue.push(Job::Stall { thread: None, start: pause.start, end }));
        }
    }

    /// How long threads have waited for the writer: in all, and at most at a time.
    pub fn waits_for_writer(&self) -> [Duration; 2] {
        *lock(&self.shared.waited)
    }

    pub fn add_thread(&self, name: &str) -> Result<ThreadId, LimitReached> {
        self.shared.queue.add_thread(name).ok_or(LimitReached::THREAD_IDS).inspect_err(|limit| self.lose_thread(*limit))
    }

    pub fn lose_thread(&self, limit: LimitReached) {
        self.shared.go_on_with_loss(LossCause::TooManyThreads, format!("some threads are missing: {limit}"));
    }

    /// Lets the calling thread record until the next pause or stop. `inherited` holds the methods of its calls that
    /// are under way, outermost first.
    pub fn join(&self, thread: ThreadId, slot: OwnedSlot, inherited: Vec<u32>) -> ThreadRecorder {
        ThreadRecorder::join(&self.shared, thread, slot, inherited)
    }

    /// Reports another thread's stack, outermost first, as it was at a reading of [`Tracer::ticks`] or just after.
    pub fn sight(&self, thread: ThreadId, ticks: u64, methods: Vec<u32>, wait: Option<(WaitKind, Awaited)>) {
        self.shared.queue.push(Job::StackSnapshot(StackSnapshot { thread, ticks, methods, by: Observer::Other(wait) }));
    }

    pub fn sight_lock(&self, thread: ThreadId, sighting: LockSighting) {
        self.shared.queue.push(Job::Lock { thread, sighting });
    }

    /// Writes the difference between this stack, outermost first, and the thread's previous one.
    pub fn sample(&self, thread: ThreadId, at: Times, methods: Vec<u32>) {
        self.shared.queue.push(Job::Sample { thread, sample: Sample { at, methods } });
    }

    pub fn rename_thread(&self, thread: ThreadId, name: String) {
        self.shared.queue.push(Job::ThreadRenamed { thread, name });
    }

    /// Its recorder must be gone.
    pub fn end_thread(&self, thread: ThreadId) {
        self.shared.queue.push(Job::ThreadEnded { thread, ticks: self.ticks() });
    }
}
