//! The thread that does a recording's periodic tasks. It joins the JVM only once it has one, so a plain recording adds no Java
//! thread to the program.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use callreel_recorder::raw::spawn_without_signals;

use super::Lifecycle;
use crate::feature::Features;
use crate::jvm::{self, Jni, Retries};

const SHORTEST_NAP: Duration = Duration::from_millis(20);
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// Dropping it ends the thread.
pub struct Housekeeping {
    wake: Sender<()>,
    thread: JoinHandle<()>,
}

impl Housekeeping {
    pub fn start(features: Arc<Features>) -> io::Result<Self> {
        let (wake, woken) = mpsc::channel();
        let thread = spawn_without_signals("callreel tasks", move || Tasks { features, woken }.run())?;
        Ok(Self { wake, thread })
    }

    pub fn wake(&self) {
        let _ = self.wake.send(());
    }

    pub fn join(self) {
        drop(self.wake);
        let _ = self.thread.join();
    }
}

struct Tasks {
    features: Arc<Features>,
    woken: Receiver<()>,
}

impl Tasks {
    fn run(self) {
        let mut retries = Retries::default();
        let mut next_try = Instant::now();
        let recording = &self.features.recording;
        while self.nap() {
            if self.next_task().is_none() && !recording.tracer.has_stopped() {
                continue;
            }
            if Instant::now() < next_try {
                // A task that is overdue leaves no time for a nap.
                std::thread::sleep(SHORTEST_NAP);
            } else if recording
                .agent
                .jvmti
                .as_own_thread(c"callreel tasks", |jni| while self.work(jni) && self.nap() {})
                .is_some()
            {
                return;
            } else {
                next_try = Instant::now() + retries.next_gap();
            }
        }
    }

    /// Returns false once its [`Housekeeping`] is dropped.
    fn nap(&self) -> bool {
        let until_task = self.next_task().map(|due| due.saturating_duration_since(Instant::now()));
        let nap = until_task.map_or(LONGEST_NAP, |time| time.min(LONGEST_NAP));
        self.woken.recv_timeout(nap) != Err(RecvTimeoutError::Disconnected) && !jvm::is_exiting()
    }

    fn next_task(&self) -> Option<Instant> {
        self.features.all.iter().filter_map(|feature| feature.next_task()).min()
    }

    /// Returns false when nothing is left to do.
    fn work(&self, jni: Jni<'_>) -> bool {
        if self.features.recording.tracer.has_stopped() {
            // Whoever holds the lifecycle may be waiting for this thread.
            let Some(mut lifecycle) = Lifecycle::try_lock() else { return true };
            if let Some(active) = lifecycle.active().filter(|active| Arc::ptr_eq(&active.features, &self.features)) {
                active.disengage(jni);
            }
            return false;
        }
        self.features.each(|feature| feature.run_tasks(jni));
        true
    }
}
